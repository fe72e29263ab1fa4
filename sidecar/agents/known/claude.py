"""Claude Code."""

import re
import sys

from sidecar.agents.known.agent import Agent, Headless, SettingsPaths, first_of, folder_named_by
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from pathlib import Path, PurePath

    from sidecar.agents.known.agent import Json
    from sidecar.agents.permissions import Permissions, Scope
    from sidecar.config.load import Config


class ClaudeCode(Agent):
    name = "claude-code"
    dialect = "claude"
    loader = loaders.CLAUDE_CODE
    program = "claude"

    context_kinds = ("start", "subagent", "prompt", "before", "after", "failed")

    scopes = ("local", "user", "team")
    events = {
        "UserPromptSubmit": "",
        "SessionStart": "",
        "PreToolUse": "Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit",
        "PostToolUseFailure": "Bash|PowerShell",
        "SubagentStart": "",
    }
    uses_powershell = False
    next_step = "Restart Claude Code. /hooks and /mcp then list the sidecar."

    home = ".claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    user_instructions = ("CLAUDE.md",)
    reads_above_the_repository = True
    user_rule_folder = "rules"
    skill_folders = (".claude/skills",)

    def sender(self, sent: "Json") -> str:
        # Cursor and Copilot also run the hooks in Claude Code's settings.
        if first_of(sent, "cursor_version", "conversation_id"):
            return "cursor"
        if first_of(sent, "timestamp", "sessionId"):
            return "copilot"
        return self.dialect

    def can_ask(self, name: str) -> bool:
        return True

    def headless(self, config: "Config") -> Headless:
        no_tools = ["--tools", "", "--strict-mcp-config", "--disallowedTools", "mcp__*", "--disable-slash-commands"]
        no_hooks = ["--settings", '{"disableAllHooks": true}']
        return Headless(arguments=["-p", *no_tools, *no_hooks, "--no-session-persistence"])

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        from sidecar.config import git

        root = config.root
        if scope == "team":
            return SettingsPaths(hooks=root / ".claude/settings.json", servers=root / ".mcp.json")
        moved = folder_named_by(self.home_variable, config)
        servers = (moved or config.places.home) / ".claude.json"
        if scope == "user":
            folder = moved or config.places.home / self.home
            return SettingsPaths(hooks=folder / "settings.json", servers=servers)
        project = git.home_of(git.checkout_of(root) or root)  # one for all worktrees
        return SettingsPaths(
            hooks=root / ".claude/settings.local.json",
            servers=servers,
            server_keys=("projects", project.as_posix(), "mcpServers", "sidecar"),
        )

    def server_entry(self, program: str) -> "Json":
        return super().server_entry(program) | {"type": "stdio"}

    def rule_lists(self, permissions: "Permissions") -> dict[str, list[str]]:
        may_run_on_windows = sys.platform == "win32" or permissions.scope == "team"
        shells = ("Bash", "PowerShell") if may_run_on_windows else ("Bash",)
        # A leading `*` also catches a full path and `uv run`. In a rule that allows, it would let any command through.
        with_options = [f"{words} *{option}" for words, option in permissions.asked_options]
        asked = [*permissions.asked_commands, *with_options]
        ask = [f"{shell}(*sidecar {words}*)" for shell in shells for words in asked]
        ask += [_edit_rule(folder) for folder in permissions.asked_folders]
        allow = [f"{shell}(sidecar {words} *)" for shell in shells for words in permissions.allowed_commands]
        allow += [f"mcp__sidecar__{tool}" for tool in permissions.allowed_tools]
        return {"ask": ask, "allow": allow}

    def memory_folders(self, home: str, cwd: "Path") -> list[str]:
        from sidecar.config import git

        root = git.checkout_of(cwd) or cwd
        slugs = {re.sub(r"[^A-Za-z0-9]", "-", str(project)) for project in (cwd, root, git.home_of(root))}
        return [f"{home}/projects/{slug}/memory" for slug in slugs]


def _edit_rule(folder: "PurePath") -> str:
    """Return the rule for edits in a folder. In its path, `/` is the project and `//` the root."""
    escaped = re.sub(r"[*?\[\]\\]", r"\\\g<0>", posix_path(folder))
    return "Edit(/**/*.md)" if escaped == "." else f"Edit(/{escaped}/**)"


def posix_path(folder: "PurePath") -> str:
    """Return a path as Claude Code matches it, which is `/c/notes` for `C:\\notes`."""
    return re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", folder.as_posix())


AGENT = ClaudeCode()
