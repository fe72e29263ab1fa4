"""Commands that connect an agent and disconnect it. They have no method: a client must not change its own rules."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import click

from sidecar.agents import known
from sidecar.agents.install.installed import installations
from sidecar.agents.install.plan import connecting, disconnecting
from sidecar.agents.install.settings_files import SettingsFile, save
from sidecar.agents.install.targets import Target, target
from sidecar.agents.permissions import Scope
from sidecar.cli import terminal
from sidecar.cli.commands import confirm, examples, offer, refusals_exit, usable_service, yes_option
from sidecar.cli.terminal import say
from sidecar.config import load
from sidecar.errors import Refusal
from sidecar.health.doctor import missing_action_hook

_RULES_QUESTION = (
    "Also make the agent ask you before it accepts a proposal, changes a bundle, or turns on or forgets history, "
    "but not before it reads a note or searches history?"
)
_AGENTS = known.by_name()
_WITH_LOCAL_SCOPE = " and ".join(agent.title for agent in _AGENTS.values() if "local" in agent.scopes)

_agent_argument = click.argument("agent", type=click.Choice(list(_AGENTS)))
_scope_option = click.option(
    "--scope",
    type=click.Choice(get_args(Scope)),
    help=f"local: yours, in this project ({_WITH_LOCAL_SCOPE} only, and its default). "
    "user: yours, everywhere (the others' default). team: the files that the project commits.",
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")


@click.command(epilog=examples("install claude-code", "install codex --dry-run", "install gemini --scope team"))
@_agent_argument
@_scope_option
@click.option(
    "--permissions/--no-permissions",
    default=None,
    help="Add rules that ask you before the agent accepts a proposal or edits a bundle, "
    "and let it read notes and history without asking. Offered by default.",
)
@_dry_run_option
@yes_option
def install(agent: str, scope: Scope | None, permissions: bool | None, dry_run: bool, yes: bool) -> None:
    """Add the hook and the MCP server to an agent's settings, after showing the change."""
    with refusals_exit():
        config = usable_service()[0].config
        where = _target(config, agent, scope)

        def plan(with_rules: bool) -> list[SettingsFile]:
            return connecting(config, where, with_rules=with_rules)

        if permissions is None:
            question = _RULES_QUESTION
            permissions = _diff(plan(True)) != _diff(plan(False)) and offer(question, yes or dry_run)
        if _apply(lambda: plan(permissions), f"{agent} is already connected.", dry_run, yes):
            _say_next_steps(where)
        if warning := missing_action_hook(config):
            terminal.warn(" ".join(warning))


@click.command(epilog=examples("uninstall claude-code", "uninstall gemini --scope team"))
@_agent_argument
@_scope_option
@_dry_run_option
@yes_option
def uninstall(agent: str, scope: Scope | None, dry_run: bool, yes: bool) -> None:
    """Take out of an agent's settings what `install` put there. Notes stay."""
    with refusals_exit():
        config = load.load(Path.cwd(), os.environ)  # broken settings must not keep anyone from leaving
        where = _target(config, agent, scope)
        _apply(
            lambda: disconnecting(config, where), f"There is nothing to remove from {where.paths.hooks}.", dry_run, yes
        )
        if dry_run:
            return
        for left in installations(config):
            if left.agent == agent and not left.problem:
                terminal.warn(f"{left.path} still runs the hook, in another scope or inside a command of your own.")


def _say_next_steps(where: Target) -> None:
    agent = where.agent
    if where.scope == "local" and _git_would_add(where.paths.hooks):
        terminal.warn(f"{where.paths.hooks} holds paths of this machine. Add it to .gitignore.")
    if where.scope == "team":
        say("Each person needs sidecar and sidecar-hook on their PATH.")
        if agent.ignores_team_rules:
            command = f"sidecar install {agent.name}"
            say(f"{agent.title} ignores a project's permission rules. Each person adds them: {command}")
    say(agent.next_step)


def _target(config: load.Config, name: str, scope: Scope | None) -> Target:
    agent = _AGENTS[name]
    if scope and scope not in agent.scopes:
        raise click.UsageError(f"{name} has no {scope} settings. Choose {' or '.join(agent.scopes)}.")
    return target(config, agent, scope or agent.scopes[0])


def _diff(edited_files: list[SettingsFile]) -> list[str]:
    """Return the change to each file, under its path."""
    return ["\n".join([_title(edited.path), *edited.diff]) for edited in edited_files]


def _title(path: Path) -> str:
    real_path = os.path.realpath(path)
    return str(path) if real_path == str(path) else f"{path} -> {real_path}"


def _apply(plan: Callable[[], list[SettingsFile]], nothing: str, dry_run: bool, yes: bool) -> bool:
    """Show a plan and, with consent, write it. Return whether anything was written."""
    shown = _diff(plan())
    if not shown:
        say(nothing)
        return False
    for change in shown:
        click.echo(terminal.coloured(terminal.styled(change)) + "\n")
    if dry_run:
        return False
    confirm("Make this change?", yes)
    edited_files = plan()  # a running agent may have saved its settings while the person read
    if _diff(edited_files) != shown:
        raise Refusal("target_changed", "The settings changed meanwhile, so nothing was written.", "Run this again.")
    save(edited_files)
    say(f"Changed {', '.join(str(edited.path) for edited in edited_files)}")
    return True


def _git_would_add(path: Path) -> bool:
    with suppress(OSError):
        command = ["git", "-c", "core.fsmonitor=", "check-ignore", "-q", path.name]
        return subprocess.run(command, cwd=path.parent, capture_output=True).returncode == 1
    return False
