"""Commands that decide proposals. Without an id, accept and reject work in bulk, and ask first."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from sidecar.api import proposals
from sidecar.api.table import METHODS
from sidecar.cli import methods, terminal
from sidecar.cli.invocation import confirm, refusals_exit, usable_service
from sidecar.cli.parameters import parameters, params_from
from sidecar.cli.views import layout

_MANY = METHODS["proposal/decideMany"]
_FILTERS = ("bundle", "generator", "older_than", "dry_run")
_YES = click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before deciding in bulk.")


def _one_or_many(verb: str) -> click.Command:
    method = METHODS[f"proposal/{verb}"]
    command = methods.command(method, verb)
    command.params[0].required, command.params[0].metavar = False, "[ID]"
    command.params = [each for each in command.params if each.name not in _FILTERS]
    command.params += [each for each in parameters(_MANY) if each.name in _FILTERS]
    command.params += [click.Option(["--all", "every"], is_flag=True, help="Every pending proposal."), _YES]

    def callback(output: str, every: bool, yes: bool, **given: Any) -> None:
        is_bulk = every or any(given[name] for name in ("generator", "older_than"))
        if given["id"] and not (is_bulk or given["dry_run"]):
            methods.run(method, given, output)
        elif (is_bulk or given["bundle"]) and not (given["id"] or given.get("content") or given.get("content_file")):
            _decide_many(output, yes, outcome=f"{verb}ed", **given)
        else:
            raise click.UsageError("Give either an id, or --generator, --older-than, --bundle or --all.")

    command.callback = callback
    return command


def _decide_many(output: str, yes: bool, **given: Any) -> None:
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        params, person = params_from(_MANY, given | {"bundle": bundle}), terminal.Person()
        if not (yes or params.dry_run):
            plan = proposals.decide_many(service, replace(params, dry_run=True), person)
            if ids := plan.accepted + plan.rejected:
                for id in ids:
                    each = proposals.presented(service, service.queue.pick(id))
                    layout.aside(f"{id[:8]}  {each.kind}  {each.ref}")
                confirm(f"{params.outcome.removesuffix('ed').capitalize()} {layout.count(len(ids), 'proposal')}?", yes)
            params = replace(params, ids=ids + [each.id for each in plan.deferred])
        methods.report(service, _MANY, service.call(_MANY, params, person), output, params.dry_run)


def _print_diff(output: str, unified: bool, id: str, bundle: str | None) -> None:
    if not unified:
        methods.run(METHODS["proposal/diff"], {"id": id, "bundle": bundle}, output)
        return
    with refusals_exit(output):
        patch = proposals.show_diff(usable_service(bundle)[0], proposals.IdParams(id), terminal.Person()).unified
        click.echo(terminal.styled(patch) if sys.stdout.isatty() else patch.encode(), nl=False)


accept, reject = _one_or_many("accept"), _one_or_many("reject")

decide_many = methods.command(_MANY, "decide-many")
decide_many.params.append(_YES)
decide_many.callback = _decide_many

diff = methods.command(METHODS["proposal/diff"], "diff")
diff.params.append(click.Option(["--unified"], is_flag=True, help="Print the patch for `git apply`."))
diff.callback = _print_diff
