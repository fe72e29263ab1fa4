"""Planning a move, making it, and carrying feedback and pending proposals to the notes' new paths and texts."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import note, refs
from sidecar.notes.bundles import Bundle, Located, writable
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import submissions
from sidecar.review.queue import Queue
from sidecar.review.relinking import Relinker
from sidecar.review.writer import Change
from sidecar.state import origins
from sidecar.state.queue import Feedback, Retiring, StoredEvent, StoredProposal, Transition

GENERATOR = "move"


class Rewrite(Record):
    """A note that gets a new path, new links, or both."""

    old: Located
    new: Located
    before: bytes
    after: bytes
    feedback: list[Feedback]
    """The feedback that still counts for the note, with its new path and body."""


class RelinkedDraft(Record):
    """A reviewer's draft whose links follow a move."""

    proposal_id: str
    before: str
    after: str


class Plan(Record):
    """All that a move changes."""

    rewrites: list[Rewrite]
    """The notes that move come first."""
    proposals: list[tuple[StoredProposal, list[bytes]]]
    """The pending proposals that change, as they will be, each with its new texts."""
    drafts: list[RelinkedDraft]
    warnings: list[str]


def check(bundle: Bundle, old: str, new: str) -> None:
    """Refuse a new path that the note at the path `old` cannot have."""
    writable(bundle, is_chosen=False)
    refs.parse(f"{bundle.name}//{new}")
    file_name = new.rpartition("/")[2]
    if re.search(r"[#\[\]|,]", file_name):
        raise Refusal("invalid_ref", f"No link could lead to {bundle.ref(new)}.", "Leave out # [ ] | and commas.")
    submissions.check_place(bundle, new)
    namesakes = set(bundle.matches(refs.spellings(refs.name_of(new)))) - {old}
    if namesakes or os.path.lexists(bundle.root / new):
        raise Refusal("conflict", f"{bundle.ref(new)} exists.", "Choose another name.")


def path_for(old: str, name: str) -> str:
    """Return the path of the note at `old` once it has this name. It keeps its suffix, unless the name has one."""
    path = refs.path_for(name)
    if path != f"{name}.md":
        return path
    old_suffix = old.rpartition(".")[2]
    return f"{name}.{old_suffix}"


def writable_bundles(queue: Queue) -> list[Bundle]:
    """Return the bundles that a move locks, since a link or a proposal in any of them may have to follow it."""
    return [bundle for bundle in queue.bundles if bundle.writable]


def plan(library: Library, queue: Queue, relinker: Relinker) -> Plan:
    """Return what the relinker's moves would change. Nothing is written."""
    rewrites = []
    standing_feedback = {
        snapshot.bundle: ratings.standing(snapshot, queue.store.feedback(snapshot.bundle.key))
        for snapshot in library.snapshots()
    }
    for old in relinker.affected():
        new = relinker.moved(old)
        before = old.read()
        after = relinker.rewritten(old, before)
        if new == old and after == before:
            continue
        if not old.bundle.writable:
            relinker.warnings.append(f"{old.ref} is read-only, so its link will break.")
            continue
        body = str(note.parse(new.path, after).body_key)
        ratings_of_note = standing_feedback[old.bundle].get(old.path, ())
        feedback = [replace(rating, path=new.path, body=body) for rating in ratings_of_note]
        rewrites.append(Rewrite(old=old, new=new, before=before, after=after, feedback=feedback))
    pending = queue.pending_note_changes(writable_bundles(queue))
    proposals = list(_carried_proposals(queue, relinker, pending, rewrites))
    drafts = list(_relinked_drafts(queue, relinker, pending))
    return Plan(rewrites=rewrites, proposals=proposals, drafts=drafts, warnings=list(dict.fromkeys(relinker.warnings)))


def _relinked_drafts(queue: Queue, relinker: Relinker, pending: list[StoredProposal]) -> Iterator[RelinkedDraft]:
    for proposal in pending:
        before = queue.state.drafts.get(proposal.id)
        if before is None:
            continue
        after = relinker.rewritten_text(Located(queue.bundle_of(proposal), proposal.path), before)
        if after != before:
            yield RelinkedDraft(proposal_id=proposal.id, before=before, after=after)


