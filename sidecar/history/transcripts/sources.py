"""Which transcripts there are: those that someone names, and those of a workspace."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sidecar.config import git
from sidecar.config.load import Config
from sidecar.history.transcripts import known
from sidecar.history.transcripts.parser import NotATranscript, Source, Workspace

__all__ = ["Source", "named", "of_workspace"]

_NOT_THE_PERSON = re.compile(r"subagents|subagent-.*|branches|views|\.git|node_modules")
"""Folders of sub-agents' sessions, and of gptme's copies of one."""
_NEVER_DATABASES = (".jsonl", ".json", ".md", ".txt", ".zst")


def named(config: Config, paths: Iterable[str]) -> list[Source]:
    """Return the sources in these files and folders, whatever project they belong to."""
    roots = tuple(git.worktrees_of(config.root))
    is_named: dict[Path, bool] = {}
    for path in map(config.path, paths):
        if os.path.isdir(path):
            for file in _files_under(path):
                is_named.setdefault(file, False)
        else:
            is_named[path] = True
    return [replace(source, is_named=is_named[file], roots=roots) for file in is_named for source in _sources_in(file)]


def of_workspace(config: Config) -> list[Source]:
    """Return the sources that may hold sessions of the workspace, in any of its worktrees."""
    roots = tuple(git.worktrees_of(config.root))
    remotes = tuple(git.remotes_of(config.root))
    workspace = Workspace(config=config, roots=roots)
    found = {source.name: source for parser in known.PARSERS for source in parser.find(workspace)}
    return [replace(found[name], within=roots, roots=roots, remotes=remotes) for name in sorted(found)]


def _files_under(top: Path) -> Iterator[Path]:
    """Yield the files under a folder, and the folders that cannot be listed, so that reading names them."""
    errors: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not _NOT_THE_PERSON.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names))
    yield from (Path(error.filename) for error in errors)


def _sources_in(file: Path) -> list[Source]:
    """Return a source for each session of a database, or else the one source that the file is."""
    whole = Source(path=file)
    if file.suffix not in _NEVER_DATABASES:
        with suppress(OSError, NotATranscript):  # reading it will name the cause
            if split := known.parser_of(whole).split:
                return list(split(file))
    return [whole]
