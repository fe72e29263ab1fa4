"""Step one of the gate: the few notes of a bundle that come near a prompt, by any route. It judges none of them."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.index.terms import terms
from sidecar.recall import search
from sidecar.recall.library import Library
from sidecar.recall.prompt import Passage, Prompt

if TYPE_CHECKING:
    from sidecar.index.embeddings import Embeddings, Table
    from sidecar.index.model import Vectors

# How many notes each route may bring in.
_BY_WORDS, _BY_MEANING, _BY_SUMMARY, _BY_CUES, _BY_REPLY, _BY_HANDLE, _BY_SENTENCE = 6, 5, 3, 3, 2, 4, 2
_MOST_SENTENCES = 7
"""Embedding is most of a long prompt's cost, so only the sentences that words favour are tried."""
_LONG_PROMPT = 200
"""In terms. The vector of so many sentences at once says little, and would cost as much as all the others."""
_MOST_BARRED = 200
"""How far to look past notes that cannot be delivered."""
_LEAST_COSINE = 0.05


@dataclass
class Retrieved:
    """A note that some route found."""

    path: str
    sections: dict[int, Document] = field(default_factory=dict)
    """Those of its sections that were found, by number."""
    name: str = ""
    """Its file name, if the prompt holds that."""
    number: str = ""
    """The number that begins its name, as the prompt has it."""
    namesakes: int = 1
    """How many notes go by that name or number."""


class Meaning:
    """The cosines of a prompt's passages to one bundle's texts, less each text's cosine to everyday prompts."""

    def __init__(self, embeddings: "Embeddings", table: "Table", passages: list[Passage]) -> None:
        import numpy as np

        self.embeddings, self.sections, self.summaries = embeddings, table, embeddings.summaries(table.snapshot)
        self.columns = {passage: column for column, passage in enumerate(passages)}
        self.vectors = np.array([passage.vector for passage in passages])
        self._distinctive = (self.vectors - embeddings.everyday).T
        self.to_sections: Vectors = table.matrix @ self._distinctive
        self.to_summaries: Vectors = self.summaries.matrix @ self._distinctive

    def of_section(self, section: Document) -> list[float]:
        """One for each embedded passage. A section so new that the background has not reached it is embedded now."""
        row = self.sections.rows.get(section.key)
        found = self._vector(section) @ self._distinctive if row is None else self.to_sections[row]
        return list(found.tolist())

    def of_summary(self, key: int) -> list[float] | None:
        row = self.summaries.rows.get(key)
        return None if row is None else list(self.to_summaries[row].tolist())

    def plain_cosine(self, section: Document, passage: Passage) -> float:
        return float(self._vector(section) @ self.vectors[self.columns.get(passage, 0)])

    def _vector(self, section: Document) -> "Vectors":
        row = self.sections.rows.get(section.key)
        return self.embeddings.model.embed(section.titled_text) if row is None else self.sections.matrix[row]


