"""Commands that connect an agent and disconnect it. They have no method: a client must not change its own rules."""

import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from sidecar.agents.install.installed import installations
from sidecar.agents.install.plan import connecting, disconnecting
from sidecar.agents.install.settings_files import SettingsFile, save
from sidecar.agents.install.targets import AGENTS, CLAUDE, Scope, Target, target
from sidecar.cli import terminal
from sidecar.cli.commands import confirm, examples, offer, refusals_exit, usable_service, yes_option
from sidecar.cli.terminal import say
from sidecar.config import load
from sidecar.errors import Refusal
from sidecar.health.doctor import missing_action_hook

_agent_argument = click.argument("agent", type=click.Choice(list(AGENTS)))
_scope_option = click.option(
    "--scope",
    type=click.Choice(CLAUDE.scopes),
    help="local: yours, in this project (Claude Code only, and its default). "
    "user: yours, everywhere (the others' default). team: the files that the project commits.",
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")


@click.command(epilog=examples("install claude-code", "install codex --dry-run", "install gemini --scope team"))
@_agent_argument
@_scope_option
@click.option(
    "--permissions/--no-permissions",
    default=None,
    help="Add rules that ask you before the agent accepts a proposal or edits a bundle. Offered by default.",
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
            question = "Also make the agent ask you before it accepts a proposal or changes a bundle?"
            permissions = _diff(plan(True)) != _diff(plan(False)) and offer(question, yes or dry_run)
        if _apply(lambda: plan(permissions), f"{agent} is already connected.", dry_run, yes):
            if where.scope == "local" and _git_would_add(where.hooks):
                terminal.warn(f"{where.hooks} holds paths of this machine. Add it to .gitignore.")
            if where.scope == "team":
                say("Each person needs sidecar and sidecar-hook on their PATH.")
            if where.scope == "team" and agent == "gemini":
                say("Gemini CLI ignores a project's permission rules. Each person adds them: sidecar install gemini")
            say(where.agent.next_step)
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
        _apply(lambda: disconnecting(config, where), f"There is nothing to remove from {where.hooks}.", dry_run, yes)
        for left in () if dry_run else installations(config):
            if left.agent == agent and not left.problem:
                terminal.warn(f"{left.path} still runs the hook, in another scope or inside a command of your own.")


def _target(config: load.Config, name: str, scope: Scope | None) -> Target:
    agent = AGENTS[name]
    if scope and scope not in agent.scopes:
        raise click.UsageError(f"{name} has no {scope} settings. Choose {' or '.join(agent.scopes)}.")
    return target(config, agent, scope or agent.scopes[0])


def _diff(edited_files: list[SettingsFile]) -> list[str]:
    def title(path: Path) -> str:
        return str(path) if (real := os.path.realpath(path)) == str(path) else f"{path} -> {real}"

    return ["\n".join([title(edited.path), *edited.diff]) for edited in edited_files]


def _apply(plan: Callable[[], list[SettingsFile]], nothing: str, dry_run: bool, yes: bool) -> bool:
    if not (shown := _diff(plan())):
        say(nothing)
        return False
    for each in shown:
        click.echo(terminal.coloured(terminal.styled(each)) + "\n")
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
