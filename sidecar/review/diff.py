"""Diffs between two versions of a file, as a patch for git and as text for a person. None is no file."""

import codecs
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from sidecar import text
from sidecar.record import Record

RETIREMENT_NOTE = "Accepting archives the file inside its bundle, and reverting restores it byte for byte."

_CONTEXT_LINES = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"
_BOM = "\ufeff"
_MOST_PAIRS = 400_000_000
"""The most pairs of items to compare at once. Each takes a bit, so this is 50 MB, or 20,000 lines on each side."""


class Edit(Record):
    """One difference: the items at `old` in the first sequence are replaced by those at `new` in the second."""

    old: range
    new: range


def as_text(data: bytes | None) -> str:
    """Return a file's text. A UTF-8 BOM is kept, so that for a UTF-8 file the text is exactly its bytes."""
    data = data or b""
    bom = _BOM if data.startswith(codecs.BOM_UTF8) else ""
    return bom + text.decode(data)


def unified(path: str, before: bytes | None, after: bytes | None) -> str:
    """Return a patch for `git apply` at the bundle's root.

    It has no `diff --git` line, since with one git reads paths from the repository's root and skips in silence.
    """
    old_name = _quoted(f"a/{path}")
    new_name = _quoted(f"b/{path}")
    if before == b"" and after is None:  # only git's own header can say that an empty file goes
        return f"diff --git {old_name.rstrip()} {new_name.rstrip()}\ndeleted file mode 100644\n"
    if before is None:
        old_name = "/dev/null"
    if after is None:
        new_name = "/dev/null"
    return f"--- {old_name}\n+++ {new_name}\n{hunks(as_text(before), as_text(after))}"


def readable(before: bytes | None, after: bytes | None) -> str:
    """Return the hunks for a person, with control and invisible characters spelled out."""
    return text.visible(hunks(*comparable(before, after)))


def comparable(before: bytes | None, after: bytes | None) -> list[str]:
    """Return both texts, without the BOM and the carriage returns that they have in common."""
    sides = [as_text(before), as_text(after)]
    if all(side.startswith(_BOM) for side in sides if side):
        sides = [side.removeprefix(_BOM) for side in sides]
    if all(side.count("\r\n") == side.count("\n") for side in sides):
        sides = [side.replace("\r\n", "\n") for side in sides]
    return sides


def changed_lines(before: bytes | None, after: bytes | None) -> int:
    """Return the number of lines removed plus the number added."""
    old = text.split_lines(as_text(before))
    new = text.split_lines(as_text(after))
    return sum(len(edit.old) + len(edit.new) for edit in edits(old, new))


def hunks(before: str, after: str) -> str:
    """Return the body of a unified diff between two texts."""
    old = text.split_lines(before)
    new = text.split_lines(after)
    lines = []
    for group in _nearby_groups(edits(old, new)):
        lines += _hunk(group, old, new)
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _nearby_groups(all_edits: list[Edit]) -> Iterator[list[Edit]]:
    """Yield the edits in groups whose context lines touch, and which therefore share a hunk."""
    group: list[Edit] = []
    for edit in all_edits:
        if group and edit.old.start - group[-1].old.stop > 2 * _CONTEXT_LINES:
            yield group
            group = []
        group.append(edit)
    if group:
        yield group


def _hunk(group: list[Edit], old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return the lines of one hunk: its header, and its edits with their context."""
    first = group[0]
    last = group[-1]
    lines_above = min(_CONTEXT_LINES, first.old.start)
    lines_below = min(_CONTEXT_LINES, len(old) - last.old.stop)
    old_span = _span(first.old.start - lines_above, last.old.stop + lines_below)
    new_span = _span(first.new.start - lines_above, last.new.stop + lines_below)
    lines = [f"@@ -{old_span} +{new_span} @@\n"]
    position = first.old.start - lines_above
    for edit in group:
        lines += [" " + line for line in old[position : edit.old.start]]
        lines += ["-" + old[number] for number in edit.old]
        lines += ["+" + new[number] for number in edit.new]
        position = edit.old.stop
    lines += [" " + line for line in old[position : position + lines_below]]
    return lines


def _span(start: int, stop: int) -> str:
    """Return a range of lines as a hunk's header writes it. An empty range names the line before it."""
    length = stop - start
    if length == 0:
        return f"{start},0"
    if length == 1:
        return str(start + 1)
    return f"{start + 1},{length}"


def _quoted(path: str) -> str:
    """Return a path as git writes it in a patch's header."""
    if '"' in path:
        escaped = re.sub(r'["\\]', r"\\\g<0>", path)
        return f'"{escaped}"'
    return f"{path}\t" if " " in path else path


def edits(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[Edit]:
    """Return what differs between two sequences, by a longest common subsequence, in bounded time and memory."""
    found = []
    old_start = 0
    new_start = 0
    ends = (len(before), len(after))
    for old_stop, new_stop in [*_unchanged(before, after), ends]:
        edit = Edit(old=range(old_start, old_stop), new=range(new_start, new_stop))
        if edit.old or edit.new:
            found.append(edit)
        old_start = old_stop + 1
        new_start = new_stop + 1
    return found


def _unchanged(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return the position on both sides of each item that stays."""
    # An item that only one side has can never stay, so the comparison can leave it out and still be minimal.
    codes = {item: code for code, item in enumerate(set(before).intersection(after))}
    old_positions = [position for position, item in enumerate(before) if item in codes]
    new_positions = [position for position, item in enumerate(after) if item in codes]
    old_codes = [codes[before[position]] for position in old_positions]
    new_codes = [codes[after[position]] for position in new_positions]
    return [(old_positions[left], new_positions[right]) for left, right in _common(old_codes, new_codes, 0, 0)]


def _common(left: list[int], right: list[int], left_start: int, right_start: int) -> Iterator[tuple[int, int]]:
    """Yield the positions on both sides of a common subsequence, counted from the starts that are given.

    It is a longest one, unless the lists are too long to compare at once and are compared in parts.
    """
    from rapidfuzz.distance import LCSseq

    if len(left) * len(right) <= _MOST_PAIRS or left == right:
        for block in LCSseq.editops(left, right).as_matching_blocks():
            for step in range(block.size):
                yield left_start + block.a + step, right_start + block.b + step
        return
    left_cut, right_cut = _cut(left, right)
    yield from _common(left[:left_cut], right[:right_cut], left_start, right_start)
    yield from _common(left[left_cut:], right[right_cut:], left_start + left_cut, right_start + right_cut)


def _cut(left: list[int], right: list[int]) -> tuple[int, int]:
    """Return where to split two long lists: at an item near the middle that each has once, or else in half."""
    left_counts = Counter(left)
    right_counts = Counter(right)
    right_positions = {item: position for position, item in enumerate(right)}
    cuts = []
    for position in range(max(1, len(left) // 4), 3 * len(left) // 4):
        item = left[position]
        if left_counts[item] == 1 and right_counts[item] == 1:
            cuts.append((position, right_positions[item]))
    if not cuts:
        return len(left) // 2, len(right) // 2
    cuts.sort(key=lambda cut: cut[1])
    return cuts[len(cuts) // 2]
