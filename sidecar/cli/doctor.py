"""`sidecar doctor`: the core's checks, and those of the agents' side."""

from collections.abc import Iterator

import click

from sidecar.agents import guide, known
from sidecar.agents.install import installed
from sidecar.api.service import Service
from sidecar.cli import terminal
from sidecar.cli.commands import FORMAT, open_service, refusals_exit
from sidecar.cli.terminal import styled
from sidecar.health.doctor import Diagnosis, examine
from sidecar.state import faults

_COLOURS = {"ok": "green", "advice": "yellow", "problem": "red"}
_LEVEL_WIDTH = 8
_MOST_FAULTS = 10


@click.command(params=[FORMAT])
def doctor(output: str) -> None:
    """Check settings, trust, bundles, index, model, engines, tasks and agents' hooks, and say how to mend each."""
    with refusals_exit(output):
        service, _ = open_service()
        of_core = examine(service.library, service.state, service.problems(), terminal.Person())
        diagnoses = list(dict.fromkeys([*of_core, *_examine_agents(service)]))
    if output == "json":
        terminal.say_json({"findings": diagnoses})
        return
    for diagnosis in diagnoses:
        level = styled(diagnosis.level.ljust(_LEVEL_WIDTH), fg=_COLOURS[diagnosis.level])
        click.echo(level + styled(f"{diagnosis.check}: {diagnosis.message}"))
        if diagnosis.remedy:
            terminal.say(" " * _LEVEL_WIDTH + diagnosis.remedy, dim=True)


def _examine_agents(service: Service) -> Iterator[Diagnosis]:
    """Yield whether agents are connected, how their hook has failed of late, and where their guide is out of date."""
    config = service.config
    installations = installed.installations(config)
    for installation in installations:
        yield Diagnosis(
            check="agents",
            level="problem" if installation.problem else "ok",
            message=f"{installation.agent}, in {installation.path}: {installation.problem or 'connected.'}",
            remedy=installation.remedy,
        )
    if not installations:
        yield Diagnosis(
            check="agents",
            level="advice",
            message="No agent is connected.",
            remedy=f"Run: sidecar install {'|'.join(known.by_name())}",
        )
    remedy = f"See {config.places.log}. The message goes once that has worked again, or after three days."
    recent_faults = list(faults.recent(config.places, service.now()).items())
    for cause, at in recent_faults[:_MOST_FAULTS]:
        yield Diagnosis(check="hook", level="problem", message=f"At {at}: {cause}", remedy=remedy)
    for path in guide.outdated_copies(config.root):
        yield Diagnosis(
            check="agents",
            level="advice",
            message=f"{path} has an old copy of the guide.",
            remedy="Replace it with: sidecar help agents",
        )
