"""Making a proposal, and the checks on what may be written into a bundle."""

import os
import re
import uuid
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from sidecar import files, text
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import note, refs, secrets, sources
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.note import Note
from sidecar.record import Record
from sidecar.review.queue import Queue, short
from sidecar.state.queue import Kind, Learned, Quality, Retiring, StoredProposal

_SENTINEL_LINE = re.compile(r"^[ \t>*\ufeff-]*<!-- sidecar-(?:context|leads|legacy-inject) -->", re.MULTILINE)


class Submission(Record):
    """What an author asks for. The fields after `bundle` are the server's own to set."""

    kind: Kind
    ref: str
    content: str | None = None
    successor_ref: str | None = None
    reason: str | None = None
    generator: str = "manual"
    base_hash: str | None = None
    bundle: str | None = None
    origin: str | None = None
    quality: Quality | None = None
    vouches: bool = True
    """Its author has seen the note's sources as they are now, so their hashes are recorded."""
    judged: Retiring | None = None
    """A retirement's verdict, with the successor's hash as its judge read it."""
    learned: Learned | None = None


def propose(queue: Queue, submission: Submission) -> StoredProposal:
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


def prepare(queue: Queue, submission: Submission) -> tuple[StoredProposal, bytes | None, bytes | None]:
    """Check a submission against the files. Gives the proposal, not yet stored, and the bytes before and after."""
    bundle, ref, allowed = target_of(queue, submission), refs.parse(submission.ref), queue.settings.secrets.allow
    secrets.refuse_any(f"{submission.ref} {submission.generator} {submission.reason}", allowed, "The ref or the reason")
    if submission.kind == "create":
        path, before = _new_path(bundle, ref, submission), None
    else:
        target = _whole_note(queue, bundle, ref)
        path, before = target.path, target.read()
    base_hash = None if before is None else files.digest(before)
    if submission.base_hash and submission.base_hash.lower() != base_hash:
        raise Refusal("target_changed", f"{bundle.ref(path)} has changed since it was read.", "Read it again.")
    after = None
    if submission.content is not None and submission.kind != "retire":
        written = submission.content
        if submission.vouches:
            written = sources.stamped(queue.config.root, bundle.root, written, text.decode(before or b""))
        after = checked_content(path, before, written, allowed).data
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
        content_hash=None if after is None else files.digest(after),
        reason=submission.reason,
        origin=submission.origin,
        retirement=_retiring(queue, bundle, path, submission) if submission.kind == "retire" else None,
        quality=submission.quality,
        learned=submission.learned,
    )
    return proposal, before, after


def rival_retirement(queue: Queue, proposal: StoredProposal, *also: StoredProposal) -> str | None:
    """A note may be in one pending retirement, on either side: two could each retire the other's successor."""
    if not proposal.retirement:
        return None
    bundle = queue.bundle_of(proposal)
    for other in [*queue.find([bundle], statuses=["pending"], kinds=["retire"], involving=proposal.paths), *also]:
        if other.retirement and other.bundle == bundle.key and (shared := set(other.paths) & set(proposal.paths)):
            return f"retirement {short(other)} already involves {bundle.ref(min(shared))}"
    return None


def target_of(queue: Queue, submission: Submission) -> Bundle:
    is_retirement = submission.kind == "retire"
    if is_retirement and (not (submission.successor_ref or (submission.reason or "").strip()) or submission.content):
        raise InvalidParams("A retirement needs `successorRef` or `reason`, and takes no `content`.")
    if not is_retirement and (submission.content is None or submission.successor_ref):
        raise InvalidParams("A create or an update needs `content`, and takes no `successorRef`.")
    named = [refs.parse(each) for each in (submission.ref, submission.successor_ref or None) if each is not None]
    return queue.bundles.write_target(submission.bundle, *named)


def _new_path(bundle: Bundle, ref: refs.Ref, submission: Submission) -> str:
    if "#" in ref.name:
        raise _not_whole(submission.ref)
    path = refs.path_for(ref.name)
    check_place(bundle, path)
    if bundle.is_occupied(path):
        if bundle.read(path) == (submission.content or "").encode():
            raise Refusal("duplicate", f"{bundle.ref(path)} already says this.")
        raise Refusal("conflict", f"{bundle.ref(path)} exists.", "Propose an update, or choose another name.")
    return path


def _whole_note(queue: Queue, bundle: Bundle, ref: refs.Ref) -> Located:
    found = queue.bundles.locate_in(bundle, ref)
    if found.heading:
        raise _not_whole(ref.name)
    return found


def _not_whole(ref: str) -> Refusal:
    return Refusal("invalid_ref", f"{ref} names a section, and a proposal is for a whole file.")


def _retiring(queue: Queue, bundle: Bundle, path: str, submission: Submission) -> Retiring:
    if not submission.successor_ref:
        return Retiring("", "")
    successor = _whole_note(queue, bundle, refs.parse(submission.successor_ref))
    if successor.path == path:
        raise Refusal("refused", f"{successor.ref} cannot be its own successor.")
    found = Retiring(successor.path, files.digest(successor.read()))
    if submission.judged and submission.judged.successor_hash != found.successor_hash:
        raise Refusal("target_changed", f"{successor.ref} has changed since it was read.")
    return replace(submission.judged, successor_path=found.successor_path) if submission.judged else found


def _change_of(proposal: StoredProposal) -> object:
    successor = proposal.retirement and (proposal.retirement.successor_path, proposal.retirement.successor_hash)
    return proposal.base_hash, proposal.content_hash, successor


class CheckedContent(Record):
    """A text that may be written as a note."""

    data: bytes
    note: Note


def checked_content(path: str, before: bytes | None, content: str, allowed_secrets: Collection[str]) -> CheckedContent:
    """The bytes to write for `content`, and the note that they make."""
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
    if len(_SENTINEL_LINE.findall(content)) > len(_SENTINEL_LINE.findall(text.decode(before or b""))):
        raise Refusal(
            "refused",
            "The content holds a block that the sidecar delivered. Stored again, it would feed itself.",
            "Leave out the block that starts with the <!-- sidecar-... --> line.",
        )
    return CheckedContent(data=after, note=parsed)


def check_place(bundle: Bundle, path: str) -> None:
    """Refuse a new file that the bundle would not count as a note."""
    if not bundle.is_direct(path):
        raise Refusal("invalid_ref", f"{bundle.ref(path)} lies behind a link, and no write follows one.")
    if blocking := next((each for each in Path(path).parents if os.path.isfile(bundle.root / each)), None):
        raise Refusal("conflict", f"{bundle.ref(path)} cannot be made, since {blocking} is a file.")
    if not bundle.admits(path):
        raise Refusal(
            "invalid_ref",
            f"{bundle.ref(path)} would never be indexed.",
            "Choose a path outside dot folders, env/, secrets/, .gitignore and the bundle's `exclude`.",
        )
