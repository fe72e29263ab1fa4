"""Whether a prompt comes near one note. It is asked of many prompts, so that only those few go through the gate."""

import heapq
from typing import TYPE_CHECKING

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.recall import gate, triggers
from sidecar.recall.features import describe
from sidecar.recall.library import Library
from sidecar.recall.matching import SectionWords
from sidecar.recall.prompt import Passage, Prompt
from sidecar.recall.retrieval import Meaning, Retrieval, Retrieved

if TYPE_CHECKING:
    from sidecar.index.embeddings import Embeddings, Table

_MOST_SECTIONS = 500
_SECTIONS_TRIED = 4
_SENTENCES_TRIED = 7
_SENTENCE_GAIN = 1.6
"""How many times nearer to a note than the whole prompt one of its sentences is hoped to be."""
_LEEWAY = 0.9
"""The share of the needed chance that counts as near, since the gate may read another section or sentence."""


class Nearness:
    """One note, scored by the gate's own function as if it had no rivals. Rivals can only lower its chance."""

    def __init__(self, library: Library, snapshot: Snapshot, path: str) -> None:
        self.library = library
        self.snapshot = snapshot
        self.path = path
        self.table: Table | None = library.semantic.vectors(snapshot)
        self.embeddings = library.semantic.embeddings()
        self.sections = [SectionWords(section) for section in snapshot.reader.sections(path, _MOST_SECTIONS)]
        self.terms = {term for words in self.sections for term in words.counts}
        self.has_cues = any(words.section.cues for words in self.sections)
        facts = snapshot.facts.get(path)
        self._has_triggers = bool(facts and (facts.triggers or facts.paths))

    def includes(self, prompt: Prompt) -> bool:
        """Whether the gate might deliver the note at this prompt, or give a lead to it."""
        if self._is_triggered_by(prompt):
            return True
        if prompt.is_small_talk and not self.has_cues:
            return False
        may_guess = bool(self.table and prompt.sentences)
        if may_guess and not self._may_pass(_OneNote(self, prompt, embeds_sentences=False)):
            return False
        return self._may_pass(_OneNote(self, prompt, embeds_sentences=True))

    def _may_pass(self, retrieval: Retrieval) -> bool:
        if retrieval.notes[self.path].cue:
            return True
        fit = gate.fits().with_model if retrieval.meaning else gate.fits().lexical
        thresholds = fit.thresholds[self.library.config.settings.injection.eagerness]
        for description in describe(retrieval):
            to_deliver = thresholds.to_deliver(description.features.short, len(self.snapshot.notes))
            if fit.chance(description.features) >= _LEEWAY * min(to_deliver, thresholds.lead):
                return True
        return False

    def _is_triggered_by(self, prompt: Prompt) -> bool:
        if not self._has_triggers:
            return False
        library = self.library
        return self.path in triggers.of(self.snapshot).matching(prompt.text, (), library.weights, library.config.root)


class _GuessedMeaning(Meaning):
    """Hopeful cosines for a prompt's sentences, from the vector of the whole. Embedding is most of the cost."""

    def __init__(self, embeddings: "Embeddings", table: "Table", passages: list[Passage]) -> None:
        super().__init__(embeddings, table, passages[:1])
        self._sentences = passages[1:]

    def of_section(self, section: Document) -> dict[Passage, float]:
        cosines = super().of_section(section)
        hoped = _SENTENCE_GAIN * max(0, *cosines.values())
        return cosines | dict.fromkeys(self._sentences, hoped)


class _OneNote(Retrieval):
    """A retrieval that searches nothing, and finds the given note whatever the prompt."""

    def __init__(self, note: Nearness, prompt: Prompt, *, embeds_sentences: bool) -> None:
        self.library = note.library
        self.snapshot = note.snapshot
        self.prompt = prompt
        self.notes = {}
        self.meaning = None
        self.passages = [prompt.whole]
        retrieved = self._add(note.path)
        if note.has_cues:
            self._by_whole_cue()
        if not prompt.is_small_talk:
            self._by_name()
            self._by_number()
            self._compare(note, retrieved, Meaning if embeds_sentences else _GuessedMeaning)
        self.notes = {note.path: retrieved}

    def _compare(self, note: Nearness, retrieved: Retrieved, measure: type[Meaning]) -> None:
        """Choose the sentences of the prompt and the sections of the note that have the most in common."""
        whole = self.prompt.whole

        def weight_in_note(sentence: Passage) -> float:
            return sum(sentence.prompt_weights[term] for term in sentence.prompt_weights.keys() & note.terms)

        def weight_in_prompt(words: SectionWords) -> float:
            return sum(whole.prompt_weights[term] for term in whole.prompt_weights.keys() & words.counts.keys())

        self.passages += heapq.nlargest(_SENTENCES_TRIED, self.prompt.sentences, weight_in_note)
        sections = heapq.nlargest(_SECTIONS_TRIED, note.sections, weight_in_prompt)
        if note.table and note.embeddings and whole.is_english:
            meaning = measure(note.embeddings, note.table, [passage for passage in self.passages if passage.is_english])
            self.meaning = meaning
            if len(sections) < len(note.sections):
                sections.append(max(note.sections, key=lambda words: max(meaning.of_section(words.section).values())))
        retrieved.sections = {words.section.number: words.section for words in sections}
