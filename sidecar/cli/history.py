"""Turning history on, which a person does knowing what will be kept."""

from typing import Any

import click

from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import confirm, refusals_exit, usable_config
from sidecar.history.archive import Archive

_SYNC = METHODS["history/sync"]
_QUESTION = "Turn history on?"


def _notice(archive: Archive, has_paths: bool) -> str:
    """Return what will be kept, where, for how long, and who can read it."""
    sessions = "the sessions that you named" if has_paths else "your agents' sessions in this project"
    lines = [
        f"History keeps a copy of {sessions}, and of its commits, and then keeps itself current.",
        "  What:  what you typed, the agent's prose, commands, file names, the end of a failed command's output,",
        "         and commit messages. File contents are left out, and so are credentials that can be recognised.",
        f"  Where: {archive.folder}, which only your user can read.",
        f"  Until: a session has been idle for {archive.keep_days:g} days (history.keepDays), or you forget it.",
        "  Who:   every connected agent can then read it, and sends what it reads to its own model.",
    ]
    return "\n".join(lines)


def _sync(output: str, yes: bool, **given: Any) -> None:
    with refusals_exit(output):
        archive = Archive.of(usable_config())
        if not archive.exists():
            click.echo(terminal.styled(_notice(archive, has_paths=bool(given["paths"]))), err=True)
            if terminal.is_interactive():
                confirm(_QUESTION, yes)
            elif not yes:
                terminal.aside("There is no terminal to ask at, so the sync goes on.")
    commands.run(_SYNC, given, output)


sync = commands.command(_SYNC, "sync")
sync.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before turning history on."))
sync.callback = _sync


def offer_history() -> None:
    """Offer to turn history on, if it is off. No session is read unless the person agrees."""
    archive = Archive.of(usable_config())
    if archive.exists():
        return
    terminal.say(f"\n{_notice(archive, has_paths=False)}")
    if click.confirm(_QUESTION, default=False):
        commands.run(_SYNC, {}, "text")
