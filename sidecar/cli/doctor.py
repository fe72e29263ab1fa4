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


@click.command(params=[FORMAT])
def doctor(output: str) -> None:
    """Check settings, trust, bundles, index, model, engines, tasks and agents' hooks, and say how to mend each."""
    with refusals_exit(output):
        service, _ = open_service()
        found = examine(service.library, service.state, service.problems(), terminal.Person())
        findings = list(dict.fromkeys([*found, *_agents(service)]))
    if output == "json":
        terminal.say_json({"findings": findings})
        return
    for each in findings:
        click.echo(f"{styled(each.level.ljust(8), fg=_COLOURS[each.level])}{styled(f'{each.check}: {each.message}')}")
        if each.remedy:
            terminal.say(f"{'':8}{each.remedy}", dim=True)


def _agents(service: Service) -> Iterator[Diagnosis]:
    config = service.config
    installations = installed.installations(config)
    for each in installations:
        message = f"{each.agent}, in {each.path}: {each.problem or 'connected.'}"
        yield Diagnosis("agents", "problem" if each.problem else "ok", message, each.remedy)
    if not installations:
        yield Diagnosis(
            "agents",
            "advice",
            "No agent is connected.",
            f"Run: sidecar install {'|'.join(known.by_name())}",
        )
    remedy = f"See {config.places.log}. The message goes once that has worked again, or after three days."
    for cause, at in list(faults.recent(config.places, service.now()).items())[:10]:
        yield Diagnosis("hook", "problem", f"At {at}: {cause}", remedy)
    for path in guide.outdated_copies(config.root):
        yield Diagnosis(
            "agents", "advice", f"{path} has an old copy of the guide.", "Replace it with: sidecar help agents"
        )
