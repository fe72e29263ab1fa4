"""Methods that share proposals with a team: as a git branch, or through one queue."""

from typing import Annotated, Literal

from msgspec.structs import replace

from sidecar.api.params import OnlyBundle, doc
from sidecar.api.proposals import IdParams, Proposal, presented
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import edit
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.problems import as_warnings
from sidecar.record import Record
from sidecar.review import export
from sidecar.review.export import Exported
from sidecar.review.queue import require, short


class ExportParams(Record):
    ids: Annotated[tuple[str, ...], doc("By default, all of the bundle's pending proposals.")] = ()
    bundle: OnlyBundle = None
    branch: Annotated[str | None, doc("The new branch's name.")] = None
    quotes: Annotated[bool, doc("Put what a person typed in past sessions into the messages.")] = False


def export_proposals(service: Service, params: ExportParams, caller: Caller) -> Exported:
    """Make a git branch with one commit for each proposal, without touching the working tree."""
    queue = service.queue
    chosen = [queue.pick(id, "pending") for id in params.ids]
    if not chosen:
        chosen = queue.find(service.bundles.selected(params.bundle), statuses=["pending"], whole=True)
    for proposal in chosen:
        require(proposal, "pending", "exported")
    if not chosen:
        raise Refusal("not_found", "No proposal is pending.")
    bundle_names = sorted({queue.bundle_of(proposal).name for proposal in chosen})
    if len(bundle_names) > 1:
        raise Refusal("wrong_bundle", f"These are for {', '.join(bundle_names)}.", "Choose one with `bundle`.")
    branch = params.branch or f"sidecar/{short(chosen[-1])}"
    return export.export(queue, queue.bundle_of(chosen[0]), chosen, branch, params.quotes)


def send(service: Service, params: IdParams, caller: Caller) -> Proposal:
    """Put a learned proposal into the team's queue, with its quotes."""
    queue = service.queue
    with queue.holding(params.id, "pending") as proposal:
        require(proposal, "pending", "sent")
        team = service.state.require_team()
        if proposal.bundle not in team.shared_ids:
            raise Refusal("refused", f"The bundle {queue.bundle_of(proposal).name} is not in the team's queue.")
        if not team.is_shared(proposal):
            team.send(queue.creating(proposal, expected="pending"))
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
    team = service.state.require_team()
    bundles = [bundle for bundle in service.bundles.selected(params.bundle) if bundle.key in team.shared_ids]
    if not bundles:
        raise Refusal("refused", f"The bundle {params.bundle} is not in the team's queue.")
    move = team.move_in if params.direction == "in" else team.move_out
    with service.queue.locked(bundles):
        moved = [move(bundle.key) for bundle in bundles]
    warnings = as_warnings(team.problems())
    if params.direction == "out":
        warnings += _leave_queue(service.config, {team.shared_ids[bundle.key] for bundle in bundles})
    return QueueMoved(
        proposals=sum(len(rows.proposals) for rows in moved),
        feedback=sum(len(rows.feedback) for rows in moved),
        events=sum(len(rows.events) for rows in moved),
        warnings=warnings,
    )


def _leave_queue(config: Config, ids: set[str]) -> list[str]:
    """Take these ids out of the user's settings. If the environment sets them, return what the user must do."""
    if config.environ.get("SIDECAR_QUEUE_IDS"):
        return [f"Now take {', '.join(sorted(ids))} out of SIDECAR_QUEUE_IDS."]
    remaining = [id for id in config.settings.queue.ids if id not in ids]
    edit.set_key(config.places.config, ["queue", "ids"], remaining)
    return []
