"""Finds the rules and docs that a repository already has."""

import os
from pathlib import Path

from sidecar.notes import refs
from sidecar.notes.scan import Admission, scan
from sidecar.notes.scopes import RULE_FILES, RULE_FOLDERS
from sidecar.record import Record

_DOCS_NAMES = ("docs", "doc", "documentation", "wiki", "adr", "runbooks")
_NOT_OURS = ("test", "tests", "testdata", "fixtures", "__tests__", "vendor", "third_party", "dist", "build", "venv")
_NOT_CODE = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".drawio", ".excalidraw")
_FEWEST_NOTES = 3
_DEEPEST = 5


class CandidateFolder(Record):
    """A folder, or a single file of rules, that could be a bundle."""

    path: str
    """Its path from the repository's root."""
    notes: int
    tool: str | None = None
    """The tool whose rules it holds, or None for a folder of docs."""
    is_file: bool = False

    @property
    def description(self) -> str:
        if self.is_file:
            return f"{self.path} ({self.tool} rules)"
        kind = f"{self.tool} rule" if self.tool else "Markdown file"
        return f"{self.path}/ ({self.notes} {kind}{'' if self.notes == 1 else 's'})"


class _Contents(Record):
    """What lies under one folder, at any depth."""

    notes: int
    other_files: int
    """How many files are neither Markdown nor pictures."""
    rule_folders: list[CandidateFolder]
    docs_folders: list[CandidateFolder]


def discover(root: Path) -> list[CandidateFolder]:
    """Return a repository's rules, and then its folders of docs: the outermost ones that are mostly Markdown."""
    contents = _survey(root, "", Admission(root, ()))
    return contents.rule_folders + _rule_files(root) + contents.docs_folders


def _rule_files(root: Path) -> list[CandidateFolder]:
    """Return the single files of rules at the root. A link is only another name for some other file."""
    return [
        CandidateFolder(path=path, notes=1, tool=tool, is_file=True)
        for path, tool in RULE_FILES.items()
        if os.path.isfile(root / path) and (root / path).resolve() == root / path
    ]


def _survey(root: Path, folder: str, admission: Admission) -> _Contents:
    """Return what lies under a folder, which is given from the root."""
    entries = sorted(_entries(root / folder), key=lambda entry: entry.name)
    prefix = f"{folder}/" if folder else ""
    notes = 0
    other_files = 0
    rule_folders = _rule_folders(root, prefix, {entry.name for entry in entries})
    docs_folders: list[CandidateFolder] = []
    for entry in entries:
        path = prefix + entry.name
        if entry.is_file(follow_symlinks=False) and not entry.name.startswith("."):
            if admission.admits(path):
                notes += 1
            elif not (refs.is_markdown(path) or path.lower().endswith(_NOT_CODE)):
                other_files += 1
        elif entry.is_dir(follow_symlinks=False) and _may_hold_docs(root, path, admission):
            inner = _survey(root, path, admission)
            notes += inner.notes
            other_files += inner.other_files
            rule_folders += inner.rule_folders
            docs_folders += inner.docs_folders
    if folder and _is_docs_folder(folder, notes, other_files, docs_folders):
        docs_folders = [CandidateFolder(path=folder, notes=notes)]
    return _Contents(notes=notes, other_files=other_files, rule_folders=rule_folders, docs_folders=docs_folders)


def _rule_folders(root: Path, prefix: str, names: set[str]) -> list[CandidateFolder]:
    """Return the rule folders with notes that belong to the folder `prefix`, whose entries are `names`."""
    folders = []
    for path, tool in RULE_FOLDERS.items():
        if path.partition("/")[0] not in names:
            continue
        location = root / prefix / path
        if not location.resolve().is_relative_to(root):
            continue
        if count := len(scan(location).stamps):
            folders.append(CandidateFolder(path=prefix + path, notes=count, tool=tool))
    return folders


def _may_hold_docs(root: Path, folder: str, admission: Admission) -> bool:
    is_ours = Path(folder).name not in _NOT_OURS and not os.path.exists(root / folder / ".git")
    return is_ours and folder.count("/") < _DEEPEST and admission.admits_folder(folder)


def _is_docs_folder(folder: str, notes: int, other_files: int, inner: list[CandidateFolder]) -> bool:
    """Whether a folder should be offered as docs, in place of the folders of docs inside it."""
    if Path(folder).name.lower() in _DOCS_NAMES:
        return notes > 0
    is_mostly_markdown = notes >= _FEWEST_NOTES and notes > other_files
    only_wraps_another = len(inner) == 1 and inner[0].notes == notes
    return is_mostly_markdown and not only_wraps_another


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
