"""What the gate knows of a note whatever the prompt: its words, its cues, and what kind of text it seems to be."""

import re
from collections import Counter
from functools import cached_property
from weakref import WeakKeyDictionary

from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document, handles
from sidecar.index.terms import terms
from sidecar.index.weights import Weights
from sidecar.notes import refs
from sidecar.recall.prompt import neighbours

_MOST_SECTIONS = 24
_MOST_CACHED = 200

_COMMAND = re.compile(r"\b(?:always|never|must|should|don't|do not|avoid|prefer|ensure|instead of|make sure)\b")
_PLACE_OF_RULES = re.compile(
    r"(?:^|/)(?:(?:rules?|memories|lessons|instructions|steering)/|(?:claude|agents|gemini|contributing|.*instructions)$)"
)
_CHECKBOX = re.compile(r"\] |✅")


class SectionWords:
    """The terms of one section, in the forms that matching needs."""

    def __init__(self, section: Document, weights: Weights) -> None:
        self.section, self._weights = section, weights
        self.terms = section.terms.split()

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter([*self.terms, *self.section.label_terms.split()])

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        return neighbours(self.terms, self._weights)

    @cached_property
    def mass(self) -> float:
        return sum(map(self._weights.__getitem__, self.counts))

    @cached_property
    def heading(self) -> set[str]:
        """Of the section's heading and its note's title."""
        return set(terms(f"{self.section.title} {self.section.heading}"))


class Profile:
    """Read from the index when a prompt first comes near the note, so that indexing pays nothing for it."""

    def __init__(self, sections: list[Document], weights: Weights) -> None:
        first, self._weights = sections[0], weights
        self._sections = {each.number: SectionWords(each, weights) for each in sections}
        self.length = sum(len(each.terms) for each in self._sections.values()) + len(first.label_terms.split())
        self.genre = first.genre
        self.cues = {cue: terms(cue) for cue in first.cues}
        self.is_in_a_series = any(each.startswith("#") for each in handles(first.path))
        text = " ".join(each.text for each in sections).lower()
        self.commands = len(_COMMAND.findall(text))
        self.checkboxes = len(_CHECKBOX.findall(text))
        self.is_among_rules = bool(_PLACE_OF_RULES.search(refs.name_of(first.path).lower()))

    def words(self, section: Document) -> SectionWords:
        return self._sections.get(section.number) or SectionWords(section, self._weights)

    def is_too_generic(self, section: Document) -> bool:
        cued = [term for each in self.cues.values() for term in each]
        return not vocabulary.says_enough(self.words(section).terms + cued, self._weights)


_cached: WeakKeyDictionary[Snapshot, dict[str, Profile]] = WeakKeyDictionary()


def profile_of(snapshot: Snapshot, section: Document, weights: Weights) -> Profile:
    """Of the note that holds `section`. A very long note is judged by its first sections."""
    if len(snapshot.notes[section.path].sections) == 1 and not section.cues:
        return Profile([section], weights)
    cached = _cached.setdefault(snapshot, {})
    if not (profile := cached.get(section.path)):
        if len(cached) >= _MOST_CACHED:
            cached.clear()
        sections = sorted(snapshot.reader.sections(section.path, _MOST_SECTIONS), key=lambda each: each.number)
        profile = cached[section.path] = Profile(sections, weights)
    return profile
