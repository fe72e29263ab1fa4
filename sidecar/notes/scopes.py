"""When a note's author says that it applies, in our keys or in those of Cursor, Copilot, Windsurf and Kiro."""

import re

from sidecar.notes import globs
from sidecar.notes.frontmatter import GLOB_KEYS, Header
from sidecar.patterns import lazy_pattern

RULE_FOLDERS = {
    ".cursor/rules": "Cursor",
    ".github/instructions": "Copilot",
    ".claude/rules": "Claude Code",
    ".windsurf/rules": "Windsurf",
    ".devin/rules": "Windsurf",
    ".clinerules": "Cline",
    ".kiro/steering": "Kiro",
}
RULE_FILES = {
    ".cursorrules": "Cursor",
    ".windsurfrules": "Windsurf",
    ".clinerules": "Cline",
    ".github/copilot-instructions.md": "Copilot",
}
ALWAYS_BY_DEFAULT = (".claude/rules", ".clinerules", ".kiro/steering", *RULE_FILES)
"""In these folders and files, a rule that says nothing of when it applies always does."""

_YES = ("true", "yes", "on")
_MODES = {
    "trigger": ("always_on", "glob", "model_decision", "manual"),
    "inclusion": ("always", "filematch", "auto", "manual"),
}
_ITEM = lazy_pattern(r""""([^"]*)"|'([^']*)'|((?:\{[^{}]*\}|[^,])+)""")
_UNQUOTED = lazy_pattern(r"(?:\{[^{}]*\}|[^,])+")


def is_pinned(header: Header) -> bool:
    """Whether a note's header says that it always applies."""
    return (
        header.text("pinned").lower() in _YES
        or header.text("alwaysapply").lower() in _YES
        or _mode(header) in ("always_on", "always")
        or globs.names_everything(_globs_under(header, "applyto"))
    )


def is_on_request(header: Header) -> bool:
    """Whether a note's header says outright that it does not always apply."""
    return bool(header.text("pinned") or header.text("alwaysapply") or _mode(header)) and not is_pinned(header)


def is_mode(header: Header, key: str) -> bool:
    """Whether a key such as `trigger` holds one of a tool's words for when a rule applies, rather than prose."""
    return header.text(key).lower() in _MODES.get(key, ())


def paths(header: Header) -> tuple[str, ...]:
    """Return the globs of the files that a note applies to, each once."""
    found = [glob for key in GLOB_KEYS if key in header.fields for glob in _globs_under(header, key)]
    return tuple(dict.fromkeys(found))


def _mode(header: Header) -> str:
    return next((header.text(key).lower() for key in _MODES if is_mode(header, key)), "")


def _globs_under(header: Header, key: str) -> list[str]:
    """Return the globs under one key. They are read from its text, since to YAML `*.ts` is an alias and `!a` a tag."""
    entry = header.entry(key)
    if not entry or header.is_toml:
        return header.texts(key)
    written = _joined_by_commas(entry.source.partition(":")[2])
    items = ["".join(groups) for groups in _ITEM.findall(written)]
    parts = [part.strip() for item in items for part in _UNQUOTED.findall(item)]
    return [glob for part in parts for glob in _split_at_spaces(part) if glob]


def _joined_by_commas(value: str) -> str:
    """Return a YAML value's items with commas between them, without its comments, dashes and brackets."""
    lines = [re.sub(r"(?:^|\s)#\s.*|^\s*- ", "", line).strip() for line in value.split("\n")]
    joined = ",".join(line for line in lines if line not in ("", "|", ">", "|-", ">-", "~", "null"))
    if joined.startswith("[") and joined.endswith("]"):
        joined = joined[1:-1]
    return re.sub(r"(^|,)\s+", r"\1", joined)


def _split_at_spaces(written: str) -> list[str]:
    """Return the globs in a text that may have spaces: `*.ts *.tsx` is two, and `my docs/*.md` is one."""
    words = written.split()
    if "{" not in written and all("*" in word for word in words):
        return words
    return [written]
