"""The tree of commands. A subcommand is built only when it is asked for, to keep start-up short."""

import importlib
import os
from typing import Any

import click

from sidecar import __version__
from sidecar.api.table import METHODS
from sidecar.cli import commands
from sidecar.cli.commands import examples

_HAND_WRITTEN = {
    "init": "init.init",
    "trust": "settings.trust",
    "bundle add": "bundles.add",
    "bundle update": "bundles.update",
    "bundle list": "bundles.list_bundles",
    "bundle remove": "bundles.remove",
    "edit": "editing.edit",
    "engine add": "engines.add",
    "cues": "engines.cues",
    "history sync": "history.sync",
    "learn": "sessions.learn",
    "show": "tools.show",
    "model pull": "settings.pull",
    "secret allow": "settings.allow",
    "review": "review.review",
    "proposal accept": "proposals.accept",
    "proposal reject": "proposals.reject",
    "proposal decide-many": "proposals.decide_many",
    "proposal diff": "proposals.diff",
    "hook enable": "settings.enable",
    "hook disable": "settings.disable",
    "session write-metadata": "sessions.write_metadata",
    "task add": "tasks.add",
    "task install": "tasks.install",
    "install": "install.install",
    "uninstall": "install.uninstall",
    "doctor": "doctor.doctor",
    "mcp": "tools.mcp",
    "help": "tools.help_on",
    "serve": "tools.serve",
    "schema": "tools.schema",
    "completion": "tools.completion",
}
"""The commands that are not built from a method, each with its place in this package as `module.name`."""
_FROM_METHODS = {" ".join(method.words): method for method in METHODS.values()}
_GROUPS = {
    "bundle": "Add, update, list and remove bundles.",
    "queue": "Move a queue into a team's database, or out of it.",
    "proposal": "Make, read and decide proposals.",
    "history": "Keep, search, show and forget past sessions and commits.",
    "instructions": "Check AGENTS.md and its like, and adopt their rules as guards.",
    "engine": "Make your agent the engine that learns and writes cues.",
    "hook": "List, run and switch hooks.",
    "legacy": "Use, migrate or quarantine gptme's deprecated JSONL store.",
    "session": "Write a session's metadata, or hand an agent past turns.",
    "consent": "Withdraw the consent to read past sessions.",
    "task": "Schedule improve, learn, drain or index.",
    "model": "Manage the embedding model.",
    "secret": "Manage false matches of the credential check.",
}


class _Commands(click.Group):
    """The group of the commands whose words begin with `prefix`."""

    def __init__(self, prefix: str, **details: Any) -> None:
        super().__init__(**details)
        self._prefix = prefix

    def list_commands(self, ctx: click.Context) -> list[str]:
        inside = [words for words in (*_HAND_WRITTEN, *_FROM_METHODS) if words.startswith(self._prefix)]
        return sorted({words.removeprefix(self._prefix).split()[0] for words in inside})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        words = self._prefix + cmd_name
        if words in _HAND_WRITTEN:
            module, name = _HAND_WRITTEN[words].split(".")
            command: click.Command = getattr(importlib.import_module(f"sidecar.cli.{module}"), name)
            return command
        if words in _FROM_METHODS:
            return commands.command(_FROM_METHODS[words], cmd_name)
        if words in _GROUPS:
            return _Commands(f"{words} ", name=cmd_name, help=_GROUPS[words])
        return None


def root() -> click.Group:
    """Return the `sidecar` command."""
    group = _Commands(
        prefix="",
        help="Keeps Markdown notes for coding agents, and gives a prompt the right ones or none.",
        epilog=examples("init", "remember 'Staging deploys need the VPN'", "inject 'how do I deploy to staging?'"),
        context_settings={
            "help_option_names": ["-h", "--help"],
            "max_content_width": 120,
            "color": False if os.environ.get("NO_COLOR") else None,
        },
    )
    return click.version_option(__version__, message="%(prog)s %(version)s")(group)
