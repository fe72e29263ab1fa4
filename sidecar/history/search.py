"""Finds the past sessions and commits that share a query's words."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

from tantivy import FieldType, Occur, Query, Searcher

from sidecar.history import index
from sidecar.history.archive import Archive, id_of, load, shard_of
from sidecar.history.index import SCHEMA
from sidecar.history.records import Commit, Exchange, Session
from sidecar.index.fulltext import Boosts, Damaged, watching_for_damage
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.recall.search import snippet
from sidecar.record import Record

Kind = Literal["session", "commit"]
Within = Literal["words", "failed"]
"""Where to look: everywhere, or only in the output of failed commands."""

_MOST_TERMS = 32
_MOST_LOOKED_UP = 96
_TYPED_SHARE = 0.4
"""The share of a term's weight that is earned only where a person wrote it."""
_NEGLIGIBLE_SHARE = 0.03
"""A term that weighs less than this share of the heaviest is not looked for, since most documents hold it."""
_MOST_POSTINGS = 15_000
"""In a large archive the lightest terms are left out beyond this many occurrences, which take 1.5 ms to score."""
_TERMS_ALWAYS_KEPT = 8
_FIRST_DEPTH = 40
_TITLE_CHARS = 100
_PASSAGE_CHARS = 200
_MOST_PASSAGES = 400
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n+")


class Hit(Record):
    """A whole session or commit, with the passage that matched."""

    id: str
    kind: Kind
    at: float
    title: str
    snippet: str
    source: str
    score: float
    """The share of the query's weight that it holds, from 0 to 1."""
    weight: float
    """The weight that it holds. A rare word that a person wrote gives up to 4, whatever the query and the archive."""
    record: Session | Commit
    turn: int | None = None
    """The number of the exchange that matched."""


def search(
    archive: Archive,
    query: str,
    kind: Kind | None = None,
    file: str | None = None,
    since: float | None = None,
    limit: int = 10,
    *,
    weights: Weights,
    within: Within = "words",
    least_weight: float = 0,
    enough_score: float = 1,
    most_tried: int | None = None,
    accepts: Callable[[Session | Commit], bool] = lambda record: True,
) -> list[Hit]:
    """Return the best sessions and commits that `accepts` lets through, best first.

    A hit has `least_weight` or `enough_score`, and is among the `most_tried` best.
    It repairs nothing, and raises `Damaged` if the index is missing or broken.
    """
    searcher = index.view_of(archive).searcher
    hits: list[Hit] = []
    with watching_for_damage():
        boosts, whole_weight = _boosts(searcher, query, weights, within)
        if not boosts:
            return []
        wanted = _holding_any(boosts, within).and_must_match(*_filters(kind, file, since))
        for weight, id, turn in islice(_best_of_each(searcher, wanted, _FIRST_DEPTH + 2 * limit), most_tried):
            if weight < min(least_weight, enough_score * whole_weight):
                break
            record = _record(archive, id, is_commit=turn is None)
            if record and accepts(record):
                hits.append(_hit(record, turn, boosts, weight=weight, score=weight / whole_weight))
            if len(hits) >= limit:
                break
    return hits


def title_of(record: Session | Commit) -> str:
    """Return a commit's subject, or the start of a session's first prompt."""
    if isinstance(record, Commit):
        opening = record.message.strip().partition("\n")[0]
    else:
        opening = next((exchange.typed for exchange in record.exchanges if exchange.typed.strip()), "")
    title = " ".join(opening[: 10 * _TITLE_CHARS].split())
    return title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1].rstrip()}…"


def _boosts(searcher: Searcher, query: str, weights: Weights, within: Within) -> tuple[Boosts, float]:
    """Return the weight of each term worth looking for, heaviest first, and the weight of the whole query.

    A term's weight in the language is scaled by its rarity in this archive, which is 1 if one document holds it.
    """
    words = terms(query)
    in_language = weights.of(words)
    size = searcher.num_docs
    found = {}
    counts = {}
    missing_weight = 0.0
    for term in sorted(dict.fromkeys(words), key=lambda term: -in_language[term])[:_MOST_LOOKED_UP]:
        if count := min(searcher.doc_freq(within, term), size):
            counts[term] = count
            found[term] = in_language[term] * math.log(1 + size / count) / math.log(1 + size)
        else:
            missing_weight += in_language[term]
    heaviest = sorted(found, key=lambda term: -found[term])[:_MOST_TERMS]
    boosts: Boosts = {}
    postings = 0
    for term in heaviest:
        postings += counts[term]
        is_negligible = found[term] < _NEGLIGIBLE_SHARE * found[heaviest[0]]
        is_too_costly = postings > _MOST_POSTINGS and len(boosts) >= _TERMS_ALWAYS_KEPT
        if is_negligible or is_too_costly:
            break
        boosts[term] = found[term]
    return boosts, sum(boosts.values()) + missing_weight


