"""Deciding one proposal and taking a decision back: accept, reject, revert and reopen."""

from contextlib import suppress

from msgspec.structs import replace

from sidecar import files, text
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import secrets
from sidecar.notes.bundles import Bundle
from sidecar.review import cue_entries, submissions
from sidecar.review.queue import Queue, require, short
from sidecar.review.submissions import Submission, rival_retirement
from sidecar.review.writer import Change
from sidecar.state.queue import PastReview, StoredProposal, Transition

ARCHIVE = ".archive"
"""Inside the bundle, so it travels with it, and a dot folder, so it is never indexed."""


def accept(queue: Queue, id: str, edited: str | None, caller: Caller, *, over: str | None = None) -> StoredProposal:
    """`over` is the hash of a note that has changed since the proposal, and that `edited` is to replace even so."""
    with queue.holding(id, "pending") as proposal:
        caller.checkpoint()
        if edited is None and proposal.status == "pending" and queue.state.drafts.get(proposal.id) is not None:
            hint = f"Accept it with --draft, or drop it with: sidecar proposal draft {short(proposal)} --discard"
            raise Refusal("conflict", f"You have a draft of proposal {short(proposal)}.", hint)
        if over and edited is not None and over != proposal.base_hash:
            proposal = _rebased(queue, proposal, edited, over)
        after = None if edited is None else _checked_edit(queue, proposal, edited)
        if after is not None and files.digest(after) != proposal.content_hash:
            require(proposal, "pending", "edited")
        may_be_elsewhere = proposal.author and proposal.status == "accepted" and not proposal.is_cue_entry
        if may_be_elsewhere and hash_at(queue.bundle_of(proposal), proposal.path) != proposal.content_hash:
            raise Refusal(
                "wrong_status", f"Proposal {short(proposal)} was accepted in another checkout.", "Pull it with git."
            )
        return proposal if proposal.status == "accepted" else apply(queue, proposal, "", after)


def _rebased(queue: Queue, proposal: StoredProposal, edited: str, over: str) -> StoredProposal:
    """Store the proposal as a change from the note's present text to the reviewer's."""
    require(proposal, "pending", "edited")
    bundle = queue.bundle_of(proposal)
    queue.writer.check_writable(bundle, proposal.path)
    if proposal.retirement or (before := bundle.read(proposal.path)) is None or files.digest(before) != over:
        raise Refusal("target_changed", f"{bundle.ref(proposal.path)} has changed since it was read.", "Read it again.")
    after = submissions.checked_content(proposal.path, before, edited, queue.settings.secrets.allow)[0]
    rebased = replace(proposal, kind="update", base_hash=over, content_hash=files.digest(after))
    queue.store.commit([Transition(rebased, "pending", queue.event("proposal_updated", rebased))], [before, after])
    return rebased


def redo(queue: Queue, id: str) -> StoredProposal:
    """Take a revert back."""
    with queue.holding(id, "reverted") as proposal:
        require(proposal, "reverted", "redone")
        pending = _reopened(proposal, queue.timestamp(), reason := "The revert was undone.")
        check_acceptable(queue, pending)
        queue.store.commit([Transition(pending, "reverted", queue.event("proposal_reopened", pending, reason))])
        return apply(queue, pending, reason)


def apply(queue: Queue, proposal: StoredProposal, reason: str, edited: bytes | None = None) -> StoredProposal:
    """Accept, with the bundle already locked. The record holds what is written, so a revert is of the edited text."""
    bundle, before = check_acceptable(queue, proposal), queue.blob(proposal.base_hash)
    after = queue.blob(proposal.content_hash) if edited is None else edited
    if edited is not None:
        proposal = replace(proposal, content_hash=files.digest(edited))
    proposal, changes = _changes(bundle, proposal, before, after)
    accepted = queue.deciding(proposal, "accepted", reason)
    if proposal.is_cue_entry:
        cue_entries.write(queue, accepted, after)
    else:
        queue.writer.write(bundle, changes, accepted)
    with suppress(Refusal):  # the accept stands
        queue.state.drafts.discard(proposal.id)
    return accepted.proposal


