"""Methods that report on the notes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from sidecar import clock, text
from sidecar.api.params import OnlyBundle, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import InvalidParams
from sidecar.notes import cue_file, sources
from sidecar.notes.bundles import Bundle, Located
from sidecar.recall.usage import Usage, usage
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.health.lint import Fault

_CHARS_A_TOKEN = 4


class StatsParams(Record):
    bundle: OnlyBundle = None
    limit: PageSize = 20
    since: Annotated[str | None, doc("Only from this time on, or from this long ago, such as `7d`.")] = None


class LearnedNote(Record):
    ref: str
    typed_before: Annotated[int, doc("How often its correction was typed before it was accepted.")]
    typed_since: Annotated[int, doc("And since, in the sessions that `sidecar learn` has read.")]
    guarded: Annotated[int, doc("How often its guard fired.")]


class Stats(Record):
    since: Annotated[str, doc("Receipts, and so these counts, go back no further.")]
    deliveries: int
    chars: int
    approximate_tokens: int
    most_delivered: list[Usage]
    never_delivered: Annotated[list[str], doc("Notes that could have been.")]
    never_delivered_count: int
    negative_feedback: list[Usage]
    warnings: list[str]
    prompts: Annotated[int, doc("How many were seen in this workspace.")]
    silent_share: Annotated[float | None, doc("Of those, the share that got no note, from 0 to 1.")]
    positive_feedback: list[Usage]
    learned: list[LearnedNote]


def stats(service: Service, params: StatsParams, caller: Caller) -> Stats:
    """Show what was delivered most, what never was, what got negative feedback, and how much context it cost."""
    library, limit = service.library, params.limit
    asked = clock.timestamp(clock.parse_since(params.since, service.now())) if params.since else ""
    since = max(asked, service.state.deliveries.oldest_receipt())
    prompts, silent = service.state.deliveries.prompt_counts(git.identity(service.config.root), since)
    notes: list[Usage] = []
    never: list[str] = []
    for snapshot in library.snapshots(params.bundle):
        by_path = usage(library, service.state, snapshot, snapshot.paths, asked)
        notes += by_path.values()
        never += [
            each.ref
            for path, each in by_path.items()
            if not each.deliveries and not library.eligibility.delivery_reason(snapshot, path)
        ]
    # Notes that have gone since cost context too, and so do other stores, whose key is empty.
    keys = {service.bundles.named(params.bundle).key} if params.bundle else {"", *service.bundles.by_key}
    totals = [each for key in keys for each in service.state.deliveries.totals(key, since).values()]
    chars = sum(chars for _, chars in totals)
    return Stats(
        since,
        sum(count for count, _ in totals),
        chars,
        chars // _CHARS_A_TOKEN,
        sorted((each for each in notes if each.deliveries), key=lambda each: -each.deliveries)[:limit],
        never[:limit],
        len(never),
        sorted((each for each in notes if each.complaints), key=lambda each: -len(each.complaints))[:limit],
        [] if service.settings.receipts.enabled else ["Receipts are off, so deliveries are not counted."],
        prompts,
        round(silent / prompts, 3) if prompts else None,
        sorted((each for each in notes if each.positive), key=lambda each: -each.positive)[:limit],
        [each for bundle in service.bundles.selected(params.bundle) for each in _learned_notes(service, bundle)],
    )


def _learned_notes(service: Service, bundle: Bundle) -> Iterator[LearnedNote]:
    lessons = [each for each in service.state.lessons.lessons(bundle.key) if each.proposal]
    accepted = service.queue.find([bundle], statuses=["accepted"], generator="learn") if lessons else []
    decided = {each.id: (each.path, each.review.decided_at) for each in accepted if each.review}
    for lesson in lessons:
        if found := lesson.accepted or decided.get(lesson.proposal or ""):
            path, at = found
            before = sum(each.at <= at for each in lesson.evidence)
            given = service.state.deliveries.receipts([bundle.key], paths=[path])
            guarded = sum(bool(each.guard) for each in given if each.path == path)
            yield LearnedNote(bundle.ref(path), before, len(lesson.evidence) - before, guarded)


class DoubtsParams(Record):
    bundle: OnlyBundle = None


class Doubt(Record):
    ref: str
    path: str
    title: str
    complaints: Annotated[list[str], doc("Why it is disputed.")]
    changed_sources: list[str]


class Doubts(Record):
    notes: list[Doubt]


def doubts(service: Service, params: DoubtsParams, caller: Caller) -> Doubts:
    """List the notes that are disputed, or whose sources have changed."""
    library, found = service.library, []
    for snapshot in library.snapshots(params.bundle):
        bundle, disputed = snapshot.bundle, library.ratings.of(snapshot).disputed
        changed = {path: sources.changed(service.config.root, facts.sources) for path, facts in snapshot.facts.items()}
        for path in sorted({*disputed, *(path for path, each in changed.items() if each)}):
            file, title = str(bundle.root / path), snapshot.title(path)
            found.append(Doubt(bundle.ref(path), file, title, disputed.get(path, []), changed.get(path, [])))
    return Doubts(found)


class LintParams(Record):
    refs: Annotated[tuple[str, ...], doc("Only these notes.")] = ()
    bundle: OnlyBundle = None
    ignore: Annotated[tuple[str, ...], doc("Leave out problems with this code.")] = ()
    fail_on: Annotated[Literal["error", "warning", "information", "never"], doc("The least that fails.")] = "warning"


class LintProblem(Record):
    path: str
    line: int
    column: int
    severity: Literal["error", "warning", "information"]
    code: str
    message: str


class Linted(Record):
    notes: int
    problems: Annotated[list[LintProblem], doc("Lines and columns count characters from 1.")]
    failed: bool


def _placed(path: str, content: str, faults: "list[Fault]") -> Iterator[LintProblem]:
    """Yield each fault of one file with its line and column."""
    for fault in faults:
        start = fault.span[0]
        line = content.count("\n", 0, start) + 1
        column = start - content.rfind("\n", 0, start)
        yield LintProblem(path, line, column, fault.severity, fault.code, fault.message)


def lint_notes(service: Service, params: LintParams, caller: Caller) -> Linted:
    """Run the editor's checks on the files. The command exits 1 if the result has `failed`."""
    from sidecar.health.lint import CODES, lint, lint_cue_file
    from sidecar.recall.links import LinkChecker

    library, problems = service.library, []
    if unknown := sorted(set(params.ignore) - set(CODES)):
        raise InvalidParams(f"There is no code {unknown[0]}. The codes are: {', '.join(CODES)}.")
    checker = LinkChecker(library)
    library.refresh(caller)
    notes = [service.bundles.locate(ref, params.bundle) for ref in params.refs]
    for snapshot in [] if notes else library.snapshots(params.bundle):
        notes += [Located(snapshot.bundle, path) for path in snapshot.paths]
        for path, cause in library.indexes[snapshot.bundle.name].problems().items():
            if path not in snapshot.notes:
                message = f"This file is not indexed: {cause}."
                problems.append(LintProblem(str(snapshot.bundle.root / path), 1, 1, "error", "unreadable", message))
    for done, note in enumerate(notes, 1):
        caller.checkpoint()
        content, path = text.decode(note.bundle.read(note.path) or b""), str(note.bundle.root / note.path)
        problems += _placed(path, content, lint(library, note, content, checker))
        caller.progress("Linting", done, len(notes))
    cue_path = service.config.root / CUE_FILE_NAME  # trusted or not, since a team's CI runs lint without trust
    cue_source = cue_file.load(cue_path).content
    read_only_refs = {note.ref for note in notes if not note.bundle.writable}
    problems += _placed(str(cue_path), cue_source, lint_cue_file(library, cue_source, read_only_refs))
    problems = [each for each in problems if each.code not in params.ignore]
    order = ("never", "error", "warning", "information")
    return Linted(
        len(notes), problems, any(order.index(each.severity) <= order.index(params.fail_on) for each in problems)
    )
