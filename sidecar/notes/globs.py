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
    found = [glob for glob in globs if any(_matches(each, parts) for each in _patterns(glob.removeprefix("!")))]
    return bool(found) and not any(glob.startswith("!") for glob in found)


def literals(glob: str) -> list[str]:
    """Texts that every matching path holds, which rule most globs out at little cost."""
    return [each for each in _NOT_LITERAL.split(glob) if each not in ("", ".")]


def names_everything(globs: Iterable[str]) -> bool:
    """Such as `**/*`, which says nothing about when a note is needed."""
    return any(not re.search(r"\w", glob) and not glob.startswith("!") for glob in globs)


@lru_cache(maxsize=4_096)
def _patterns(glob: str) -> list[list[str]]:
    """Each alternative, as its segments from the root."""
    pending, found = [glob], list[list[str]]()
    while pending and len(pending) + len(found) <= _MOST_ALTERNATIVES:
        line = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", line):
            pending += [line[: braces.start()] + each.strip() + line[braces.end() :] for each in braces[1].split(",")]
        elif re.search(r"\w", line):
            segments = [each for each in line.split("/") if each not in ("", ".")]
            found.append(segments if "/" in line.rstrip("/") else ["**", *segments])
    return found


def _matches(segments: list[str], parts: list[str]) -> bool:
    """`reached` holds how many parts the segments so far can have used. `[slug]` also names a folder called that."""
    reached = {0}
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            name = segment.replace("\\", "")
            reached = {
                at + 1 for at in reached if at < len(parts) and (parts[at] == name or fnmatchcase(parts[at], name))
            }
        if not reached:
            return False
    return True