class Retrieval:
    """One prompt against one bundle. `notes` holds what every route found, in the order of finding."""

    def __init__(
        self, library: Library, snapshot: Snapshot, prompt: Prompt, triggered: Iterable[str] = (), spare: int = 0
    ) -> None:
        """`triggered` notes are nominated as they are. `spare` widens the search, for more than a few notes."""
        self.library, self.snapshot, self.prompt, self._spare = library, snapshot, prompt, spare
        self.notes = {path: Retrieved(path) for path in triggered}
        self.passages = [prompt.whole, *self._best_sentences()]
        self.meaning = self._meaning()
        self._by_words(prompt.whole, _BY_WORDS + spare)
        for sentence in self.passages[1:]:
            self._by_words(sentence, _BY_SENTENCE)
        for first in snapshot.reader.search_cues(prompt.whole.boosts, _BY_CUES) if snapshot.has_cues else ():
            self.add(first.path)
        self._by_handle()
        if self.meaning:
            self._by_meaning(self.meaning)
        if prompt.reply and prompt.whole.terms:
            self._by_words(prompt.reply, _BY_REPLY)
        for retrieved in self.notes.values():
            self._choose_section(retrieved)

    def add(self, path: str, section: Document | None = None) -> Retrieved:
        retrieved = self.notes.setdefault(path, Retrieved(path))
        if section:
            retrieved.sections[section.number] = section
        return retrieved

    def _choose_section(self, retrieved: Retrieved) -> None:
        """For a note that was found as a whole."""
        reader = self.snapshot.reader
        if not retrieved.sections and (section := reader.best_section(retrieved.path, self.prompt.whole.boosts)):
            retrieved.sections[section.number] = section

    def _best_sentences(self) -> list[Passage]:
        def word_score(sentence: Passage) -> float:
            hits = self.snapshot.reader.search(sentence.worth, 1)
            return hits[0][0] / math.sqrt(sentence.total_worth + 4) if hits else 0

        sentences = self.prompt.sentences
        return (
            sentences if len(sentences) <= _MOST_SENTENCES else heapq.nlargest(_MOST_SENTENCES, sentences, word_score)
        )

    def _meaning(self) -> Meaning | None:
        """None where vectors cannot serve: no model, a bundle that is not embedded yet, or a script it cannot read."""
        table = self.library.semantic.vectors(self.snapshot)
        is_long = len(self.prompt.whole.terms) > _LONG_PROMPT and len(self.passages) > _MOST_SENTENCES
        passages = self.passages[1:] if is_long else self.passages
        if not table or not all(each.is_latin for each in passages[:1]):
            return None
        embeddings, readable = self.library.semantic.embeddings(), [each for each in passages if each.is_latin]
        return Meaning(embeddings, table, readable) if embeddings else None

    def _by_words(self, passage: Passage, count: int) -> None:
        for each in islice(search.by_words(self.snapshot, passage, count), count + _MOST_BARRED):
            self.add(each.section.path, each.section)
            if not (count := count - self._counts(each.section.path)):
                return

    def _by_meaning(self, meaning: Meaning) -> None:
        for passage, column in meaning.columns.items():
            is_whole = passage is self.prompt.whole
            for table, cosines, count in (
                (meaning.sections, meaning.to_sections, _BY_MEANING + self._spare if is_whole else _BY_SENTENCE),
                (meaning.summaries, meaning.to_summaries, _BY_SUMMARY if is_whole else 1),
            ):
                self._nearest(table, cosines[:, column], count)

    def _nearest(self, table: "Table", cosines: "Vectors", count: int) -> None:
        found: set[str] = set()
        for key in table.nearest(cosines, 3 * count + min(len(self.snapshot.facts), _MOST_BARRED)):
            for path, number in table.places[key][:count]:
                if len(found) >= count or cosines[table.rows[key]] < _LEAST_COSINE:
                    return
                retrieved = self.add(path)
                is_new = path not in found and number >= 0 and number not in retrieved.sections
                self.add(path, self.snapshot.reader.section(path, number) if is_new else None)
                if self._counts(path):
                    found.add(path)

    def _by_handle(self) -> None:
        reader = self.snapshot.reader
        for name in self.prompt.names:
            for first in (named := reader.with_handle(name, _BY_HANDLE)):
                retrieved = self.add(first.path)
                retrieved.name, retrieved.namesakes = name, len(named)
        for word, number in self.prompt.numbers:
            for first in (named := reader.with_handle(f"#{int(number)}", _BY_HANDLE)):
                # "Task 11" means `tasks/011.md`, and "wait 100 ms" does not mean `100-style.md`.
                is_padded = len(number) > 3 or (len(number) > 1 and number[0] == "0")
                if is_padded or not set(terms(word)).isdisjoint(terms(f"{first.path} {first.title}")):
                    retrieved = self.add(first.path)
                    retrieved.number, retrieved.namesakes = number, len(named)

    def _counts(self, path: str) -> bool:
        """A note that can never be delivered is listed, to be explained, and takes no other note's place."""
        return not self.library.eligibility.whole_note_reason(self.snapshot, path)
