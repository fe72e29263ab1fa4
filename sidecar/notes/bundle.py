"""A folder of notes, read in place."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from sidecar.config import git
from sidecar.errors import Refusal
from sidecar.files import Stamp, stamp_of
from sidecar.notes import note, refs
from sidecar.notes.ignore import Rules
from sidecar.notes.scan import MAX_DEPTH, Scan, scan
from sidecar.text import fold


@dataclass(frozen=True)
class Bundle:
    name: str
    root: Path
    writable: bool = True
    explicit: bool = False
    trusted: bool = True
    exclude: tuple[str, ...] = ()
    cue_file: Path | None = None
    """Where the cues of its notes are kept, for a read-only bundle in a trusted workspace. It may not exist yet."""

    @cached_property
    def key(self) -> str:
        """What the bundle's history is filed under. Its name will not do: every repository has a `project`."""
        return git.identity(self.root)

    def ref(self, path: str) -> str:
        return f"{self.name}//{refs.name_of(path)}"

    def scan(self) -> Scan:
        return scan(self.root, self.exclude)

    def admits(self, path: str) -> bool:
        """Whether a regular file at `path` is, or would be, a note of this bundle."""
        *folders, name = path.split("/")
        if not refs.is_markdown(name) or refs.CONTROL.search(path) or len(folders) >= MAX_DEPTH:
            return False
        rules, folder = Rules.above(self.root, self.exclude).within(""), ""
        for part in folders:
            if rules.skips(folder, part, is_folder=True):
                return False
            folder += part + "/"
            rules = rules.within(folder)
        return not rules.skips(folder, name, is_folder=False) and self.is_direct(path)

    def is_direct(self, path: str) -> bool:
        """Whether no symlink lies on the way to `path`."""
        parts = path.split("/")
        return not any(os.path.islink(os.path.join(self.root, *parts[:depth])) for depth in range(1, len(parts) + 1))

    def find(self, name: str) -> str | None:
        """The path of the note with this name. Letter case and Unicode form matter only to break a tie."""
        for path in self.matches(refs.spellings(name)):
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(self.root):
                raise Refusal("invalid_ref", f"{self.name}//{name} is a link that leads out of its bundle.")
            if self.admits(path := real.relative_to(self.root).as_posix()):
                return path
        return None

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if no regular file is there. Nothing is read through a symlink."""
        return read_file(f"{self.root}/{path}") if self.is_direct(path) else None

    def matches(self, spellings: list[str]) -> Iterator[str]:
        """The files that have these paths: exactly, and then but for letter case and Unicode form."""
        yield from (path for path in spellings if os.path.isfile(f"{self.root}/{path}"))
        for spelling in spellings:
            found = [""]
            for part in map(fold, spelling.split("/")):
                found = [f"{at}{each}/" for at in found for each in _names(f"{self.root}/{at}").get(part, ())]
            yield from (path[:-1] for path in sorted(found) if os.path.isfile(f"{self.root}/{path[:-1]}"))


def read_file(path: Path | str) -> bytes | None:
    """At most one byte past the size limit, so that a huge file is refused without being loaded."""
    flags = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, os.O_RDONLY | flags)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            return None
        chunks, room = [], note.MAX_BYTES + 1
        while room and (chunk := os.read(descriptor, min(room, status.st_size + 4_096))):
            chunks.append(chunk)
            room -= len(chunk)
        return b"".join(chunks)
    finally:
        os.close(descriptor)


def _names(folder: str) -> dict[str, list[str]]:
    try:
        return _names_at(folder, stamp_of(os.stat(folder)))
    except OSError:
        return {}


@lru_cache(maxsize=16)
def _names_at(folder: str, stamp: Stamp) -> dict[str, list[str]]:
    """A folder's entries by their folded names."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(fold(name), []).append(name)
    return names
