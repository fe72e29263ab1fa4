"""Plans the edits that connect an agent or disconnect it. Planning writes nothing."""

import shlex
import shutil
import sys
from pathlib import Path

from sidecar.agents.install import permissions
from sidecar.agents.install.installed import HARMLESS_ENDING, entries, is_named
from sidecar.agents.install.settings_files import Plugin, Rules, SettingsFile, Tree, opencode_plugin
from sidecar.agents.install.targets import CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, Agent, Target
from sidecar.config.load import Config
from sidecar.errors import Refusal

_ASK = ("permissions", "ask")
# Codex starts a server with few variables. Without these, it would see other settings than the hook does.
_PASSED_ON = [
    *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "DATA", "CACHE", "STATE")),
    *("XDG_RUNTIME_DIR", "HF_HOME", "HF_HUB_CACHE", "SIDECAR_BUNDLE_DIR", "SIDECAR_HOOK_ALLOWLIST"),
    *("SIDECAR_QUEUE_URL", "SIDECAR_QUEUE_IDS"),
]
_SERVER_EXTRAS: dict[Agent, dict[str, object]] = {
    CLAUDE: {"type": "stdio"},
    CODEX: {"env_vars": _PASSED_ON},
    COPILOT: {"type": "stdio", "tools": ["*"]},
}


def connecting(config: Config, target: Target, *, with_rules: bool) -> list[SettingsFile]:
    if target.scope == "team" and config.root == config.places.home.resolve():
        raise Refusal("refused", "This is your home folder, not a project.", "Use --scope user.")
    hooks, servers = _files(target)
    if isinstance(hooks, Plugin):
        hooks.become(opencode_plugin(_script("sidecar-hook", target)))
    else:
        _add_hooks(hooks, target)
    _add_server(servers, target)
    edited_files: list[SettingsFile] = [hooks, servers]
    if with_rules and target.agent is CLAUDE and isinstance(hooks, Tree):
        for rule in permissions.for_claude(config, target.scope):
            if rule not in hooks.get(_ASK, list):
                hooks.append(_ASK, rule)
    elif target.rules and target.agent is GEMINI and target.scope == "team":
        edited_files.append(rules := Rules(target.rules))
        rules.remove_ours()  # Gemini CLI ignores a project's policies, which release 0.1.0 wrote
    elif target.rules and with_rules:
        edited_files.append(rules := Rules(target.rules))
        programs = list(dict.fromkeys(["sidecar", _script("sidecar", target)]))
        is_codex = target.agent is CODEX
        for block in permissions.for_codex(programs) if is_codex else permissions.for_gemini(config, target.scope):
            rules.add(block)
    return _changed(edited_files)


def disconnecting(config: Config, target: Target) -> list[SettingsFile]:
    hooks, servers = _files(target)
    if _is_our_server(servers, target):
        servers.remove(target.server_keys)
    if isinstance(hooks, Plugin):
        if hooks.is_ours():
            hooks.become("")
        return _changed([hooks, servers])
    for event in target.agent.events:
        for entry in reversed(entries(hooks, event, target.agent.is_flat)):
            if entry.program:
                is_alone = not target.agent.is_flat and len(hooks.get(entry.keys[:-1], list)) == 1
                hooks.remove(entry.keys[:-2] if is_alone else entry.keys)
    if hooks.diff and hooks.get([], dict) == {"version": 1}:
        hooks.remove(["version"])
    if target.agent is not CLAUDE:
        rules = [Rules(target.rules)] if target.rules else []
        for each in rules:
            each.remove_ours()
        return _changed([hooks, servers, *rules])
    asked, ours = hooks.get(_ASK, list), permissions.for_claude(config, target.scope)
    if any(rule in asked for rule in ours if rule.startswith("Bash")):  # else an edit rule is the person's own
        for number in reversed(range(len(asked))):
            if asked[number] in ours:
                hooks.remove([*_ASK, number])
    return _changed([hooks, servers])


def _files(target: Target) -> tuple[Tree | Plugin, Tree]:
    """For the hooks, and for the MCP server."""
    servers = Tree(target.servers, comments=target.agent.allows_comments)
    if target.agent is OPENCODE:
        return Plugin(target.hooks), servers
    return servers if target.servers == target.hooks else Tree(target.hooks), servers


def _changed(edited_files: list[SettingsFile]) -> list[SettingsFile]:
    return [edited for edited in dict.fromkeys(edited_files) if edited.diff]


def _add_hooks(tree: Tree, target: Target) -> None:
    """Also brings an older installation up to date."""
    agent, program = target.agent, _script("sidecar-hook", target)
    command = hook_command(program, agent, is_powershell=sys.platform == "win32" and agent is not CLAUDE)
    if agent.is_flat:
        tree.put(["version"], 1)
    for event, matcher in agent.events.items():
        found, filter = entries(tree, event, agent.is_flat), {"matcher": matcher} if matcher else {}
        handler = {
            "type": "command",
            "command": command,
            "timeoutSec" if agent is COPILOT else "timeout": agent.timeout,
        }
        if not found:
            tree.append(["hooks", event], handler | filter if agent.is_flat else {**filter, "hooks": [handler]})
        for entry in found:
            if entry.program:
                tree.put([*entry.keys, "command"], command)


def hook_command(program: str, agent: Agent, *, is_powershell: bool) -> str:
    """It reads the same to a POSIX shell and to PowerShell, unless the path needs quotes."""
    quoted = shlex.quote(program)
    if is_powershell and quoted != program:
        quoted = "& '" + program.replace("'", "''") + "'"
    return f"{quoted} {agent.dialect}{HARMLESS_ENDING}"


def _add_server(tree: Tree, target: Target) -> None:
    keys, program = target.server_keys, _script("sidecar", target)
    server = tree.get(keys, dict)
    words = tree.get([*keys, "command" if target.agent is OPENCODE else "args"], list)
    if target.agent is OPENCODE and (not server or _is_our_server(tree, target)):
        tree.put(keys, server | {"type": "local", "command": [program, "mcp"]})
    elif not server:
        tree.put(keys, {"command": program, "args": ["mcp"], **_SERVER_EXTRAS.get(target.agent, {})})
    elif _is_our_server(tree, target):
        tree.put([*keys, "command"], program)
    elif words[-2:] != ["sidecar", "mcp"]:  # a person may have wrapped ours, as in `uv run sidecar mcp`
        raise Refusal("conflict", f"{tree.path} has another MCP server named sidecar.", "Rename it and try again.")


def _is_our_server(tree: Tree, target: Target) -> bool:
    keys = target.server_keys
    if target.agent is OPENCODE:
        words = tree.get([*keys, "command"], list)
        return words[1:] == ["mcp"] and is_named(str(words[0]), "sidecar")
    return is_named(tree.get([*keys, "command"], str), "sidecar") and tree.get([*keys, "args"], list) == ["mcp"]


def _script(name: str, target: Target) -> str:
    """An agent's PATH is often not the shell's, so a person's files get the full path. A team's cannot."""
    if target.scope == "team":
        return name
    for folder in (Path(sys.executable).parent, Path(sys.argv[0]).parent, None):  # `pip --user` keeps them apart
        if found := shutil.which(name, path=folder):
            return Path(found).absolute().as_posix()
    raise Refusal("not_found", f"There is no {name} beside {sys.executable}.", "Install knowledge-sidecar again.")