def write_directly(queue: Queue, draft: Submission) -> StoredProposal:
    """A person's own change. It is recorded as an accepted proposal, so it can be reverted like one."""
    bundle = submissions.target_of(queue, draft)
    with queue.locked([bundle]):
        proposal, before, after = submissions.prepare(queue, draft)
        proposal, changes = _changes(bundle, proposal, before, after)
        accepted = queue.deciding(proposal, "accepted", draft.reason or "", is_new=True)
        queue.writer.write(bundle, changes, accepted)
    return accepted.proposal


def _changes(
    bundle: Bundle, proposal: StoredProposal, before: bytes | None, after: bytes | None
) -> tuple[StoredProposal, list[Change]]:
    """What accepting does to the files. A retirement comes back with its file's mode."""
    if not proposal.retirement:
        return proposal, [Change(proposal.path, before, after)]
    mode = _mode(bundle, proposal.path)
    changes = [Change(archive_path(proposal), None, before, mode), Change(proposal.path, before, None, mode)]
    return replace(proposal, retirement=replace(proposal.retirement, mode=mode)), changes


def check_acceptable(queue: Queue, proposal: StoredProposal) -> Bundle:
    """All that can stop an accept before it writes. A dry run calls this too."""
    require(proposal, "pending", "accepted")
    bundle = queue.bundle_of(proposal)
    if proposal.is_cue_entry:
        cue_entries.check_writable(queue, bundle)
    else:
        queue.writer.check_writable(bundle, proposal.path)
    if change := staleness(queue, proposal):
        raise Refusal("target_changed", f"{change}.", f"See it with: sidecar proposal diff {short(proposal)}")
    if proposal.kind == "create":
        submissions.check_place(bundle, proposal.path)
    check_as_input(queue, proposal)
    return bundle


def check_as_input(queue: Queue, proposal: StoredProposal) -> None:
    """One from a team's queue passes here the checks that its author's machine may have skipped."""
    if proposal.author:
        submissions.check_place(queue.bundle_of(proposal), proposal.path)
        if (content := queue.blob(proposal.content_hash)) is not None:
            _checked_edit(queue, proposal, text.decode(content))


def reject(queue: Queue, id: str, reason: str, caller: Caller) -> StoredProposal:
    if not reason.strip():
        raise InvalidParams("A rejection needs a reason.")
    with queue.holding(id, "pending") as proposal:
        caller.checkpoint()
        return dismiss(queue, proposal, reason)


def dismiss(queue: Queue, proposal: StoredProposal, reason: str) -> StoredProposal:
    """Reject, with the bundle already locked."""
    require(proposal, "pending", "rejected")
    rejected = queue.deciding(proposal, "rejected", reason)
    queue.store.commit([rejected])
    return rejected.proposal


def revert(queue: Queue, id: str, caller: Caller, *, reopen: bool = False) -> StoredProposal:
    """With `reopen` it is an undo: the proposal is pending again, with any edit that was accepted."""
    with queue.holding(id, "accepted") as proposal:
        caller.checkpoint()
        require(proposal, "accepted", "reverted")
        reverted = queue.deciding(proposal, "reverted")
        if reopen:
            pending = _reopened(proposal, queue.timestamp(), "The accept was undone.")
            reverted = Transition(
                pending, "accepted", queue.event("proposal_reopened", pending, "The accept was undone.")
            )
        if proposal.is_cue_entry:
            cue_entries.write(queue, reverted, queue.blob(proposal.base_hash))
            return reverted.proposal
        bundle, before = queue.bundle_of(proposal), queue.blob(proposal.base_hash)
        mode = proposal.retirement.mode if proposal.retirement else None
        changes = [Change(proposal.path, queue.blob(proposal.content_hash), before, mode)]
        if proposal.author:
            submissions.check_place(bundle, proposal.path)
        # The archive may be absent, as in a worktree where git ignores it. The stored bytes serve then.
        if proposal.retirement and hash_at(bundle, archive := archive_path(proposal)):
            mode = mode or _mode(bundle, archive)
            changes = [Change(proposal.path, None, before, mode), Change(archive, before, None, mode)]
        for change in changes:
            if bundle.read(change.path) != change.before:
                raise Refusal(
                    "target_changed",
                    f"{bundle.ref(change.path)} changed after proposal {short(proposal)} was accepted.",
                    "Revert the later change first.",
                )
        queue.writer.write(bundle, changes, reverted)
        return reverted.proposal


