"""Deciding many proposals at once. A dry run and a live run walk the same loop."""

from collections.abc import Callable
from typing import Literal

from sidecar.caller import Caller
from sidecar.config.settings import DrainRule
from sidecar.errors import Refusal
from sidecar.notes import refs
from sidecar.record import Record
from sidecar.review import decisions, diff
from sidecar.review.queue import Queue
from sidecar.state.queue import StoredProposal
from sidecar.text import fold

Policy = Callable[[StoredProposal, int], str | None]
"""Returns why a proposal is left alone, or None to accept it, given how many have been accepted so far."""

_DEFERRAL_BY_REFUSAL = {"target_changed": "stale", "refused": "write_failed"}
"""Any other kind of refusal is itself the reason."""


class Deferred(Record):
    id: str
    reason: str


class Tally(Record):
    """What became of each proposal of a batch."""

    accepted: list[str]
    rejected: list[str]
    deferred: list[Deferred]


def decide(
    queue: Queue,
    selected: list[StoredProposal],
    outcome: Literal["accepted", "rejected"],
    reason: str,
    why_deferred: Policy,
    dry_run: bool,
    caller: Caller,
) -> Tally:
    """Accept or reject each selected proposal. One that cannot be decided is deferred, and the batch goes on."""
    batch = _Batch(queue, reason, why_deferred, dry_run)
    decide_one = batch.accept if outcome == "accepted" else batch.reject
    with queue.locked(map(queue.bundle_of, selected)):
        caller.checkpoint()  # the last one: a batch that has begun reports all that it did
        for done, proposal in enumerate(selected, 1):
            try:
                decide_one(queue.reread(proposal))
            except Refusal as refusal:
                batch.defer(proposal, _DEFERRAL_BY_REFUSAL.get(refusal.kind, refusal.kind))
            finally:
                caller.progress("Deciding", done, len(selected))
    return batch.tally


class _Batch:
    """Decides proposals one after another, with their bundles locked, and keeps the tally."""

    def __init__(self, queue: Queue, reason: str, why_deferred: Policy, dry_run: bool) -> None:
        self._queue = queue
        self._reason = reason
        self._why_deferred = why_deferred
        self._dry_run = dry_run
        # A dry run writes nothing, so the files cannot tell it what its earlier accepts have made stale.
        self._changed_notes: set[tuple[str, str]] = set()
        self.tally = Tally(accepted=[], rejected=[], deferred=[])

    def accept(self, proposal: StoredProposal) -> None:
        if any(_note_key(proposal, path) in self._changed_notes for path in proposal.paths):
            raise Refusal("target_changed", "An earlier proposal of this batch changes its note.")
        decisions.check_acceptable(self._queue, proposal)
        if why := _needs_a_person(self._queue, proposal) or self._why_deferred(proposal, len(self.tally.accepted)):
            self.defer(proposal, why)
            return
        if not self._dry_run:
            decisions.apply(self._queue, proposal, self._reason)
        self._changed_notes.add(_note_key(proposal, proposal.path))
        self.tally.accepted.append(proposal.id)

    def reject(self, proposal: StoredProposal) -> None:
        if not self._dry_run:
            decisions.dismiss(self._queue, proposal, self._reason)
        self.tally.rejected.append(proposal.id)

    def defer(self, proposal: StoredProposal, reason: str) -> None:
        self.tally.deferred.append(Deferred(id=proposal.id, reason=reason))


def defer_none(proposal: StoredProposal, accepted: int) -> None:
    """The policy that leaves no proposal alone."""


def drain_policy(queue: Queue) -> Policy:
    """Return the user's drain policy. With no rule it defers everything."""
    drain = queue.settings.drain

    def why_deferred(proposal: StoredProposal, accepted: int) -> str | None:
        if proposal.retirement:
            return "retirement"
        if not any(_fits(queue, proposal, rule) for rule in drain.accept):
            return "no_policy"
        if accepted >= drain.max_accepts:
            return "over_cap"
        return None

    return why_deferred


def _note_key(proposal: StoredProposal, path: str) -> tuple[str, str]:
    """Return a key for a note of the proposal's bundle that is the same however its name is spelled."""
    return proposal.bundle, fold(refs.name_of(path))


def _needs_a_person(queue: Queue, proposal: StoredProposal) -> str | None:
    """Return why no batch may accept this proposal, or None if one may."""
    if queue.state.drafts.get(proposal.id) is not None:
        return "has_draft"
    if proposal.retirement and proposal.retirement.continuity_risk:
        return "continuity_risk"
    if proposal.quality and proposal.quality.outcome == "review_needed":
        return "review_needed"
    return None


def _fits(queue: Queue, proposal: StoredProposal, rule: DrainRule) -> bool:
    """Whether a proposal meets all that a rule asks. A rule that asks nothing fits no proposal."""
    if rule == DrainRule():
        return False
    quality = proposal.quality.outcome if proposal.quality else None
    has_wanted_fields = (
        rule.generator in (None, proposal.generator)
        and rule.kind in (None, proposal.kind)
        and rule.quality in (None, quality)
    )
    if not has_wanted_fields:
        return False
    if rule.max_changed_lines is None:
        return True
    changed = diff.changed_lines(queue.blob(proposal.base_hash), queue.blob(proposal.content_hash))
    return changed <= rule.max_changed_lines
