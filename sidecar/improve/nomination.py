"""Finds pairs of notes worth comparing, in time that grows with the notes and not with their pairs.

Similarity only nominates. It must never judge: word overlap calls most contradictions duplicates.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

from sidecar.index import wording

if TYPE_CHECKING:
    from sidecar.index.embeddings import Table

Pair = tuple[str, str]

_CROWD = 30
"""A sentence or a run of words that more notes share is boilerplate."""
_LEAST_SHARED_RUNS = 0.3
_LEAST_COSINE = 0.75
_NEIGHBOURS = 3
_TREES = 8
_LEAF = 256
"""The most sections that are all compared with each other."""
_MOST_COPIES_FULLY_PAIRED = 6
"""With more copies of one note, each is paired only with the next."""


def certain(bodies: dict[str, str]) -> Iterator[tuple[Pair, bool]]:
    """Yield pairs in which every statement of the first stands in the second, with whether the reverse holds too."""
    paths_by_statements = defaultdict(list)
    for path, body in bodies.items():
        if statements := wording.statements(body):
            paths_by_statements[statements].append(path)

    holders = defaultdict(list)  # for each statement, the sets of statements that hold it
    for statements, paths in paths_by_statements.items():
        copies = combinations(paths, 2) if len(paths) <= _MOST_COPIES_FULLY_PAIRED else pairwise(paths)
        for pair in copies:
            yield pair, True
        for statement in statements:
            holders[statement].append(statements)

    for statements, paths in paths_by_statements.items():
        # A note that holds all these statements holds the rarest of them.
        holders_of_rarest = min((holders[statement] for statement in statements), key=len)
        fuller = [paths_by_statements[other][0] for other in holders_of_rarest[:_CROWD] if statements < other]
        for fuller_path in fuller[:_NEIGHBOURS]:
            yield (paths[0], fuller_path), False


def by_word_runs(bodies: dict[str, str]) -> dict[Pair, float]:
    """Return the pairs that share wording, each with the share of the shorter note's three-word runs in the other."""
    runs = {path: wording.runs(body, 3) for path, body in bodies.items()}
    holders = defaultdict(list)
    for path, own in runs.items():
        for run in own:
            holders[run].append(path)
    found = {}
    for path, own in runs.items():
        shared = Counter(other for run in own if len(holders[run]) <= _CROWD for other in holders[run] if other != path)
        for other, count in shared.most_common(_NEIGHBOURS):
            share = count / min(len(own), len(runs[other]))
            if share >= _LEAST_SHARED_RUNS:
                found[_ordered(path, other)] = share
    return found


def by_vectors(table: "Table") -> dict[Pair, float]:
    """Return the pairs that are near in meaning, each with the cosine of its two nearest sections.

    Random planes cut the sections into small groups, and a section is compared only within its group.
    """
    import numpy as np

    def path_of(row: int) -> str:
        first_place = table.places[table.keys[row]][0]
        return first_place[0]

    random = np.random.default_rng(0)
    found: dict[Pair, float] = {}
    by_key = np.argsort(np.array(table.keys, np.uint64))  # so that the result does not depend on the table's order
    trees = _TREES if len(by_key) > _LEAF else 1
    groups = [by_key] * trees
    while groups:
        rows = groups.pop()
        vectors = table.matrix[rows]
        if len(rows) > _LEAF:
            one, other = random.choice(len(rows), 2, replace=False)
            direction = vectors[one] - vectors[other]
            groups += np.array_split(rows[np.argsort(vectors @ direction)], 2)
            continue
        cosines = vectors @ vectors.T
        for row, nearest in enumerate(np.argsort(-cosines)[:, : _NEIGHBOURS + 1]):
            for column in nearest[cosines[row, nearest] >= _LEAST_COSINE]:
                first = path_of(rows[row])
                second = path_of(rows[column])
                if first != second:
                    pair = _ordered(first, second)
                    cosine = round(float(cosines[row, column]), 4)
                    found[pair] = max(found.get(pair, 0), cosine)
    return found


def _ordered(first: str, second: str) -> Pair:
    return min(first, second), max(first, second)
