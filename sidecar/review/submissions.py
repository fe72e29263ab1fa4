"""Turning what an author asks for into a proposal, and the checks on what may be written into a bundle."""

import os
import re
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sidecar import files, text
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import disputes, note, refs, secrets, sources
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.note import Note
from sidecar.record import Record
from sidecar.review.queue import Queue, short
from sidecar.state.queue import Kind, Learned, Quality, Retiring, StoredProposal

_DELIVERED_BLOCK = re.compile(r"^[ \t>*\ufeff-]*<!-- sidecar-(?:context|leads|legacy-inject) -->", re.MULTILINE)
"""The first line of a block that the sidecar put into a prompt, even if it is quoted."""


class Submission(Record):
    """A change that an author asks for, not yet checked. Only the server sets the fields after `bundle`."""

    kind: Kind
    ref: str
    content: str | None = None
    successor_ref: str | None = None
    reason: str | None = None
    generator: str = "manual"
    base_hash: str | None = None
    bundle: str | None = None
    origin: str | None = None
    """Names the input that a generator made it from."""
    quality: Quality | None = None
    vouches: bool = True
    """Whether its author has seen the note's sources as they are now. If so, their hashes are recorded."""
    judged: Retiring | None = None
    """A retirement's verdict, with the successor's hash as its judge read it."""
    learned: Learned | None = None
    is_direct: bool = False
    """Whether it is a person's own change, which is written without review."""


class Prepared(NamedTuple):
    """A proposal that is not yet stored, with its note's bytes before and after. None is no file."""

    proposal: StoredProposal
    before: bytes | None
    after: bytes | None


class CheckedContent(Record):
    """A text that may be written as a note: its bytes, and the note that they make."""

    data: bytes
    note: Note


def propose(queue: Queue, submission: Submission) -> StoredProposal:
    """Check a submission and queue it, unless a pending proposal says the same or conflicts with it."""
    bundle = target_of(queue, submission)
    queue.catch_up([bundle])
    with queue.locked([bundle]):
        proposal, before, after = prepare(queue, submission)
        for other in queue.find([bundle], statuses=["pending"], paths=[proposal.path]):
            if _change_of(other) == _change_of(proposal):
                raise Refusal("duplicate", f"Proposal {short(other)} already proposes this.", id=other.id)
        if rival := rival_retirement(queue, proposal):
            raise Refusal("conflict", f"The {rival}.", "Decide that one first.")
        queue.add(proposal, before, after)
    return proposal


def prepare(queue: Queue, submission: Submission) -> Prepared:
    """Check a submission against the files, and return the proposal that it makes. Nothing is stored."""
    bundle = target_of(queue, submission)
    ref = refs.parse(submission.ref)
    labels = f"{submission.ref} {submission.generator} {submission.reason}"
    secrets.refuse_any(labels, queue.settings.secrets.allow, "The ref or the reason")
    if submission.kind == "create":
        path = _new_path(bundle, ref, submission)
        before = None
    else:
        target = _whole_note(queue, bundle, ref)
        path = target.path
        before = target.read()
    base_hash = files.digest_or_none(before)
    if submission.base_hash and submission.base_hash.lower() != base_hash:
        raise Refusal("target_changed", f"{bundle.ref(path)} has changed since it was read.", "Read it again.")
    after = _new_bytes(queue, bundle, path, before, submission)
    now = queue.timestamp()
    proposal = StoredProposal(
        id=str(uuid.uuid4()),
        bundle=bundle.key,
        path=path,
        kind=submission.kind,
        status="pending",
        generator=submission.generator,
        created_at=now,
        queued_at=now,
        base_hash=base_hash,
        content_hash=files.digest_or_none(after),
        reason=submission.reason,
        origin=submission.origin,
        retirement=_retiring(queue, bundle, path, submission) if submission.kind == "retire" else None,
        quality=submission.quality,
        learned=submission.learned,
    )
    return Prepared(proposal=proposal, before=before, after=after)


def rival_retirement(queue: Queue, proposal: StoredProposal, *also: StoredProposal) -> str | None:
    """Return words that name another retirement of one of this one's notes, among the pending ones and `also`.

    A note may be in only one pending retirement, on either side: two could each retire the other's successor.
    """
    if not proposal.retirement:
        return None
    bundle = queue.bundle_of(proposal)
    pending = queue.find([bundle], statuses=["pending"], kinds=["retire"], involving=proposal.paths)
    for other in [*pending, *also]:
        shared_paths = set(other.paths) & set(proposal.paths)
        if other.retirement and other.bundle == bundle.key and shared_paths:
            return f"retirement {short(other)} already involves {bundle.ref(min(shared_paths))}"
    return None


def target_of(queue: Queue, submission: Submission) -> Bundle:
    """Return the bundle that a submission would write to. Refuse one whose fields do not fit its kind."""
    if submission.kind == "retire":
        is_explained = submission.successor_ref or (submission.reason or "").strip()
        if not is_explained or submission.content:
            raise InvalidParams("A retirement needs `successorRef` or `reason`, and takes no `content`.")
    elif submission.content is None or submission.successor_ref:
        raise InvalidParams("A create or an update needs `content`, and takes no `successorRef`.")
    named = [refs.parse(submission.ref)]
    if submission.successor_ref:
        named.append(refs.parse(submission.successor_ref))
    return queue.bundles.write_target(submission.bundle, *named)


