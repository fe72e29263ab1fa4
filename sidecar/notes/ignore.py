"""Which files in a bundle are not notes: `.gitignore`, `exclude`, and what is never indexed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.config import git

_CREDENTIAL_FOLDERS = ("env", "secrets")  # at the root of an akm bundle
_MEMORY_INDEX = "MEMORY.md"  # the table of contents of gptme's and Claude Code's memory


class Patterns:
    """One list of gitignore patterns. A path in the bundle is matched as `prefix + path[skip:]`."""

    def __init__(self, lines: Iterable[str], prefix: str = "", skip: int = 0) -> None:
        from pathspec import GitIgnoreSpec

        valid = []
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed pattern too
                valid += [(line, pattern) for pattern in GitIgnoreSpec.from_lines([line]).patterns]
        self._for_folders = GitIgnoreSpec([pattern for _, pattern in valid])
        # Most patterns cannot match a Markdown file, and trying them on each one would be most of a scan.
        endings = ("*", "?", "]", "md", "down")
        self._for_files = GitIgnoreSpec([each for line, each in valid if line.rstrip().lower().endswith(endings)])
        self._prefix, self._skip = prefix, skip

    def verdict(self, path: str) -> bool | None:
        """True for ignored, False for brought back by a `!` pattern, and None for not mentioned."""
        spec = self._for_folders if path.endswith("/") or not path else self._for_files
        return spec.check_file(self._prefix + path[self._skip :]).include if spec else None


class Rules:
    """The rules in force in one folder of a bundle."""

    def __init__(self, root: Path, exclude: Patterns | None, ignores: tuple[Patterns, ...]) -> None:
        self._root, self._exclude, self._ignores = root, exclude, ignores

    @classmethod
    def above(cls, root: Path, exclude: tuple[str, ...]) -> "Rules":
        """The rules that reach the bundle from its settings and from the repository around it."""
        inherited: list[Patterns] = []
        if checkout := git.checkout_of(root):
            sources = [(git.common_directory(checkout) / "info/exclude", checkout)]
            sources += [(each / ".gitignore", each) for each in root.parents[::-1] if each.is_relative_to(checkout)]
            for file, folder in sources:
                if lines := _lines(file):
                    inherited.append(Patterns(lines, "".join(f"{part}/" for part in root.relative_to(folder).parts)))
        # Naming an ignored folder as a bundle overrules the patterns that ignore it.
        kept = tuple(each for each in inherited if not (each.verdict("") or each.verdict("\0/")))
        return cls(root, Patterns(exclude) if exclude else None, kept)

    def within(self, folder: str) -> "Rules":
        """These rules and those of `folder`, which is empty or ends in a slash."""
        lines = _lines(self._root / folder / ".gitignore")
        return Rules(self._root, self._exclude, (*self._ignores, Patterns(lines, skip=len(folder)))) if lines else self

    def skips(self, folder: str, name: str, is_folder: bool) -> bool:
        if name.startswith(".") or name in ("node_modules", _MEMORY_INDEX):
            return True
        if is_folder and not folder and name.lower() in _CREDENTIAL_FOLDERS:
            return True
        path = f"{folder}{name}/" if is_folder else folder + name
        if self._exclude and self._exclude.verdict(path):
            return True
        for patterns in reversed(self._ignores):
            if (verdict := patterns.verdict(path)) is not None:
                return verdict
        return False


def _lines(file: Path) -> list[str]:
    try:
        content = text.decode(file.read_bytes()) if os.path.isfile(file) else ""
    except OSError:
        return []
    return [line for line in content.splitlines() if line.strip() and not line.startswith("#")]
