"""Plans the edits that connect an agent or disconnect it. Planning writes nothing."""

import shlex
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from sidecar import files
from sidecar.agents import known
from sidecar.agents.install.installed import HARMLESS_ENDING, handlers, installations, is_named
from sidecar.agents.install.settings_files import Plugin, Rules, SettingsFile, Tree
from sidecar.agents.install.targets import Target
from sidecar.agents.known.agent import Agent, ServerSetting
from sidecar.agents.permissions import permissions_for
from sidecar.config.load import Config
from sidecar.errors import Refusal


def connecting(config: Config, target: Target, *, with_rules: bool) -> list[SettingsFile]:
    """Return the files that connecting an agent changes, edited in memory."""
    if target.scope == "team" and config.root == config.places.home.resolve():
        raise Refusal("refused", "This is your home folder, not a project.", "Use --scope user.")
    hooks, servers = _open_files(target)
    if isinstance(hooks, Plugin):
        hooks.become(target.plugin_text(_program_path("sidecar-hook", target)))
    else:
        _add_hooks(hooks, target)
    for setting, tree in servers.items():
        _add_server(tree, setting.keys, target)
    rule_files: list[SettingsFile] = []
    if target.scope == "team" and target.agent.ignores_team_rules:
        rule_files = _remove_rules(config, target, hooks)  # release 0.1.0 wrote them all the same
    elif with_rules:
        rule_files = _add_rules(config, target, hooks)
    return _changed([hooks, *servers.values(), *rule_files])


def disconnecting(config: Config, target: Target) -> list[SettingsFile]:
    """Return the files that disconnecting an agent changes, edited in memory."""
    hooks, servers = _open_files(target)
    for setting, tree in servers.items():
        is_ours = _is_our_server(_server_command(tree, setting.keys, target.agent))
        if is_ours and not _serves_another_agent(config, setting, target):
            tree.remove(setting.keys)
    if isinstance(hooks, Tree):
        _remove_hooks(hooks, target.agent)
    elif hooks.is_ours():
        hooks.become("")
    rule_files = _remove_rules(config, target, hooks)
    return _changed([hooks, *servers.values(), *rule_files])


def _open_files(target: Target) -> tuple[Tree | Plugin, dict[ServerSetting, Tree]]:
    """Return the file for the hooks and the files for the MCP server, of which one may be the same object."""
    paths = target.paths
    comments = target.agent.allows_comments
    servers = {setting: Tree(setting.path, comments=comments) for setting in paths.server_settings}
    if target.agent.plugin:
        return Plugin(paths.hooks), servers
    for tree in servers.values():
        if tree.path == paths.hooks:
            return tree, servers
    return Tree(paths.hooks), servers


def _changed(settings_files: list[SettingsFile]) -> list[SettingsFile]:
    return [file for file in dict.fromkeys(settings_files) if file.diff]


def _add_hooks(tree: Tree, target: Target) -> None:
    """Add a handler for each event that has none, and bring the command of an older one up to date."""
    agent = target.agent
    is_powershell = sys.platform == "win32" and agent.uses_powershell
    command = hook_command(_program_path("sidecar-hook", target), agent, is_powershell=is_powershell)
    if agent.is_flat:
        tree.put(["version"], 1)
    for event, matcher in agent.events.items():
        installed = handlers(tree, event, agent.is_flat)
        if not installed:
            tree.append(["hooks", event], _hook_setting(agent, command, matcher))
        for handler in installed:
            if handler.program:
                tree.put([*handler.keys, "command"], command)


def _hook_setting(agent: Agent, command: str, matcher: str) -> dict[str, Any]:
    """Return the item for one event's list: a handler, or a group that holds one."""
    handler = {"type": "command", "command": command, agent.timeout_key: agent.timeout}
    tool_filter = {"matcher": matcher} if matcher else {}
    if agent.is_flat:
        return {**handler, **tool_filter}
    return {**tool_filter, "hooks": [handler]}


def _remove_hooks(tree: Tree, agent: Agent) -> None:
    for event in agent.events:
        for handler in reversed(handlers(tree, event, agent.is_flat)):
            if handler.program:
                is_alone_in_its_group = not agent.is_flat and len(tree.get(handler.keys[:-1], list)) == 1
                tree.remove(handler.keys[:-2] if is_alone_in_its_group else handler.keys)
    if tree.diff and tree.get([], dict) == {"version": 1}:
        tree.remove(["version"])


