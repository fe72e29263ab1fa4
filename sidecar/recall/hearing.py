"""One prompt against one bundle: each way that a note can earn delivery, and the evidence that it gives."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from sidecar.index import vocabulary
from sidecar.index.documents import Document
from sidecar.index.snapshot import Snapshot
from sidecar.index.terms import identifiers, terms
from sidecar.index.weights import HEAVIEST
from sidecar.recall import gate, ranking, ratings, triggers
from sidecar.recall.evidence import Evidence, Rule
from sidecar.recall.library import Library
from sidecar.recall.ranking import Query, Ranked
from sidecar.record import Record

_MOST_EMBEDDED_TRIES = 8
"""Embedding is most of a long prompt's cost, so only the whole and the sentences that words favour get it."""
_LONG_PROMPT = 200
"""In terms. The vector of so many sentences at once says little, and would cost as much as all the other tries."""
_RARE_IN_SECTIONS = 10
_SHORT_PROMPT_MASS = 7
"""In a prompt this light, any word unknown to the language counts as an identifier."""
_MOST_IDENTIFIERS = 200
_MOST_JUDGED = 200


class Candidate(Record):
    snapshot: Snapshot
    section: Document
    evidence: Evidence
    withheld: str | None
    score: float
    """The evidence as feedback sways it. It orders the candidates, and lets none through."""


