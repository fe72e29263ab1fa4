"""Unified diffs between two versions of a file. None is no file."""

import codecs
import re
from collections.abc import Iterator

from sidecar import text
from sidecar.review.alignment import Edit, edits

_CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def as_text(data: bytes | None) -> str:
    """Keeps a UTF-8 BOM, so that for a UTF-8 file the text is exactly its bytes."""
    data = data or b""
    return "\ufeff" * data.startswith(codecs.BOM_UTF8) + text.decode(data)


def unified(path: str, before: bytes | None, after: bytes | None) -> str:
    """For `git apply` at the bundle's root.

    It has no `diff --git` line, since with one git reads paths from the repository's root and skips in silence.
    """
    old = "/dev/null" if before is None else _quoted(f"a/{path}")
    new = "/dev/null" if after is None else _quoted(f"b/{path}")
    if before == b"" and after is None:  # only git's own header can say that an empty file goes
        return f"diff --git {old.rstrip()} {_quoted(f'b/{path}').rstrip()}\ndeleted file mode 100644\n"
    return f"--- {old}\n+++ {new}\n{hunks(as_text(before), as_text(after))}"


def readable(before: bytes | None, after: bytes | None) -> str:
    """The hunks for a person: nothing is hidden, and a BOM or line ends show only if they change."""
    sides = [as_text(before), as_text(after)]
    if all(side.startswith("\ufeff") for side in sides if side):
        sides = [side[1:] for side in sides]
    if all(side.count("\r\n") == side.count("\n") for side in sides):
        sides = [side.replace("\r\n", "\n") for side in sides]
    return text.visible(hunks(*sides))


def changed_lines(before: bytes | None, after: bytes | None) -> int:
    old, new = (text.split_lines(as_text(side)) for side in (before, after))
    return sum(len(edit.old) + len(edit.new) for edit in edits(old, new))


def hunks(before: str, after: str) -> str:
    old, new = text.split_lines(before), text.split_lines(after)
    lines = []
    for group in _groups(edits(old, new)):
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.old.start), min(_CONTEXT, len(old) - last.old.stop)
        old_span = _span(first.old.start - lead, last.old.stop + trail)
        lines.append(f"@@ -{old_span} +{_span(first.new.start - lead, last.new.stop + trail)} @@\n")
        at = first.old.start - lead
        for edit in group:
            lines += [" " + line for line in old[at : edit.old.start]]
            lines += ["-" + old[number] for number in edit.old] + ["+" + new[number] for number in edit.new]
            at = edit.old.stop
        lines += [" " + line for line in old[at : at + trail]]
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _groups(all_edits: list[Edit]) -> Iterator[list[Edit]]:
    group: list[Edit] = []
    for edit in all_edits:
        if group and edit.old.start - group[-1].old.stop > 2 * _CONTEXT:
            yield group
            group = []
        group.append(edit)
    if group:
        yield group


def _span(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"


def _quoted(path: str) -> str:
    if '"' in path:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", path) + '"'
    return path + "\t" * (" " in path)
