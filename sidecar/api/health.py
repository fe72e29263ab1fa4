"""Methods that report on the notes."""

from typing import Annotated, Literal

from sidecar import text
from sidecar.api.params import OnlyBundle, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.health.usage import Usage, usage
from sidecar.notes.bundles import Located
from sidecar.record import Record

_CHARS_A_TOKEN = 4


class StatsParams(Record):
    bundle: OnlyBundle = None
    limit: PageSize = 20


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


def stats(service: Service, params: StatsParams, caller: Caller) -> Stats:
    """Show what was delivered most, what never was, what got negative feedback, and how much context it cost."""
    library, limit = service.library, params.limit
    since = service.state.deliveries.oldest_receipt()
    notes: list[Usage] = []
    never: list[str] = []
    for snapshot in library.snapshots(params.bundle):
        by_path = usage(library, service.state, snapshot, snapshot.paths)
        notes += by_path.values()
        never += [
            each.ref
            for path, each in by_path.items()
            if not each.deliveries and not library.eligibility.delivery_reason(snapshot, path)
        ]
    # Notes that have gone since cost context too, and so do other stores, whose key is empty.
    keys = {service.bundles.named(params.bundle).key} if params.bundle else {"", *service.bundles.by_key}
    totals = [each for key in keys for each in service.state.deliveries.totals(key).values()]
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
    )


class LintParams(Record):
    refs: Annotated[tuple[str, ...], doc("Only these notes.")] = ()
    bundle: OnlyBundle = None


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


def lint_notes(service: Service, params: LintParams, caller: Caller) -> Linted:
    """Run the editor's checks on the files. The command exits 1 on any error or warning."""
    from sidecar.health.lint import lint
    from sidecar.recall.links import LinkChecker

    library, problems = service.library, []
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
        for fault in lint(library, note, content, checker):
            start = fault.span[0]
            line, column = content.count("\n", 0, start) + 1, start - content.rfind("\n", 0, start)
            problems.append(LintProblem(path, line, column, fault.severity, fault.code, fault.message))
        caller.progress("Linting", done, len(notes))
    return Linted(len(notes), problems)
