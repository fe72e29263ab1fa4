"""Proposals that change a note's entry in the workspace's cue file, since the note itself is read-only.

Such a proposal belongs to the note, like any other, but its two sides are the text of that one entry. They are fitted
into the file as it stands when the proposal is accepted or reverted, so proposals for one file never make each other
stale, and may be reverted in any order.
"""

import uuid
from pathlib import Path

from sidecar import files, text
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import Refusal
from sidecar.notes import cue_file, cues, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry, CueFile
from sidecar.review import diff
from sidecar.review.queue import Queue, short
from sidecar.review.writer import Change
from sidecar.state.queue import Learned, StoredProposal, Transition


class _Workspace(Bundle):
    """The folder that holds the cue file, in the shape that the write routine takes."""

    def ref(self, path: str) -> str:
        return str(self.root / path)


def propose(
    queue: Queue,
    bundle: Bundle,
    path: str,
    filed: CueEntry,
    generator: str,
    origin: str,
    learned: Learned | None = None,
) -> StoredProposal:
    """Queue an entry for the note at `path`. The caller holds the bundle's lock."""
    ref, now = bundle.ref(path), queue.timestamp()
    old, after = editable(bundle).source_of(ref), cue_file.rendered(ref, filed).encode()
    proposal = StoredProposal(
        id=str(uuid.uuid4()),
        bundle=bundle.key,
        path=path,
        kind="update",
        status="pending",
        generator=generator,
        created_at=now,
        queued_at=now,
        base_hash=_hash(old),
        content_hash=files.digest(after),
        origin=origin,
        learned=learned,
    )
    queue.add(proposal, after, old.encode() if old else None)
    return proposal


def editable(bundle: Bundle) -> CueFile:
    """The cue file, if it may be written. An entry that cannot be read could be the very one that is to change."""
    found = cue_file.load(_file(bundle))
    if found.problems:
        raise Refusal("conflict", found.problems[0], "Mend the file first.")
    return found


def staleness(queue: Queue, proposal: StoredProposal) -> str | None:
    """It is fresh while its entry is unchanged and its note is much the same."""
    bundle = queue.bundle_of(proposal)
    ref = bundle.ref(proposal.path)
    filed = cue_file.parse(queue.blob(proposal.content_hash) or b"", "").entries.get(ref)
    if not bundle.cue_file or not filed:
        return f"{ref} is not a read-only note of a trusted workspace, as it was when this proposal was made"
    if _hash(cue_file.load(bundle.cue_file).source_of(ref)) != proposal.base_hash:
        return f"The entry for {ref} in {bundle.cue_file} changed after this proposal was made"
    try:
        data = bundle.read(proposal.path)
        fits = data is not None and not filed.has_lapsed(note.parse(proposal.path, data))
    except (OSError, Refusal):
        fits = False
    return None if fits else f"{ref} was rewritten or removed after this proposal was made"


def check_writable(queue: Queue, bundle: Bundle) -> None:
    editable(bundle)
    queue.writer.check_writable(_Workspace(bundle.name, _file(bundle).parent), _file(bundle).name)


def checked_edit(queue: Queue, proposal: StoredProposal, edited: str) -> bytes:
    """A reviewer's version of the entry, checked and written out afresh."""
    ref, found = queue.bundle_of(proposal).ref(proposal.path), cue_file.parse(edited.encode(), "The content")
    if found.problems or list(found.entries) != [ref]:
        raise Refusal("refused", next(iter(found.problems), f"The content must be the one entry for {ref}."))
    entry = found.entries[ref]
    new = cues.checked(entry.cues, entry.genre, queue.settings.secrets.allow)
    return cue_file.rendered(ref, CueEntry(new.cues, new.genre, entry.fingerprint)).encode()


def write(queue: Queue, transition: Transition, entry: bytes | None) -> None:
    """Make the file agree with a proposal that is being accepted or reverted, and record the decision."""
    decided = transition.proposal
    bundle, is_accept = queue.bundle_of(decided), decided.status == "accepted"
    file, ref, found = _file(bundle), bundle.ref(decided.path), editable(bundle)
    if not is_accept and _hash(found.source_of(ref)) != decided.content_hash:
        message = f"The entry for {ref} in {file} changed after proposal {short(decided)} was accepted."
        raise Refusal("target_changed", message, "Revert the later change first.")
    after = found.with_entry(ref, None if entry is None else entry.decode())
    if len(after or b"") > note.MAX_BYTES:
        raise Refusal("too_large", f"{file} would be over its limit of {note.MAX_BYTES >> 20} MiB.")
    change = Change(file.name, found.data, after)
    queue.writer.write(_Workspace(bundle.name, file.parent), [change], transition, keep=[entry] if entry else [])


def unified(queue: Queue, proposal: StoredProposal) -> str:
    """A patch for the file as it stands, while the proposal fits it. After that, the change to the entry alone."""
    bundle, after = queue.bundle_of(proposal), queue.blob(proposal.content_hash)
    if staleness(queue, proposal):
        return diff.unified(CUE_FILE_NAME, queue.blob(proposal.base_hash), after)
    found = cue_file.load(bundle.cue_file)
    changed = found.with_entry(bundle.ref(proposal.path), text.decode(after or b""))
    return diff.unified(CUE_FILE_NAME, found.data, changed)


def _file(bundle: Bundle) -> Path:
    if not bundle.cue_file:
        raise Refusal(
            "read_only",
            f"Cues for {bundle.name} can be filed only while it is a read-only bundle of a trusted workspace.",
            "Make a workspace with `sidecar init`, or trust this one with `sidecar trust`.",
        )
    return bundle.cue_file


def _hash(source: str | None) -> str | None:
    return None if source is None else files.digest(source.encode())
