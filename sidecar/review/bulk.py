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
"""Why a proposal is left alone, given how many have been accepted so far."""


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
    tally = Tally([], [], [])
    touched: set[tuple[str, str]] = set()  # by earlier accepts, which a dry run has not really made
    with queue.locked(map(queue.bundle_of, selected)):
        caller.checkpoint()  # the last one: a batch that has begun reports all that it did
        for done, proposal in enumerate(selected, 1):
            try:
                proposal = queue.reread(proposal)
                if outcome == "rejected":
                    if not dry_run:
                        decisions.dismiss(queue, proposal, reason)
                    tally.rejected.append(proposal.id)
                    continue
                if any(_note(proposal, path) in touched for path in proposal.paths):
                    raise Refusal("target_changed", "An earlier proposal of this batch changes its note.")
                decisions.check_acceptable(queue, proposal)
                if why := _needs_a_person(queue, proposal) or why_deferred(proposal, len(tally.accepted)):
                    tally.deferred.append(Deferred(proposal.id, why))
                    continue
                if not dry_run:
                    decisions.apply(queue, proposal, reason)
                touched.add(_note(proposal, proposal.path))
                tally.accepted.append(proposal.id)
            except Refusal as refusal:
                tally.deferred.append(Deferred(proposal.id, _REASONS.get(refusal.kind, refusal.kind)))
            finally:
                caller.progress("Deciding", done, len(selected))
    return tally


_REASONS = {"target_changed": "stale", "refused": "write_failed"}


def drain_policy(queue: Queue) -> Policy:
    """The user's drain policy. With no rule it defers everything."""
    drain = queue.settings.drain

    def why_deferred(proposal: StoredProposal, accepted: int) -> str | None:
        if proposal.retirement:
            return "retirement"
        if not any(_fits(queue, proposal, rule) for rule in drain.accept):
            return "no_policy"
        return "over_cap" if accepted >= drain.max_accepts else None

    return why_deferred


def _note(proposal: StoredProposal, path: str) -> tuple[str, str]:
    return proposal.bundle, fold(refs.name_of(path))


def _needs_a_person(queue: Queue, proposal: StoredProposal) -> str | None:
    if queue.state.drafts.get(proposal.id) is not None:
        return "has_draft"
    if proposal.retirement and proposal.retirement.continuity_risk:
        return "continuity_risk"
    return "review_needed" if proposal.quality and proposal.quality.outcome == "review_needed" else None


def _fits(queue: Queue, proposal: StoredProposal, rule: DrainRule) -> bool:
    return (
        rule != DrainRule()  # a rule must ask something
        and rule.generator in (None, proposal.generator)
        and rule.kind in (None, proposal.kind)
        and rule.quality in (None, proposal.quality and proposal.quality.outcome)
        and (
            rule.max_changed_lines is None
            or diff.changed_lines(queue.blob(proposal.base_hash), queue.blob(proposal.content_hash))
            <= rule.max_changed_lines
        )
    )
