"""Gemini CLI."""

import json
import re

from sidecar.agents.known.agent import Agent, Headless, InstructionFiles, SettingsPaths, file_names, folder_named_by
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from pathlib import Path

    from sidecar.agents.known.agent import Json, ReadSettings
    from sidecar.agents.permissions import Permissions, Scope
    from sidecar.config.load import Config

_TOOLS = "run_shell_command|read_file|write_file|replace"
_START_CONTEXT = r"(?s)\A(?:\s*<hook_context>.*?</hook_context>)+\s*"
"""What Gemini CLI puts in front of a headless prompt."""
_SLASH_IN_JSON = r"[/\\]+"
_PRIORITIES = {"deny": 999, "ask_user": 990, "allow": 100}
"""A rule that asks must outrank those that "always allow" saves. The most is 999."""


class Gemini(Agent):
    """Gemini CLI can ask from a hook, but is never made to: a headless run would wait for ever."""

    name = "gemini"
    dialect = "gemini"
    loader = loaders.GEMINI
    program = "gemini"

    context_kinds = ("start", "prompt", "after")
    most_context_bytes = 24_000
    escapes_angle_brackets = True
    compacts_silently = True

    events = {"BeforeAgent": "", "SessionStart": "", "PreCompress": "", "BeforeTool": _TOOLS, "AfterTool": _TOOLS}
    timeout = 10_000
    allows_comments = True
    next_step = (
        "Restart Gemini CLI, and trust the folder in it: it runs no hooks in any other. /hooks then lists the sidecar."
    )
    ignores_team_rules = True

    home = ".gemini"
    user_instructions = ("GEMINI.md",)
    skill_folders = (".agents/skills", ".gemini/skills")

    def kind_of(self, name: str, sent: "Json") -> str:
        if name == "PreCompress" and sent.get("trigger") == "auto":
            return "other"  # it comes before every request, whether or not anything is then compacted
        return super().kind_of(name, sent)

    def takes_context(self, kind: str, sent: "Json") -> bool:
        return super().takes_context(kind, sent) and sent.get("source") != "clear"

    def error(self, kind: str, sent: "Json") -> str:
        response = sent.get("tool_response")
        if not isinstance(response, dict):
            return ""
        output = str(response.get("llmContent") or "")
        before, label, status = output.rpartition("\nExit Code: ")
        if label and status[:1] in "-123456789":
            return before
        error = response.get("error")
        message = error.get("message") if isinstance(error, dict) else error
        return f"{output}\n{message}" if message else ""

    def typed_prompt(self, prompt: str) -> str:
        return re.sub(_START_CONTEXT, "", prompt)

    def guard_reply(self, name: str, decision: str, reason: str, context: str) -> "Json":
        return {"decision": decision, "reason": reason}

    def headless(self, config: "Config") -> Headless:
        settings = {
            "tools": {"core": []},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "experimental": {"enableAgents": False},
        }
        policy = _rule("deny", toolName="*")
        no_servers = ["--allowed-mcp-server-names", "sidecar-no-server", "--extensions", "none"]
        return Headless(
            arguments=[*no_servers, "--policy", "policy.toml", "--prompt", ""],
            env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # or it would not read the folder's settings
            files={".gemini/settings.json": json.dumps(settings), "policy.toml": policy},
        )

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        users_folder = folder_named_by("GEMINI_CLI_HOME", config) or config.places.home
        folder = (config.root if scope == "team" else users_folder) / ".gemini"
        settings = folder / "settings.json"
        return SettingsPaths(hooks=settings, servers=settings, rules=folder / "policies/sidecar.toml")

    def rule_blocks(self, permissions: "Permissions") -> dict[str, str]:
        with_options = [f"{words} .*{option}" for words, option in permissions.asked_options]
        asked = f".*sidecar ({'|'.join([*permissions.asked_commands, *with_options])})"
        allowed = [f"sidecar {words}" for words in permissions.allowed_commands]
        blocks = {"commandRegex = ": _rule("ask_user", toolName="run_shell_command", commandRegex=asked)}
        for folder in permissions.asked_folders:
            pattern = _edit_pattern(folder, permissions.root)
            block = _rule("ask_user", toolName=["write_file", "replace"], argsPattern=pattern)
            blocks[block] = block  # it replaces nothing, since the file also guards other projects' folders
        blocks["commandPrefix = "] = _rule("allow", toolName="run_shell_command", commandPrefix=allowed)
        tool_rules = [_rule("allow", mcpName="sidecar", toolName=tool) for tool in permissions.allowed_tools]
        blocks["mcpName = "] = "\n".join(tool_rules)
        return blocks

    def configured_instructions(self, home: str, cwd: str, read_settings: "ReadSettings") -> InstructionFiles:
        for folder in (f"{cwd}/.gemini", home):
            context = read_settings(f"{folder}/settings.json").get("context")
            names = file_names(context.get("fileName")) if isinstance(context, dict) else ()
            if names:
                return InstructionFiles(project=names, user=names)
        return super().configured_instructions(home, cwd, read_settings)


def _rule(decision: str, **conditions: object) -> str:
    fields = conditions | {"decision": decision, "priority": _PRIORITIES[decision]}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join(["[[rule]]", *lines])


def _edit_pattern(folder: "Path", root: "Path") -> str:
    """Return a pattern for edits in a folder. It meets a call's arguments as JSON, where a path may be relative."""
    shortest = folder.relative_to(root) if root in folder.parents else folder
    if shortest.as_posix() == ".":
        return r'"file_path":"[^"]*\.md"'
    escaped = re.escape(shortest.as_posix())
    return f'"file_path":"[^"]*{escaped}/'.replace("/", _SLASH_IN_JSON)


AGENT = Gemini()
