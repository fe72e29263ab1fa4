"""Proposing and writing entries of the workspace's cue files, which hold the cues of read-only notes."""

import uuid
from pathlib import Path

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import cue_file, filed_cues, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry, CueFile
from sidecar.review.queue import Queue
from sidecar.review.writer import Change
from sidecar.state import origins
from sidecar.state.queue import Learned, StoredProposal, Transition


class _Workspace(Bundle):
    """The folder that holds the cue files, as a bundle, since the writer writes only to bundles."""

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
    present = editable(bundle, ref)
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


def editable(bundle: Bundle, ref: str) -> CueFile:
    """Return the file for a note's entry, or refuse for a mistake that could be in that very entry."""
    present = cue_file.load(filed_cues.file_for(_common_file(bundle), ref))
    check_common_file(bundle)
    _check_has_no_problem(present)
    return present


def check_common_file(bundle: Bundle) -> None:
    """Refuse if the bundle's cues cannot be filed, or if the common cue file has a mistake."""
    _check_has_no_problem(cue_file.load(_common_file(bundle)))


def _check_has_no_problem(file: CueFile) -> None:
    if file.problems:
        raise Refusal("conflict", file.problems[0], "Mend the file first.")


def check_writable(queue: Queue, bundle: Bundle, ref: str) -> None:
    """Refuse if the file for a note's entry has a mistake, or has unsaved edits in the editor."""
    editable(bundle, ref)
    queue.writer.check_writable(_workspace_of(bundle), _path_for(bundle, ref))


def write(queue: Queue, present: CueFile, decision: Transition, entry: bytes | None) -> None:
    """Set the entry of a proposal's note, or remove it if `entry` is None, and store the decision."""
    bundle = queue.bundle_of(decision.proposal)
    ref = bundle.ref(decision.proposal.path)
    path = _path_for(bundle, ref)
    source = None if entry is None else entry.decode()
    after = present.with_entry(ref, source)
    if len(after or b"") > note.MAX_BYTES:
        raise Refusal("too_large", f"{path} would be over its limit of {note.MAX_BYTES >> 20} MiB.")
    change = Change(path=path, before=present.data, after=after)
    queue.writer.write(_workspace_of(bundle), [change], decision, keep=[entry] if entry else [])


def _path_for(bundle: Bundle, ref: str) -> str:
    """Return the path, from the workspace's root, of the file that holds a note's entry or is to hold it."""
    common_file = _common_file(bundle)
    return filed_cues.file_for(common_file, ref).relative_to(common_file.parent).as_posix()


def hash_in(file: CueFile, ref: str) -> str | None:
    """Return the hash of a note's entry as it is written, or None if the note has no entry."""
    source = file.source_of(ref)
    return None if source is None else files.digest(source.encode())


def _workspace_of(bundle: Bundle) -> _Workspace:
    return _Workspace(bundle.name, _common_file(bundle).parent)


def _common_file(bundle: Bundle) -> Path:
    if not bundle.cue_file:
        raise Refusal(
            "read_only",
            f"Cues for {bundle.name} can be filed only while it is a read-only bundle of a trusted workspace.",
            "Make a workspace with `sidecar init`, or trust this one with `sidecar trust`.",
        )
    return bundle.cue_file
