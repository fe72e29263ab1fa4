"""Deciding one proposal and taking a decision back: accept, reject, revert, redo and reopen.

The steps that all proposals share are here. What differs between their kinds is in `kinds`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from sidecar import files, text
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import secrets
from sidecar.recall.library import Library
from sidecar.review import kinds, submissions
from sidecar.review.kinds import NoteChange, NoteMove, ProposalKind
from sidecar.review.queue import Queue, require, short
from sidecar.review.submissions import Submission, rival_retirement
from sidecar.state.queue import PastReview, Status, StoredProposal, Transition

_FULL_ID_LENGTH = 36
_WAS_LOST = "Its change was missing from the checkout."


def staleness(queue: Queue, proposal: StoredProposal) -> str | None:
    """Return what has changed since the proposal was made, or None if it is fresh.

    Accept, reopen, drain and the `stale` field all ask this, so they agree on whether a proposal still fits the files.
    """
    return kinds.of(queue, proposal).staleness()


def accept(queue: Queue, id: str, edited: str | None, caller: Caller, *, over: str | None = None) -> StoredProposal:
    """Write a proposal, or the reviewer's `edited` version of it. Repeating an accept is harmless.

    `over` is the hash of a note that has changed since the proposal was made, and that `edited` is to replace even so.
    """
    with queue.holding(id, "pending") as picked:
        caller.checkpoint()
        proposal = picked
        after = None
        if edited is None:
            _check_has_no_draft(queue, proposal)
        else:
            if over and over != proposal.base_hash:
                proposal = _rebased(queue, proposal, edited, over)
            after = kinds.of(queue, proposal).checked_edit(edited)
            if files.digest(after) != proposal.content_hash:
                require(proposal, "pending", "edited")
        if proposal.status == "accepted":
            _check_accepted_here(queue, proposal)
            if _is_lost_change(queue, proposal):
                return _write_again(queue, proposal, _WAS_LOST)
            return proposal
        return apply(queue, proposal, "", after)


def _check_has_no_draft(queue: Queue, proposal: StoredProposal) -> None:
    """Refuse a plain accept that would pass over the reviewer's draft."""
    if proposal.status == "pending" and queue.state.drafts.get(proposal.id) is not None:
        hint = f"Accept it with --draft, or drop it with: sidecar proposal draft {short(proposal)} --discard"
        raise Refusal("conflict", f"You have a draft of proposal {short(proposal)}.", hint)


def _check_accepted_here(queue: Queue, proposal: StoredProposal) -> None:
    """Refuse a proposal of a team's queue that someone accepted, if this checkout lacks their change."""
    kind = kinds.of(queue, proposal)
    if proposal.author and isinstance(kind, NoteChange) and not kind.is_in_checkout():
        message = f"Proposal {short(proposal)} was accepted in another checkout, or its change is gone from this one."
        hint = f"Pull it with git, or write it here with: sidecar proposal redo {short(proposal)}"
        raise Refusal("wrong_status", message, hint)


def _rebased(queue: Queue, proposal: StoredProposal, edited: str, over: str) -> StoredProposal:
    """Store the proposal as a change from the note's present text to the reviewer's, and return it."""
    require(proposal, "pending", "edited")
    bundle = queue.bundle_of(proposal)
    queue.writer.check_writable(bundle, proposal.path)
    before = None if proposal.retirement else bundle.read(proposal.path)
    if before is None or files.digest(before) != over:
        raise Refusal("target_changed", f"{bundle.ref(proposal.path)} has changed since it was read.", "Read it again.")
    after = submissions.checked_content(proposal.path, before, edited, queue.settings.secrets.allow).data
    rebased = replace(proposal, kind="update", base_hash=over, content_hash=files.digest(after))
    queue.store.commit([queue.updating(rebased)], [before, after])
    return rebased


def apply(queue: Queue, proposal: StoredProposal, reason: str, edited: bytes | None = None) -> StoredProposal:
    """Accept a proposal whose bundle is already locked.

    An edit takes the place of the proposed content in the record too, so that a revert undoes what was written.
    """
    check_acceptable(queue, proposal)
    kind = kinds.of(queue, proposal)
    if edited is None:
        after = kind.after()
    else:
        after = edited
        proposal = replace(proposal, content_hash=files.digest(edited))
    accepted = kind.apply(queue.deciding(proposal, "accepted", reason), kind.before(), after)
    with suppress(Refusal):  # the accept stands
        queue.state.drafts.discard(proposal.id)
    return accepted