def _new_path(bundle: Bundle, ref: refs.Ref, submission: Submission) -> str:
    """Return the path of the note to create, which must be free."""
    if "#" in ref.name:
        raise names_a_section(submission.ref)
    path = refs.path_for(ref.name)
    check_place(bundle, path)
    if bundle.is_occupied(path):
        if bundle.read(path) == (submission.content or "").encode():
            raise Refusal("duplicate", f"{bundle.ref(path)} already says this.")
        raise Refusal("conflict", f"{bundle.ref(path)} exists.", "Propose an update, or choose another name.")
    return path


def _new_bytes(queue: Queue, bundle: Bundle, path: str, before: bytes | None, submission: Submission) -> bytes | None:
    """Return what the file is to hold, or None for a retirement."""
    content = submission.content
    if content is None or submission.kind == "retire":
        return None
    old_content = text.decode(before or b"")
    if submission.vouches:
        content = sources.stamped(queue.config.root, bundle.root, content, old_content)
    # An agent is not shown a note's mark, so a proposal can neither drop nor make one.
    content = disputes.with_mark_from(content if submission.is_direct else old_content, content)
    return checked_content(path, before, content, queue.settings.secrets.allow).data


def _whole_note(queue: Queue, bundle: Bundle, ref: refs.Ref) -> Located:
    located = queue.bundles.locate_in(bundle, ref)
    if located.heading:
        raise names_a_section(ref.name)
    return located


def names_a_section(ref: str) -> Refusal:
    """Return the refusal of a ref with a heading."""
    return Refusal("invalid_ref", f"{ref} names a section, and a proposal is for a whole file.")


def _retiring(queue: Queue, bundle: Bundle, path: str, submission: Submission) -> Retiring:
    """Return what a retirement stores about its successor, with the verdict if it was judged."""
    if not submission.successor_ref:
        return Retiring(successor_path="", successor_hash="")
    successor = _whole_note(queue, bundle, refs.parse(submission.successor_ref))
    if successor.path == path:
        raise Refusal("refused", f"{successor.ref} cannot be its own successor.")
    successor_hash = files.digest(successor.read())
    if not submission.judged:
        return Retiring(successor_path=successor.path, successor_hash=successor_hash)
    if submission.judged.successor_hash != successor_hash:
        raise Refusal("target_changed", f"{successor.ref} has changed since it was read.")
    return replace(submission.judged, successor_path=successor.path)


def _change_of(proposal: StoredProposal) -> object:
    """Return a value that is equal for two proposals that make the same change to a note."""
    retiring = proposal.retirement
    successor = (retiring.successor_path, retiring.successor_hash) if retiring else None
    return proposal.base_hash, proposal.content_hash, successor


def checked_content(path: str, before: bytes | None, content: str, allowed_secrets: Collection[str]) -> CheckedContent:
    """Return `content` as it would be written, in the encoding and line ends of the bytes `before`.

    Refuse it if it is empty, unchanged or too large, or if it holds a secret or a block that the sidecar delivered.
    """
    note.check_size(len(content), "The content")
    if not content.lstrip("\ufeff").strip():
        raise Refusal("refused", "The content is empty.", "To take a note out, propose its retirement.")
    after = content.encode() if before is None else text.encode_like(before, content)
    if after == before:
        raise Refusal("duplicate", "The content is unchanged: the note already says exactly this.")
    try:
        parsed = note.parse(path, after)
    except Refusal as refusal:
        raise Refusal(refusal.kind, f"The content cannot be a note: {refusal.message}.") from None
    secrets.refuse_any(content, allowed_secrets, "The content")
    blocks_before = _DELIVERED_BLOCK.findall(text.decode(before or b""))
    if len(_DELIVERED_BLOCK.findall(content)) > len(blocks_before):
        raise Refusal(
            "refused",
            "The content holds a block that the sidecar delivered. Stored again, it would feed itself.",
            "Leave out the block that starts with the <!-- sidecar-... --> line.",
        )
    return CheckedContent(data=after, note=parsed)


def check_place(bundle: Bundle, path: str) -> None:
    """Refuse a new file that cannot be made, or that the bundle would not count as a note."""
    if not bundle.is_direct(path):
        raise Refusal("invalid_ref", f"{bundle.ref(path)} lies behind a link, and no write follows one.")
    for folder in Path(path).parents:
        if os.path.isfile(bundle.root / folder):
            raise Refusal("conflict", f"{bundle.ref(path)} cannot be made, since {folder} is a file.")
    if not bundle.admits(path):
        raise Refusal(
            "invalid_ref",
            f"{bundle.ref(path)} would never be indexed.",
            "Choose a path outside dot folders, env/, secrets/, .gitignore and the bundle's `exclude`.",
        )
