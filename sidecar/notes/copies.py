"""Tells whether one text only repeats another, whatever their list markers, heading levels and line breaks."""

from collections.abc import Container, Iterator

from sidecar.patterns import lazy_pattern
from sidecar.text import essence

_COMMENT_LINES = lazy_pattern(r"(?ms)^<!--(?:(?!<!--|-->).)*+-->[ \t\r]*$")
"""Tools that copy rules about sign each copy with such a comment."""
_MARKER = r"(?:#{1,6}|[-*+•]|\d{1,9}[.)])[ \t]+"
_MARKERS = lazy_pattern(rf"(?:{_MARKER})+")
_CODE_OR_MARKERS = lazy_pattern(rf"(?ms)\n[ \t]*+(?:((```|~~~).*?(?:\2|\Z))|[-=]{{3,}}+$|(?:{_MARKER})+)")
"""It begins with a line end, for which `re` searches several times as fast as for `^`."""
_RULER = lazy_pattern(r"[-=*_ ]*")
_FENCES = ("```", "~~~")


def statements(text: str) -> Iterator[list[str]]:
    """Yield the lines of each heading, paragraph, list item and line of code, without their markers."""
    lines: list[str] = []
    is_code = False
    for written in _COMMENT_LINES.sub("", text).splitlines():
        line = essence(written)
        is_fence = line.startswith(_FENCES) and line[:3] not in line.lstrip("`~")
        is_blank = is_fence or _RULER.fullmatch(line)
        markers = None if is_code else _MARKERS.match(line)
        if lines and (is_blank or is_code or markers):
            yield lines
            lines = []
        if is_fence:
            is_code = not is_code
        if is_blank:
            continue
        lines.append(line[markers.end() :] if markers else line)
        if line.startswith("#"):
            yield lines
            lines = []
    if lines:
        yield lines


def words_of(text: str) -> str:
    """Return what a text shares with its copies."""
    unsigned = _COMMENT_LINES.sub("", text) if "<!--" in text else text
    return essence(_CODE_OR_MARKERS.sub(lambda found: "\n" + (found[1] or ""), "\n" + unsigned))


def lines_of(text: str) -> frozenset[str]:
    """Return a text's lines for `stands_in`, each as it is broken and as one whole statement."""
    return frozenset(line for lines in statements(text) for line in (*lines, " ".join(lines)))


def stands_in(text: str, known: Container[str]) -> bool:
    """Return whether a text says something, and all of it is among the `known` lines.

    Only whole lines count, since "push to main" also stands in "Never push to main".
    """
    says_something = False
    for lines in statements(text):
        if " ".join(lines) not in known and not all(line in known for line in lines):
            return False
        says_something = True
    return says_something
