"""Rows become memory proposals. Moving a row must not by itself give it a way into prompts."""

from collections.abc import Sequence
from contextlib import nullcontext

from sidecar.errors import Refusal
from sidecar.legacy import store
from sidecar.legacy.store import Entry
from sidecar.notes import frontmatter, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.frontmatter import Value
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import memories, submissions
from sidecar.review.queue import Queue
from sidecar.review.submissions import Submission

GENERATOR = "legacy-migrate"


class Migrated(Record):
    id: str
    ref: str
    proposal_id: str | None = None


class SkippedRow(Record):
    id: str
    reason: str


def migrate(
    queue: Queue, library: Library, bundle: Bundle, entries: list[Entry], ids: Sequence[str] | None, dry_run: bool
) -> tuple[list[Migrated], list[SkippedRow]]:
    if missing := [id for id in ids or () if not any(entry["id"] == id for entry in entries)]:
        raise store.unknown(missing)
    migrated, skipped = [], []
    with nullcontext() if dry_run else queue.locked([bundle]):
        library.indexes[bundle.name].refresh()
        bodies = {entry.body for entry in library.snapshot(bundle).notes.values()}
        origins = {each.origin for each in queue.find([bundle], generator=GENERATOR)}
        taken = {each.path for each in queue.find([bundle], statuses=["pending"])}
        for entry in entries:
            id, body = entry["id"], store.markdown(entry)
            is_copy = (key := note.body_key(body)) in bodies
            bodies.add(key)
            try:
                if ids is not None and id not in ids:
                    continue
                if id in origins:
                    skipped.append(SkippedRow(id, "already_migrated"))
                elif ids is None and store.is_fixture(entry, library.weights):
                    skipped.append(SkippedRow(id, "junk"))
                elif ids is None and is_copy:
                    skipped.append(SkippedRow(id, "duplicate"))
                else:
                    submission = _submission(
                        bundle,
                        entry,
                        memories.free_path(bundle, memories.slug(body, marks_cuts=False), taken),
                        queue.timestamp(),
                    )
                    proposal = (
                        submissions.prepare(queue, submission)[0] if dry_run else submissions.propose(queue, submission)
                    )
                    migrated.append(Migrated(id, bundle.ref(proposal.path), None if dry_run else proposal.id))
                    origins.add(id)
                    taken.add(proposal.path)
            except Refusal as refusal:
                skipped.append(SkippedRow(id, refusal.kind))
    return migrated, skipped


def _submission(bundle: Bundle, entry: Entry, path: str, now: str) -> Submission:
    id = entry["id"]
    origin: dict[str, Value] = {"store": "legacy", "id": id}
    origin |= {key: entry[key] for key in ("created_at", "entry_type") if isinstance(entry.get(key), str)}
    content = frontmatter.with_key(memories.compose(store.markdown(entry), tags=store.tags_of(entry)), "origin", origin)
    reason = f"From the legacy entry {id}."
    content = memories.with_provenance(content, now, GENERATOR, reason)
    return Submission("create", f"{bundle.name}//{path}", content, reason=reason, generator=GENERATOR, origin=id)
