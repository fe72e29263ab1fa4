"""Proposing and writing entries of the workspace's cue file, which holds the cues of read-only notes."""

import uuid
from pathlib import Path

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import cue_file, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry, CueFile
from sidecar.review.queue import Queue
from sidecar.review.writer import Change
from sidecar.state import origins
from sidecar.state.queue import Learned, StoredProposal, Transition


class _Workspace(Bundle):
    """The folder that holds the cue file, as a bundle, since the writer writes only to bundles."""

    def ref(self, path: str) -> str:
        return str(self.root / path)


def propose(
    queue: Queue,
    bundle: Bundle,
    path: str,
    entry: CueEntry,
    generator: str,
    input: str,
    learned: Learned | None = None,
) -> StoredProposal:
    """Queue an entry for the note at `path`. The caller holds the bundle's lock.

    `input` names what the generator made the entry from.
    """
    ref = bundle.ref(path)
    now = queue.timestamp()
    present = editable(bundle)
    old_source = present.source_of(ref)
    before = old_source.encode() if old_source else None
    after = cue_file.rendered(ref, entry).encode()
    proposal = StoredProposal(
        id=str(uuid.uuid4()),
        bundle=bundle.key,
        path=path,
        kind="update",
        status="pending",
        generator=generator,
        created_at=now,
        queued_at=now,
        base_hash=hash_in(present, ref),
        content_hash=files.digest(after),
        origin=origins.to_stored(origins.CueEntryOrigin(input)),
        learned=learned,
    )
    queue.add(proposal, after, before)
    return proposal


def editable(bundle: Bundle) -> CueFile:
    """Return the cue file, or refuse if any of it cannot be read: that could be the very entry that is to change."""
    present = cue_file.load(_path_of_cue_file(bundle))
    if present.problems:
        raise Refusal("conflict", present.problems[0], "Mend the file first.")
    return present


def check_writable(queue: Queue, bundle: Bundle) -> None:
    """Refuse if the cue file has a mistake, or has unsaved edits in the editor."""
    editable(bundle)
    file = _path_of_cue_file(bundle)
    queue.writer.check_writable(_Workspace(bundle.name, file.parent), file.name)


def write(queue: Queue, present: CueFile, decision: Transition, entry: bytes | None) -> None:
    """Set the entry of a proposal's note in the cue file, or remove it if `entry` is None, and store the decision."""
    bundle = queue.bundle_of(decision.proposal)
    file = _path_of_cue_file(bundle)
    source = None if entry is None else entry.decode()
    after = present.with_entry(bundle.ref(decision.proposal.path), source)
    if len(after or b"") > note.MAX_BYTES:
        raise Refusal("too_large", f"{file} would be over its limit of {note.MAX_BYTES >> 20} MiB.")
    change = Change(path=file.name, before=present.data, after=after)
    queue.writer.write(_Workspace(bundle.name, file.parent), [change], decision, keep=[entry] if entry else [])


def hash_in(file: CueFile, ref: str) -> str | None:
    """Return the hash of a note's entry as it is written, or None if the note has no entry."""
    source = file.source_of(ref)
    return None if source is None else files.digest(source.encode())


def _path_of_cue_file(bundle: Bundle) -> Path:
    if not bundle.cue_file:
        raise Refusal(
            "read_only",
            f"Cues for {bundle.name} can be filed only while it is a read-only bundle of a trusted workspace.",
            "Make a workspace with `sidecar init`, or trust this one with `sidecar trust`.",
        )
    return bundle.cue_file
