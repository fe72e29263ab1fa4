"""Which of a repository's files each agent loads. The hook reads this at every tool call, so it imports nothing."""

MOST_IMPORT_HOPS = 5
"""How many imports deep an agent goes, if it follows them."""


class Loader:
    """One agent's way of loading instructions from a folder."""

    def __init__(
        self,
        *,
        title: str,
        names: tuple[str, ...] = (),
        rule_folders: tuple[str, ...] = (),
        rule_suffix: str = ".md",
        takes_only_the_first: bool = False,
        follows_imports: bool = False,
    ) -> None:
        self.title = title
        """What the agent's makers call it."""
        self.names = names
        self.rule_folders = rule_folders
        self.rule_suffix = rule_suffix
        self.takes_only_the_first = takes_only_the_first
        """Whether it stops at the first of `names` that a folder has."""
        self.follows_imports = follows_imports


CLAUDE_CODE = Loader(
    title="Claude Code",
    names=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
    rule_folders=(".claude/rules",),
    follows_imports=True,
)
CODEX = Loader(title="Codex", names=("AGENTS.override.md", "AGENTS.md"), takes_only_the_first=True)
GEMINI = Loader(title="Gemini CLI", names=("GEMINI.md",), follows_imports=True)
CURSOR = Loader(
    title="Cursor", names=("AGENTS.md", ".cursorrules"), rule_folders=(".cursor/rules",), rule_suffix=".mdc"
)
COPILOT = Loader(
    title="Copilot",
    names=("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
    rule_folders=(".github/instructions",),
    rule_suffix=".instructions.md",
)
OPENCODE = Loader(title="opencode", names=("AGENTS.md", "CLAUDE.md"), takes_only_the_first=True)

LOADERS = (
    CLAUDE_CODE,
    CODEX,
    GEMINI,
    CURSOR,
    COPILOT,
    OPENCODE,
    Loader(title="Windsurf", names=("AGENTS.md", ".windsurfrules"), rule_folders=(".windsurf/rules", ".devin/rules")),
    Loader(title="Cline", names=("AGENTS.md", ".clinerules"), rule_folders=(".clinerules",)),
    Loader(title="Kiro", rule_folders=(".kiro/steering",)),
)
"""A file that several agents load is native to the first of them."""
