"""A note at a glance: what it says, whether it can be delivered, and how it has fared."""

from sidecar.health.usage import usage
from sidecar.index import vocabulary
from sidecar.notes import note, secrets, sources
from sidecar.notes.bundles import Located
from sidecar.recall.library import Library
from sidecar.recall.search import snippet
from sidecar.state.database import Database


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
