"""The `sidecar proposal` commands that do more than call their method: accept, reject, decide-many and diff."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from sidecar.api import proposals
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import call, confirm, refusals_exit, usable_service
from sidecar.cli.parameters import parameters, params_from

_DECIDE_MANY = METHODS["proposal/decideMany"]
_DIFF = METHODS["proposal/diff"]
_BULK_OPTIONS = ("bundle", "generator", "older_than", "dry_run")
_ALL = click.Option(["--all", "every"], is_flag=True, help="Every pending proposal.")
_YES = click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before deciding in bulk.")


def _decision_command(verb: str) -> click.Command:
    """Return the command `accept` or `reject`, which takes either one id or options that select many proposals."""
    method = METHODS[f"proposal/{verb}"]

    def callback(output: str, every: bool, yes: bool, **given: Any) -> None:
        selects_many = every or given["generator"] or given["older_than"]
        is_about_one = given["id"] or given.get("content") or given.get("content_file")
        if given["id"] and not selects_many and not given["dry_run"]:
            id = _chosen_id(given["id"], given["bundle"], output)
            commands.run(method, given | {"id": id}, output)
        elif (selects_many or given["bundle"]) and not is_about_one:
            _decide_many(output, yes, outcome=f"{verb}ed", **given)
        else:
            raise click.UsageError("Give either an id, or --generator, --older-than, --bundle or --all.")

    command = commands.command(method, verb)
    id_argument = command.params[0]
    id_argument.required = False
    id_argument.metavar = "[ID]"
    command.params = [param for param in command.params if param.name not in _BULK_OPTIONS]
    command.params += [param for param in parameters(_DECIDE_MANY) if param.name in _BULK_OPTIONS]
    command.params += [_ALL, _YES]
    command.callback = callback
    return command


def _chosen_id(id: str, bundle: str | None, output: str) -> str:
    """Return the proposal to decide. If `id` is a ref with several pending ones, a person at a terminal chooses."""
    if not terminal.is_interactive():
        return id
    with refusals_exit(output):
        service, _ = usable_service(bundle)
        service.queue.pick(id, "pending")  # for its refusals
        choices = service.queue.for_ref(id.strip(), ["pending"])
    if len(choices) < 2:
        return id
    terminal.say(f"{id} has {len(choices)} pending proposals:")
    rows = [
        [f"{number}.", proposal.id[:8], proposal.created_at, proposal.generator, proposal.reason or ""]
        for number, proposal in enumerate(choices, 1)
    ]
    terminal.table(rows)
    chosen: int = click.prompt("Which one", type=click.IntRange(1, len(choices)))
    return choices[chosen - 1].id


def _decide_many(output: str, yes: bool, **given: Any) -> None:
    with refusals_exit(output):
        service, bundle = usable_service(given["bundle"])
        params = params_from(_DECIDE_MANY, given | {"bundle": bundle})
        if not yes and not params.dry_run:
            params = _confirmed(service, params)
        tally = call(service, _DECIDE_MANY.name, params)
        commands.report(service, _DECIDE_MANY, tally, output, params.dry_run)


def _confirmed(service: Service, params: proposals.DecideManyParams) -> proposals.DecideManyParams:
    """List what would be decided, ask for consent, and return params that decide no more than was listed."""
    plan = call(service, _DECIDE_MANY.name, replace(params, dry_run=True))
    ids = plan.accepted + plan.rejected
    for id in ids:
        stored = service.queue.pick(id)
        terminal.aside(f"{id[:8]}  {stored.kind}  {proposals.presented(service, stored).ref}")
        for warning in proposals.cue_warnings(service, stored):
            terminal.warn(warning)
    if ids:
        verb = params.outcome.removesuffix("ed").capitalize()
        confirm(f"{verb} {terminal.count(len(ids), 'proposal')}?", yes=False)
    return replace(params, ids=ids + [deferral.id for deferral in plan.deferred])


def _print_diff(output: str, unified: bool, id: str, bundle: str | None) -> None:
    if not unified:
        commands.run(_DIFF, {"id": id, "bundle": bundle}, output)
        return
    with refusals_exit(output):
        service, _ = usable_service(bundle)
        patch = call(service, _DIFF.name, proposals.IdParams(id)).unified
        if sys.stdout.isatty():
            click.echo(terminal.styled(patch), nl=False)
        else:
            click.echo(patch.encode(), nl=False)  # byte for byte, for `git apply`


accept = _decision_command("accept")
reject = _decision_command("reject")

decide_many = commands.command(_DECIDE_MANY, "decide-many")
decide_many.params.append(_YES)
decide_many.callback = _decide_many

diff = commands.command(_DIFF, "diff")
diff.params.append(click.Option(["--unified"], is_flag=True, help="Print the patch for `git apply`."))
diff.callback = _print_diff
