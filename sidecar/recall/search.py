"""Search across bundles."""

from itertools import islice

from sidecar.index.documents import Document
from sidecar.index.snapshot import Snapshot
from sidecar.recall import ranking, ratings
from sidecar.recall.ranking import Query
from sidecar.record import Record


class Match(Record, gc=False):
    snapshot: Snapshot
    section: Document
    score: float


def search(snapshots: list[Snapshot], query: Query, limit: int, type: str | None = None) -> list[Match]:
    snapshots = [snapshot for snapshot in snapshots if snapshot.reader.size and query.terms]
    # Vectors serve all bundles or none, since the two kinds of score do not compare.
    has_vectors = all(query.library.vectors(snapshot) for snapshot in snapshots)
    matches = []
    for snapshot, best in zip(snapshots, _best_bm25(snapshots, query, type), strict=True):
        factors = query.library.ratings.factors(snapshot)
        want = limit + ratings.REACH * bool(factors)
        ranked = ranking.by_meaning(snapshot, query, want, type, best) if has_vectors else None
        found = list(islice(ranked or ranking.by_words(snapshot, query, want, type), want))
        scale = 1 if ranked or not found else best or found[0].score
        matches += [
            Match(snapshot, each.section, each.score / scale * factors.get(each.section.path, 1)) for each in found
        ]
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _best_bm25(snapshots: list[Snapshot], query: Query, type: str | None) -> list[float | None]:
    """The best match of all bundles, on each bundle's own scale.

    BM25 grows with a bundle's size, so bundles compare by the share of its attainable score that a note reaches.
    """
    if len(snapshots) < 2:
        return [None] * len(snapshots)
    attainable = [snapshot.reader.attainable(query.boosts) for snapshot in snapshots]
    shares = [
        score / most
        for snapshot, most in zip(snapshots, attainable, strict=True)
        for score, _ in snapshot.reader.search(query.boosts, 1, type)
    ]
    return [max(shares, default=1) * most for most in attainable]
