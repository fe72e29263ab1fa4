"""GitHub Copilot, at the command line and in VS Code."""

from sidecar.agents.known.agent import Agent, ServerSetting, SettingsPaths, folder_named_by
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.agents.known.agent import Json
    from sidecar.agents.permissions import Scope
    from sidecar.config.load import Config


class Copilot(Agent):
    name = "copilot"
    dialect = "copilot"
    loader = loaders.COPILOT

    context_kinds = ("start", "subagent", "prompt", "after", "failed")
    gives_notes_at_a_failure = True

    events = {
        "SessionStart": "",
        "UserPromptSubmit": "",
        "PreToolUse": "",
        "PostToolUse": "",
        "PostToolUseFailure": "",
        "SubagentStart": "",
        "PreCompact": "",
    }
    timeout_key = "timeoutSec"
    is_flat = True
    allows_comments = True
    next_step = (
        "Restart Copilot. It reads a project's hooks and servers only in a folder that you have told it to trust."
    )

    home = ".copilot"
    home_variable = "COPILOT_HOME"
    user_instructions = ("copilot-instructions.md",)
    user_rule_folder = "instructions"
    rule_header = r"(?m)^applyTo:"
    skill_folders = (".github/skills",)

    def error(self, kind: str, sent: "Json") -> str:
        # To Copilot CLI a command that ran is a success. Its status is in a last line, such as
        # `<shellId: 0 completed with exit code 1>`.
        match sent:
            case {"tool_result": {"text_result_for_llm": str(text)}} | {"toolResult": {"textResultForLlm": str(text)}}:
                output, _, last_line = text.rstrip().rpartition("\n")
                has_status = last_line.startswith("<") and " with exit code " in last_line
                return output if has_status and not last_line.endswith(" 0>") else ""
        return super().error(kind, sent)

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
                more_servers=_project_servers_of_the_cli(config),
            )
        folder = folder_named_by(self.home_variable, config) or config.places.home / self.home
        return SettingsPaths(hooks=folder / "hooks/sidecar.json", servers=folder / "mcp-config.json")

    def server_entry(self, program: str) -> "Json":
        return super().server_entry(program) | {"type": "stdio", "tools": ["*"]}


def _project_servers_of_the_cli(config: "Config") -> tuple[ServerSetting, ...]:
    """Return where Copilot CLI finds a project's servers. A `.mcp.json` hides the other file, so none is made."""
    in_github = ServerSetting(config.root / ".github/mcp.json")
    at_the_root = ServerSetting(config.root / ".mcp.json")
    return (in_github, at_the_root) if at_the_root.path.exists() else (in_github,)


AGENT = Copilot()
