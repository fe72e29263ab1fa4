"""A note's `paths`: globs as in `.gitignore`, with `{a,b}` and `!exceptions`. Matching never backtracks far."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

_MOST_ALTERNATIVES = 64
_NOT_LITERAL = re.compile(r"\{.*\}|\[.*\]|[*?\\]|/")


def matches(globs: Sequence[str], path: str) -> bool:
    """Whether one glob names `path` or a folder above it, and no `!` glob does. Exceptions alone name nothing."""
    parts = path.split("/")
    matching = [glob for glob in globs if _names(glob.removeprefix("!"), parts)]
    return bool(matching) and not any(glob.startswith("!") for glob in matching)


def literals(glob: str) -> list[str]:
    """Return the texts that every matching path holds, which rule most globs out at little cost."""
    return [text for text in _NOT_LITERAL.split(glob) if text not in ("", ".")]


def names_everything(globs: Iterable[str]) -> bool:
    """Whether one of the globs is like `**/*`, which says nothing about when a note is needed."""
    return any(not re.search(r"\w", glob) and not glob.startswith("!") for glob in globs)


def _names(glob: str, parts: list[str]) -> bool:
    """Whether any alternative of the glob names the path with these parts."""
    return any(_segments_match(segments, parts) for segments in _alternatives(glob))


@lru_cache(maxsize=4_096)
def _alternatives(glob: str) -> list[list[str]]:
    """Return each glob that the braces expand to, as its segments from the root."""
    pending = [glob]
    expanded: list[list[str]] = []
    while pending and len(pending) + len(expanded) <= _MOST_ALTERNATIVES:
        pattern = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", pattern):
            before = pattern[: braces.start()]
            after = pattern[braces.end() :]
            pending += [before + choice.strip() + after for choice in braces[1].split(",")]
        elif re.search(r"\w", pattern):
            segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
            starts_at_root = "/" in pattern.rstrip("/")
            expanded.append(segments if starts_at_root else ["**", *segments])
    return expanded


def _segments_match(segments: list[str], parts: list[str]) -> bool:
    """Whether the segments match the path's first parts, or all of them. `[slug]` also names a folder called that."""
    reached = {0}  # how many parts the segments so far can have used
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            name = segment.replace("\\", "")
            reached = {used + 1 for used in reached if used < len(parts) and _part_matches(parts[used], name)}
        if not reached:
            return False
    return True


def _part_matches(part: str, name: str) -> bool:
    return part == name or fnmatchcase(part, name)
