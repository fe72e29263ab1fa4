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


def certain(bodies: dict[str, str]) -> Iterator[tuple[Pair, bool]]:
    """Pairs in which every statement of the first stands in the second, with whether the reverse holds too."""
    alike = defaultdict(list)
    for path, body in bodies.items():
        if statements := wording.statements(body):
            alike[statements].append(path)
    holders = defaultdict(list)
    for statements, paths in alike.items():
        yield from ((pair, True) for pair in (combinations(paths, 2) if len(paths) <= 6 else pairwise(paths)))
        for statement in statements:
            holders[statement].append(statements)
    for statements, paths in alike.items():
        rarest = min((holders[statement] for statement in statements), key=len)
        fuller = [alike[other][0] for other in rarest[:_CROWD] if statements < other]
        yield from (((paths[0], other), False) for other in fuller[:_NEIGHBOURS])


def by_word_runs(bodies: dict[str, str]) -> dict[Pair, float]:
    """With the share of the shorter note's three-word runs that the other has."""
    runs = {path: wording.runs(body, 3) for path, body in bodies.items()}
    holders = defaultdict(list)
    for path, own in runs.items():
        for run in own:
            holders[run].append(path)
    found = {}
    for path, own in runs.items():
        shared = Counter(other for run in own if len(holders[run]) <= _CROWD for other in holders[run] if other != path)
        for other, count in shared.most_common(_NEIGHBOURS):
            if (share := count / min(len(own), len(runs[other]))) >= _LEAST_SHARED_RUNS:
                found[_ordered(path, other)] = share
    return found


def by_vectors(table: "Table") -> dict[Pair, float]:
    """With their cosines. Random planes cut the sections into small groups, and only those are compared within."""
    import numpy as np

    random, found = np.random.default_rng(0), dict[Pair, float]()
    by_key = np.argsort(np.array(table.keys, np.uint64))  # so that the result does not depend on the table's order
    pending = [by_key] * (_TREES if len(by_key) > _LEAF else 1)
    while pending:
        rows = pending.pop()
        vectors = table.matrix[rows]
        if len(rows) > _LEAF:
            one, other = random.choice(len(rows), 2, replace=False)
            pending += np.array_split(rows[np.argsort(vectors @ (vectors[one] - vectors[other]))], 2)
            continue
        cosines = vectors @ vectors.T
        for row, nearest in enumerate(np.argsort(-cosines)[:, : _NEIGHBOURS + 1]):
            for column in nearest[cosines[row, nearest] >= _LEAST_COSINE]:
                first, second = (table.places[table.keys[rows[at]]][0][0] for at in (row, column))
                if first != second:
                    pair = _ordered(first, second)
                    found[pair] = max(found.get(pair, 0), round(float(cosines[row, column]), 4))
    return found


def _ordered(first: str, second: str) -> Pair:
    return min(first, second), max(first, second)
