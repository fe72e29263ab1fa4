"""When a note's author says that it applies, in our keys or in those of Cursor, Copilot, Windsurf and Kiro."""

import re

from sidecar.notes import globs
from sidecar.notes.frontmatter import GLOB_KEYS, Header

RULE_FOLDERS = {
    ".cursor/rules": "Cursor",
    ".github/instructions": "Copilot",
    ".claude/rules": "Claude Code",
    ".windsurf/rules": "Windsurf",
    ".devin/rules": "Windsurf",
    ".clinerules": "Cline",
    ".kiro/steering": "Kiro",
}
ALWAYS_BY_DEFAULT = (".claude/rules", ".clinerules", ".kiro/steering")
"""In these folders, a rule that says nothing of when it applies always does."""

_YES = ("true", "yes", "on")
_MODES = {
    "trigger": ("always_on", "glob", "model_decision", "manual"),
    "inclusion": ("always", "filematch", "auto", "manual"),
}
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|((?:\{[^{}]*\}|[^,])+)""")
_UNQUOTED = re.compile(r"(?:\{[^{}]*\}|[^,])+")


def is_pinned(header: Header) -> bool:
    return (
        header.text("pinned").lower() in _YES
        or header.text("alwaysapply").lower() in _YES
        or _mode(header) in ("always_on", "always")
        or globs.names_everything(_globs_under(header, "applyto"))
    )


def is_on_request(header: Header) -> bool:
    """Whether it says outright that it does not always apply."""
    return bool(header.text("pinned") or header.text("alwaysapply") or _mode(header)) and not is_pinned(header)


def is_mode(header: Header, key: str) -> bool:
    """Whether a key such as `trigger` holds one of a tool's words, and so is no prose."""
    return header.text(key).lower() in _MODES.get(key, ())


def paths(header: Header) -> tuple[str, ...]:
    return tuple(dict.fromkeys(glob for key in GLOB_KEYS if key in header.fields for glob in _globs_under(header, key)))


def _mode(header: Header) -> str:
    return next((header.text(key).lower() for key in _MODES if is_mode(header, key)), "")


def _globs_under(header: Header, key: str) -> list[str]:
    """Read from the header's text, since to YAML `*.ts` is an alias and `!tests` a tag."""
    entry = header.entry(key)
    if not entry or header.is_toml:
        return header.texts(key)
    lines = [re.sub(r"(?:^|\s)#\s.*|^\s*- ", "", line).strip() for line in entry.source.partition(":")[2].split("\n")]
    written = ",".join(line for line in lines if line not in ("", "|", ">", "|-", ">-", "~", "null"))
    if written.startswith("[") and written.endswith("]"):
        written = written[1:-1]
    items = ("".join(each) for each in _ITEM.findall(re.sub(r"(^|,)\s+", r"\1", written)))
    found = [glob.strip() for item in items for glob in _UNQUOTED.findall(item)]
    # `*.ts *.tsx` is two globs, and `my docs/*.md` is one.
    split = (
        glob.split() if "{" not in glob and all("*" in word for word in glob.split()) else [glob] for glob in found
    )
    return [glob for each in split for glob in each if glob]
