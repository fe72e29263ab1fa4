"""How each note has fared: its deliveries, as far back as receipts go, its feedback, and both at a glance."""

from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.notes import note, secrets, sources
from sidecar.notes.bundles import Located
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.recall.search import snippet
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


def summary(library: Library, database: Database, at: Located) -> str:
    parsed, snapshot = note.parse(at.path, at.read()), library.snapshot(at.bundle)
    used, facts = usage(library, database, snapshot, [at.path])[at.path], parsed.facts
    barrier = library.barrier(snapshot, at.path) or "too_generic" * vocabulary.is_too_generic(parsed, library.weights)
    lines = [
        f"{parsed.title} ({at.ref})" if parsed.title else at.ref,
        snippet(secrets.redact(parsed.header.text("description") or parsed.body[:4_000]), ()),
        "",
        f"Never delivered: {barrier}." if barrier else "Can be delivered.",
        *(f"Possibly out of date: {each} has changed." for each in sources.changed(library.config.root, facts.sources)),
        f"Deliveries: {used.deliveries}. Feedback: {used.positive} positive, {len(used.complaints)} negative.",
        *(f"- {reason[:200]}" for reason in used.complaints[-3:]),
    ]
    return secrets.redact("\n".join(lines))
