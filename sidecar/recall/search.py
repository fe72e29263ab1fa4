"""Search: ranks notes for a text by BM25 and, with the model, by cosine, and shows why each was found."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.notes import markdown, refs
from sidecar.recall import ratings
from sidecar.recall.prompt import Query
from sidecar.record import Record
from sidecar.text import fold

if TYPE_CHECKING:
    from sidecar.index.embeddings import Place, Table
    from sidecar.index.model import Vectors


_BM25_SHARE = 0.2
"""How much BM25 counts in a score in which the cosine counts 1. It was fitted with the gate."""
_BM25_DEPTH = 100
_FIRST_DEPTH = 6
_NOMINEES = 20
_LEAST_COSINE = 0.15
"""Below it, and with no word in common, a note is noise."""


_SNIPPET_CHARS = 200
_CHARS_BEFORE_TERM = 40
_LONGEST_WORD = 20
_STOPS = tuple(".:!?。")


class Found(Record, gc=False):
    """A note that a search found, by its best section."""

    snapshot: Snapshot
    section: Document
    score: float


def search(snapshots: list[Snapshot], query: Query, limit: int, type: str | None = None) -> list[Found]:
    """Return the notes that fit a query, best first.

    A score says how well the note fits the query, not how it compares with the other hits.
    """
    snapshots = [snapshot for snapshot in snapshots if snapshot.reader.size and query.terms]
    # Vectors serve all bundles or none, since the two kinds of score do not compare.
    has_vectors = all(query.library.semantic.vectors(snapshot) for snapshot in snapshots)
    # BM25 grows with a bundle's size, so it counts as a share of what a note with every word would reach there.
    attainable = [snapshot.reader.attainable(query.boosts) for snapshot in snapshots]
    best_share = _best_share(snapshots, attainable, query, type) if has_vectors else None
    matches = []
    for snapshot, full_score in zip(snapshots, attainable, strict=True):
        factors = query.library.ratings.of(snapshot).factors
        want = limit + (ratings.REACH if factors else 0)
        best_bm25 = best_share * full_score if best_share else None
        with_vectors = by_meaning(snapshot, query, want, type, best_bm25) if has_vectors else None
        for ranked in islice(with_vectors or by_words(snapshot, query, want, type), want):
            score = ranked.score * factors.get(ranked.section.path, 1)
            if not with_vectors:
                score = math.tanh(score / full_score)
            matches.append(Found(snapshot=snapshot, section=ranked.section, score=score))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _best_share(snapshots: list[Snapshot], attainable: list[float], query: Query, type: str | None) -> float | None:
    """Return the highest share of its attainable BM25 that any bundle reaches.

    It is None for a single bundle, which finds its own best.
    """
    if len(snapshots) < 2:
        return None
    shares = [
        score / full_score
        for snapshot, full_score in zip(snapshots, attainable, strict=True)
        for score, _ in snapshot.reader.search(query.boosts, 1, type)
    ]
    return max(shares, default=1)


class Ranked(Record, gc=False):
    """A section with its score in one bundle."""

    score: float
    section: Document
    cosine: float | None = None


def by_words(snapshot: Snapshot, query: Query, want: int = 0, type: str | None = None) -> Iterator[Ranked]:
    """Return each note's best section by BM25, best first. A section is read only when it is reached."""
    return _one_a_note(_sections_by_words(snapshot, query, want or _FIRST_DEPTH, type))


def _sections_by_words(snapshot: Snapshot, query: Query, depth: int, type: str | None) -> Iterator[Ranked]:
    """Yield the sections that fit, best first.

    tantivy skips more the fewer it is asked for, so it is asked for more only once those are used up.
    """
    done = 0
    while True:
        hits = snapshot.reader.search(query.boosts, depth, type)
        for score, address in hits[done:]:
            yield Ranked(score=score, section=snapshot.reader.document(address))
        if len(hits) < depth or depth >= snapshot.reader.size:
            return
        done = depth
        depth *= 8


