"""Finds the folders of rules and docs that a repository already has."""

import os
from pathlib import Path

from sidecar.notes import refs
from sidecar.notes.scan import Admission, scan
from sidecar.notes.scopes import RULE_FOLDERS
from sidecar.record import Record

SINGLE_FILES = (".cursorrules", ".windsurfrules", ".clinerules", ".github/copilot-instructions.md")
"""Rules that lie in no folder of their own, and so cannot be a bundle."""

_DOCS_NAMES = ("docs", "doc", "documentation", "wiki", "adr", "runbooks")
_NOT_OURS = ("test", "tests", "testdata", "fixtures", "__tests__", "vendor", "third_party", "dist", "build", "venv")
_NOT_CODE = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".drawio", ".excalidraw")
_FEWEST_NOTES = 3
_DEEPEST = 5


class Folder(Record):
    path: str
    """From the repository's root."""
    notes: int
    tool: str | None = None
    """Whose rules it holds, if it does."""

    @property
    def description(self) -> str:
        kind = f"{self.tool} rule" if self.tool else "Markdown file"
        return f"{self.path}/ ({self.notes} {kind}{'' if self.notes == 1 else 's'})"


def discover(root: Path) -> list[Folder]:
    """Rules first. A folder of docs is the outermost one that is mostly Markdown."""
    rules: list[Folder] = []
    admission = Admission(root, ())

    def may_hold_docs(folder: str) -> bool:
        is_ours = Path(folder).name not in _NOT_OURS and not os.path.exists(root / folder / ".git")
        return is_ours and folder.count("/") < _DEEPEST and admission.admits_folder(folder)

    def walk(folder: str) -> tuple[int, int, list[Folder]]:
        """How many notes and other files are under it, and its folders of docs."""
        entries = sorted(_entries(root / folder), key=lambda entry: entry.name)
        names, prefix = {entry.name for entry in entries}, f"{folder}/" if folder else ""
        for path, tool in RULE_FOLDERS.items():
            is_there = path.partition("/")[0] in names and (root / folder / path).resolve().is_relative_to(root)
            if is_there and (count := len(scan(root / folder / path).stamps)):
                rules.append(Folder(prefix + path, count, tool))
        notes, others, found = 0, 0, list[Folder]()
        for entry in entries:
            path = prefix + entry.name
            if entry.is_file(follow_symlinks=False) and not entry.name.startswith("."):
                notes += admission.admits(path)
                others += not (refs.is_markdown(path) or path.lower().endswith(_NOT_CODE))
            elif entry.is_dir(follow_symlinks=False) and may_hold_docs(path):
                inner_notes, inner_others, inner = walk(path)
                notes, others, found = notes + inner_notes, others + inner_others, found + inner
        is_docs = (notes >= _FEWEST_NOTES and notes > others) or (notes and Path(folder).name.lower() in _DOCS_NAMES)
        only_holds_one = len(found) == 1 and found[0].notes == notes and Path(folder).name.lower() not in _DOCS_NAMES
        return notes, others, [Folder(folder, notes)] if folder and is_docs and not only_holds_one else found

    docs = walk("")[2]
    return rules + docs


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
