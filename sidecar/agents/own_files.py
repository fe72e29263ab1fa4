"""What each agent loads by itself from its working folder, and so is not given again."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from sidecar import text
from sidecar.agents import known
from sidecar.config import git
from sidecar.files import Stamp, stamp_of
from sidecar.instructions.loaders import MOST_IMPORT_HOPS
from sidecar.notes import copies, frontmatter
from sidecar.notes.bundles import read_file
from sidecar.record import Record

_MOST_FILES = 1_000
_FENCED_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)")
_IMPORT = re.compile(r"(?<!\S)@([\w.~/-]*\w)")


class Content(Record):
    """One file, as far as an agent reads it."""

    real_path: str
    header: str
    """Its frontmatter."""
    lines: frozenset[str]
    imports: tuple[str, ...]
    size: int
    is_whole: bool


class OwnFiles:
    """What one agent has at one event. No file is looked at until a note is about to be offered."""

    def __init__(self, dialect: str, cwd: str, user_home: str | None, agent_home: str | None = None) -> None:
        self._agent = known.by_dialect(dialect)
        self._cwd = cwd
        self._user_home = user_home or os.path.expanduser("~")
        self._home = agent_home or os.path.join(self._user_home, self._agent.home)

    def has_file(self, file: Path) -> bool:
        """Return whether the agent loads this note, or else all that its body says."""
        real = os.path.realpath(file)
        is_loaded_whole = real in self._files and self._files[real].is_whole
        if is_loaded_whole or real.startswith(self._opened_on_demand):
            return True
        if not self._lines:
            return False
        written = text.decode(_read(real))
        return self.has_text(written[frontmatter.body_start(written) :])

    def has_text(self, written: str) -> bool:
        """Return whether every line of a text stands in the files that the agent loads."""
        return copies.stands_in(written, self._lines)

    @cached_property
    def _lines(self) -> frozenset[str]:
        return frozenset[str]().union(*(content.lines for content in self._files.values()))

    @cached_property
    def _folders(self) -> list[Path]:
        """The folders that the agent reads, from the outermost down to its working folder."""
        cwd = Path(os.path.realpath(self._cwd))
        folders = [*reversed(cwd.parents), cwd]
        if self._agent.reads_above_the_repository:
            return folders
        return folders[folders.index(git.checkout_of(cwd) or cwd) :]

    @cached_property
    def _opened_on_demand(self) -> tuple[str, ...]:
        """The folders of its skills and its memory, whose files the agent knows of and opens when it needs them."""
        found = [
            f"{folder}/{name}" for folder in (*self._folders, self._user_home) for name in self._agent.skill_folders
        ]
        found.append(f"{self._home}/skills")
        found += self._agent.memory_folders(self._home, self._folders[-1])
        return tuple(os.path.realpath(folder) + os.sep for folder in found if os.path.isdir(folder))

    @cached_property
    def _files(self) -> dict[str, Content]:
        """The instructions, the rules and what they import, by real path."""
        found: dict[str, Content] = {}
        pending = [(file, content, 0) for file, content in (*self._instructions(), *self._rules())]
        for file, content, hops in pending:
            if content.real_path in found or len(found) >= _MOST_FILES:
                continue
            found[content.real_path] = content
            if self._agent.loader.follows_imports and hops < MOST_IMPORT_HOPS:
                for name in content.imports:
                    imported = self._resolve(name, file)
                    if imported_content := _content(imported):
                        pending.append((imported, imported_content, hops + 1))
        return found

    def _resolve(self, name: str, importer: str) -> str:
        if name.startswith("~/"):
            return os.path.join(self._user_home, name[2:])
        return os.path.join(os.path.dirname(importer), name)

    def _instructions(self) -> Iterator[tuple[str, Content]]:
        """Yield the user's instruction files, and then the project's for as long as the agent has room."""
        names = self._agent.configured_instructions(self._home, str(self._folders[-1]), _settings)
        room = names.most_bytes
        yield from self._in_folder(self._home, names.user, None)
        for folder in self._folders:
            for file, content in self._in_folder(str(folder), names.project, room):
                yield file, content
                if room is not None:
                    room = max(room - content.size, 0)

    def _in_folder(self, folder: str, names: tuple[str, ...], room: int | None) -> Iterator[tuple[str, Content]]:
        for name in names:
            file = os.path.normpath(os.path.join(folder, name))
            if content := _content(file, room):
                yield file, content
                if self._agent.loader.takes_only_the_first:
                    return

    def _rules(self) -> Iterator[tuple[str, Content]]:
        loader = self._agent.loader
        places = [os.path.join(folder, name) for name in loader.rule_folders for folder in self._folders]
        if self._agent.user_rule_folder:
            places.append(os.path.join(self._home, self._agent.user_rule_folder))
        for place in places:
            for file in _files_under(place, loader.rule_suffix):
                content = _content(file)
                if content and re.search(self._agent.rule_header, content.header):
                    yield file, content


def _files_under(top: str, suffix: str) -> Iterator[str]:
    """Yield the files with a suffix. Links are followed, since that is how projects share rules."""
    visited: set[str] = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or len(visited) >= _MOST_FILES:
            subfolders.clear()
            continue
        visited.add(real)
        yield from (os.path.join(folder, name) for name in names if name.endswith(suffix))


def _content(file: str, most_bytes: int | None = None) -> Content | None:
    """Return what a file holds, or None if it is missing or empty."""
    try:
        stamp = stamp_of(os.stat(file))
    except (OSError, ValueError):
        return None
    return _content_at(file, stamp, most_bytes)


@lru_cache(maxsize=_MOST_FILES)
def _content_at(file: str, stamp: Stamp, most_bytes: int | None) -> Content | None:
    real_path = os.path.realpath(file)
    data = _read(real_path)
    if not data.strip():
        return None
    taken = data[:most_bytes]
    written = text.decode(taken)
    body_start = frontmatter.body_start(written)
    return Content(
        real_path=real_path,
        header=written[:body_start],
        lines=copies.lines_of(written[body_start:]),
        imports=tuple(_IMPORT.findall(_FENCED_CODE.sub("", written)))[:_MOST_FILES],
        size=len(taken),
        is_whole=len(taken) == len(data),
    )


def _read(file: str) -> bytes:
    """Return a file's bytes, or none where the agent could not read them either."""
    with suppress(OSError):
        return read_file(file) or b""
    return b""


def _settings(file: str) -> dict[str, Any]:
    """Return an agent's settings, or none if they cannot be read."""
    parse = tomllib.loads if file.endswith(".toml") else json.loads
    with suppress(ValueError):
        settings = parse(text.decode(_read(os.path.realpath(file))))
        if isinstance(settings, dict):
            return settings
    return {}
