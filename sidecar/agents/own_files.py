"""The files that each agent loads by itself, and so is not given again."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.config import git
from sidecar.notes.bundles import read_file

_INSTRUCTIONS = {
    "claude": ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
    "codex": ("AGENTS.md", "AGENTS.override.md"),
    "gemini": ("GEMINI.md",),
    "cursor": ("AGENTS.md",),
    "copilot": ("AGENTS.md", "CLAUDE.md", "copilot-instructions.md"),
    "opencode": ("AGENTS.md",),
}
_FOLDERS = {
    "claude": r"/\.claude/(rules|skills|projects/PROJECT/memory)/",
    "codex": r"/\.(agents|codex)/skills/",
    "gemini": r"/\.(agents|gemini)/skills/",
    "cursor": r"/\.cursor/(rules/.*\.mdc$|skills/)",
    "copilot": r"/\.github/(instructions|skills)/",
    "opencode": r"/\.(agents|claude|opencode)/skills/",
}
"""PROJECT is the workspace's path with hyphens."""
_FOLLOWS_IMPORTS = ("claude", "gemini")
_MOST_FILES = 100


def loaded_by(agent: str, root: Path) -> Callable[[Path], bool]:
    """Tells those files, in the workspace at `root`."""
    projects = "|".join(re.sub(r"[^A-Za-z0-9]", "-", str(each)) for each in (root, git.home_of(root)))
    folders, names = _FOLDERS[agent].replace("PROJECT", f"(?:{projects})"), _INSTRUCTIONS[agent]
    pending, reached = [root / name for name in names], set[str]()
    while pending and len(reached) < _MOST_FILES:
        file = pending.pop()
        with suppress(OSError):
            if (real := os.path.realpath(file)) not in reached:
                reached.add(real)
                content = text.decode(read_file(real) or b"") if agent in _FOLLOWS_IMPORTS else ""
                pending += [
                    file.parent / os.path.expanduser(each) for each in re.findall(r"(?<!\S)@([\w.~/-]+\.md)", content)
                ]
    return lambda file: file.name in names or str(file) in reached or bool(re.search(folders, file.as_posix()))
