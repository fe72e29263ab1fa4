"""Putting rejected and expired proposals back in the queue, all or none."""

from msgspec.structs import replace

from sidecar.errors import Refusal
from sidecar.notes import secrets
from sidecar.review.drafting import rival_retirement
from sidecar.review.freshness import staleness
from sidecar.review.queue import Queue
from sidecar.state.proposals import PastReview, StoredProposal


def reopen(queue: Queue, ids: list[str], reason: str | None) -> list[StoredProposal]:
    reason = reason and secrets.redact(reason)
    queue.catch_up(queue.bundles)
    batch: dict[str, StoredProposal] = {}
    refusals = []
    with queue.locked(queue.bundles):
        for id in dict.fromkeys(ids):
            try:
                proposal = _named(queue, id.strip())
                if proposal.id not in batch:
                    _check(queue, proposal, list(batch.values()))
                    batch[proposal.id] = _reopened(proposal, queue.timestamp(), reason)
            except Refusal as refusal:
                refusals.append({"id": id, "reason": refusal.message})
        if refusals:
            lines = "".join(f"\n  {each['id']}: {each['reason']}" for each in refusals)
            raise Refusal("refused", f"Nothing was reopened.{lines}", refusals=refusals)
        queue.save("proposal_reopened", list(batch.values()), reason)
    return list(batch.values())


def _named(queue: Queue, id: str) -> StoredProposal:
    """Never by prefix: among old proposals, a prefix that was unique yesterday need not be today."""
    if len(id) == 36 and (exact := queue.find(queue.bundles, id_prefix=id.lower())):
        return exact[0]
    history = queue.for_ref(id)
    if not history:
        raise Refusal("not_found", "No proposal has this full id or ref. A prefix is not enough to reopen.")
    if pending := next((each for each in history if each.status == "pending"), None):
        raise Refusal("conflict", f"Proposal {pending.id} is pending for this note. Reopen an older one by its id.")
    if history[-1].retirement:
        raise Refusal("refused", f"A retirement is reopened by its full id: {history[-1].id}")
    return history[-1]


def _check(queue: Queue, proposal: StoredProposal, batch: list[StoredProposal]) -> None:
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
