"""A command for each row of the method table."""

from importlib import import_module
from typing import Any

import click

from sidecar.api.method import Method
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.cli import terminal
from sidecar.cli.invocation import FORMAT, examples, open_service, refusals_exit
from sidecar.cli.parameters import parameters, params_from
from sidecar.cli.views import layout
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
        report(service, method, result, output, getattr(params, "dry_run", False))


def report(service: Service, method: Method, result: Record, output: str, dry_run: bool) -> None:
    import_module(f"sidecar.cli.views.{method.implementation.partition('.')[0]}")  # which registers its views
    if output == "json":
        terminal.say_json(result)
    else:
        layout.show(result)
        if dry_run:
            layout.aside("This was a dry run, and nothing was changed.")
    for warning in dict.fromkeys([*service.warnings(), *getattr(result, "warnings", ())]):
        terminal.warn(warning)
    if failure := layout.failure(result, method.name):
        terminal.warn(failure, "error")
        raise SystemExit(1)
