"""Methods that share proposals with a team: as a git branch, or through one queue."""

from typing import Annotated, Literal

from msgspec.structs import replace

from sidecar.api.params import OnlyBundle, doc
from sidecar.api.proposals import IdParams, Proposal, presented
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import edit
from sidecar.errors import Refusal
from sidecar.problems import as_warnings
from sidecar.record import Record
from sidecar.review import export
from sidecar.review.export import Exported
from sidecar.review.queue import require, short
from sidecar.state.queue import Transition


class ExportParams(Record):
    ids: Annotated[tuple[str, ...], doc("By default, all of the bundle's pending proposals.")] = ()
    bundle: OnlyBundle = None
    branch: Annotated[str | None, doc("The new branch's name.")] = None
    quotes: Annotated[bool, doc("Put what a person typed in past sessions into the messages.")] = False


def export_proposals(service: Service, params: ExportParams, caller: Caller) -> Exported:
    """Make a git branch with one commit for each proposal, without touching the working tree."""
    queue = service.queue
    chosen = [queue.pick(id, "pending") for id in params.ids]
    chosen = chosen or queue.find(service.bundles.selected(params.bundle), statuses=["pending"])
    for each in chosen:
        require(each, "pending", "exported")
    if not chosen:
        raise Refusal("not_found", "No proposal is pending.")
    if len(names := {queue.bundle_of(each).name for each in chosen}) > 1:
        raise Refusal("wrong_bundle", f"These are for {', '.join(sorted(names))}.", "Choose one with `bundle`.")
    branch = params.branch or f"sidecar/{short(chosen[-1])}"
    return export.export(queue, queue.bundle_of(chosen[0]), chosen, branch, params.quotes)


def send(service: Service, params: IdParams, caller: Caller) -> Proposal:
    """Put a learned proposal into the team's queue, with its quotes."""
    queue = service.queue
    with queue.holding(params.id, "pending") as proposal:
        require(proposal, "pending", "sent")
        if proposal.bundle not in (team := service.state.require_team()).shared_ids:
            raise Refusal("refused", f"The bundle {queue.bundle_of(proposal).name} is not in the team's queue.")
        if not team.is_shared(proposal):
            team.send(Transition(proposal, "pending", queue.event("proposal_created", proposal, proposal.reason)))
        return replace(presented(service, queue.reread(proposal)), warnings=tuple(as_warnings(team.problems())))


class MoveQueueParams(Record):
    direction: Literal["in", "out"]
    bundle: OnlyBundle = None


class QueueMoved(Record):
    proposals: int
    feedback: int
    events: int
    warnings: list[str]


def move_queue(service: Service, params: MoveQueueParams, caller: Caller) -> QueueMoved:
    """Move the shared bundles' proposals, feedback and log into the team's queue, or copy them out and leave it."""
    team, config = service.state.require_team(), service.config
    if not (bundles := [each for each in service.bundles.selected(params.bundle) if each.key in team.shared_ids]):
        raise Refusal("refused", f"The bundle {params.bundle} is not in the team's queue.")
    with service.queue.locked(bundles):
        moved = [(team.move_in if params.direction == "in" else team.move_out)(each.key) for each in bundles]
    warnings, left = as_warnings(team.problems()), {team.shared_ids[each.key] for each in bundles}
    if params.direction == "out" and config.environ.get("SIDECAR_QUEUE_IDS"):
        warnings.append(f"Now take {', '.join(sorted(left))} out of SIDECAR_QUEUE_IDS.")
    elif params.direction == "out":
        edit.set_key(config.places.config, ["queue", "ids"], [e for e in config.settings.queue.ids if e not in left])
    return QueueMoved(
        sum(len(each.proposals) for each in moved),
        sum(len(each.feedback) for each in moved),
        sum(len(each.events) for each in moved),
        warnings,
    )