def hook_command(program: str, agent: Agent, *, is_powershell: bool) -> str:
    """Return the hook's command line. A POSIX shell and PowerShell read it alike, unless the path needs quotes."""
    quoted = shlex.quote(program)
    if is_powershell and quoted != program:
        quoted = "& '" + program.replace("'", "''") + "'"
    return f"{quoted} {agent.dialect}{HARMLESS_ENDING}"


def _add_rules(config: Config, target: Target, hooks: Tree | Plugin) -> list[SettingsFile]:
    """Add the permission rules, and return the agent's file of rules if it has one."""
    permissions = permissions_for(config, target.scope, _program_path("sidecar", target))
    if isinstance(hooks, Tree):
        for decision, rules in target.agent.rule_lists(permissions).items():
            for rule in rules:
                if rule not in hooks.get(["permissions", decision], list):
                    hooks.append(["permissions", decision], rule)
    if not target.paths.rules:
        return []
    rule_file = Rules(target.paths.rules)
    for mark, block in target.agent.rule_blocks(permissions).items():
        rule_file.add(block, replacing=mark)
    return [rule_file]


def _remove_rules(config: Config, target: Target, hooks: Tree | Plugin) -> list[SettingsFile]:
    """Take the permission rules out, and return the agent's file of rules if it has one."""
    rule_lists = target.agent.rule_lists(permissions_for(config, target.scope))
    if rule_lists and isinstance(hooks, Tree):
        _remove_listed_rules(hooks, rule_lists)
    if not target.paths.rules:
        return []
    rule_file = Rules(target.paths.rules)
    rule_file.remove_ours()
    return [rule_file]


def _remove_listed_rules(tree: Tree, rule_lists: dict[str, list[str]]) -> None:
    """Take our rules out of their lists. With no rule that asks before a command, the others are the person's own."""
    asked = tree.get(["permissions", "ask"], list)
    were_installed = any(rule in asked for rule in rule_lists["ask"] if "sidecar " in rule)
    if not were_installed:
        return
    for decision, ours in rule_lists.items():
        listed = tree.get(["permissions", decision], list)
        for number in reversed(range(len(listed))):
            if listed[number] in ours:
                tree.remove(["permissions", decision, number])


def _add_server(tree: Tree, keys: tuple[str, ...], target: Target) -> None:
    """Add our server, or bring an older entry up to date. Arguments that a person has added stay."""
    entry = target.agent.server_entry(_program_path("sidecar", target))
    words = _server_command(tree, keys, target.agent)
    is_wrapped = ("sidecar", "mcp") in pairwise(words)  # as in `uv run sidecar mcp`
    if not tree.get(keys, dict):
        tree.put(keys, entry)
    elif _is_our_server(words):
        has_own_arguments = len(words) > 2
        if target.agent.lists_server_command:
            tree.put([*keys, "command"], [*entry["command"], *words[2:]])
        else:
            tree.put([*keys, "command"], entry["command"])
            tree.put([*keys, "args"], words[1:] if has_own_arguments else entry["args"])
    elif not is_wrapped:
        raise Refusal("conflict", f"{tree.path} has another MCP server named sidecar.", "Rename it and try again.")


def _server_command(tree: Tree, keys: tuple[str, ...], agent: Agent) -> list[Any]:
    """Return the words that start the server named sidecar."""
    if agent.lists_server_command:
        return tree.get([*keys, "command"], list)
    return [tree.get([*keys, "command"], str), *tree.get([*keys, "args"], list)]


def _is_our_server(words: list[Any]) -> bool:
    return words[1:2] == ["mcp"] and is_named(str(words[0]), "sidecar")


def _serves_another_agent(config: Config, setting: ServerSetting, target: Target) -> bool:
    """Return whether another connected agent reads the same entry, as Claude Code and Copilot do in `.mcp.json`."""
    hook_files = {installation.path for installation in installations(config)}
    for agent in known.by_name().values():
        if agent.name == target.agent.name or target.scope not in agent.scopes:
            continue
        paths = agent.settings_paths(config, target.scope)
        if str(paths.hooks) in hook_files and any(theirs.path == setting.path for theirs in paths.server_settings):
            return True
    return False


def _program_path(name: str, target: Target) -> str:
    """Return a program's full path, since an agent's PATH is often not the shell's. A team gets only its name."""
    if target.scope == "team":
        return name
    for folder in (Path(sys.executable).parent, Path(sys.argv[0]).parent, None):  # `pip --user` keeps them apart
        if found := files.find_program(name, str(folder) if folder else None):
            return Path(found).absolute().as_posix()
    raise Refusal("not_found", f"There is no {name} beside {sys.executable}.", "Install knowledge-sidecar again.")
