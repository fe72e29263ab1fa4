"""Where each agent keeps its hooks, its MCP servers and its permission rules."""

from pathlib import Path
from typing import Literal

from sidecar.config import git
from sidecar.config.load import Config
from sidecar.record import Record

Scope = Literal["local", "user", "team"]
"""One person in one project, one person everywhere, or everyone who clones the project."""


class Agent(Record):
    name: str
    dialect: str
    events: dict[str, str]
    """Each with the matcher for its tools, if it has one."""
    timeout: int
    """Ten seconds in the agent's unit, well past the hook's own deadline."""
    scopes: tuple[Scope, ...]
    """The first is the default."""
    next_step: str
    allows_comments: bool = False
    is_flat: bool = False
    """Its events list handlers, and not groups of them."""

    def __hash__(self) -> int:
        return hash(self.name)


_GEMINI_TOOLS = "run_shell_command|read_file|write_file|replace"

CLAUDE = Agent(
    "claude-code",
    "claude",
    {
        "UserPromptSubmit": "",
        "SessionStart": "",
        "PreToolUse": "Bash|PowerShell|Read|Edit|MultiEdit|Write|NotebookEdit",
        "SubagentStart": "",
    },
    10,
    ("local", "user", "team"),
    "Restart Claude Code. /hooks and /mcp then list the sidecar.",
)
CODEX = Agent(
    "codex",
    "codex",
    {"UserPromptSubmit": "", "SessionStart": "", "PreToolUse": "Bash|apply_patch", "SubagentStart": ""},
    10,
    ("user", "team"),
    "Restart Codex and trust the hooks under /hooks. Until then it skips them.",
)
GEMINI = Agent(
    "gemini",
    "gemini",
    {"BeforeAgent": "", "SessionStart": "", "PreCompress": "", "BeforeTool": _GEMINI_TOOLS, "AfterTool": _GEMINI_TOOLS},
    10_000,
    ("user", "team"),
    "Restart Gemini CLI, and trust the folder in it: it runs no hooks in any other. /hooks then lists the sidecar.",
    allows_comments=True,
)
CURSOR = Agent(
    "cursor",
    "cursor",
    {"sessionStart": "", "beforeShellExecution": "", "preToolUse": "Write|Delete", "postToolUse": "", "preCompact": ""},
    10,
    ("user", "team"),
    "Restart Cursor. Notes come at a session's start, at tool calls and through MCP, but not at a prompt.",
    is_flat=True,
)
COPILOT = Agent(
    "copilot",
    "copilot",
    {"SessionStart": "", "PreToolUse": "", "PostToolUse": "", "SubagentStart": "", "PreCompact": ""},
    10,
    ("user", "team"),
    "Restart Copilot. Notes come at a session's start, at tool calls and through MCP, but not at a prompt.",
    allows_comments=True,
    is_flat=True,
)
OPENCODE = Agent("opencode", "opencode", {}, 10, ("user", "team"), "Restart opencode.", allows_comments=True)
"""It has a plugin in place of hooks."""
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, GEMINI, CURSOR, COPILOT, OPENCODE)}


class Target(Record):
    """An agent's files for one scope. Two of them may be the same file."""

    agent: Agent
    scope: Scope
    hooks: Path
    servers: Path
    server_keys: tuple[str, ...]
    rules: Path | None = None

    @property
    def install_command(self) -> str:
        flag = "" if self.scope == self.agent.scopes[0] else f" --scope {self.scope}"
        return f"sidecar install {self.agent.name}{flag}"


def target(config: Config, agent: Agent, scope: Scope) -> Target:
    home, root = config.places.home, config.root

    def moved(variable: str) -> Path | None:
        return config.path(value) if (value := config.environ.get(variable)) else None

    keys: tuple[str, ...] = ("mcpServers", "sidecar")
    if agent is CODEX:
        folder = root / ".codex" if scope == "team" else moved("CODEX_HOME") or home / ".codex"
        rules = folder / "rules/sidecar.rules"
        return Target(agent, scope, folder / "hooks.json", folder / "config.toml", ("mcp_servers", "sidecar"), rules)
    if agent is GEMINI:
        folder = (root if scope == "team" else moved("GEMINI_CLI_HOME") or home) / ".gemini"
        settings = folder / "settings.json"
        return Target(agent, scope, settings, settings, keys, folder / "policies/sidecar.toml")
    is_team = scope == "team"
    if agent is CURSOR:
        folder = (root if is_team else home) / ".cursor"
        return Target(agent, scope, folder / "hooks.json", folder / "mcp.json", keys)
    if agent is COPILOT and is_team:
        return Target(
            agent, scope, root / ".github/hooks/sidecar.json", root / ".vscode/mcp.json", ("servers", "sidecar")
        )
    if agent is COPILOT:
        folder = moved("COPILOT_HOME") or home / ".copilot"
        return Target(agent, scope, folder / "hooks/sidecar.json", folder / "mcp-config.json", keys)
    if agent is OPENCODE:
        folder = root / ".opencode" if is_team else config.places.config.parent.parent / "opencode"
        settings = (root if is_team else folder) / "opencode.json"
        settings = settings.with_suffix(".jsonc") if settings.with_suffix(".jsonc").exists() else settings
        return Target(agent, scope, folder / "plugins/sidecar.js", settings, ("mcp", "sidecar"))
    own = moved("CLAUDE_CONFIG_DIR")
    settings, servers = (own or home / ".claude") / "settings.json", (own or home) / ".claude.json"
    if scope == "team":
        settings, servers = root / ".claude/settings.json", root / ".mcp.json"
    elif scope == "local":
        settings = root / ".claude/settings.local.json"
        keys = ("projects", git.home_of(git.checkout_of(root) or root).as_posix(), *keys)  # one for all worktrees
    return Target(agent, scope, settings, servers, keys, settings)
