"""Methods that report on the notes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import replace

from sidecar import clock, text
from sidecar.api.params import OnlyBundle, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import InvalidParams
from sidecar.index.catalog import Snapshot
from sidecar.notes import cue_file, filed_cues, sources
from sidecar.notes.bundles import Bundle, Located
from sidecar.recall.usage import Usage, usage
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.health.lint import Fault

_GRAVEST_FIRST = ("never", "error", "warning", "information")
"""The values of `failOn`. No problem is as grave as `never`."""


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
    library = service.library
    asked_since = clock.timestamp(clock.parse_since(params.since, service.now())) if params.since else ""
    since = max(asked_since, service.state.deliveries.oldest_receipt())
    prompts, silent_prompts = service.state.deliveries.prompt_counts(git.identity(service.config.root), since)
    deliveries, chars = _total_deliveries(service, params.bundle, since)

    usages: list[Usage] = []
    never_delivered: list[str] = []
    for snapshot in library.snapshots(params.bundle):
        for path, used in usage(library, service.state, snapshot, snapshot.paths, asked_since).items():
            usages.append(used)
            if not used.deliveries and not library.eligibility.delivery_reason(snapshot, path):
                never_delivered.append(used.ref)

    def top(count: Callable[[Usage], int]) -> list[Usage]:
        """Return the notes with the highest count, without those for which it is zero."""
        return sorted(filter(count, usages), key=count, reverse=True)[: params.limit]

    bundles = service.bundles.selected(params.bundle)
    return Stats(
        since=since,
        deliveries=deliveries,
        chars=chars,
        approximate_tokens=chars // text.CHARS_A_TOKEN,
        most_delivered=top(lambda used: used.deliveries),
        never_delivered=never_delivered[: params.limit],
        never_delivered_count=len(never_delivered),
        negative_feedback=top(lambda used: len(used.complaints)),
        warnings=[] if service.settings.receipts.enabled else ["Receipts are off, so deliveries are not counted."],
        prompts=prompts,
        silent_share=round(silent_prompts / prompts, 3) if prompts else None,
        positive_feedback=top(lambda used: used.positive),
        learned=[learned for bundle in bundles for learned in _learned_notes(service, bundle)],
    )


def _total_deliveries(service: Service, bundle: str | None, since: str) -> tuple[int, int]:
    """Return the number of deliveries, and of their characters.

    Notes that have gone since cost context too, and so do other stores, whose key is empty.
    """
    keys = {service.bundles.named(bundle).key} if bundle else {"", *service.bundles.by_key}
    totals = [total for key in keys for total in service.state.deliveries.totals(key, since).values()]
    return sum(count for count, _ in totals), sum(chars for _, chars in totals)


def _learned_notes(service: Service, bundle: Bundle) -> Iterator[LearnedNote]:
    """Yield each note that was accepted from a lesson, with how it has fared."""
    from sidecar.learn.corrections import corrections_of

    for corrections in corrections_of(service.queue, bundle):
        path = corrections.path
        receipts = service.state.deliveries.receipts([bundle.key], paths=[path])
        yield LearnedNote(
            ref=bundle.ref(path),
            typed_before=len(corrections.before),
            typed_since=len(corrections.since),
            guarded=sum(bool(receipt.guard) for receipt in receipts if receipt.path == path),
        )


class DoubtsParams(Record):
    bundle: OnlyBundle = None


class Doubt(Record):
    ref: str
    path: str
    title: str
    complaints: Annotated[list[str], doc("Why it is disputed.")]
    changed_sources: list[str]
    lost_quotes: Annotated[dict[str, str] | None, doc("The quoted words that have left each source.")] = None


class Doubts(Record):
    notes: list[Doubt]


def doubts(service: Service, params: DoubtsParams, caller: Caller) -> Doubts:
    """List the notes that are disputed, or whose sources have changed."""
    found = []
    for snapshot in service.library.snapshots(params.bundle):
        disputed = service.library.ratings.of(snapshot).disputed
        changed = {path: sources.changed(service.config.root, facts) for path, facts in snapshot.facts.items()}
        outdated = {path for path in changed if changed[path]}
        for path in sorted(outdated.union(disputed)):
            quotes = dict(snapshot.facts[path].source_quotes) if path in outdated else {}
            doubt = Doubt(
                ref=snapshot.bundle.ref(path),
                path=str(snapshot.bundle.root / path),
                title=snapshot.title(path),
                complaints=disputed.get(path, []),
                changed_sources=changed.get(path, []),
                lost_quotes={source: quote for source, quote in quotes.items() if source in changed[path]} or None,
            )
            found.append(doubt)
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
        yield LintProblem(
            path=path, line=line, column=column, severity=fault.severity, code=fault.code, message=fault.message
        )


def lint_notes(service: Service, params: LintParams, caller: Caller) -> Linted:
    """Run the editor's checks on the files. The command exits 1 if the result has `failed`."""
    from sidecar.health.lint import CODES, lint, lint_cue_file
    from sidecar.recall.links import LinkChecker

    if unknown := sorted(set(params.ignore) - set(CODES)):
        raise InvalidParams(f"There is no code {unknown[0]}. The codes are: {', '.join(CODES)}.")
    library = service.library
    checker = LinkChecker(library)
    library.refresh(caller)

    problems: list[LintProblem] = []
    notes = [service.bundles.locate(ref, params.bundle) for ref in params.refs]
    if not notes:
        for snapshot in library.snapshots(params.bundle):
            notes += [Located(snapshot.bundle, path) for path in snapshot.paths]
            problems += _unindexed_files(service, snapshot)
    for done, note in enumerate(notes, 1):
        caller.checkpoint()
        content = text.decode(note.bundle.read(note.path) or b"")
        faults = lint(library, note, content, checker)
        if not (note.bundle.writable or params.refs or params.bundle):
            faults = list(map(_as_someone_else_s, faults))
        problems += _placed(str(note.bundle.root / note.path), content, faults)
        caller.progress("Linting", done, len(notes))
    read_only_refs = {note.ref for note in notes if not note.bundle.writable}
    # They are read trusted or not, since a team's CI runs lint without trust.
    for cue_path in filed_cues.all_files(service.config.root / CUE_FILE_NAME):
        cue_source = cue_file.load(cue_path).content
        problems += _placed(str(cue_path), cue_source, lint_cue_file(library, cue_source, read_only_refs))

    problems = [problem for problem in problems if problem.code not in params.ignore]
    failing_severities = _GRAVEST_FIRST[: _GRAVEST_FIRST.index(params.fail_on) + 1]
    failed = any(problem.severity in failing_severities for problem in problems)
    return Linted(notes=len(notes), problems=problems, failed=failed)


def _as_someone_else_s(fault: "Fault") -> "Fault":
    """Return a fault as it counts in a read-only note that lint was not asked about by name.

    Such a folder is often the source of a docs site, whose links and copies follow that site's rules.
    """
    return replace(fault, severity="information") if fault.code in ("broken-link", "duplicate") else fault


def _unindexed_files(service: Service, snapshot: Snapshot) -> Iterator[LintProblem]:
    for path, cause in service.library.indexes[snapshot.bundle.name].problems().items():
        if path not in snapshot.notes:
            yield LintProblem(
                path=str(snapshot.bundle.root / path),
                line=1,
                column=1,
                severity="error",
                code="unreadable",
                message=f"This file is not indexed: {cause}.",
            )
