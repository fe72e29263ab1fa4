"""Search across bundles."""

import math
from itertools import islice

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.recall import ranking, ratings
from sidecar.recall.ranking import Query
from sidecar.record import Record


class Match(Record, gc=False):
    snapshot: Snapshot
    section: Document
    score: float


def search(snapshots: list[Snapshot], query: Query, limit: int, type: str | None = None) -> list[Match]:
    """Best first. A score says how well the note fits the query, not how it compares with the other hits."""
    snapshots = [snapshot for snapshot in snapshots if snapshot.reader.size and query.terms]
    # Vectors serve all bundles or none, since the two kinds of score do not compare.
    has_vectors = all(query.library.vectors(snapshot) for snapshot in snapshots)
    # BM25 grows with a bundle's size, so it counts as a share of what a note with every word would reach there.
    attainable = [snapshot.reader.attainable(query.boosts) for snapshot in snapshots]
    best_share = _best_share(snapshots, attainable, query, type) if has_vectors else None
    matches = []
    for snapshot, most in zip(snapshots, attainable, strict=True):
        factors = query.library.ratings.of(snapshot).factors
        want = limit + ratings.REACH * bool(factors)
        ranked = (
            ranking.by_meaning(snapshot, query, want, type, best_share and best_share * most) if has_vectors else None
        )
        for each in islice(ranked or ranking.by_words(snapshot, query, want, type), want):
            factor = factors.get(each.section.path, 1)
            score = each.score * factor if ranked else math.tanh(each.score * factor / most)
            matches.append(Match(snapshot, each.section, score))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _best_share(snapshots: list[Snapshot], attainable: list[float], query: Query, type: str | None) -> float | None:
    """Of the best match by words in any bundle. None for a single bundle, which finds its own."""
    if len(snapshots) < 2:
        return None
    shares = [
        score / most
        for snapshot, most in zip(snapshots, attainable, strict=True)
        for score, _ in snapshot.reader.search(query.boosts, 1, type)
    ]
    return max(shares, default=1)
