"""Finds the sidecar's hooks in agents' settings, and what is wrong with them."""

import json
import os
import re
import shlex
import shutil
from pathlib import PureWindowsPath

from sidecar.agents import dialects
from sidecar.agents.install.json_edit import Keys
from sidecar.agents.install.settings_files import Plugin, Tree, opencode_plugin
from sidecar.agents.install.targets import AGENTS, OPENCODE, Target, target
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.record import Record

HARMLESS_ENDING = "; exit 0"
"""Where the program is missing, the shell's own status would block a prompt or deny a tool."""


class Installation(Record):
    agent: str
    path: str
    problem: str | None = None
    remedy: str | None = None


class Handler(Record):
    """A handler that runs `sidecar-hook`."""

    keys: Keys
    program: str | None
    """None where a person has wrapped it in a command of their own, which is theirs to keep."""
    is_harmless: bool


def installations(config: Config) -> list[Installation]:
    """One for each file that holds the hook, or that cannot be read."""
    found: dict[str, Installation] = {}
    for agent in AGENTS.values():
        for scope in agent.scopes:
            if each := _inspect(config, target(config, agent, scope)):
                found.setdefault(each.path, each)
    return list(found.values())


def entries(tree: Tree, event: str, is_flat: bool) -> list[Handler]:
    groups = range(len(tree.get(["hooks", event], list)))
    lists: list[Keys] = [["hooks", event]] if is_flat else [["hooks", event, group, "hooks"] for group in groups]
    found = []
    for handlers in lists:
        for number in range(len(tree.get(handlers, list))):
            command = tree.get([*handlers, number, "command"], str)
            if re.search(rf"""(?<![\w-])sidecar-hook(?:\.exe)?["']?\s+(?:{"|".join(dialects.AGENTS)})\b""", command):
                found.append(Handler([*handlers, number], _program(command), command.endswith(HARMLESS_ENDING)))
    return found


def is_named(program: str, name: str) -> bool:
    return PureWindowsPath(program).name.removesuffix(".exe") == name  # it reads both kinds of slash


def _program(command: str) -> str | None:
    try:
        words = shlex.split(command.removesuffix(HARMLESS_ENDING).removeprefix("& "))
    except ValueError:
        return None
    return words[0] if len(words) == 2 and is_named(words[0], "sidecar-hook") else None


def _inspect_plugin(config: Config, where: Target) -> Installation | None:
    plugin, again = Plugin(where.hooks), f"Run: {where.install_command}"
    if not plugin.is_ours():
        return None
    program = json.loads(found[1]) if (found := re.search(r'const HOOK = (".*");', plugin.text)) else ""
    if plugin.text != opencode_plugin(program):
        return Installation(where.agent.name, str(where.hooks), "The plugin is from another release.", again)
    if not shutil.which(program, path=config.environ.get("PATH")):
        return Installation(where.agent.name, str(where.hooks), f"The hook's command {program} cannot be run.", again)
    return Installation(where.agent.name, str(where.hooks))


def _inspect(config: Config, where: Target) -> Installation | None:
    name, path, again = where.agent.name, str(where.hooks), f"Run: {where.install_command}"
    try:
        if where.agent is OPENCODE:
            return _inspect_plugin(config, where)
        tree = Tree(where.hooks, comments=where.agent.allows_comments)
        by_event = {event: entries(tree, event, where.agent.is_flat) for event in where.agent.events}
    except Refusal as refusal:
        return Installation(name, path, refusal.message, refusal.hint)
    except OSError as error:
        return Installation(name, path, f"{path} cannot be read: {error.strerror}.", "Check its permissions.")
    if not any(by_event.values()):
        return None
    for program in sorted({entry.program for found in by_event.values() for entry in found if entry.program}):
        if "$" not in program and not shutil.which(os.path.expanduser(program), path=config.environ.get("PATH")):
            remedy = again if os.path.dirname(program) else "Put the folder that holds sidecar-hook on your PATH."
            return Installation(name, path, f"The hook's command {program} cannot be found or run.", remedy)
    if missing := [event for event, found in by_event.items() if not found]:
        return Installation(name, path, f"The hook is not set for {' or '.join(missing)}.", again)
    if any(entry.program and not entry.is_harmless for found in by_event.values() for entry in found):
        return Installation(name, path, "It is from an older release, and blocks the agent if the sidecar goes.", again)
    return Installation(name, path)
