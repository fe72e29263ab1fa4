"""Cursor."""

from sidecar.actions.tool_calls import action_of
from sidecar.agents.known.agent import Agent, SettingsPaths
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.agents.known.agent import Json
    from sidecar.agents.permissions import Scope
    from sidecar.config.load import Config

_SHELL_EVENT = "beforeShellExecution"


class Cursor(Agent):
    name = "cursor"
    dialect = "cursor"
    loader = loaders.CURSOR

    context_kinds = ("start", "after", "failed")
    gives_notes_at_a_failure = True
    shows_messages = False

    events = {
        "sessionStart": "",
        _SHELL_EVENT: "",
        "preToolUse": "Write|Delete",
        "postToolUse": "",
        "postToolUseFailure": "",
        "preCompact": "",
    }
    is_flat = True
    next_step = "Restart Cursor. Notes come at a session's start, at tool calls and through MCP, but not at a prompt."

    home = ".cursor"
    rule_header = r"""(?m)^(?:alwaysApply: *true|(?:globs|description):\s*?(?: |\n *- )["'\[]*[^\s"'\]])"""
    skill_folders = (".cursor/skills",)

    def read_event(self, sent: "Json") -> "Json":
        event = super().read_event(sent)
        event["cwd"] = _native_path(event["cwd"])
        if "files" in event:
            event["files"] = [_native_path(path) for path in event["files"]]
        return event

    def action(self, name: str, sent: "Json") -> "Json":
        if name == _SHELL_EVENT:  # it names no tool, and has the command at the top level
            return action_of("shell", sent)
        return super().action(name, sent)

    def can_ask(self, name: str) -> bool:
        return name == _SHELL_EVENT

    def guard_reply(self, name: str, decision: str, reason: str, context: str) -> "Json":
        return {"permission": decision, "agent_message": reason, "user_message": reason}

    def context_reply(self, name: str, context: str) -> "Json":
        return {"additional_context": context}

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        folder = (config.root if scope == "team" else config.places.home) / ".cursor"
        return SettingsPaths(hooks=folder / "hooks.json", servers=folder / "mcp.json")

    def server_entry(self, program: str) -> "Json":
        # Cursor starts a server in the home folder, and fills in this variable.
        return {"command": program, "args": ["mcp", "--workspace", "${workspaceFolder}"]}


def _native_path(path: str) -> str:
    """Return a path without the slash that Cursor puts before a Windows drive, as in `/c:/code/shop`."""
    starts_with_a_drive = path[:1] == "/" and path[1:2].isalpha() and path[2:4] == ":/"
    return path[1:] if starts_with_a_drive else path


AGENT = Cursor()
