"""What a parser provides, and what it is given."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sidecar import text
from sidecar.config.load import Config
from sidecar.history.transcripts.items import Item
from sidecar.record import Record


class NotATranscript(Exception):
    """No parser knows the file."""


class Source(Record):
    """A file that may be a transcript, or one session in a file that holds many."""

    path: Path
    is_named: bool = False
    """Whether someone gave this very file, so that it is a fault if it is no transcript."""
    within: tuple[Path, ...] = ()
    """If any, only what happened in these folders counts."""
    remotes: tuple[str, ...] = ()
    """The addresses of the repository, by which a session in a removed worktree counts too."""
    roots: tuple[Path, ...] = ()
    """The workspace in each of its worktrees. The names of files start from these."""
    agent: str = ""
    """The name of its parser. Without one, the file is known by its content."""
    key: str = ""
    """Which of the file's sessions it is."""
    own_stamp: tuple[int, int] | None = None
    """The stamp of a session that shares its file: any count, and when it last changed, in nanoseconds."""

    @property
    def name(self) -> str:
        """The path, followed by the key if there is one."""
        return text.whole(f"{self.path}#{self.key}" if self.key else str(self.path))

    @property
    def stamp(self) -> tuple[int, int]:
        """Its size and its time in nanoseconds, which change when it does. Both are 0 if it is gone."""
        if self.own_stamp:
            return self.own_stamp
        try:
            status = os.stat(self.path)
        except (OSError, ValueError):
            return 0, 0
        return status.st_size, status.st_mtime_ns

    @property
    def modified(self) -> float:
        """When it last changed."""
        return self.stamp[1] / 1e9


class Workspace(Record):
    """The workspace whose sessions are looked for."""

    config: Config
    roots: tuple[Path, ...]
    """Its folder in each worktree of its repository."""

    @property
    def home(self) -> Path:
        return self.config.places.home

    def folder(self, variable: str, usual: Path) -> Path:
        """Return the folder that an environment variable names, or else the usual one."""
        return self.config.path(self.config.environ.get(variable) or str(usual))

    def holds(self, written: str) -> bool:
        """Whether a folder that an agent wrote down lies in the workspace."""
        if not written:
            return False
        folder = self.config.path(written)
        return any(folder.is_relative_to(root) for root in self.roots)


class Clue(Record):
    """One of a file's first lines, by which a parser may know the file."""

    path: Path
    line: str
    entry: Any
    """The line's JSON, or the whole file's if it is one document, or None."""

    @property
    def is_database(self) -> bool:
        return self.line.startswith("SQLite format 3\0")


class Parser(Record):
    """How one agent's transcripts are found and read."""

    name: str
    find: Callable[[Workspace], Iterable[Source]]
    """Gives the sources that may be a workspace's. It runs at every sync, so it opens as few files as it can."""
    recognises: Callable[[Clue], bool]
    parse: Callable[[Source], Iterator[Item]]
    """Streams a source. It raises `OSError` or `NotATranscript` for one that it cannot read."""
    split: Callable[[Path], Iterable[Source]] | None = None
    """Gives a source for each session of a database that someone named."""
    reply_in: Callable[[Any], str] | None = None
    """Gives what the agent said in one line's JSON, for the hook, which reads only a file's end."""
