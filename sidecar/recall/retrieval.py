"""Step one of the gate: the few notes of a bundle that come near a prompt, by any route. It judges none of them."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document, cue_handle
from sidecar.index.terms import terms
from sidecar.recall import search
from sidecar.recall.library import Library
from sidecar.recall.prompt import Passage, Prompt

if TYPE_CHECKING:
    from sidecar.index.embeddings import Embeddings, Table
    from sidecar.index.model import Vectors

# How many notes each route may bring in.
_BY_WORDS = 6
_BY_MEANING = 5
_BY_SUMMARY = 3
_BY_CUES = 3
_BY_REPLY = 2
_BY_HANDLE = 4
_BY_SENTENCE = 2
_BY_WHOLE_CUE = 100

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
    cue: str = ""
    """Its cue that the prompt is, apart from case and punctuation."""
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

        self.embeddings = embeddings
        self.sections = table
        self.summaries = embeddings.summaries(table.snapshot)
        self.columns = {passage: column for column, passage in enumerate(passages)}
        self.vectors = np.array([passage.vector for passage in passages])
        self._distinctive = (self.vectors - embeddings.everyday).T
        self.to_sections: Vectors = table.matrix @ self._distinctive
        self.to_summaries: Vectors = self.summaries.matrix @ self._distinctive

    def of_section(self, section: Document) -> dict[Passage, float]:
        """Return a section's cosine to each passage. A section that the background has not reached is embedded now."""
        row = self.sections.rows.get(section.key)
        cosines = self._vector(section) @ self._distinctive if row is None else self.to_sections[row]
        return dict(zip(self.columns, cosines.tolist(), strict=True))

    def of_summary(self, key: int, passage: Passage) -> float | None:
        """Return a passage's cosine to the card or the cues with this key, or None if they have no vector."""
        row = self.summaries.rows.get(key)
        if row is None:
            return None
        return float(self.to_summaries[row, self.columns.get(passage, 0)])

    def plain_cosine(self, section: Document, passage: Passage) -> float:
        """Return the cosine with nothing taken off, which is the one that people know."""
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
        self.library = library
        self.snapshot = snapshot
        self.prompt = prompt
        self.notes = {path: Retrieved(path) for path in triggered}
        self.passages = [prompt.whole, *self._best_sentences()]
        self.meaning = self._meaning()
        self._spare = spare
        self._by_whole_cue()
        if not prompt.is_small_talk:
            self._search()
        for retrieved in self.notes.values():
            if not retrieved.sections:
                self._add(retrieved.path, snapshot.reader.best_section(retrieved.path, prompt.whole.boosts))

    def is_deliverable(self, path: str) -> bool:
        """Whether a note could ever be delivered. Any other is listed, to be explained, and takes no note's place."""
        return not self.library.eligibility.whole_note_reason(self.snapshot, path)

    def _search(self) -> None:
        """Add the notes that come near by their words, cues, names or meaning."""
        prompt = self.prompt
        self._by_words(prompt.whole, _BY_WORDS + self._spare)
        for sentence in self.passages[1:]:
            self._by_words(sentence, _BY_SENTENCE)
        if self.snapshot.has_cues:
            for first in self.snapshot.reader.search_cues(prompt.whole.boosts, _BY_CUES):
                self._add(first.path)
        self._by_name()
        self._by_number()
        if self.meaning:
            self._by_meaning(self.meaning)
        if prompt.reply and prompt.whole.terms:
            self._by_words(prompt.reply, _BY_REPLY)

    def _add(self, path: str, section: Document | None = None) -> Retrieved:
        retrieved = self.notes.setdefault(path, Retrieved(path))
        if section:
            retrieved.sections[section.number] = section
        return retrieved

    def _best_sentences(self) -> list[Passage]:
        def word_score(sentence: Passage) -> float:
            hits = self.snapshot.reader.search(sentence.prompt_weights, 1)
            if not hits:
                return 0
            score, _ = hits[0]
            return score / math.sqrt(sentence.total_prompt_weight + 4)

        sentences = self.prompt.sentences
        if len(sentences) <= _MOST_SENTENCES:
            return sentences
        return heapq.nlargest(_MOST_SENTENCES, sentences, word_score)

    def _meaning(self) -> Meaning | None:
        """Return None where vectors cannot serve: no model, a bundle not embedded yet, or a language it cannot read."""
        table = self.library.semantic.vectors(self.snapshot)
        is_long = len(self.prompt.whole.terms) > _LONG_PROMPT and len(self.passages) > _MOST_SENTENCES
        passages = self.passages[1:] if is_long else self.passages
        if not table or not passages[0].is_english:
            return None
        embeddings = self.library.semantic.embeddings()
        if not embeddings:
            return None
        return Meaning(embeddings, table, [passage for passage in passages if passage.is_english])

    def _by_whole_cue(self) -> None:
        """Add the notes that have the whole prompt as a cue."""
        if not self.snapshot.has_cues:
            return
        handle = cue_handle(self.prompt.text)
        for first in self.snapshot.reader.with_handle(handle, _BY_WHOLE_CUE):
            retrieved = self._add(first.path, first)
            retrieved.cue = next(cue for cue in first.cues if cue_handle(cue) == handle)

    def _by_words(self, passage: Passage, count: int) -> None:
        remaining = count
        for hit in islice(search.by_words(self.snapshot, passage, count), count + _MOST_BARRED):
            self._add(hit.section.path, hit.section)
            if self.is_deliverable(hit.section.path):
                remaining -= 1
            if not remaining:
                return

    def _by_meaning(self, meaning: Meaning) -> None:
        for passage, column in meaning.columns.items():
            is_whole = passage is self.prompt.whole
            section_count = _BY_MEANING + self._spare if is_whole else _BY_SENTENCE
            summary_count = _BY_SUMMARY if is_whole else 1
            self._add_nearest(meaning.sections, meaning.to_sections[:, column], section_count)
            self._add_nearest(meaning.summaries, meaning.to_summaries[:, column], summary_count)

    def _add_nearest(self, table: "Table", cosines: "Vectors", count: int) -> None:
        """Add the `count` notes with the highest cosines, each with its nearest section if the table has sections."""
        found: set[str] = set()
        for key in table.nearest(cosines, 3 * count + min(len(self.snapshot.facts), _MOST_BARRED)):
            for path, number in table.places[key][:count]:
                if len(found) >= count or cosines[table.rows[key]] < _LEAST_COSINE:
                    return
                retrieved = self._add(path)
                is_new_section = number >= 0 and number not in retrieved.sections
                if is_new_section and path not in found:
                    self._add(path, self.snapshot.reader.section(path, number))
                if self.is_deliverable(path):
                    found.add(path)

    def _by_name(self) -> None:
        for name in self.prompt.names:
            namesakes = self.snapshot.reader.with_handle(name, _BY_HANDLE)
            for first in namesakes:
                retrieved = self._add(first.path)
                retrieved.name = name
                retrieved.namesakes = len(namesakes)

    def _by_number(self) -> None:
        """Add the notes that a number names: "task 11" means `tasks/011.md`, but "wait 100 ms" no `100-style.md`."""
        for word, number in self.prompt.numbers:
            is_padded = len(number) > 3 or (len(number) > 1 and number[0] == "0")
            namesakes = self.snapshot.reader.with_handle(f"#{int(number)}", _BY_HANDLE)
            for first in namesakes:
                has_word = not set(terms(word)).isdisjoint(terms(f"{first.path} {first.title}"))
                if is_padded or has_word:
                    retrieved = self._add(first.path)
                    retrieved.number = number
                    retrieved.namesakes = len(namesakes)
