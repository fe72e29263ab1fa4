"""The tree of commands. A subcommand is built only when it is asked for, to keep start-up short."""

import importlib
import os
import sys
from typing import Any

import click

from sidecar import __version__
from sidecar.api.table import METHODS
from sidecar.cli import commands, menu
from sidecar.cli.commands import examples

_HAND_WRITTEN = {
    "init": "init.init",
    "trust": "settings.trust",
    "bundle add": "bundles.add",
    "bundle update": "bundles.update",
    "bundle list": "bundles.list_bundles",
    "bundle remove": "bundles.remove",
    "edit": "editing.edit",
    "forget": "editing.forget",
    "engine add": "engines.add",
    "cues": "engines.cues",
    "history sync": "history.sync",
    "learn": "sending.learn",
    "instructions adopt": "sending.adopt",
    "show": "tools.show",
    "model pull": "settings.pull",
    "secret allow": "settings.allow",
    "review": "review.review",
    "share": "share.share",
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
        if words in menu.SUMMARIES:
            return _Commands(f"{words} ", name=cmd_name, help=menu.SUMMARIES[words])
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if not self._prefix:
            menu.write_overview(formatter)
            return
        rows = []
        for name in self.list_commands(ctx):
            if command := self.get_command(ctx, name):
                rows.append((name, command.get_short_help_str(limit=sys.maxsize)))  # all of its first sentence
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:  # click would indent it, so that it read as a part of the last section
            formatter.write_paragraph()
            formatter.write_text(self.epilog)


@click.pass_context
def _without_a_command(context: click.Context) -> None:
    """Show how the workspace stands, unless a command was named."""
    if not context.invoked_subcommand:
        from sidecar.cli import overview

        overview.show()


def root() -> click.Group:
    """Return the `sidecar` command."""
    group = _Commands(
        prefix="",
        callback=_without_a_command,
        invoke_without_command=True,
        help=(
            "Correct a coding agent once, review the note, and it arrives for the whole team at the prompt or command"
            " that needs it. With no command, this shows how the workspace stands and what to do next."
        ),
        epilog=examples(
            "init",
            "remember 'Use pnpm here' --command 'npm install' --guard deny",
            "explain 'how do I deploy to staging?'",
        ),
        context_settings={
            "help_option_names": ["-h", "--help"],
            "max_content_width": 120,
            "color": False if os.environ.get("NO_COLOR") else None,
        },
    )
    return click.version_option(__version__, message="%(prog)s %(version)s")(group)
