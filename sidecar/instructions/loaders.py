"""Which of a repository's files each agent loads. A test holds this table to the records in `agents/known`."""

from sidecar.record import Record


class Loader(Record):
    """One agent's way of loading instructions from a folder."""

    title: str
    names: tuple[str, ...] = ()
    rule_folders: tuple[str, ...] = ()
    rule_suffix: str = ".md"
    takes_only_the_first: bool = False
    follows_imports: bool = False


LOADERS = (
    Loader(
        title="Claude Code",
        names=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
        rule_folders=(".claude/rules",),
        follows_imports=True,
    ),
    Loader(title="Codex", names=("AGENTS.override.md", "AGENTS.md"), takes_only_the_first=True),
    Loader(title="Gemini CLI", names=("GEMINI.md",), follows_imports=True),
    Loader(title="Cursor", names=("AGENTS.md", ".cursorrules"), rule_folders=(".cursor/rules",), rule_suffix=".mdc"),
    Loader(
        title="Copilot",
        names=("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
        rule_folders=(".github/instructions",),
        rule_suffix=".instructions.md",
    ),
    Loader(title="opencode", names=("AGENTS.md", "CLAUDE.md"), takes_only_the_first=True),
    Loader(title="Windsurf", names=("AGENTS.md", ".windsurfrules"), rule_folders=(".windsurf/rules", ".devin/rules")),
    Loader(title="Cline", names=("AGENTS.md", ".clinerules"), rule_folders=(".clinerules",)),
    Loader(title="Kiro", rule_folders=(".kiro/steering",)),
)
"""A file that several agents load is native to the first of them."""
