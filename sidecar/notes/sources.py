"""The files that a note describes, with their hashes from when it was last known to be true.

The hashes stand in the note's frontmatter, so they travel through git and show in a diff. A note that rests on
one passage of a file has those words there too, under `sourceQuotes`.
"""

import os
from functools import lru_cache
from pathlib import Path

from sidecar import files, text
from sidecar.config import git
from sidecar.errors import Refusal
from sidecar.files import Stamp, stamp_of
from sidecar.notes import frontmatter, note
from sidecar.patterns import lazy_pattern

_MOST_BYTES = 64 * 1024 * 1024
_HASH_LENGTH = 64
_EMPHASIS = lazy_pattern(r"(?<![^\s(])[*_]{1,3}(?=[\w`])|(?<=[\w`.,:;!)])[*_]{1,3}(?![^\s.,:;!)])")
"""Markdown's marks at the start or the end of a word."""


def within(root: Path, source: str) -> str | None:
    """Return a source's path from the workspace's root, or None if it leads out of the workspace."""
    try:
        real = Path(os.path.realpath(root / source.replace("\\", "/")))
    except ValueError:
        return None
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


def checked(root: Path, source: str) -> str:
    """Return a source's path as it is written into a note. Refuse one that is not a file in the workspace."""
    path = within(root, source)
    if path is None:
        raise _outside(root, source)
    if hash_of(root, path) is None:
        raise Refusal("not_found", f"The source {source} is not a file in {root}.")
    return path


def hash_of(root: Path, source: str) -> str | None:
    """Return a source's hash, or None if no such file is in the workspace.

    CRLF is read as LF, so that a checkout on Windows changes nothing.
    """
    try:
        path = within(root, source)
        if path is None or not os.path.isfile(root / path):
            return None
        return _hash_at(root / path, stamp_of((root / path).stat()))
    except OSError:
        return None


def changed(root: Path, facts: note.Facts) -> list[str]:
    """Return a note's sources that have changed or gone. One with a quote has changed only if those words have left it.

    One with neither a hash nor a quote was never vouched for, and cannot be stale.
    """
    quotes = dict(facts.source_quotes)
    return [source for source, old_hash in facts.sources if _is_stale(root, source, old_hash, quotes.get(source))]


def gone(root: Path, facts: note.Facts) -> list[str]:
    """Return the changed sources that no new hash can mend: files that are not there, or have lost a quote."""
    quotes = dict(facts.source_quotes)
    return [source for source in changed(root, facts) if source in quotes or not hash_of(root, source)]


def has_hash(root: Path, source: str, recorded_hash: str) -> bool:
    """Whether a file is as it was when this hash was recorded."""
    return hash_of(root, source) == recorded_hash[:_HASH_LENGTH]


def _is_stale(root: Path, source: str, old_hash: str, quote: str | None) -> bool:
    if not _is_ours(root, old_hash):
        return False
    if quote:
        return not _holds(root, source, quote)
    return bool(old_hash) and not has_hash(root, source, old_hash)


def _holds(root: Path, source: str, quote: str) -> bool:
    """Whether a source has these words, however they are wrapped or emphasised."""
    path = within(root, source)
    if path is None or not os.path.isfile(root / path):
        return False
    try:
        with open(root / path, "rb") as stream:
            content = text.decode(stream.read(_MOST_BYTES))
    except (OSError, Refusal):
        return False
    line = " ".join(content.split())
    return quote in line or _EMPHASIS.sub("", quote) in _EMPHASIS.sub("", line)


def stamped(root: Path, bundle: Path, content: str, before: str = "") -> str:
    """Return a note's text with the present hash of each source.

    A source that has gone keeps its old hash, and so stays flagged. One that the text `before` did not have must lie
    in the workspace.
    """
    recorded = note.sources(frontmatter.parse(content))
    recorded_before = note.sources(frontmatter.parse(before))
    for source in dict(recorded).keys() - dict(recorded_before).keys():
        if within(root, source) is None:
            raise _outside(root, source)
    hashes = {}
    for source, old_hash in recorded:
        if hash := _hash_to_record(root, bundle, source, old_hash) or old_hash:
            hashes[source] = hash
    if hashes == {source: old_hash for source, old_hash in recorded if old_hash}:
        return content
    return frontmatter.with_key(content, "sourceHashes", {**hashes})


def renamed(content: str, old: str, new: str) -> str:
    """Return a note's text with a new name for one of its sources, which keeps its quote."""
    header = frontmatter.parse(content)
    names = [new if source == old else source for source in note.items(header, "sources")]
    content = frontmatter.with_key(content, "sources", [*dict.fromkeys(names)])
    quotes = dict(note.source_quotes(header))
    if old in quotes:
        quotes[new] = quotes.pop(old)
        content = frontmatter.with_key(content, "sourceQuotes", {**quotes})
    return content


def vouched_for(root: Path, bundle: Path, content: str) -> str:
    """Return the text of a note that is confirmed to be still true: with present hashes, and no source that is gone.

    A source counts as gone once the words that were quoted from it are.
    """
    header = frontmatter.parse(content)
    quotes = dict(note.source_quotes(header))
    hashes = {}
    dropped = []
    for source, old_hash in note.sources(header):
        if source in quotes and _is_stale(root, source, old_hash, quotes[source]):
            dropped.append(source)
            del quotes[source]
            content = frontmatter.with_key(content, "sourceQuotes", {**quotes})
        elif hash := _hash_to_record(root, bundle, source, old_hash):
            hashes[source] = hash
        elif old_hash:
            dropped.append(source)
    if dropped:
        kept = [source for source in note.items(header, "sources") if source not in dropped]
        content = frontmatter.with_key(content, "sources", [*kept])
    return frontmatter.with_key(content, "sourceHashes", {**hashes})


def _hash_to_record(root: Path, bundle: Path, source: str, old_hash: str) -> str | None:
    """Return what to write into a note as a source's hash, or None if the source is not there.

    A bundle outside the workspace is read from other projects too, so there a hash also names its project.
    """
    if not _is_ours(root, old_hash):
        return old_hash
    hash = hash_of(root, source)
    if not hash or bundle.is_relative_to(root):
        return hash
    return f"{hash} in {git.home_of(root).name}"


def _is_ours(root: Path, recorded_hash: str) -> bool:
    """Whether a recorded hash is of a file in this project, rather than another."""
    project = recorded_hash.partition(" in ")[2]
    return not project or project == git.home_of(root).name


def _outside(root: Path, source: str) -> Refusal:
    return Refusal("refused", f"The source {source} lies outside the workspace {root}.")


@lru_cache(maxsize=1_024)
def _hash_at(path: Path, stamp: Stamp) -> str:
    """Return a file's hash. Of a huge file, only its start and its size count."""
    with open(path, "rb") as stream:
        data = stream.read(_MOST_BYTES).replace(b"\r\n", b"\n")
    size = stamp[0]
    if size > _MOST_BYTES:
        data += str(size).encode()
    return files.digest(data)
