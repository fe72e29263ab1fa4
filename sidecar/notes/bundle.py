"""A folder of notes, read in place."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from sidecar.config import git
from sidecar.errors import Refusal
from sidecar.notes import note, refs
from sidecar.notes.ignore import Rules
from sidecar.text import fold

MAX_DEPTH = 64

Stamp = tuple[int, int, int]
"""Size, modification time and change time. The last one catches tools that restore the second."""


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class Bundle:
    name: str
    root: Path
    writable: bool = True
    explicit: bool = False
    trusted: bool = True
    exclude: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """What the bundle's history is filed under. Its name will not do: every repository has a `project`."""
        return git.identity(self.root)

    def ref(self, path: str) -> str:
        return f"{self.name}//{refs.name_of(path)}"

    def scan(self) -> tuple[dict[str, Stamp], dict[str, str]]:
        """Every note's path with its stamp, and what could not be looked at with the cause."""
        stamps: dict[str, Stamp] = {}
        problems: dict[str, str] = {}
        pending = [("", Rules.above(self.root, self.exclude))]
        while pending:
            folder, rules = pending.pop()
            rules = rules.within(folder)
            try:
                entries = list(os.scandir(self.root / folder))
            except OSError as error:
                if not isinstance(error, FileNotFoundError):
                    problems[folder] = f"it cannot be read: {error.strerror}"
                continue
            for entry in entries:
                path = folder + entry.name
                try:
                    is_link = entry.is_symlink()
                    is_folder = not os.path.isfile(entry) if is_link else entry.is_dir()
                    if not (is_folder or refs.is_markdown(path)) or rules.skips(folder, entry.name, is_folder):
                        continue
                    is_ordinary = (
                        not (is_link or is_folder) and path.isprintable() and "\\" not in path and entry.is_file()
                    )
                    if not is_ordinary and (problem := self._objection(entry, path)):
                        problems[path.encode(errors="replace").decode()] = problem
                    elif is_link:
                        continue  # its target is in the bundle under its own name
                    elif is_folder:
                        pending.append((path + "/", rules))
                    else:
                        stamps[path] = stamp_of(entry.stat())
                except OSError:
                    continue  # it went while we looked
        return stamps, problems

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
        return os.path.realpath(self.root / path) == str(self.root / path)

    def find(self, name: str) -> str | None:
        """The path of the note with this name. Letter case and Unicode form matter only to break a tie."""
        for path in self.matches(refs.spellings(name)):
            real = Path(os.path.realpath(self.root / path))
            if not real.is_relative_to(self.root):
                raise Refusal("invalid_ref", f"{self.name}//{name} is a link that leads out of its bundle.")
            if self.admits(path := real.relative_to(self.root).as_posix()):
                return path
        return None

    def paths_for(self, name: str) -> set[str]:
        """Where the note of this name is, was or will be."""
        return {*refs.spellings(name), *filter(None, [self.find(name)])}

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if no regular file is there. Nothing is read through a symlink."""
        return read_file(self.root / path) if self.is_direct(path) else None

    def matches(self, spellings: list[str]) -> Iterator[str]:
        """The files that have these paths: exactly, and then but for letter case and Unicode form."""
        yield from (path for path in spellings if os.path.isfile(f"{self.root}/{path}"))
        for spelling in spellings:
            found = [""]
            for part in map(fold, spelling.split("/")):
                found = [f"{at}{each}/" for at in found for each in _names(f"{self.root}/{at}").get(part, ())]
            yield from (path[:-1] for path in sorted(found) if os.path.isfile(f"{self.root}/{path[:-1]}"))

    def _objection(self, entry: os.DirEntry[str], path: str) -> str | None:
        if entry.is_symlink():
            inside = Path(os.path.realpath(entry)).is_relative_to(self.root)
            return None if inside else "it is a link that leads out of the bundle"
        if refs.CONTROL.search(path) or "\\" in path:
            return "its name cannot be written as a ref"
        if entry.is_dir():
            return f"it is nested more than {MAX_DEPTH} folders deep" if path.count("/") + 1 >= MAX_DEPTH else None
        return None if entry.is_file() else "it is not a regular file"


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