class Hearing:
    def __init__(self, library: Library, snapshot: Snapshot, queries: list[Query], limit: int) -> None:
        self._library, self._snapshot, self._queries, self._limit = library, snapshot, queries, limit
        self._whole, self._weights = queries[0], library.weights
        self._factors = library.ratings.factors(snapshot)

    def candidates(self, files: Sequence[str]) -> Iterator[Candidate]:
        yield from self._declared(files)
        yield from self._named()
        yield from self._titled()
        worthy = [query for query in self._queries if self._is_worth_trying(query)]
        has_many_tries = len(worthy) > _MOST_EMBEDDED_TRIES
        is_long = has_many_tries and len(self._whole.terms) > _LONG_PROMPT
        if has_many_tries and self._library.vectors(self._snapshot):
            worthy = sorted(worthy, key=self._promise, reverse=True)[:_MOST_EMBEDDED_TRIES]
        depth = min(len(self._snapshot.facts), 20)
        for query in worthy:
            ranked = None if is_long and query is self._whole else ranking.by_meaning(self._snapshot, query, depth)
            yield from self._reseated(list(self._judge(query, ranked or ranking.by_words(self._snapshot, query))))

    def _judge(self, query: Query, ranked: Iterable[Ranked]) -> Iterator[Candidate]:
        """The gate judges the first note that could be delivered. Those close behind it share its fate."""
        first: Ranked | None = None
        followers = 0
        for each in islice(ranked, _MOST_JUDGED):
            is_barred = self._library.mark(self._snapshot, each.section.path) or self._is_light(each.section)
            if first is None:
                rule: Rule = "words" if each.cosine is None else "meaning"
                candidate = self._candidate(query, each, rule, self._strength(query, each), 1)
                yield candidate
                if not is_barred:
                    if not candidate.evidence.passes:
                        return
                    first = each
                continue
            if each.cosine is None:
                nearness, needed = each.score / first.score, gate.NEAR_LEXICAL
            else:
                nearness, needed = 1 - (first.score - each.score), gate.NEAR_WITH_MODEL
            yield self._candidate(query, each, "runner_up", nearness, needed)
            followers += not is_barred
            if nearness < needed or followers > self._limit + ratings.REACH * bool(self._factors):
                return

    def _reseated(self, judged: list[Candidate]) -> list[Candidate]:
        """Of the notes that passed together, the one that leads after feedback takes the first note's score."""
        passed = [each for each in judged if not each.withheld]
        if not passed:
            return judged
        strength = passed[0].evidence.score
        passed[0] = replace(passed[0], score=passed[0].score / strength)  # on the runners-up's scale
        leader, *others = sorted(passed, key=lambda each: -each.score)
        led = replace(leader, score=strength * self._factors.get(leader.section.path, 1))
        others = [replace(each, score=min(each.score / leader.score, led.score)) for each in others]
        return [led, *others, *(each for each in judged if each.withheld)]

    def _declared(self, files: Sequence[str]) -> Iterator[Candidate]:
        """Notes whose own trigger phrases or globs match. Their author has already judged them."""
        declared, text = triggers.of(self._snapshot), self._whole.text
        matches: tuple[tuple[Rule, dict[str, str]], ...] = (
            ("trigger", declared.phrases_in(text, self._weights)),
            ("path", declared.globs_over(text, files, self._library.config)),
        )
        for rule, by_path in matches:
            for path, matched in sorted(by_path.items())[:100]:
                if section := self._snapshot.reader.best_section(path, self._whole.boosts):
                    evidence = Evidence(rule, max(self._strength(self._whole, Ranked(0, section)), 1), 1, (matched,))
                    yield self._rated(section, evidence, self._library.barrier(self._snapshot, path))

    def _named(self) -> Iterator[Candidate]:
        """Notes that hold a rare identifier of the prompt, however little else they share with it."""
        whole, reader = self._whole, self._snapshot.reader
        names = whole.weights.keys() if whole.mass <= _SHORT_PROMPT_MASS else identifiers(whole.text)
        heavy = islice(sorted(name for name in names if self._weights[name] == HEAVIEST), _MOST_IDENTIFIERS)
        rare = {
            name: 1.0
            for name in heavy
            if not vocabulary.is_commonplace(name) and 0 < reader.frequency(name) <= _RARE_IN_SECTIONS
        }
        for _, address in reader.search(rare, self._limit + _RARE_IN_SECTIONS) if rare else ():
            section = reader.document(address)
            held = tuple(sorted(rare.keys() & f"{section.terms} {section.label_terms}".split()))
            evidence = Evidence("identifier", max(self._strength(whole, Ranked(0, section)), 1), 1, held)
            yield self._rated(section, evidence, self._reason(section, evidence))

    def _titled(self) -> Iterator[Candidate]:
        """Asking how to run the tests is too light for the gate, and still just what "Running tests" is for."""
        asked = vocabulary.substance(self._whole.terms, self._weights)
        if len(asked) > 1 and self._whole.mass < gate.LEAST_PROMPT_MASS:
            for each in islice(ranking.by_words(self._snapshot, self._whole), self._limit):
                titles = (each.section.title, each.section.heading)
                if any(vocabulary.substance(terms(title), self._weights) == asked for title in titles):
                    yield self._candidate(self._whole, each, "title", 1, 1)

    def _is_worth_trying(self, query: Query) -> bool:
        """To the model and to words alike OPS-205 is much like OPS-204, so an unknown number counts for nothing."""
        has_digit = query.mass < 20 and re.search(r"\d", query.text)
        numbered = [name for name in identifiers(query.text) if re.search(r"\d", name)] if has_digit else []
        unknown = {part for name in numbered if not self._snapshot.reader.frequency(name) for part in terms(name)}
        known = [*query.weights.keys() - unknown]
        if query is self._whole:
            return gate.says_enough(known, self._weights, gate.LEAST_PHRASE_MASS)
        return gate.mass(known, self._weights) >= gate.LEAST_PHRASE_MASS

    def _promise(self, query: Query) -> float:
        if query is self._whole:
            return float("inf")
        first = next(ranking.by_words(self._snapshot, query), None)
        return self._strength(query, first) if first else 0

    def _strength(self, query: Query, ranked: Ranked) -> float:
        note, tries, size = ranked.section.terms.split(), len(self._queries), self._snapshot.reader.size
        return round(gate.strength(query.terms, note, ranked.cosine, tries, size, self._weights), 4)

    def _candidate(self, query: Query, ranked: Ranked, rule: Rule, score: float, threshold: float) -> Candidate:
        shared = sorted(
            query.weights.keys() & ranked.section.terms.split(), key=lambda term: (-query.weights[term], term)
        )
        sentence = None if query is self._whole else query.text[:200]
        cosine = ranked.cosine and round(ranked.cosine, 4)
        evidence = Evidence(rule, round(score, 4), threshold, tuple(shared[:12]), sentence, cosine)
        return self._rated(ranked.section, evidence, self._reason(ranked.section, evidence))

    def _rated(self, section: Document, evidence: Evidence, withheld: str | None) -> Candidate:
        return Candidate(
            self._snapshot, section, evidence, withheld, evidence.score * self._factors.get(section.path, 1)
        )

    def _reason(self, section: Document, evidence: Evidence) -> str | None:
        if barrier := self._library.barrier(self._snapshot, section.path):
            return barrier
        if not evidence.passes:
            return "below_threshold"
        return "too_generic" if self._is_light(section) else None

    def _is_light(self, section: Document) -> bool:
        return not gate.says_enough(section.terms.split(), self._weights)
