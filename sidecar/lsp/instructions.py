"""Checks open instruction files, such as AGENTS.md, without listing the repository again at each keystroke."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from sidecar.background import stamps
from sidecar.config import git
from sidecar.files import Stamp
from sidecar.instructions.check import Checker
from sidecar.instructions.files import InstructionFile
from sidecar.instructions.findings import Finding
from sidecar.instructions.loaders import LOADERS
from sidecar.instructions.mentions import Reading
from sidecar.lsp.buffers import Buffer
from sidecar.lsp.folders import real_path
from sidecar.notes import refs, sources

_NAMES = {name for loader in LOADERS for name in loader.names}
_SCRIPT_FILES = ("package.json", "Makefile", "justfile")
_MOST_WATCHED = 1_000


class Survey:
    """One look at a repository, which holds until a file that it rests on changes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamps: dict[Path, Stamp | None] = {}
        self._watch([".", ".git/index", *_NAMES, *_SCRIPT_FILES])
        self._checker = Checker(root)
        self._files = {file.path: file for file in self._checker.files}
        self._watch(self._files)

    def current_stamps(self) -> list[Stamp | None]:
        """Return something that changes whenever the survey goes out of date."""
        return stamps(list(self._stamps))

    def is_outdated(self) -> bool:
        seen = self._stamps.copy()
        return stamps(seen) != list(seen.values())

    def covers(self, path: str) -> bool:
        """Whether agents load the file at a path, or will once it is saved."""
        self._watch([path])
        return path in self._files or _has_an_agents_name(path)

    def findings(self, buffer: Buffer) -> list[Finding]:
        """Return what has rotted in the text of a buffer that the survey covers."""
        path = _path_of(buffer) or ""
        saved = self._files.get(path) or InstructionFile(path=path, text="")
        named = [mention.text for mention in Reading(buffer.text).mentions() if len(mention.text.split()) == 1]
        for folder in {"", saved.folder, posixpath.dirname(path)}:
            self._watch(posixpath.join(folder, name) for name in (*_SCRIPT_FILES, *named))
        return self._checker.findings(replace(saved, text=buffer.text))

    def _watch(self, paths: Iterable[str]) -> None:
        for path in paths:
            file = Path(os.path.normpath(self._root / path))
            if file.is_relative_to(self._root) and file not in self._stamps and len(self._stamps) < _MOST_WATCHED:
                self._stamps[file] = stamps([file])[0]


class Surveys:
    """The newest survey of each workspace folder in which Markdown has been opened."""

    def __init__(self) -> None:
        self._by_root: dict[Path, Survey] = {}

    def covering(self, buffer: Buffer) -> Survey | None:
        """Return an up-to-date survey if a buffer is an instruction file."""
        root = buffer.service.config.root
        path = _path_of(buffer)
        if not path or not refs.is_markdown(path):
            return None
        if not (_has_an_agents_name(path) or _is_a_project(root)):
            return None
        survey = self._by_root.get(root)
        if not survey or survey.is_outdated():
            survey = Survey(root)
            self._by_root[root] = survey
        return survey if survey.covers(path) else None

    def signal(self) -> object:
        """Return something that changes whenever a survey goes out of date."""
        return [survey.current_stamps() for survey in list(self._by_root.values())]


def _path_of(buffer: Buffer) -> str | None:
    """Return a buffer's path from its workspace's root, or None if it is no file there."""
    file = real_path(buffer.uri)
    return sources.within(buffer.service.config.root, file) if file else None


def _has_an_agents_name(path: str) -> bool:
    return any(f"/{path}".endswith(f"/{name}") for name in _NAMES)


def _is_a_project(root: Path) -> bool:
    """Whether a folder is worth listing. An editor may well be started in a home folder."""
    rule_folders = [folder for loader in LOADERS for folder in loader.rule_folders]
    return bool(git.checkout_of(root)) or any(os.path.exists(root / name) for name in (*_NAMES, *rule_folders))
