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
    from sidecar.index.embeddings import Table
    from sidecar.index.model import Vectors


_BM25_SHARE = 0.2
"""Beside a cosine of share 1. Fitted with the gate."""
_BM25_DEPTH = 100
_FIRST_DEPTH = 6
_NOMINEES = 20
_LEAST_COSINE = 0.15
"""Below it, and with no word in common, a note is noise."""


_SNIPPET_CHARS = 200
_LEAD = 40
_LONGEST_WORD = 20


class Found(Record, gc=False):
    snapshot: Snapshot
    section: Document
    score: float


def search(snapshots: list[Snapshot], query: Query, limit: int, type: str | None = None) -> list[Found]:
    """Best first. A score says how well the note fits the query, not how it compares with the other hits."""
    snapshots = [snapshot for snapshot in snapshots if snapshot.reader.size and query.terms]
    # Vectors serve all bundles or none, since the two kinds of score do not compare.
    has_vectors = all(query.library.semantic.vectors(snapshot) for snapshot in snapshots)
    # BM25 grows with a bundle's size, so it counts as a share of what a note with every word would reach there.
    attainable = [snapshot.reader.attainable(query.boosts) for snapshot in snapshots]
    best_share = _best_share(snapshots, attainable, query, type) if has_vectors else None
    matches = []
    for snapshot, most in zip(snapshots, attainable, strict=True):
        factors = query.library.ratings.of(snapshot).factors
        want = limit + (ratings.REACH if factors else 0)
        ranked = by_meaning(snapshot, query, want, type, best_share and best_share * most) if has_vectors else None
        for each in islice(ranked or by_words(snapshot, query, want, type), want):
            factor = factors.get(each.section.path, 1)
            score = each.score * factor if ranked else math.tanh(each.score * factor / most)
            matches.append(Found(snapshot, each.section, score))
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


class Ranked(Record, gc=False):
    score: float
    section: Document
    cosine: float | None = None


def by_words(snapshot: Snapshot, query: Query, want: int = 0, type: str | None = None) -> Iterator[Ranked]:
    """Each note's best section, best first. A section is read only when it is reached."""
    return _one_a_note(_sections_by_words(snapshot, query, want or _FIRST_DEPTH, type))


def _sections_by_words(snapshot: Snapshot, query: Query, depth: int, type: str | None) -> Iterator[Ranked]:
    """tantivy skips more the fewer it is asked for, so it is asked for more only once those are used up."""
    done = 0
    while True:
        hits = snapshot.reader.search(query.boosts, depth, type)
        yield from (Ranked(score, snapshot.reader.document(address)) for score, address in hits[done:])
        if len(hits) < depth or depth >= snapshot.reader.size:
            return
        done, depth = depth, 8 * depth


def by_meaning(
    snapshot: Snapshot, query: Query, want: int = 0, type: str | None = None, best_bm25: float | None = None
) -> Iterator[Ranked] | None:
    """As `by_words`, or None where vectors cannot serve. BM25 counts as a share of `best_bm25` or the bundle's best."""
    table = query.library.semantic.vectors(snapshot)
    if table is None or (vector := query.vector) is None:
        return None
    hits = snapshot.reader.search(query.boosts, _BM25_DEPTH + 4 * want, type)
    keys = snapshot.reader.keys([address for _, address in hits])
    shares = {key: score / (best_bm25 or hits[0][0]) for key, (score, _) in zip(keys[::-1], hits[::-1], strict=True)}
    count = _NOMINEES + 2 * want
    cosines = table.matrix @ vector
    nearest = (key for key in table.nearest(cosines, None if type else count) if _has_type(table, key, type))
    scored = []
    for key in {*keys[:count], *islice(nearest, count)} & table.places.keys():
        cosine = float(cosines[table.rows[key]]) if key in table.rows else _cosine_now(table, key, query, vector)
        if key in shares or cosine >= _LEAST_COSINE:
            scored += [(-cosine - _BM25_SHARE * shares.get(key, 0), place, cosine) for place in table.places[key]]
    return _one_a_note(
        Ranked(-negated, section, cosine)
        for negated, place, cosine in sorted(scored)
        if type in (None, refs.type_of(place[0])) and (section := snapshot.reader.section(*place))
    )


def _has_type(table: "Table", key: int, type: str | None) -> bool:
    return not type or any(refs.type_of(path) == type for path, _ in table.places[key])


def _cosine_now(table: "Table", key: int, query: Query, vector: "Vectors") -> float:
    """For a section so new that the background has not reached it."""
    section, embeddings = table.snapshot.reader.section(*table.places[key][0]), query.library.semantic.embeddings()
    return float(embeddings.model.embed(section.titled_text) @ vector) if section and embeddings else 0


def _one_a_note(ranked: Iterator[Ranked]) -> Iterator[Ranked]:
    seen = set()
    for each in ranked:
        if each.section.path not in seen:
            seen.add(each.section.path)
            yield each


def plain_snippet(text: str, title: str, wanted: Iterable[str]) -> str:
    """For a list or a hover: without markup or the title, and with a dot between blocks that have no stop."""
    blocks = markdown.plain(text).split("\n")
    blocks = blocks[1:] if blocks[0] == markdown.plain(title) else blocks
    ended = [each if each.endswith(tuple(".:!?。")) else f"{each} ·" for each in blocks if each.strip()]
    return snippet(" ".join(ended).removesuffix(" ·"), wanted)


def snippet(text: str, wanted: Iterable[str]) -> str:
    """A window on `text` at the first of the `wanted` terms that occurs in it."""
    text = " ".join(text.split())
    if len(text) <= _SNIPPET_CHARS:
        return text
    folded = fold(text)
    at = next((at for term in wanted if (at := folded.find(term)) >= 0), 0)
    start = max(0, min(at - _LEAD, len(text) - _SNIPPET_CHARS))
    window = text[start : start + _SNIPPET_CHARS]
    if start:  # a word that the window cuts is dropped, unless the script has no spaces
        window = "…" + window[window.find(" ", 0, _LONGEST_WORD) + 1 :]
    if start + _SNIPPET_CHARS < len(text):
        cut = window.rfind(" ", -_LONGEST_WORD)
        window = (window[:cut] if cut > 0 else window) + "…"
    return window