def by_meaning(
    snapshot: Snapshot, query: Query, want: int = 0, type: str | None = None, best_bm25: float | None = None
) -> Iterator[Ranked] | None:
    """Return each note's best section by cosine and BM25 together, best first, or None where vectors cannot serve.

    BM25 counts as a share of `best_bm25`, or else of the bundle's best.
    """
    table = query.library.semantic.vectors(snapshot)
    if table is None or query.vector is None:
        return None
    vector = query.vector
    hits = snapshot.reader.search(query.boosts, _BM25_DEPTH + 4 * want, type)
    keys = snapshot.reader.keys([address for _, address in hits])
    shares: dict[int, float] = {}
    for key, (score, _) in zip(keys, hits, strict=True):
        if key not in shares:  # sections with the same text have one key, and the best of them comes first
            shares[key] = score / (best_bm25 or hits[0][0])
    count = _NOMINEES + 2 * want
    cosines = table.matrix @ vector
    nearest = (key for key in table.nearest(cosines, None if type else count) if _has_type(table, key, type))
    nominees = {*keys[:count], *islice(nearest, count)} & table.places.keys()
    scored = []
    for key in nominees:
        cosine = float(cosines[table.rows[key]]) if key in table.rows else _cosine_now(table, key, query, vector)
        if key in shares or cosine >= _LEAST_COSINE:
            score = cosine + _BM25_SHARE * shares.get(key, 0)
            scored += [(-score, place, cosine) for place in table.places[key]]
    return _one_a_note(_sections_at(snapshot, sorted(scored), type))


def _sections_at(snapshot: Snapshot, scored: list[tuple[float, "Place", float]], type: str | None) -> Iterator[Ranked]:
    """Yield the section at each place, given with its negated score and its cosine, if its note has the type."""
    for negated_score, (path, number), cosine in scored:
        if type not in (None, refs.type_of(path)):
            continue
        if section := snapshot.reader.section(path, number):
            yield Ranked(score=-negated_score, section=section, cosine=cosine)


def _has_type(table: "Table", key: int, type: str | None) -> bool:
    return not type or any(refs.type_of(path) == type for path, _ in table.places[key])


def _cosine_now(table: "Table", key: int, query: Query, vector: "Vectors") -> float:
    """Return the cosine of a section so new that it has no cached vector yet."""
    section = table.snapshot.reader.section(*table.places[key][0])
    embeddings = query.library.semantic.embeddings()
    return float(embeddings.model.embed(section.titled_text) @ vector) if section and embeddings else 0


def _one_a_note(sections: Iterator[Ranked]) -> Iterator[Ranked]:
    """Yield only the first of each note's sections."""
    seen = set()
    for ranked in sections:
        if ranked.section.path not in seen:
            seen.add(ranked.section.path)
            yield ranked


def plain_snippet(text: str, title: str, wanted: Iterable[str]) -> str:
    """Return a snippet for a list or a hover: without markup or the title, and with a dot where a block has no stop."""
    blocks = markdown.plain(text).split("\n")
    if blocks[0] == markdown.plain(title):
        del blocks[0]
    ended = [block if block.endswith(_STOPS) else f"{block} ·" for block in blocks if block.strip()]
    return snippet(" ".join(ended).removesuffix(" ·"), wanted)


def snippet(text: str, wanted: Iterable[str]) -> str:
    """Return a short stretch of `text` around the first of the `wanted` terms that occurs in it."""
    text = " ".join(text.split())
    if len(text) <= _SNIPPET_CHARS:
        return text
    folded = fold(text)
    first_match = next((folded.find(term) for term in wanted if term in folded), 0)
    start = max(0, min(first_match - _CHARS_BEFORE_TERM, len(text) - _SNIPPET_CHARS))
    window = text[start : start + _SNIPPET_CHARS]
    if start:  # a word that the window cuts is dropped, unless the script has no spaces
        window = "…" + window[window.find(" ", 0, _LONGEST_WORD) + 1 :]
    if start + _SNIPPET_CHARS < len(text):
        cut = window.rfind(" ", -_LONGEST_WORD)
        window = (window[:cut] if cut > 0 else window) + "…"
    return window
