"""Diffs between two versions of a file, as a patch for git and as text for a person. None is no file."""

import codecs
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from sidecar import text
from sidecar.record import Record

_CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


RETIREMENT_NOTE = "Accepting archives the file inside its bundle, and reverting restores it byte for byte."


_MOST_CELLS = 400_000_000
"""The exact method keeps a bit for each pair of items, so this is 50 MB: 20,000 lines that occur on both sides."""


def as_text(data: bytes | None) -> str:
    """Keeps a UTF-8 BOM, so that for a UTF-8 file the text is exactly its bytes."""
    data = data or b""
    return ("\ufeff" if data.startswith(codecs.BOM_UTF8) else "") + text.decode(data)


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
    """The hunks for a person, in which nothing is hidden."""
    return text.visible(hunks(*comparable(before, after)))


def comparable(before: bytes | None, after: bytes | None) -> list[str]:
    """Both texts, with a BOM or line ends only if they change."""
    sides = [as_text(before), as_text(after)]
    if all(side.startswith("\ufeff") for side in sides if side):
        sides = [side[1:] for side in sides]
    if all(side.count("\r\n") == side.count("\n") for side in sides):
        sides = [side.replace("\r\n", "\n") for side in sides]
    return sides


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


class Edit(Record):
    """Items `old` of the first sequence give way to items `new` of the second."""

    old: range
    new: range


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
    return f"{path}\t" if " " in path else path


def edits(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[Edit]:
    """What differs between two sequences, by a longest common subsequence, within bounded time and memory."""
    # An item that only one side has can never stay. Leaving such items out keeps the result minimal.
    codes = {item: code for code, item in enumerate(set(before).intersection(after))}
    old_at, new_at = ([at for at, item in enumerate(side) if item in codes] for side in (before, after))
    kept = _common([codes[before[at]] for at in old_at], [codes[after[at]] for at in new_at], 0, 0)
    found, old, new = [], 0, 0
    for next_old, next_new in [*((old_at[left], new_at[right]) for left, right in kept), (len(before), len(after))]:
        if (next_old, next_new) != (old, new):
            found.append(Edit(range(old, next_old), range(new, next_new)))
        old, new = next_old + 1, next_new + 1
    return found


def _common(left: list[int], right: list[int], left_start: int, right_start: int) -> Iterator[tuple[int, int]]:
    from rapidfuzz.distance import LCSseq

    if len(left) * len(right) <= _MOST_CELLS or left == right:
        for block in LCSseq.editops(left, right).as_matching_blocks():
            yield from ((left_start + block.a + step, right_start + block.b + step) for step in range(block.size))
        return
    cut_left, cut_right = _anchor(left, right)
    yield from _common(left[:cut_left], right[:cut_right], left_start, right_start)
    yield from _common(left[cut_left:], right[cut_right:], left_start + cut_left, right_start + cut_right)


def _anchor(left: list[int], right: list[int]) -> tuple[int, int]:
    """Where to cut a problem that is too large: at an item near the middle that each side has once."""
    in_left, in_right = Counter(left), Counter(right)
    place = {item: at for at, item in enumerate(right)}
    middle = range(len(left) // 4, 3 * len(left) // 4)
    unique = sorted((place[left[at]], at) for at in middle if at and in_left[left[at]] == in_right[left[at]] == 1)
    return unique[len(unique) // 2][::-1] if unique else (len(left) // 2, len(right) // 2)