def _carried_proposals(
    queue: Queue, relinker: Relinker, pending: list[StoredProposal], rewrites: list[Rewrite]
) -> Iterator[tuple[StoredProposal, list[bytes]]]:
    """Yield each pending proposal that the move changes, as it will be, with its new texts.

    Both sides of a proposal are relinked, so that one which was fresh stays so.
    """
    rewrite_by_note = {rewrite.old: rewrite for rewrite in rewrites}
    for proposal in pending:
        located = Located(queue.bundle_of(proposal), proposal.path)
        before = _relinked(relinker, located, queue.blob(proposal.base_hash))
        after = _relinked(relinker, located, queue.blob(proposal.content_hash))
        carried = replace(
            proposal,
            path=relinker.moved(located).path,
            base_hash=files.digest_or_none(before),
            content_hash=files.digest_or_none(after),
        )
        if retiring := proposal.retirement:
            successor = rewrite_by_note.get(Located(located.bundle, retiring.successor_path))
            if successor:
                carried = replace(carried, retirement=_following_successor(retiring, successor))
        if carried != proposal:
            yield carried, [side for side in (before, after) if side is not None]


def _relinked(relinker: Relinker, located: Located, side: bytes | None) -> bytes | None:
    return relinker.rewritten(located, side) if side else side


def _following_successor(retiring: Retiring, successor: Rewrite) -> Retiring:
    """Return a retirement's record once its successor is rewritten. One that was stale stays so."""
    retiring = replace(retiring, successor_path=successor.new.path)
    was_fresh = retiring.successor_hash == files.digest(successor.before)
    if was_fresh:
        return replace(retiring, successor_hash=files.digest(successor.after))
    return retiring


def move(library: Library, queue: Queue, old: Located, to: str, *, dry_run: bool) -> tuple[Plan, str | None]:
    """Move a note to the path `to`. Return what was done, and the id of the accepted proposal that records it."""
    with queue.locked(writable_bundles(queue)):
        planned = _checked_plan(library, queue, old, to)
        if dry_run:
            return planned, None
        accepted = _recording(queue, planned.rewrites[0], f"Moved from {old.ref}", origins.MoveOrigin(old.path))
        _write(queue, planned, accepted)
    return planned, accepted.proposal.id


def repeat(library: Library, queue: Queue, decision: Transition, *, old_path: str, new_path: str) -> None:
    """Move a note back, or again, and store the decision on the move's record. The caller holds the locks."""
    bundle = queue.bundle_of(decision.proposal)
    old = queue.bundles.locate_in(bundle, refs.parse(f"{bundle.name}//{old_path}"))
    if bundle.is_occupied(new_path) and bundle.find(refs.name_of(new_path)) != old.path:
        raise Refusal("conflict", f"{bundle.ref(new_path)} exists.", "Move or remove that file first.")
    _write(queue, _checked_plan(library, queue, old, new_path), decision)


def _checked_plan(library: Library, queue: Queue, old: Located, to: str) -> Plan:
    """Return the plan for one move, or refuse if any part of it could not be written."""
    check(old.bundle, old.path, to)
    queue.require_store(queue.bundles)
    library.refresh()
    planned = plan(library, queue, Relinker(library, old.bundle, {old.path: to}))
    for rewrite in planned.rewrites:
        queue.writer.check_writable(rewrite.old.bundle, rewrite.old.path)
    return planned


def _recording(queue: Queue, rewrite: Rewrite, reason: str, origin: origins.Origin) -> Transition:
    """Return the step that records a rewrite as a proposal that is accepted at once."""
    now = queue.timestamp()
    proposal = StoredProposal(
        id=str(uuid.uuid4()),
        bundle=rewrite.new.bundle.key,
        path=rewrite.new.path,
        kind="update",
        status="pending",
        generator=GENERATOR,
        created_at=now,
        queued_at=now,
        base_hash=files.digest(rewrite.before),
        content_hash=files.digest(rewrite.after),
        reason=reason,
        origin=origins.to_stored(origin),
    )
    return queue.deciding(proposal, "accepted", reason, is_new=True)


