"""GitHub Copilot, at the command line and in VS Code."""

from sidecar.agents.known.agent import Agent, InstructionFiles, SettingsPaths, folder_named_by

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.agents.known.agent import Json
    from sidecar.agents.permissions import Scope
    from sidecar.config.load import Config


class Copilot(Agent):
    name = "copilot"
    dialect = "copilot"
    title = "Copilot"

    context_kinds = ("start", "subagent", "after", "failed")

    events = {
        "SessionStart": "",
        "PreToolUse": "",
        "PostToolUse": "",
        "PostToolUseFailure": "",
        "SubagentStart": "",
        "PreCompact": "",
    }
    timeout_key = "timeoutSec"
    is_flat = True
    allows_comments = True
    next_step = "Restart Copilot. Notes come at a session's start, at tool calls and through MCP, but not at a prompt."

    home = ".copilot"
    home_variable = "COPILOT_HOME"
    instructions = InstructionFiles(
        project=("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"), user=("copilot-instructions.md",)
    )
    rule_folders = (".github/instructions", "~/instructions")
    rule_suffix = ".instructions.md"
    rule_header = r"(?m)^applyTo:"
    skill_folders = (".github/skills",)

    def can_ask(self, name: str) -> bool:
        return True

    def wrapped(self, name: str, fields: "Json") -> "Json":
        # Copilot CLI reads the top level, and VS Code what is nested.
        return fields | super().wrapped(name, fields)

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        if scope == "team":
            return SettingsPaths(
                hooks=config.root / ".github/hooks/sidecar.json",
                servers=config.root / ".vscode/mcp.json",
                server_keys=("servers", "sidecar"),
            )
        folder = folder_named_by(self.home_variable, config) or config.places.home / self.home
        return SettingsPaths(hooks=folder / "hooks/sidecar.json", servers=folder / "mcp-config.json")

    def server_entry(self, program: str) -> "Json":
        return super().server_entry(program) | {"type": "stdio", "tools": ["*"]}


AGENT = Copilot()
