"""How the words and meaning of a prompt meet those of one note. `features` turns these matches into numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from weakref import WeakKeyDictionary

from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document, handles
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import refs
from sidecar.recall.prompt import Passage, neighbours
from sidecar.recall.retrieval import Retrieval, Retrieved

_USUAL_SECTION = 150
"""In terms. It is fixed, and not the bundle's mean, so that a bundle of one note scores like any other."""
_BM25_SATURATION = 1.2
_BM25_LENGTH_SHARE = 0.75
_IMAGINED_SECTIONS = 20
"""Added to a bundle's size, so that a term's rarity means something in a small bundle too."""
_ANY_PROMPT_WORD = 1.0
"""A word of this weight or less may turn up in any prompt."""
_FIRST_WORDS = 4
_MOST_SECTIONS = 24
_MOST_CACHED_PROFILES = 200

_COMMAND = re.compile(r"\b(?:always|never|must|should|don't|do not|avoid|prefer|ensure|instead of|make sure)\b")
_PLACE_OF_RULES = re.compile(
    r"(?:^|/)(?:(?:rules?|memories|lessons|instructions|steering)/|(?:claude|agents|gemini|contributing|.*instructions)$)"
)


class SectionWords:
    """The terms of one section, in the forms that matching needs."""

    def __init__(self, section: Document) -> None:
        self.section = section
        self.terms = section.terms.split()
        self._pairs: dict[bool, set[tuple[str, str]]] = {}

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each term stands in the section, or in its note's file name, tags and aliases."""
        return Counter([*self.terms, *self.section.label_terms.split()])

    def pairs(self, language: Weights) -> set[tuple[str, str]]:
        """Return the pairs of terms that stand side by side, when read in the language of a prompt."""
        if language.is_english not in self._pairs:
            self._pairs[language.is_english] = neighbours(self.terms, language)
        return self._pairs[language.is_english]

    @cached_property
    def heading(self) -> set[str]:
        """The terms of the section's heading and its note's title."""
        return set(terms(f"{self.section.title} {self.section.heading}"))


class Profile:
    """What the gate knows of a whole note. It is made when a prompt first comes near it, so indexing pays nothing."""

    def __init__(self, sections: list[Document], weights: Weights) -> None:
        self.first = sections[0]
        self.genre = self.first.genre
        self.cues = {cue: terms(cue) for cue in self.first.cues}
        self._weights = weights
        self._sections = {section.number: SectionWords(section) for section in sections}
        label_terms = self.first.label_terms.split()
        self.length = len(label_terms) + sum(len(words.terms) for words in self._sections.values())
        """In terms."""
        self.commands = sum(len(_COMMAND.findall(section.text.lower())) for section in sections)
        """How many words such as "always" and "never" it holds."""

    @cached_property
    def is_rule(self) -> bool:
        """Whether its author calls it a rule, or it lies where people keep rules."""
        return self.genre == "rule" or bool(_PLACE_OF_RULES.search(refs.name_of(self.first.path).lower()))

    @cached_property
    def is_work_log(self) -> bool:
        """Whether its author calls it a record or a spec, or its name begins with a number, as a task's does."""
        return self.genre in ("record", "spec") or any(handle.startswith("#") for handle in handles(self.first.path))

    def words(self, section: Document) -> SectionWords:
        """Return the terms of one of its sections."""
        return self._sections.get(section.number) or SectionWords(section)

    def is_too_generic(self, section: Document) -> bool:
        """Whether a section and the note's cues say so little that no prompt could need them."""
        cue_terms = [term for words in self.cues.values() for term in words]
        return not vocabulary.says_enough(self.words(section).terms + cue_terms, self._weights)


_profiles: WeakKeyDictionary[Snapshot, dict[str, Profile]] = WeakKeyDictionary()


def profile_of(snapshot: Snapshot, section: Document, weights: Weights) -> Profile:
    """Return the profile of the note that holds `section`. A very long note is judged by its first sections."""
    profiles = _profiles.setdefault(snapshot, {})
    profile = profiles.get(section.path)
    if profile:
        return profile
    if len(profiles) >= _MOST_CACHED_PROFILES:
        profiles.clear()
    sections = [section]
    if len(snapshot.notes[section.path].sections) > 1:
        sections = sorted(snapshot.reader.sections(section.path, _MOST_SECTIONS), key=attrgetter("number"))
    profile = Profile(sections, weights)
    profiles[section.path] = profile
    return profile