def _write(queue: Queue, planned: Plan, decision: Transition) -> None:
    """Carry out a plan. All its files are one journalled write, so that a crash leaves no bundle half relinked."""
    moved, *relinked = planned.rewrites
    bundle = moved.old.bundle
    mode = (bundle.root / moved.old.path).stat().st_mode & 0o777
    changes = [
        Change(path=moved.new.path, before=None, after=moved.after, mode=mode),
        *(_change_in_place(rewrite, bundle) for rewrite in relinked),
        Change(path=moved.old.path, before=moved.before, after=None, mode=mode),
    ]
    queue.writer.write(bundle, changes, decision)
    carry(queue, planned)
    for other in writable_bundles(queue):
        of_other = [rewrite for rewrite in relinked if rewrite.old.bundle is other]
        if of_other and other is not bundle:
            _record_relinking(queue, of_other, moved.new)
            queue.writer.note_written(other, [rewrite.old.path for rewrite in of_other])


def _change_in_place(rewrite: Rewrite, written: Bundle) -> Change:
    """Return the change to a note's links, as a part of a write to the bundle `written`."""
    old = rewrite.old
    change = Change(path=old.path, before=rewrite.before, after=rewrite.after)
    if old.bundle is written:
        return change
    return replace(change, path=str(old.bundle.root / old.path), other_bundle=old.bundle.key)


def _record_relinking(queue: Queue, rewrites: list[Rewrite], moved: Located) -> None:
    """Store, in the queue of another bundle than the moved note's, that these notes of it were relinked."""
    reason = f"Follows a move to {moved.ref}"
    records = [_recording(queue, rewrite, reason, origins.NoteOrigin(None)) for rewrite in rewrites]
    contents = [side for rewrite in rewrites for side in (rewrite.before, rewrite.after)]
    with suppress(Refusal):  # the move stands, and its own record takes these links back too
        queue.store.commit(records, contents)


def carry(queue: Queue, planned: Plan) -> None:
    """Make feedback, drafts and pending proposals follow files that have moved. It is harmless to repeat.

    Feedback is copied, since a teammate who has not yet pulled still has the note at its old path.
    """
    with queue.locked(writable_bundles(queue)):
        for rewrite in planned.rewrites:
            if rewrite.feedback or rewrite.new != rewrite.old:
                _carry_feedback(queue, rewrite)
        for draft in planned.drafts:
            if queue.state.drafts.get(draft.proposal_id) == draft.before:
                queue.state.drafts.save(draft.proposal_id, draft.after)
        for proposal, contents in planned.proposals:
            stored = queue.reread(proposal)
            is_carried = replace(stored, seq=proposal.seq) == proposal
            if stored.status == "pending" and not is_carried:
                queue.store.commit([queue.updating(proposal)], contents)


def _carry_feedback(queue: Queue, rewrite: Rewrite) -> None:
    """Store the feedback of a rewritten note that its new path does not have yet."""
    key = rewrite.new.bundle.key
    path = rewrite.new.path
    stored = [rating for rating in queue.store.feedback(key) if rating.path == path]
    missing = _missing_feedback(rewrite.feedback, stored)
    if rewrite.new != rewrite.old:
        queue.state.deliveries.follow_move(key, rewrite.old.path, path)
        # A note that comes back to a path must not meet complaints that were settled while it was away.
        if _has_complaint(stored) and not _has_complaint(rewrite.feedback):
            missing.append(Feedback(path=path, signal="settled", reason=None, at=queue.timestamp(), body=""))
    for rating in missing:
        details = {"signal": rating.signal, "reason": f"from {rewrite.old.ref}", "of": rating.at}
        event = StoredEvent(type="feedback_moved", at=queue.timestamp(), bundle=key, path=path, details=details)
        queue.store.add_feedback(rating, event)


def _missing_feedback(wanted: list[Feedback], stored: list[Feedback]) -> list[Feedback]:
    """Return the wanted feedback that is not stored. Praise is stored once, whichever body it was given for."""
    stored_praise = {(rating.at, rating.reason) for rating in stored if rating.signal == "positive"}
    missing = []
    for rating in wanted:
        is_known_praise = rating.signal == "positive" and (rating.at, rating.reason) in stored_praise
        if rating not in stored and not is_known_praise:
            missing.append(rating)
    return missing


def _has_complaint(feedback: list[Feedback]) -> bool:
    return any(rating.signal == "negative" for rating in feedback)
