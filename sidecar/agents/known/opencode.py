"""The agent opencode, which has a plugin in place of hooks."""

from sidecar.agents.known.agent import Agent, Headless, SettingsPaths
from sidecar.instructions import loaders

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from sidecar.agents.known.agent import Json
    from sidecar.agents.permissions import Scope
    from sidecar.config.load import Config


class Opencode(Agent):
    name = "opencode"
    dialect = "opencode"
    loader = loaders.OPENCODE
    program = "opencode"

    context_kinds = ("start", "prompt", "after")

    events = {}
    plugin = "opencode.js"
    allows_comments = True
    lists_server_command = True
    next_step = "Restart opencode."

    home = ".config/opencode"
    user_instructions = ("AGENTS.md", "../../.claude/CLAUDE.md")
    skill_folders = (".agents/skills", ".claude/skills", ".opencode/skills")

    def error(self, kind: str, sent: "Json") -> str:
        return str(sent.get("error") or "")  # our plugin sends it after a command that exited with an error

    def headless(self, config: "Config") -> Headless:
        """Return a run as an agent that is denied every tool. Its session goes to a database in memory."""
        settings = '{"share": "disabled", "agent": {"sidecar-engine": {"permission": {"*": "deny"}}}}'
        return Headless(
            arguments=["run", "--pure", "--agent", "sidecar-engine", "--title", "sidecar"],
            env={"OPENCODE_CONFIG_CONTENT": settings, "OPENCODE_DB": ":memory:"},
        )

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        if scope == "team":
            folder = config.root / ".opencode"
            settings = config.root / "opencode.json"
        else:
            folder = config.places.config.parent.parent / "opencode"
            settings = folder / "opencode.json"
        if settings.with_suffix(".jsonc").exists():
            settings = settings.with_suffix(".jsonc")
        return SettingsPaths(hooks=folder / "plugins/sidecar.js", servers=settings, server_keys=("mcp", "sidecar"))

    def server_entry(self, program: str) -> "Json":
        return {"type": "local", "command": [program, "mcp"]}


AGENT = Opencode()