def write_directly(queue: Queue, submission: Submission) -> StoredProposal:
    """Write a person's own change. It is recorded as an accepted proposal, so it can be reverted like one."""
    with queue.locked([submissions.target_of(queue, submission)]):
        proposal, before, after = submissions.prepare(queue, replace(submission, is_direct=True))
        accepted = queue.deciding(proposal, "accepted", submission.reason or "", is_new=True)
        return kinds.of(queue, proposal).apply(accepted, before, after)


def check_acceptable(queue: Queue, proposal: StoredProposal) -> None:
    """Refuse for anything that can stop an accept before it writes. A dry run calls this too."""
    require(proposal, "pending", "accepted")
    kind = kinds.of(queue, proposal)
    kind.check_writable()
    if change := kind.staleness():
        raise Refusal("target_changed", f"{change}.", f"See it with: sidecar proposal diff {short(proposal)}")
    if proposal.kind == "create":
        submissions.check_place(kind.bundle, proposal.path)
    check_as_input(queue, proposal)


def check_as_input(queue: Queue, proposal: StoredProposal) -> None:
    """Check a proposal from a team's queue as if it were new, since its author's machine may have skipped that."""
    if not proposal.author:
        return
    kind = kinds.of(queue, proposal)
    submissions.check_place(kind.bundle, proposal.path)
    content = kind.after()
    if content is not None:
        kind.checked_edit(text.decode(content))


def reject(queue: Queue, id: str, reason: str, caller: Caller) -> StoredProposal:
    """Turn a pending proposal down, for a reason that may not be blank."""
    if not reason.strip():
        raise InvalidParams("A rejection needs a reason.")
    with queue.holding(id, "pending") as proposal:
        caller.checkpoint()
        return dismiss(queue, proposal, reason)


def dismiss(queue: Queue, proposal: StoredProposal, reason: str) -> StoredProposal:
    """Reject a proposal whose bundle is already locked."""
    require(proposal, "pending", "rejected")
    rejected = queue.deciding(proposal, "rejected", reason)
    queue.store.commit([rejected])
    return rejected.proposal


def revert(library: Library, queue: Queue, id: str, caller: Caller, *, reopen: bool = False) -> StoredProposal:
    """Undo an accepted proposal. With `reopen` it is pending again, with any edit that was accepted."""
    with _holding_kind(queue, id, "accepted") as kind:
        caller.checkpoint()
        require(kind.proposal, "accepted", "reverted")
        can_be_pending = not isinstance(kind, NoteMove)
        if reopen and can_be_pending:
            transition = _reopening(queue, kind.proposal, "The accept was undone.")
        else:
            transition = queue.deciding(kind.proposal, "reverted")
        if not kind.is_lost():
            kind.revert(transition, library)
        elif transition.proposal.status == "pending":
            queue.store.commit([transition])
        else:  # the change may live on in another branch or checkout, so it cannot be called reverted
            message = f"This checkout lacks the change of proposal {short(kind.proposal)}, so there is nothing to undo."
            hint = f"Write it again with: sidecar proposal redo {short(kind.proposal)}"
            raise Refusal("target_changed", message, hint)
        return transition.proposal


def redo(library: Library, queue: Queue, id: str) -> StoredProposal:
    """Take a revert back, or write an accepted proposal again whose change this checkout has lost."""
    with _holding_kind(queue, id, "reverted") as kind:
        is_lost = kind.is_lost()
        if not is_lost:
            require(kind.proposal, "reverted", "redone")
        if isinstance(kind, NoteMove):
            accepted = queue.deciding(kind.proposal, "accepted")
            kind.redo(accepted, library)
            return accepted.proposal
        return _write_again(queue, kind.proposal, _WAS_LOST if is_lost else "The revert was undone.")