def archive_path(proposal: StoredProposal) -> str:
    return f"{ARCHIVE}/{short(proposal)}/{proposal.path}"


def _checked_edit(queue: Queue, proposal: StoredProposal, edited: str) -> bytes:
    if proposal.retirement:
        raise InvalidParams("A retirement has no content to edit.")
    if proposal.is_cue_entry:
        return cue_entries.checked_edit(queue, proposal, edited)
    return submissions.checked_content(
        proposal.path, queue.blob(proposal.base_hash), edited, queue.settings.secrets.allow
    )[0]


def _mode(bundle: Bundle, path: str) -> int:
    return (bundle.root / path).stat().st_mode & 0o777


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
                    batch[proposal.id] = _reopened(proposal, queue.timestamp(), reason)
            except Refusal as refusal:
                refusals.append({"id": id, "reason": refusal.message})
        if refusals:
            lines = "".join(f"\n  {each['id']}: {each['reason']}" for each in refusals)
            raise Refusal("refused", f"Nothing was reopened.{lines}", refusals=refusals)
        queue.store.commit(
            [
                Transition(each, each.review_history[-1].outcome, queue.event("proposal_reopened", each, reason))
                for each in batch.values()
            ]
        )
    return list(batch.values())


def _named_in_full(queue: Queue, id: str) -> StoredProposal:
    """Never by prefix: among old proposals, a prefix that was unique yesterday need not be today."""
    if len(id) == 36 and (exact := queue.find(queue.bundles, id_prefix=id.lower())):
        return exact[0]
    history = queue.for_ref(id)
    if not history:
        queue.require_store(queue.bundles)
        raise Refusal("not_found", "No proposal has this full id or ref. A prefix is not enough to reopen.")
    if pending := next((each for each in history if each.status == "pending"), None):
        raise Refusal("conflict", f"Proposal {pending.id} is pending for this note. Reopen an older one by its id.")
    if history[-1].retirement:
        raise Refusal("refused", f"A retirement is reopened by its full id: {history[-1].id}")
    return history[-1]


def _check_reopenable(queue: Queue, proposal: StoredProposal, batch: list[StoredProposal]) -> None:
    if proposal.status not in ("rejected", "expired"):
        raise Refusal("wrong_status", f"It is {proposal.status}, not rejected or expired.")
    if change := staleness(queue, proposal):
        raise Refusal("target_changed", f"{change}.")
    if rival := rival_retirement(queue, proposal, *batch):
        raise Refusal("conflict", f"The {rival}.")


def _reopened(proposal: StoredProposal, now: str, reason: str | None) -> StoredProposal:
    review = proposal.review
    assert review
    history = (*proposal.review_history, PastReview(review.outcome, review.reason, review.decided_at, now, reason))
    return replace(proposal, status="pending", queued_at=now, review=None, review_history=history)


def staleness(queue: Queue, proposal: StoredProposal) -> str | None:
    """What has changed since the proposal was made, or None if it is fresh.

    This is the one rule for whether a proposal still fits the files. Accept, reopen, drain and `stale` all use it.
    """
    if proposal.is_cue_entry:
        return cue_entries.staleness(queue, proposal)
    bundle = queue.bundle_of(proposal)
    if proposal.kind == "create":
        is_taken = bundle.is_occupied(proposal.path)
        return f"{bundle.ref(proposal.path)} was created after this proposal was made" if is_taken else None
    expected = {proposal.path: proposal.base_hash}
    if proposal.retirement and proposal.successor:
        expected[proposal.retirement.successor_path] = proposal.retirement.successor_hash
    for path, hash in expected.items():
        if (now := hash_at(bundle, path)) != hash:
            return f"{bundle.ref(path)} {'changed' if now else 'went'} after this proposal was made"
    return None


def hash_at(bundle: Bundle, path: str) -> str | None:
    try:
        data = bundle.read(path)
    except OSError:
        return None
    return None if data is None else files.digest(data)
