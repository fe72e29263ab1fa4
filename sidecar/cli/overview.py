"""A bare `sidecar`: how this workspace stands, and the next thing to do."""

from sidecar.agents import known
from sidecar.agents.install import installed
from sidecar.api.health import DoubtsParams
from sidecar.api.params import NoParams
from sidecar.api.proposals import ProposalListParams
from sidecar.api.service import Service
from sidecar.cli import terminal, views
from sidecar.cli.commands import call, open_service, refusals_exit
from sidecar.cli.terminal import count, say
from sidecar.record import Record
from sidecar.review import unshared


class Step(Record):
    """Something that a person could do next, and why."""

    reason: str
    command: str


def show() -> None:
    """Print the workspace's bundles and agents, what waits for a person, and the command to run first."""
    with refusals_exit():
        service, _ = open_service()
        status = call(service, "sidecar/status", NoParams())
        views.show(status)
        installations = installed.installations(service.config)
        if installations:
            agents = dict.fromkeys(installation.agent for installation in installations)
            say(f"agents {', '.join(agents)}")
        for problem in service.problems() + service.state.problems():
            if not problem.awaits_trust:
                terminal.warn(problem.text)
        has_notes = any(bundle.notes for bundle in status.bundles)
        steps = _steps_to_set_up(service) or [*_waiting(service), *_steps_to_use(installations, has_notes)]
    first, *later = steps or [Step("Nothing waits for you. See what the notes have done.", "sidecar report")]
    say(f"\n{first.reason}")
    say(f"Next: {first.command}", bold=True)
    for step in later:
        say(f"\n{step.reason}")
        say(f"Then: {step.command}")
    say("\nFor the commands, run: sidecar --help", dim=True)


def _steps_to_set_up(service: Service) -> list[Step]:
    """Return the step without which nothing else works here, if there is one."""
    config = service.config
    if config.error or config.is_workspace_broken:
        return [Step("The settings cannot be used as they stand.", "sidecar doctor")]
    if not config.workspace:
        return [Step("This folder is in no workspace, so it has no notes of its own.", "sidecar init")]
    if config.trust_problem:
        return [Step("This workspace's notes reach no prompt until you trust it.", "sidecar trust")]
    return []


def _waiting(service: Service) -> list[Step]:
    """Return a step for each kind of thing that waits for a person's decision."""
    steps = []
    first_page = call(service, "proposal/list", ProposalListParams(limit=1))  # it also closes what was merged
    if first_page.proposals:
        pending = count(service.queue.count_pending(), "proposal")
        steps.append(Step(f"Waiting for review: {pending}.", "sidecar review"))
    if reminder := unshared.reminder(service.library, service.state):
        steps.append(Step(f"{reminder}.", "sidecar share"))
    if doubted := call(service, "knowledge/doubts", DoubtsParams()).notes:
        steps.append(Step(f"Disputed or out of date: {count(len(doubted), 'note')}.", "sidecar doubts"))
    return steps


def _steps_to_use(installations: list[installed.Installation], has_notes: bool) -> list[Step]:
    """Return the steps that remain before an agent gets a note."""
    steps = []
    if not installations:
        first, *others = known.by_name()
        reason = f"No agent is connected. In place of {first}, you can name {', '.join(others)}."
        steps.append(Step(reason, f"sidecar install {first}"))
    if any(installation.problem for installation in installations):
        steps.append(Step("An agent's hook does not work.", "sidecar doctor"))
    if not has_notes:
        steps.append(Step("There are no notes yet. Your past sessions may hold some.", "sidecar learn"))
    return steps
