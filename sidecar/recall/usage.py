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
    """Return the deliveries and feedback of each of these notes from `since` on, by path."""
    bundle = snapshot.bundle
    totals = state.deliveries.totals(bundle.key, since)
    standing = ratings.standing(snapshot, state.queue.feedback(bundle.key))
    found = {}
    for path in paths:
        recent = [feedback for feedback in standing.get(path, ()) if feedback.at >= since]
        complaints = [feedback.reason or "" for feedback in recent if feedback.signal == "negative"]
        deliveries, chars = totals.get(path, (0, 0))
        found[path] = Usage(
            ref=bundle.ref(path),
            deliveries=deliveries,
            chars=chars,
            positive=len(recent) - len(complaints),
            complaints=complaints,
        )
    return found


def summary(library: Library, state: State, at: Located) -> str:
    """Return a few lines on a note: what it is, whether it can be delivered, and how it has fared."""
    parsed = note.parse(at.path, at.read())
    snapshot = library.snapshot(at.bundle)
    used = usage(library, state, snapshot, [at.path])[at.path]
    opening = secrets.redact(parsed.header.text("description") or parsed.body[:4_000])
    changed_sources = sources.changed(library.config.root, parsed.facts)
    _, leads = state.deliveries.receipts_with_leads([at.bundle.key], paths=[at.path], limit=-1)
    led_to = sum(lead.path == at.path for lead in leads)
    reach = f"Deliveries: {used.deliveries}."
    if led_to:
        reach += f" Leads: {led_to}."
    lines = [
        f"{parsed.title} ({at.ref})" if parsed.title else at.ref,
        plain_snippet(opening, parsed.title, ()),
        "",
        _deliverability(library, snapshot, parsed),
        *(f"Possibly out of date: {source} has changed." for source in changed_sources),
        f"{reach} Feedback: {used.positive} positive, {len(used.complaints)} negative.",
        *(f"- {complaint[:200]}" for complaint in used.complaints[-3:]),
    ]
    return secrets.redact("\n".join(lines))


def _deliverability(library: Library, snapshot: Snapshot, parsed: note.Note) -> str:
    """Return the sentence that says whether the note can be delivered, or why not."""
    reason = library.eligibility.delivery_reason(snapshot, parsed.path)
    if not reason and is_too_generic(parsed, library.weights):
        reason = Reason.TOO_GENERIC
    if reason:
        return f"Never delivered: {reason}."
    if library.eligibility.credentials(parsed.facts):
        return "Can be delivered, but for the sections with a credential."
    return "Can be delivered."
