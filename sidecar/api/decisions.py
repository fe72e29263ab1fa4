"""Methods that decide proposals, and take decisions back."""

from typing import Annotated, Literal

from sidecar.api.method import DryRun, OnlyBundle, Remark, doc
from sidecar.api.proposals import (
    Id,
    IdParams,
    OlderThan,
    OnlyGenerator,
    Proposal,
    Proposals,
    Reason,
    presented,
    queued_by,
)
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.record import Record
from sidecar.review import bulk, decisions
from sidecar.review.bulk import Tally
from sidecar.state.proposals import StoredProposal


class AcceptParams(Record):
    id: Id
    content: Annotated[str | None, doc("Write this instead of the proposed content.")] = None


def accept(service: Service, params: AcceptParams, caller: Caller) -> Proposal:
    """Write exactly what the diff shows. The change is searchable when this returns, and repeating it is harmless."""
    return presented(service, decisions.accept(service.queue, params.id, params.content, caller))


class RejectParams(Record):
    id: Id
    reason: Annotated[Remark, doc("Why.")]


def reject(service: Service, params: RejectParams, caller: Caller) -> Proposal:
    """Turn a proposal down. It can be reopened."""
    return presented(service, decisions.reject(service.queue, params.id, params.reason, caller))


def revert(service: Service, params: IdParams, caller: Caller) -> Proposal:
    """Undo an accepted proposal byte for byte, unless the file has changed since."""
    return presented(service, decisions.revert(service.queue, params.id, caller))


class ReopenParams(Record):
    ids: Annotated[list[str], doc("Full ids, or refs. Never prefixes, and never a ref for a retirement.", min_length=1)]
    reason: Reason = None


def reopen(service: Service, params: ReopenParams, caller: Caller) -> Proposals:
    """Put rejected or expired proposals back to pending: all of them, or none with every refusal listed."""
    return Proposals([presented(service, each) for each in decisions.reopen(service.queue, params.ids, params.reason)])


class DrainParams(Record):
    bundle: OnlyBundle = None
    generator: OnlyGenerator = None
    older_than: OlderThan = None
    dry_run: DryRun = False


class DecideManyParams(DrainParams, kw_only=True):
    outcome: Literal["accepted", "rejected"]
    reason: Reason = None
    ids: Annotated[list[str] | None, doc("Only these, so that no more is decided than a dry run showed.")] = None


def decide_many(service: Service, params: DecideManyParams, caller: Caller) -> Tally:
    """Accept or reject every pending proposal that matches. Accepting defers what is stale or flagged for review."""
    only = None if params.ids is None else set(params.ids)
    selected = [each for each in _selected(service, params) if only is None or each.id in only]
    reason = params.reason or f"{params.outcome.capitalize()} in bulk."
    return bulk.decide(service.queue, selected, params.outcome, reason, lambda *_: None, params.dry_run, caller)


def drain(service: Service, params: DrainParams, caller: Caller) -> Tally:
    """Accept what your drain policy allows, which with no policy is nothing. It never accepts a retirement."""
    queue, reason = service.queue, "Accepted by the drain policy."
    return bulk.decide(
        queue, _selected(service, params), "accepted", reason, bulk.policy(queue), params.dry_run, caller
    )


def _selected(service: Service, params: DrainParams) -> list[StoredProposal]:
    bundles, latest = service.bundles.selected(params.bundle), queued_by(service, params.older_than)
    service.queue.catch_up(bundles)
    return service.queue.find(bundles, statuses=["pending"], generator=params.generator, queued_by=latest)