@dataclass
class Match:
    """One section of a note against one passage of the prompt."""

    retrieval: Retrieval
    retrieved: Retrieved
    profile: Profile
    words: SectionWords
    passage: Passage
    shared: set[str]
    """The terms that both hold."""
    bm25: float
    overlap: float
    """The share of the passage that the section holds."""
    cosine: float

    @property
    def closeness(self) -> float:
        """One number by which to choose among the matches of one note."""
        return 0.1 * self.bm25 + 0.5 * self.overlap + self.cosine

    @property
    def telling_words(self) -> list[str]:
        """The shared words as they were typed, without those such as "the"."""
        return self.passage.typed(vocabulary.substance(self.shared, self.passage.language))

    @property
    def codes(self) -> set[str]:
        """The tickets, versions and error codes that both hold."""
        return set(filter(_has_digit, self.shared & self.passage.identifiers))

    @property
    def is_only_codes(self) -> bool:
        """Whether such codes are all that the prompt says, as in "what about OPS-204?"."""
        codes = self.codes
        if not codes:
            return False
        whole = self.retrieval.prompt.whole
        parts = codes.union(*(whole.compounds.get(code, ()) for code in codes))
        return all(term in parts or weight <= _ANY_PROMPT_WORD for term, weight in whole.prompt_weights.items())

    @property
    def lone_word(self) -> str | None:
        """The only telling word that both hold, if the note has it just once, and not in its heading or first words."""
        telling = self._telling(self.shared)
        if len(telling) != 1 or self.codes:
            return None
        word = telling.pop()
        is_its_subject = word in self.words.heading or word in self.words.terms[:_FIRST_WORDS]
        return None if is_its_subject or self.words.counts[word] > 1 else word

    @property
    def points_at_section(self) -> bool:
        """Whether the prompt holds a word of the section's heading or two of its text, beside the name or cue."""
        _, cue = self.best_cue
        first = self.profile.first
        own_words = self._telling(self.shared).difference(terms(f"{first.path} {first.title} {cue}"))
        return len(own_words) >= 2 or not own_words.isdisjoint(self.words.heading)

    def _telling(self, words: set[str]) -> set[str]:
        return {word for word in words if self.passage.prompt_weights[word] > _ANY_PROMPT_WORD}

    @cached_property
    def best_cue(self) -> tuple[float, str]:
        """The largest share of one cue that the prompt holds, and that cue."""
        whole = self.retrieval.prompt.whole
        shares = ((_share_in(whole, words, damping=2), cue) for cue, words in self.profile.cues.items())
        return max(shares, default=(0, ""))

    @property
    def heading_share(self) -> float:
        """The share of the note's title and the section's heading that the prompt holds."""
        return _share_in(self.retrieval.prompt.whole, self.words.heading, damping=6)


class Matcher:
    """Matches the notes that one prompt has retrieved from one bundle."""

    def __init__(self, retrieval: Retrieval) -> None:
        self._retrieval = retrieval
        self._reader = retrieval.snapshot.reader
        self._rarities: dict[str, float] = {}
        self.section_counts = self._reader.frequencies(retrieval.prompt.whole.boosts)
        """How many of the bundle's sections hold each of the prompt's terms."""

    def best_match(self, retrieved: Retrieved) -> Match:
        """Return the closest match of any section that was found with any passage of the prompt."""
        retrieval = self._retrieval
        matches = []
        for section in retrieved.sections.values():
            profile = profile_of(retrieval.snapshot, section, retrieval.library.weights)
            words = profile.words(section)
            cosines = retrieval.meaning.of_section(section) if retrieval.meaning else {}
            for passage in retrieval.passages:
                shared = _shared_terms(passage, words)
                match = Match(
                    retrieval=retrieval,
                    retrieved=retrieved,
                    profile=profile,
                    words=words,
                    passage=passage,
                    shared=shared,
                    bm25=self._bm25(passage, shared, words),
                    overlap=_overlap(passage, shared, words),
                    cosine=cosines.get(passage, 0),
                )
                matches.append(match)
        return max(matches, key=attrgetter("closeness"))

    def fit_to_reply(self, match: Match) -> float:
        """Return the BM25 of a match's section for the agent's last reply, or 0 if there is none."""
        reply = self._retrieval.prompt.reply
        if not reply:
            return 0
        return self._bm25(reply, _shared_terms(reply, match.words), match.words)

    def rarity(self, term: str) -> float:
        """Return how rare a term is in the bundle: from 0 up to 1, which is for a term that one section holds."""
        if term not in self._rarities:
            counts = self.section_counts if term in self.section_counts else self._reader.frequencies([term])
            size = self._reader.size + _IMAGINED_SECTIONS
            self._rarities[term] = math.log(size / (max(counts[term], 1) + 0.5)) / math.log(size / 1.5)
        return self._rarities[term]

    def _bm25(self, passage: Passage, shared: set[str], words: SectionWords) -> float:
        """Return the section's BM25, over the root of how much the passage says."""
        length = len(words.terms) / _USUAL_SECTION
        damping = _BM25_SATURATION * (1 - _BM25_LENGTH_SHARE + _BM25_LENGTH_SHARE * length)
        total = 0.0
        for term in shared:
            count = words.counts[term]
            frequency = (_BM25_SATURATION + 1) * count / (count + damping)
            total += passage.prompt_weights[term] * self.rarity(term) * frequency
        return total / math.sqrt(passage.total_prompt_weight + 4)


def _shared_terms(passage: Passage, words: SectionWords) -> set[str]:
    """Return the terms that both hold. `GitHub` is one and not three, and `OPS-205` shares none with `OPS-204`."""
    shared = passage.prompt_weights.keys() & words.counts.keys()
    if not shared:
        return shared
    for name, parts in passage.compounds.items():
        is_code = name in passage.identifiers and _has_digit(name)
        if name in words.counts or is_code:
            shared -= parts
    return shared


def _overlap(passage: Passage, shared: set[str], words: SectionWords) -> float:
    """Return the share of the passage that the section holds.

    One shared word is chance and the second is evidence, so the heaviest counts little. Words that stand side by
    side in both count again.
    """
    if not shared:
        return 0
    weights = passage.prompt_weights
    shared_weights = [weights[term] for term in shared]
    total = sum(shared_weights) - 0.75 * max(shared_weights)
    for first, second in passage.pairs:
        if first in shared and second in shared and (first, second) in words.pairs(passage.language):
            total += 0.75 * min(weights[first], weights[second])
    return total / (passage.total_prompt_weight + 8)


def _share_in(passage: Passage, words: Iterable[str], damping: float) -> float:
    """Return how much of a heading or a cue the passage holds. `damping` keeps a short one from counting in full."""
    distinct = set(words)
    held = sum(passage.prompt_weights.get(term, 0) for term in distinct)
    if not held:
        return 0
    return held / (sum(map(passage.prompt_weight_of, distinct)) + damping)


def _has_digit(term: str) -> bool:
    return any(map(str.isdigit, term))
