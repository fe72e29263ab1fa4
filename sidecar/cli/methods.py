"""A command for each row of the method table."""

from typing import Any

import click

from sidecar.api.health import Linted
from sidecar.api.method import Method
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.api.tasks import TaskRuns
from sidecar.cli import terminal, views
from sidecar.cli.invocation import FORMAT, examples, open_service, refusals_exit
from sidecar.cli.parameters import parameters, params_from
from sidecar.record import Record

_RANKED = ("knowledge/search", "context/inject", "context/explain")
_WITHOUT_BUNDLES = ("legacy/", "task/", "session/", "hook/list", "context/census")


def command(method: Method, name: str) -> click.Command:
    params = [*parameters(method), FORMAT]
    if all(each.name != "bundle" for each in params) and not method.name.startswith(_WITHOUT_BUNDLES):
        params.append(click.Option(["--bundle"], help="Also use this folder of notes as a bundle."))
    if method.name == "context/inject":
        params.append(click.Option(["--explain"], is_flag=True, help="Show the evidence, and record nothing."))

    def callback(output: str, explain: bool = False, **given: Any) -> None:
        run(METHODS["context/explain"] if explain else method, given, output)

    return click.Command(name, None, callback, params, help=method.description, epilog=examples(*method.examples))


def run(method: Method, given: dict[str, Any], output: str) -> None:
    with refusals_exit(output):
        service, bundle = open_service(given.get("bundle"))
        params, person = params_from(method, given | {"bundle": bundle}), terminal.Person()
        if method.name in _RANKED or given.get("event") in ("prompt", "session.start"):
            service.prepare(person)
        result = service.call(method, params, person)
        report(service, result, output, getattr(params, "dry_run", False))
        if failure := _failure(method, result):
            terminal.warn(failure, "error")
            raise SystemExit(1)


def _failure(method: Method, result: Record) -> str | None:
    """A result that a script should see as status 1."""
    if isinstance(result, Linted) and any(each.severity != "information" for each in result.problems):
        return "The notes have problems."
    if isinstance(result, TaskRuns) and method.name == "task/run":
        return next(
            (f"The task {run.name} failed: {run.summary}" for run in result.runs if run.outcome == "failed"), None
        )
    return None


def report(service: Service, result: Record, output: str, dry_run: bool) -> None:
    if output == "json":
        terminal.say_json(result)
    else:
        views.show(result)
        if dry_run:
            views.aside("This was a dry run, and nothing was changed.")
    for warning in dict.fromkeys([*service.warnings(), *getattr(result, "warnings", ())]):
        terminal.warn(warning)
