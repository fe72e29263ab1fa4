"""Accepting, rejecting and reverting one proposal."""

from msgspec.structs import replace

from sidecar import files
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes.bundles import Bundle
from sidecar.review import content, filing
from sidecar.review.freshness import hash_at, staleness
from sidecar.review.queue import Queue, require, short
from sidecar.review.scribe import Change
from sidecar.state.proposals import StoredProposal

ARCHIVE = ".archive"
"""Inside the bundle, so it travels with it, and a dot folder, so it is never indexed."""


def accept(queue: Queue, id: str, edited: str | None, caller: Caller) -> StoredProposal:
    with queue.holding(id, "pending") as proposal:
        caller.checkpoint()
        if edited is not None:
            proposal = _with_content(queue, proposal, edited)
        return proposal if proposal.status == "accepted" else apply(queue, proposal, "", edited)


def apply(queue: Queue, proposal: StoredProposal, reason: str, edited: str | None = None) -> StoredProposal:
    """Accept, with the bundle already locked."""
    bundle, before = check_acceptable(queue, proposal), queue.blob(proposal.base_hash)
    accepted = queue.decided(proposal, "accepted", reason)
    if filing.is_filing(proposal):
        filing.write(queue, accepted)
        return accepted
    if proposal.retirement:
        mode = _mode(bundle, proposal.path)
        changes = [Change(archive_path(proposal), None, before, mode), Change(proposal.path, before, None, mode)]
    elif edited is None:
        changes = [Change(proposal.path, before, queue.blob(proposal.content_hash))]
    else:
        changes = [Change(proposal.path, before, _vetted(queue, proposal, edited))]
    queue.scribe.write(bundle, changes, accepted, queue.event("proposal_accepted", accepted))
    return accepted


def check_acceptable(queue: Queue, proposal: StoredProposal) -> Bundle:
    """All that can stop an accept before it writes. A dry run calls this too."""
    require(proposal, "pending", "accepted")
    bundle = queue.bundle_of(proposal)
    if filing.is_filing(proposal):
        filing.check_writable(queue, bundle)
    else:
        queue.scribe.check_writable(bundle, proposal.path)
    if change := staleness(queue, proposal):
        raise Refusal("target_changed", f"{change}.", f"See it with: sidecar proposal diff {short(proposal)}")
    if proposal.kind == "create":
        content.check_place(bundle, proposal.path)
    return bundle


def reject(queue: Queue, id: str, reason: str, caller: Caller) -> StoredProposal:
    if not reason.strip():
        raise InvalidParams("A rejection needs a reason.")
    with queue.holding(id, "pending") as proposal:
        caller.checkpoint()
        return dismiss(queue, proposal, reason)


def dismiss(queue: Queue, proposal: StoredProposal, reason: str) -> StoredProposal:
    """Reject, with the bundle already locked."""
    require(proposal, "pending", "rejected")
    rejected = queue.decided(proposal, "rejected", reason)
    queue.save("proposal_rejected", [rejected])
    return rejected


def revert(queue: Queue, id: str, caller: Caller) -> StoredProposal:
    with queue.holding(id, "accepted") as proposal:
        caller.checkpoint()
        require(proposal, "accepted", "reverted")
        reverted = queue.decided(proposal, "reverted", "")
        if filing.is_filing(proposal):
            filing.write(queue, reverted)
            return reverted
        bundle, before = queue.bundle_of(proposal), queue.blob(proposal.base_hash)
        changes = [Change(proposal.path, queue.blob(proposal.content_hash), before)]
        # The archive may be absent, as in a worktree where git ignores it. The stored bytes serve then.
        if proposal.retirement and hash_at(bundle, archive := archive_path(proposal)):
            mode = _mode(bundle, archive)
            changes = [Change(proposal.path, None, before, mode), Change(archive, before, None, mode)]
        for change in changes:
            if bundle.read(change.path) != change.before:
                raise Refusal(
                    "target_changed",
                    f"{bundle.ref(change.path)} changed after proposal {short(proposal)} was accepted.",
                    "Revert the later change first.",
                )
        queue.scribe.write(bundle, changes, reverted, queue.event("proposal_reverted", reverted))
        return reverted


def archive_path(proposal: StoredProposal) -> str:
    return f"{ARCHIVE}/{short(proposal)}/{proposal.path}"


def _with_content(queue: Queue, proposal: StoredProposal, edited: str) -> StoredProposal:
    """The record holds what is written, so that the diff and the revert are of the reviewer's version."""
    if proposal.retirement:
        raise InvalidParams("A retirement has no content to edit.")
    hash = files.digest(_vetted(queue, proposal, edited))
    if hash != proposal.content_hash:
        require(proposal, "pending", "edited")
    return replace(proposal, content_hash=hash)


def _vetted(queue: Queue, proposal: StoredProposal, edited: str) -> bytes:
    if filing.is_filing(proposal):
        return filing.vetted(queue, proposal, edited)
    return content.vet(proposal.path, queue.blob(proposal.base_hash), edited, queue.settings.secrets.allow)[0]


def _mode(bundle: Bundle, path: str) -> int:
    return (bundle.root / path).stat().st_mode & 0o777
