"""`sidecar engine add`: making the user's own agent their engine, and offering that in other commands."""

from typing import Any

import click

from sidecar.agents import known
from sidecar.agents.known.agent import Agent
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import confirm, examples, refusals_exit, usable_config, yes_option
from sidecar.cli.terminal import say
from sidecar.config import edit
from sidecar.config.load import Config
from sidecar.config.settings import EngineSettings
from sidecar.errors import Refusal
from sidecar.files import find_program

_AGENTS = {name: agent for name, agent in known.by_name().items() if agent.program}
_WRITE_CUES = METHODS["cues/write"]
_TIMEOUT_SECONDS = 300
"""Longer than an endpoint gets, since an agent has to start, and its model often reasons at length."""
_WHAT_IS_SENT = (
    "`learn`, `cues` and `improve` then send it past prompts and notes, on your account and with its tools off. "
    "One small call tests it first."
)


@click.command(epilog=examples("engine add claude-code", "engine add codex --yes"))
@click.argument("name", metavar="AGENT", type=click.Choice(list(_AGENTS)))
@yes_option
def add(name: str, yes: bool) -> None:
    """Make an installed agent your engine: claude-code, codex, gemini or opencode.

    It runs headless, with every tool and MCP server off. One small call tests it before it is saved.
    """
    agent = _AGENTS[name]
    with refusals_exit():
        config = usable_config()
        if not _is_installed(agent, config):
            message = f"{agent.title} is not installed: there is no program {agent.program} on your PATH."
            raise Refusal("engine_unavailable", message)
        if name in config.settings.engines:
            say(f"This replaces the engine {name} in your settings.")
        confirm(_question(agent), yes)
        _test_and_save(agent, config)


def offer_engine() -> None:
    """Offer the agents on PATH in turn, if a person is there to answer and has no engine."""
    if not terminal.is_interactive():
        return
    config = usable_config()
    if config.settings.engines or config.settings.default_engine:
        return
    for agent in _AGENTS.values():
        if _is_installed(agent, config) and click.confirm(_question(agent), default=False, err=True):
            try:
                _test_and_save(agent, config)
            except Refusal as refusal:
                terminal.warn(f"{refusal.message} {refusal.hint}")
            else:
                return


def _question(agent: Agent) -> str:
    return f"Use {agent.title} as your engine? {_WHAT_IS_SENT}"


def _is_installed(agent: Agent, config: Config) -> bool:
    return find_program(agent.program, config.environ.get("PATH")) is not None


def _test_and_save(agent: Agent, config: Config) -> None:
    """Make one small call through the agent and, only if it answers, save it as the default engine."""
    from sidecar.engines.engine import Engine

    headless = agent.headless(config)
    command = [agent.program, *headless.arguments]
    settings = EngineSettings(
        command=tuple(command), env=headless.env, files=headless.files, timeout_seconds=_TIMEOUT_SECONDS
    )
    terminal.aside(f"Testing {agent.title} with one small call.")
    try:
        Engine(agent.name, settings, config.environ).rehearse(terminal.Person())
    except Refusal as refusal:
        hint = f"Nothing was saved. Check that `{agent.program}` is up to date and logged in, and try again."
        raise Refusal(refusal.kind, refusal.message, hint) from None
    saved = {"command": command, "timeoutSeconds": _TIMEOUT_SECONDS, "env": headless.env, "files": headless.files}
    edit.set_key(config.places.config, ["engines", agent.name], {key: value for key, value in saved.items() if value})
    edit.set_key(config.places.config, ["defaultEngine"], agent.name)
    click.echo(terminal.styled(f"{agent.title} answered, and is your engine in {config.places.config}"), err=True)


def offer_engine_for_run(given: dict[str, Any], output: str) -> None:
    """Offer an engine before a run, unless its options say that it would call none."""
    if not given["dry_run"] and given["max_engine_calls"] != 0 and not given.get("brief"):
        with refusals_exit(output):
            offer_engine()


def _cues(output: str, yes: bool, **given: Any) -> None:
    if not yes:
        offer_engine_for_run(given, output)
    commands.run(_WRITE_CUES, given, output)


def _cues_command() -> click.Command:
    command = commands.command(_WRITE_CUES, "cues")
    command.callback = _cues
    command.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not offer to set up an engine."))
    return command


cues = _cues_command()
