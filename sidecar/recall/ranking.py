"""Orders one bundle's notes for one text: by BM25 and, with the model, by cosine."""

import heapq
import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.index.terms import terms
from sidecar.notes import refs
from sidecar.recall.library import Library
from sidecar.record import Record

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
_MOST_TERMS = 96


class Query:
    """A text to rank by, with what is costly to work out from it kept for every bundle."""

    def __init__(self, library: Library, text: str, known_terms: list[str] | None = None) -> None:
        self.library, self.text, self.terms = library, text, known_terms or terms(text)
        self.weights = {term: library.weights[term] for term in self.terms}
        self.mass = sum(self.weights.values())

    @cached_property
    def boosts(self) -> dict[str, float]:
        """Function words stay in: dropping them cost 1.5 points of nDCG."""
        heaviest = heapq.nlargest(_MOST_TERMS, self.weights, key=self.weights.__getitem__)
        return {term: math.sqrt(self.weights[term]) for term in heaviest}

    @cached_property
    def is_latin(self) -> bool:
        """The model reads no other script: to it, all Chinese looks alike."""
        letters = [letter for letter in self.text[:500] if letter.isalpha()]
        return 2 * sum(letter < "\u0250" for letter in letters) > len(letters)

    @cached_property
    def vector(self) -> "Vectors | None":
        embeddings = self.library.embeddings() if self.is_latin else None
        return embeddings.model.embed(self.text) if embeddings else None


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
    table = query.library.vectors(snapshot)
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
    section, embeddings = table.snapshot.reader.section(*table.places[key][0]), query.library.embeddings()
    return float(embeddings.model.embed(section.titled_text) @ vector) if section and embeddings else 0


def _one_a_note(ranked: Iterator[Ranked]) -> Iterator[Ranked]:
    seen = set()
    for each in ranked:
        if each.section.path not in seen:
            seen.add(each.section.path)
            yield each
