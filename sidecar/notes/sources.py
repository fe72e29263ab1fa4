"""The files that a note describes, with their hashes from when it was last known to be true.

The hashes stand in the note's frontmatter, so they travel through git and show in a diff.
"""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sidecar import files
from sidecar.config import git
from sidecar.errors import Refusal
from sidecar.files import Stamp, stamp_of
from sidecar.notes import frontmatter, note

_MOST_BYTES = 64 * 1024 * 1024


def within(root: Path, source: str) -> str | None:
    """A source's path from the workspace's root, or None if it leads out."""
    try:
        real = Path(os.path.realpath(root / source.replace("\\", "/")))
    except ValueError:
        return None
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def checked(root: Path, source: str) -> str:
    """A source that a caller names, as it is written into a note."""
    if (path := within(root, source)) is None:
        raise _outside(root, source)
    if hash_of(root, path) is None:
        raise Refusal("not_found", f"The source {source} is not a file in {root}.")
    return path


def hash_of(root: Path, source: str) -> str | None:
    """With CRLF read as LF, so that a checkout on Windows changes nothing. None if no such file is in the workspace."""
    try:
        if (path := within(root, source)) is None or not os.path.isfile(root / path):
            return None
        return _hash_at(root / path, stamp_of((root / path).stat()))
    except OSError:
        return None


def changed(root: Path, recorded: Iterable[tuple[str, str]]) -> list[str]:
    """The sources that have changed or gone. One with no hash was never vouched for, and cannot be stale."""
    return [source for source, old in recorded if old and _is_ours(root, old) and hash_of(root, source) != old[:64]]


def stamped(root: Path, bundle: Path, content: str, before: str = "") -> str:
    """`content` with the present hash of each source. One that has gone keeps its old hash, and stays flagged."""
    recorded = note.sources(frontmatter.parse(content))
    for source in dict(recorded).keys() - dict(note.sources(frontmatter.parse(before))).keys():
        if within(root, source) is None:
            raise _outside(root, source)
    hashes = {source: now for source, old in recorded if (now := _record(root, bundle, source, old) or old)}
    if hashes == {source: old for source, old in recorded if old}:
        return content
    return frontmatter.with_key(content, "sourceHashes", {**hashes})


def vouched_for(root: Path, bundle: Path, content: str) -> str:
    """`content` as its reader confirms that it is still true: without the sources that have gone, and stamped."""
    header = frontmatter.parse(content)
    hashes = {source: now for source, old in note.sources(header) if (now := _record(root, bundle, source, old))}
    if gone := [source for source, old in note.sources(header) if old and source not in hashes]:
        kept = [each for each in note.items(header, "sources") if each not in gone]
        content = frontmatter.with_key(content, "sources", [*kept])
    return frontmatter.with_key(content, "sourceHashes", {**hashes})


def _record(root: Path, bundle: Path, source: str, old: str) -> str | None:
    """A bundle outside the workspace is read from other projects too, so there a hash also names its project."""
    if not _is_ours(root, old):
        return old
    hash = hash_of(root, source)
    return hash if not hash or bundle.is_relative_to(root) else f"{hash} in {git.home_of(root).name}"


def _is_ours(root: Path, record: str) -> bool:
    project = record.partition(" in ")[2]
    return not project or project == git.home_of(root).name


def _outside(root: Path, source: str) -> Refusal:
    return Refusal("refused", f"The source {source} lies outside the workspace {root}.")


@lru_cache(maxsize=1_024)
def _hash_at(path: Path, stamp: Stamp) -> str:
    with open(path, "rb") as stream:
        data = stream.read(_MOST_BYTES)
    return files.digest(data.replace(b"\r\n", b"\n") + (str(stamp[0]).encode() if stamp[0] > _MOST_BYTES else b""))
