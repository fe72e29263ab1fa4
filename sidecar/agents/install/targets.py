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
    events: tuple[str, ...]
    timeout: int
    """Ten seconds in the agent's unit, well past the hook's own deadline."""
    scopes: tuple[Scope, ...]
    """The first is the default."""
    next_step: str
    allows_comments: bool = False


CLAUDE = Agent(
    "claude-code",
    "claude",
    ("UserPromptSubmit", "SessionStart"),
    10,
    ("local", "user", "team"),
    "Restart Claude Code. /hooks and /mcp then list the sidecar.",
)
CODEX = Agent(
    "codex",
    "codex",
    ("UserPromptSubmit", "SessionStart"),
    10,
    ("user", "team"),
    "Restart Codex and trust the two hooks under /hooks. Until then it skips them.",
)
GEMINI = Agent(
    "gemini",
    "gemini",
    ("BeforeAgent", "SessionStart", "PreCompress"),
    10_000,
    ("user", "team"),
    "Restart Gemini CLI. /hooks and /mcp then list the sidecar.",
    allows_comments=True,
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, GEMINI)}


class Target(Record):
    """An agent's files for one scope. Two of them may be the same file."""

    agent: Agent
    scope: Scope
    hooks: Path
    servers: Path
    server_keys: tuple[str, ...]
    rules: Path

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
    own = moved("CLAUDE_CONFIG_DIR")
    settings, servers = (own or home / ".claude") / "settings.json", (own or home) / ".claude.json"
    if scope == "team":
        settings, servers = root / ".claude/settings.json", root / ".mcp.json"
    elif scope == "local":
        settings = root / ".claude/settings.local.json"
        keys = ("projects", (git.checkout_of(root) or root).as_posix(), *keys)
    return Target(agent, scope, settings, servers, keys, settings)
