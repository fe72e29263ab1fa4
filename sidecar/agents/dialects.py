"""How the agents' hook contracts differ."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.config import git
from sidecar.notes.bundles import read_file
from sidecar.record import Record


class Dialect(Record):
    prompt_event: str
    most_bytes: int
    """Of UTF-8, which is never fewer than the characters or the tokens that the agent counts."""
    instructions: tuple[str, ...]
    """The files that it loads as its standing instructions."""
    own_folders: str
    """A pattern for the folders whose notes it finds by itself. PROJECT is the workspace's path with hyphens."""

    def loads(self, root: Path) -> Callable[[Path], bool]:
        """Tells the files that this agent loads by itself, in the workspace at `root`."""
        projects = "|".join(re.sub(r"[^A-Za-z0-9]", "-", str(each)) for each in (root, git.home_of(root)))
        reached, folders = set(), self.own_folders.replace("PROJECT", f"(?:{projects})")
        for name in self.instructions:
            with suppress(OSError):
                reached.add(real := os.path.realpath(root / name))
                imports = re.findall(r"(?<!\S)@([\w./-]+\.md)", text.decode(read_file(real) or b""))
                reached.update(os.path.realpath(root / each) for each in imports)
        return lambda file: (
            file.name in self.instructions or str(file) in reached or bool(re.search(folders, file.as_posix()))
        )


DIALECTS = {
    "claude": Dialect(
        "UserPromptSubmit",
        10_000,
        ("CLAUDE.md", "CLAUDE.local.md"),
        r"/\.claude/(rules|skills|projects/PROJECT/memory)/",
    ),
    # Codex takes about 2,500 tokens, and no script has fewer than about three bytes to a token.
    "codex": Dialect("UserPromptSubmit", 7_000, ("AGENTS.md", "AGENTS.override.md"), r"/\.(agents|codex)/skills/"),
    "gemini": Dialect("BeforeAgent", 24_000, ("GEMINI.md",), r"/\.(agents|gemini)/skills/"),
}