def _holding_any(boosts: Boosts, within: Within) -> Query:
    """Return a query that scores a document by the weight of the terms that it holds.

    BM25 would measure a long exchange against the average commit, and its scores would change with the archive.
    """
    shares = {"failed": 1.0} if within == "failed" else {"words": 1 - _TYPED_SHARE, "typed": _TYPED_SHARE}
    clauses = [
        (Occur.Should, Query.const_score_query(Query.term_query(SCHEMA, field, term, "basic"), share * boost))
        for term, boost in boosts.items()
        for field, share in shares.items()
    ]
    return Query.boolean_query(clauses)


def _filters(kind: Kind | None, file: str | None, since: float | None) -> list[Query]:
    """Return the conditions that a hit must meet. They add nothing to its score."""
    conditions = []
    if kind:
        conditions.append(Query.term_query(SCHEMA, "kind", kind, "basic"))
    if file:
        conditions.append(Query.term_query(SCHEMA, "file", file, "basic"))
    if since is not None:
        conditions.append(Query.range_query(SCHEMA, "at", FieldType.Float, float(since), math.inf))
    return [Query.const_score_query(condition, 0) for condition in conditions]


def _best_of_each(searcher: Searcher, query: Query, depth: int) -> Iterator[tuple[float, str, int | None]]:
    """Yield the weight, the id and the turn of the best document of each session or commit.

    The best comes first, and of equals the latest.
    """
    seen = set()
    while True:
        found = searcher.search(query, min(depth, searcher.num_docs), count=False, weight_by_field="worth").hits
        addresses = [address for _, address in found]
        owners = searcher.fast_field_values("owner", addresses)
        times = searcher.fast_field_values("at", addresses)
        ranked = sorted(zip(found, times, owners, strict=True), key=lambda row: (row[0][0], row[1]), reverse=True)
        for (weight, address), _, owner in ranked:
            if owner not in seen:
                seen.add(owner)
                document = searcher.doc(address)
                yield weight / index.SCORE_SCALE, document["id"][0], document.get_first("turn")
        if len(found) < depth:
            return
        depth *= 8


def _record(archive: Archive, id: str, *, is_commit: bool) -> Session | Commit | None:
    """Return what a document stands for, or None if that has expired or has just been dropped."""
    if is_commit:
        commits = load(archive.commits_folder / shard_of(id), list[Commit])
        if commits is not None:
            return next((commit for commit in commits if commit.hash == id), None)
    elif session := load(archive.sessions_folder / id, Session):
        return None if archive.has_expired(session.at) else session
    raise Damaged(f"the file that holds {id} is missing or damaged")


def _hit(record: Session | Commit, turn: int | None, boosts: Boosts, *, weight: float, score: float) -> Hit:
    if isinstance(record, Commit):
        texts = [record.message, " ".join(record.files)]
    else:
        texts = [text for exchange in record.exchanges if exchange.number == turn for text in _texts_of(exchange)]
    return Hit(
        id=id_of(record),
        kind="commit" if isinstance(record, Commit) else "session",
        at=record.at,
        title=title_of(record),
        snippet=_best_passage(texts, boosts),
        source=record.hash if isinstance(record, Commit) else record.source,
        score=score,
        weight=weight,
        record=record,
        turn=turn,
    )


def _texts_of(exchange: Exchange) -> list[str]:
    """Return all that is searched of an exchange, with the person's words first."""
    outputs = [failure.output for failure in exchange.failures]
    return [exchange.typed, exchange.said, *outputs, *exchange.commands, " ".join(exchange.files)]


def _best_passage(texts: list[str], boosts: Boosts) -> str:
    """Return the stretch of these texts that holds the most weight. Of equals, it is the first."""
    passages = [passage for text in texts for passage in islice(_passages(text), _MOST_PASSAGES)]

    def weight_of(passage: str) -> float:
        return math.fsum(boosts[term] for term in boosts.keys() & terms(passage))

    return snippet(max(passages, key=weight_of, default=""), boosts)


def _passages(text: str) -> Iterator[str]:
    """Yield a text in runs of whole sentences, each about as long as a snippet."""
    passage = ""
    for sentence in _SENTENCE_END.split(text):
        if passage and len(passage) + len(sentence) > _PASSAGE_CHARS:
            yield passage
            passage = ""
        passage += f" {sentence}"
    yield passage