def _is_lost_change(queue: Queue, proposal: StoredProposal) -> bool:
    """Whether this checkout has lost an accepted change that can be accepted anew. A lost move can only be redone."""
    kind = kinds.of(queue, proposal)
    return kind.is_lost() and not isinstance(kind, NoteMove)


def _write_again(queue: Queue, proposal: StoredProposal, reason: str) -> StoredProposal:
    """Accept a decided proposal once more, if it fits the files. Its bundle is already locked."""
    reopened = _reopening(queue, proposal, reason)
    check_acceptable(queue, reopened.proposal)
    queue.store.commit([reopened])
    return apply(queue, reopened.proposal, reason)


@contextmanager
def _holding_kind(queue: Queue, id: str, actionable: Status) -> Iterator[ProposalKind]:
    """Yield the proposal that `id` picks, as it stands once every bundle that its kind may write to is locked."""
    picked = queue.pick(id, actionable)
    with queue.locked(kinds.of(queue, picked).bundles_to_lock()):
        yield kinds.of(queue, queue.reread(picked))


def reopen(queue: Queue, ids: list[str], reason: str | None) -> list[StoredProposal]:
    """Put rejected and expired proposals back in the queue, all or none."""
    reason = reason and secrets.redact(reason)
    queue.catch_up(queue.bundles)
    batch: dict[str, StoredProposal] = {}
    refusals = []
    with queue.locked(queue.bundles):
        for id in dict.fromkeys(ids):
            try:
                proposal = _named_in_full(queue, id.strip())
                if proposal.id not in batch:
                    _check_reopenable(queue, proposal, list(batch.values()))
                    batch[proposal.id] = proposal
            except Refusal as refusal:
                refusals.append({"id": id, "reason": refusal.message})
        if refusals:
            lines = "".join(f"\n  {refused['id']}: {refused['reason']}" for refused in refusals)
            raise Refusal("refused", f"Nothing was reopened.{lines}", refusals=refusals)
        transitions = [_reopening(queue, proposal, reason) for proposal in batch.values()]
        queue.store.commit(transitions)
    return [transition.proposal for transition in transitions]


def _named_in_full(queue: Queue, id: str) -> StoredProposal:
    """Return the proposal with this full id, or the newest one for this ref.

    A prefix is not enough: among old proposals, one that was unique yesterday need not be today.
    """
    if len(id) == _FULL_ID_LENGTH:
        exact = queue.find(queue.bundles, id_prefix=id.lower())
        if exact:
            return exact[0]
    of_note = queue.for_ref(id)
    if not of_note:
        queue.require_store(queue.bundles)
        raise Refusal("not_found", "No proposal has this full id or ref. A prefix is not enough to reopen.")
    for proposal in of_note:
        if proposal.status == "pending":
            message = f"Proposal {proposal.id} is pending for this note. Reopen an older one by its id."
            raise Refusal("conflict", message)
    newest = of_note[-1]
    if newest.retirement:
        raise Refusal("refused", f"A retirement is reopened by its full id: {newest.id}")
    return newest


def _check_reopenable(queue: Queue, proposal: StoredProposal, batch: list[StoredProposal]) -> None:
    is_lost = _is_lost_change(queue, proposal)
    if proposal.status not in ("rejected", "expired") and not is_lost:
        raise Refusal("wrong_status", f"It is {proposal.status}, not rejected or expired.")
    if change := staleness(queue, proposal):
        raise Refusal("target_changed", f"{change}.")
    if rival := rival_retirement(queue, proposal, *batch):
        raise Refusal("conflict", f"The {rival}.")


def _reopening(queue: Queue, proposal: StoredProposal, reason: str | None) -> Transition:
    """Return the step that makes a decided proposal pending again, and keeps its review among the past ones."""
    review = proposal.review
    assert review
    now = queue.timestamp()
    past = PastReview(
        outcome=review.outcome,
        reason=review.reason,
        decided_at=review.decided_at,
        reopened_at=now,
        reopen_reason=reason,
    )
    past_reviews = (*proposal.review_history, past)
    pending = replace(proposal, status="pending", queued_at=now, review=None, review_history=past_reviews)
    event = queue.event("proposal_reopened", pending, reason)
    return Transition(proposal=pending, expected=proposal.status, event=event)
