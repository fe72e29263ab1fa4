"""Finds the sidecar's hooks in agents' settings, and what is wrong with them."""

import json
import os
import re
from pathlib import PureWindowsPath

from sidecar import text
from sidecar.agents import known
from sidecar.agents.install.json_edit import Keys
from sidecar.agents.install.settings_files import Plugin, Tree
from sidecar.agents.install.targets import Target, target
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.files import find_program
from sidecar.record import Record

HARMLESS_ENDING = "; exit 0"
"""Where the program is missing, the shell's own status would block a prompt or deny a tool."""
_RUNS_THE_HOOK = re.compile(rf"""(?<![\w-])sidecar-hook(?i:\.exe)?["']?\s+(?:{"|".join(known.dialects())})\b""")


class Installation(Record):
    """One settings file that holds the hook, and what is wrong with it, if anything."""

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
    """Return an installation for each file that holds the hook, or that cannot be read."""
    by_path: dict[str, Installation] = {}
    for agent in known.by_name().values():
        for scope in agent.scopes:
            if installation := _inspect(config, target(config, agent, scope)):
                by_path.setdefault(installation.path, installation)
    return list(by_path.values())


def handlers(tree: Tree, event: str, is_flat: bool) -> list[Handler]:
    """Return the handlers of one event that run the hook."""
    event_keys: Keys = ["hooks", event]
    handler_lists = [event_keys]
    if not is_flat:
        handler_lists = [[*event_keys, group, "hooks"] for group in range(len(tree.get(event_keys, list)))]
    found = []
    for list_keys in handler_lists:
        for number in range(len(tree.get(list_keys, list))):
            keys = [*list_keys, number]
            command = tree.get([*keys, "command"], str)
            if _RUNS_THE_HOOK.search(command):
                is_harmless = command.endswith(HARMLESS_ENDING)
                found.append(Handler(keys=keys, program=_program(command), is_harmless=is_harmless))
    return found


def is_named(program: str, name: str) -> bool:
    """Return whether a path, with either kind of slash, is that of the program `name`."""
    return PureWindowsPath(program).name.lower().removesuffix(".exe") == name


def _program(command: str) -> str | None:
    """Return the hook's path, if the command does nothing but run it."""
    try:
        words = text.command_words(command.removesuffix(HARMLESS_ENDING))
    except ValueError:
        return None
    if len(words) == 2 and is_named(words[0], "sidecar-hook"):
        return words[0]
    return None


def _inspect(config: Config, where: Target) -> Installation | None:
    try:
        if where.agent.plugin:
            return _inspect_plugin(config, where)
        return _inspect_hooks(config, where)
    except Refusal as refusal:
        return _installation(where, refusal.message, refusal.hint)
    except OSError as error:
        return _installation(where, f"{where.paths.hooks} cannot be read: {error.strerror}.", "Check its permissions.")


def _inspect_plugin(config: Config, where: Target) -> Installation | None:
    plugin = Plugin(where.paths.hooks)
    if not plugin.is_ours():
        return None
    declaration = re.search(r'const HOOK = (".*");', plugin.text)
    program = json.loads(declaration[1]) if declaration else ""
    if plugin.text != where.plugin_text(program):
        return _to_install_again(where, "The plugin is from another release.")
    if not find_program(program, config.environ.get("PATH")):
        return _to_install_again(where, f"The hook's command {program} cannot be run.")
    return _installation(where)


def _inspect_hooks(config: Config, where: Target) -> Installation | None:
    agent = where.agent
    tree = Tree(where.paths.hooks, comments=agent.allows_comments)
    by_event = {event: handlers(tree, event, agent.is_flat) for event in agent.events}
    installed = [handler for of_event in by_event.values() for handler in of_event]
    if not installed:
        return None
    for program in sorted({handler.program for handler in installed if handler.program}):
        if "$" not in program and not find_program(os.path.expanduser(program), config.environ.get("PATH")):
            problem = f"The hook's command {program} cannot be found or run."
            if os.path.dirname(program):
                return _to_install_again(where, problem)
            return _installation(where, problem, "Put the folder that holds sidecar-hook on your PATH.")
    if missing := [event for event, of_event in by_event.items() if not of_event]:
        return _to_install_again(where, f"The hook is not set for {' or '.join(missing)}.")
    if any(handler.program and not handler.is_harmless for handler in installed):
        return _to_install_again(where, "It is from an older release, and blocks the agent if the sidecar goes.")
    return _installation(where)


def _to_install_again(where: Target, problem: str) -> Installation:
    return _installation(where, problem, f"Run: {where.install_command}")


def _installation(where: Target, problem: str | None = None, remedy: str | None = None) -> Installation:
    return Installation(agent=where.agent.name, path=str(where.paths.hooks), problem=problem, remedy=remedy)
