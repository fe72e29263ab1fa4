"""How each note of a bundle has fared: its deliveries, as far back as receipts go, and its feedback."""

from sidecar.index.catalog import Snapshot
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.state import feedback, receipts
from sidecar.state.database import Database


class Usage(Record):
    ref: str
    deliveries: int
    chars: int
    positive: int
    complaints: list[str]
    """The reasons of the negative feedback on its present body."""


def usage(library: Library, database: Database, snapshot: Snapshot, paths: list[str]) -> dict[str, Usage]:
    bundle, since = snapshot.bundle, receipts.oldest_kept(library.config.settings.receipts, library.clock())
    with database.read() as db:
        delivered = receipts.tally(db, bundle.key, since)
        said = ratings.standing(snapshot, feedback.of_bundle(db, bundle.key))
    found = {}
    for path in paths:
        complaints = [each.reason or "" for each in said.get(path, ()) if each.signal == "negative"]
        count, chars = delivered.get(path, (0, 0))
        found[path] = Usage(bundle.ref(path), count, chars, len(said.get(path, ())) - len(complaints), complaints)
    return found
