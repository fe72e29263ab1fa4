"""What strangers have written in a repository's history. It is worked out at a sync, so a prompt needs no git."""

import os
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from sidecar import files, text
from sidecar.config import git
from sidecar.history.archive import Archive, load, save
from sidecar.history.commits import Branch
from sidecar.record import Record


class Strangers(Record):
    """The commits that are neither on the default branch nor made in this clone, and the files that they changed."""

    commits: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()
    """As absolute paths. A pull request can add a transcript, or change one."""


def of(archive: Archive) -> Strangers | None:
    """Return what the last sync found, or None if that is not known."""
    return _loaded(archive.strangers_file, files.stamp_at(archive.strangers_file))


@lru_cache(maxsize=2)
def _loaded(file: Path, _version: files.Stamp | None) -> Strangers | None:
    return load(file, Strangers)


def update(archive: Archive, branches: Collection[Branch]) -> None:
    """Look at each worktree's branch, before anything new of it is kept. The caller holds the archive's lock.

    A transcript outlasts its branch in the archive, so a file stays a stranger's until a checkout has it from others.
    """
    former = of(archive) or Strangers()
    checkouts = {branch.checkout for branch in branches}
    commits: set[str] = set()
    changed = {path for path in former.files if not _is_checked_out(Path(path), checkouts)}
    for branch in branches:
        found = branch.strangers()
        commits |= found
        changed.update(text.whole(str(path)) for path in branch.files_changed_by(found))
    save(archive.strangers_file, Strangers(commits=frozenset(commits), files=frozenset(changed)))


def _is_checked_out(file: Path, checkouts: Collection[Path | None]) -> bool:
    return os.path.exists(file) and git.checkout_of(file.parent) in checkouts
