"""How each note has fared: its deliveries, as far back as receipts go, its feedback, and both at a glance."""

from sidecar.index.catalog import Snapshot
from sidecar.notes import note, secrets, sources
from sidecar.notes.bundles import Located
from sidecar.notes.reasons import Reason
from sidecar.recall import ratings
from sidecar.recall.library import Library, is_too_generic
from sidecar.recall.search import plain_snippet
from sidecar.record import Record
from sidecar.state.stores import State


class Usage(Record):
    ref: str
    deliveries: int
    chars: int
    positive: int
    complaints: list[str]
    """The reasons of the negative feedback on its present body."""


def usage(library: Library, state: State, snapshot: Snapshot, paths: list[str], since: str = "") -> dict[str, Usage]:
    bundle = snapshot.bundle
    delivered, said = (
        state.deliveries.totals(bundle.key, since),
        ratings.standing(snapshot, state.queue.feedback(bundle.key)),
    )
    said = {path: [each for each in feedback if each.at >= since] for path, feedback in said.items()}
    found = {}
    for path in paths:
        complaints = [each.reason or "" for each in said.get(path, ()) if each.signal == "negative"]
        count, chars = delivered.get(path, (0, 0))
        found[path] = Usage(bundle.ref(path), count, chars, len(said.get(path, ())) - len(complaints), complaints)
    return found


def summary(library: Library, state: State, at: Located) -> str:
    parsed, snapshot = note.parse(at.path, at.read()), library.snapshot(at.bundle)
    used, facts = usage(library, state, snapshot, [at.path])[at.path], parsed.facts
    reason = library.eligibility.delivery_reason(snapshot, at.path)
    if not reason and is_too_generic(parsed, library.weights):
        reason = Reason.TOO_GENERIC
    has_credentials = bool(library.eligibility.credentials(facts))
    deliverable = (
        "Can be delivered, but for the sections with a credential." if has_credentials else "Can be delivered."
    )
    lines = [
        f"{parsed.title} ({at.ref})" if parsed.title else at.ref,
        plain_snippet(secrets.redact(parsed.header.text("description") or parsed.body[:4_000]), parsed.title, ()),
        "",
        f"Never delivered: {reason}." if reason else deliverable,
        *(f"Possibly out of date: {each} has changed." for each in sources.changed(library.config.root, facts.sources)),
        f"Deliveries: {used.deliveries}. Feedback: {used.positive} positive, {len(used.complaints)} negative.",
        *(f"- {complaint[:200]}" for complaint in used.complaints[-3:]),
    ]
    return secrets.redact("\n".join(lines))
