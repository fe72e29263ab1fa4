"""Commands for scheduled tasks."""

import os
from typing import Any, get_args

import click
import msgspec

from sidecar import text
from sidecar.api import tasks
from sidecar.api.table import METHODS
from sidecar.cli import commands
from sidecar.cli.commands import FORMAT, examples, refusals_exit
from sidecar.cli.parameters import params_from
from sidecar.cli.terminal import say
from sidecar.errors import InvalidParams
from sidecar.tasks import crontab

_ADD = METHODS["task/add"]
_PRESETS = {
    "improve": ("15 3 * * *", "improve --skip-if-locked"),
    "improve-weekly": ("15 3 * * 0", "improve --skip-if-locked"),
    "improve-with-engine": ("15 3 * * *", "improve --skip-if-locked --require-engines"),
    "improve-without-engine": ("15 3 * * *", "improve --skip-if-locked --max-engine-calls 0"),
    "learn": ("45 2 * * *", "learn"),
}


@click.command(help=_ADD.description, epilog=examples(*_ADD.examples), params=[FORMAT])
@click.argument("name")
@click.option("--preset", type=click.Choice(list(_PRESETS)), help="A ready-made schedule and command.")
@click.option("--schedule", help='Five cron fields in local time, such as "15 3 * * *".')
@click.option("--command", help="A sidecar command: improve, learn, proposal drain or index, with its options.")
@click.option("--bundle", help="The bundle that the command works on.")
def add(
    output: str, name: str, preset: str | None, schedule: str | None, command: str | None, bundle: str | None
) -> None:
    if preset:
        preset_schedule, preset_command = _PRESETS[preset]
        schedule = schedule or preset_schedule
        command = command or preset_command
    if not (schedule and command):
        raise click.UsageError("Give --preset, or both --schedule and --command.")
    with refusals_exit(output):
        method, params = _parsed(command)
        if bundle and params.setdefault("bundle", bundle) != bundle:
            raise InvalidParams(f"--bundle says {bundle}, and --command says {params['bundle']}.")
    commands.run(_ADD, {"name": name, "schedule": schedule, "method": method, "params": params}, output)


def _parsed(command: str) -> tuple[str, Any]:
    """Return the method and params of a command line, read by that command's own parser. No shell ever sees it."""
    try:
        words = text.command_words(command)
    except ValueError as error:
        raise click.UsageError(f"--command cannot be read: {error}") from None
    if words[:1] == ["sidecar"]:
        words = words[1:]
    for name in get_args(tasks.Schedulable):
        method = METHODS[name]
        if words[: len(method.words)] == method.words:
            arguments = words[len(method.words) :]
            given = commands.command(method, "--command").make_context("--command", arguments).params
            return method.name, msgspec.to_builtins(params_from(method, given))
    raise click.UsageError("--command must be improve, learn, proposal drain or index.")


@click.command(epilog=examples("task install", "task install --remove"))
@click.option("--remove", is_flag=True, help="Take the line out again.")
def install(remove: bool) -> None:
    """Add the one crontab line that runs due tasks, or print what to add where there is no cron."""
    with refusals_exit():
        line = crontab.line(os.environ)
        if not crontab.is_available():
            say("There is no cron here. Have your scheduler run `sidecar task run --due` every few minutes, as in:")
            say(line)
            return
        has_changed = crontab.set_line(None if remove else line)
        if not has_changed:
            say("Your crontab needs no change.")
        elif remove:
            say("Took the line out of your crontab.")
        else:
            say(f"Added to your crontab:\n{line}")
