"""Which items of two sequences stay: a longest common subsequence, within bounded time and memory."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from sidecar.record import Record

_MOST_CELLS = 400_000_000
"""The exact method keeps a bit for each pair of items, so this is 50 MB: 20,000 lines that occur on both sides."""


class Edit(Record):
    """Items `old` of the first sequence give way to items `new` of the second."""

    old: range
    new: range


def edits(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[Edit]:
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
