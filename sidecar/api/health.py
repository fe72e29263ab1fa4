"""Methods that report on the notes."""

from typing import Annotated

from sidecar.api.method import OnlyBundle, PageSize, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.health.usage import Usage, usage
from sidecar.hooks import receipts
from sidecar.record import Record
from sidecar.state import receipts as stored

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
    library, limit, since = (
        service.library,
        params.limit,
        receipts.oldest_kept(service.settings.receipts, service.now()),
    )
    notes: list[Usage] = []
    never: list[str] = []
    for snapshot in library.snapshots(params.bundle):
        by_path = usage(library, service.database, snapshot, snapshot.paths)
        notes += by_path.values()
        never += [
            each.ref for path, each in by_path.items() if not each.deliveries and not library.barrier(snapshot, path)
        ]
    keys = [bundle.key for bundle in service.bundles.selected(params.bundle)] + [""] * (not params.bundle)
    with service.database.read() as db:  # notes that have gone since, and other stores, cost context too
        totals = [each for key in set(keys) for each in stored.tally(db, key, since).values()]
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
