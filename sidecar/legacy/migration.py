"""Turns legacy entries into memory proposals, and not notes, so that no entry reaches a prompt without review."""

from collections.abc import Sequence
from contextlib import nullcontext

from sidecar.errors import Refusal
from sidecar.legacy import store
from sidecar.legacy.store import LegacyEntry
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
    """A legacy entry that was proposed as a memory."""

    id: str
    ref: str
    proposal_id: str | None = None


class SkippedRow(Record):
    """A legacy entry that was not proposed."""

    id: str
    reason: str


def migrate(
    queue: Queue, library: Library, bundle: Bundle, entries: list[LegacyEntry], ids: Sequence[str] | None, dry_run: bool
) -> tuple[list[Migrated], list[SkippedRow]]:
    """Propose a memory for each entry, and return the entries that were proposed and those that were skipped.

    If `ids` is given, only those entries are proposed, even if they are junk or duplicates.
    """
    known_ids = {entry["id"] for entry in entries}
    if missing := [id for id in ids or () if id not in known_ids]:
        raise store.unknown(missing)
    migrated = []
    skipped = []
    with nullcontext() if dry_run else queue.locked([bundle]):
        library.indexes[bundle.name].refresh()
        seen_bodies = {indexed.body for indexed in library.snapshot(bundle).notes.values()}
        migrated_ids = {proposal.origin for proposal in queue.find([bundle], generator=GENERATOR)}
        taken_paths = {proposal.path for proposal in queue.find([bundle], statuses=["pending"])}
        for entry in entries:
            id = entry["id"]
            body_key = note.body_key(store.markdown(entry))
            is_copy = body_key in seen_bodies
            seen_bodies.add(body_key)
            if ids is not None and id not in ids:
                continue
            if id in migrated_ids:
                skipped.append(SkippedRow(id, "already_migrated"))
            elif ids is None and store.is_fixture(entry, library.weights):
                skipped.append(SkippedRow(id, "junk"))
            elif ids is None and is_copy:
                skipped.append(SkippedRow(id, "duplicate"))
            else:
                try:
                    migrated.append(_propose(queue, bundle, entry, taken_paths, dry_run))
                    migrated_ids.add(id)
                except Refusal as refusal:
                    skipped.append(SkippedRow(id, refusal.kind))
    return migrated, skipped


def _propose(queue: Queue, bundle: Bundle, entry: LegacyEntry, taken_paths: set[str], dry_run: bool) -> Migrated:
    """Propose one entry as a memory at a free path, and add that path to `taken_paths`."""
    name = memories.slug(store.markdown(entry), marks_cuts=False)
    path = memories.free_path(bundle, name, taken_paths)
    submission = _submission(bundle, entry, path, queue.timestamp())
    proposal = submissions.prepare(queue, submission)[0] if dry_run else submissions.propose(queue, submission)
    taken_paths.add(proposal.path)
    return Migrated(id=entry["id"], ref=bundle.ref(proposal.path), proposal_id=None if dry_run else proposal.id)


def _submission(bundle: Bundle, entry: LegacyEntry, path: str, now: str) -> Submission:
    id = entry["id"]
    origin: dict[str, Value] = {"store": "legacy", "id": id}
    origin |= {key: entry[key] for key in ("created_at", "entry_type") if isinstance(entry.get(key), str)}
    content = memories.compose(store.markdown(entry), tags=store.tags_of(entry))
    content = frontmatter.with_key(content, "origin", origin)
    reason = f"From the legacy entry {id}."
    content = memories.with_provenance(content, now, GENERATOR, reason)
    return Submission(
        kind="create", ref=f"{bundle.name}//{path}", content=content, reason=reason, generator=GENERATOR, origin=id
    )
