"""Step two of the gate: each note that came near a prompt, described by numbers that mean the same in any bundle.

No feature decides anything. `fitting/fit.py` learns what each is worth, so refit after changing one.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document, handles
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import refs
from sidecar.recall.prompt import Passage, neighbours
from sidecar.recall.retrieval import Meaning, Retrieval, Retrieved
from sidecar.record import Record

_USUAL_SECTION = 150
"""In terms. It is fixed, and not the bundle's mean, so that a bundle of one note scores like any other."""
_CLOSE = 0.45
_ANY_PROMPT_WORD = 1.0
_FEW_TERMS = 4
_RIVALS = 5
_FEW_NOTES = 8
_FILE = re.compile(r"[\w./-]+\.[a-z]{1,5}")


_MOST_SECTIONS = 24
_MOST_CACHED = 200

_COMMAND = re.compile(r"\b(?:always|never|must|should|don't|do not|avoid|prefer|ensure|instead of|make sure)\b")
_PLACE_OF_RULES = re.compile(
    r"(?:^|/)(?:(?:rules?|memories|lessons|instructions|steering)/|(?:claude|agents|gemini|contributing|.*instructions)$)"
)
_CHECKBOX = re.compile(r"\] |✅")


class Features(Record):
    """Zero is always "nothing to say", so a weight times a value is what that feature did to the odds."""

    # How the prompt's words meet the note's.
    words: float
    """BM25 of the section, over the root of how much the passage says."""
    overlap: float
    """The share of the passage that the section holds, on a log scale."""
    overlap_lead: float
    """How far that share stands above those of the best other notes."""
    heading: float
    """The share of the note's title and the section's heading that the prompt holds."""
    same_code: float
    """Both hold one ticket, version or error code."""
    only_code: float
    """That code is all that the prompt says, and few notes hold it."""
    named: float
    """The prompt holds the note's file name."""
    numbered: float
    """The prompt holds the number that begins the note's name."""
    unknown_words: float
    """The share of the prompt that no note of the bundle holds."""
    reply_lead: float
    """How much better than the other notes it fits the agent's last reply."""
    # What its author said of it.
    has_cues: float
    cue_words: float
    """The share of its best cue that the prompt holds."""
    cued_overlap: float
    """`overlap` again if it has cues, which take over some of the text's say."""
    record: float
    spec: float
    # What kind of text it seems to be.
    commands: float
    """How thick it is with words such as "always" and "never"."""
    among_rules: float
    """It lies where people keep rules."""
    in_a_series: float
    """Its name begins with a number, as those of tasks and work logs do."""
    checklist: float
    # Where it stands.
    few_notes: float
    """1 in a bundle of one note, and 0 from nine notes up."""
    repeat: float
    """The session already has another section of it."""
    # A memory of one line and a long document need different evidence, so several features count again by `short`.
    short: float
    """1 up to about 130 terms, and 0 from about 470."""
    short_overlap: float
    short_overlap_lead: float
    short_unknown_words: float
    short_commands: float
    short_few_notes: float
    short_length: float
    """The more a section says, the more it shares by chance."""
    short_sentences: float
    """The same goes for the number of sentences in the prompt."""
    short_file_names: float
    """How much of what is shared is only a file's name."""
    short_lone_word: float
    """All that it shares, beside words that any prompt has, is one word that is not in its heading."""
    short_bare_name: float
    """That word is all that the prompt says, as in "run pytest", and the note neither opens with it nor is a rule."""
    short_cue_words: float
    short_numbered: float
    # With the model.
    cosine: float = 0
    """Of the section to the passage, less its cosine to everyday prompts."""
    close: float = 0
    """How far that is past the point where two texts nearly say the same."""
    card: float = 0
    """The same cosine for the note as a whole: its name, title and opening."""
    cue_meaning: float = 0
    """The same for the mean of its cues."""
    cued_cosine: float = 0
    short_cosine: float = 0
    short_cue_meaning: float = 0


class Description(Record):
    """A note's best section for a prompt, with its features and what is needed to put them into words."""

    snapshot: Snapshot
    section: Document
    features: Features
    match: "Match"

    @property
    def is_generic(self) -> bool:
        """Whether the section is a placeholder, such as "test problem, test resolution"."""
        return self.match.profile.is_too_generic(self.section)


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


class Match:
    """One section against one passage of the prompt."""

    def __init__(
        self, scorer: "_Scorer", retrieved: Retrieved, profile: Profile, words: SectionWords, passage: Passage
    ):
        self.retrieval, self.retrieved, self.profile, self.words = scorer.retrieval, retrieved, profile, words
        self.passage = passage
        self.shared = _shared(passage, words.counts)
        self.bm25 = scorer.bm25(passage, self.shared, words.counts, len(words.terms) / _USUAL_SECTION)
        self.overlap = _overlap(passage, self.shared, words)
        self.cosine = 0.0

    @property
    def telling_words(self) -> list[str]:
        """The shared words as they were typed, without those such as "the"."""
        return self.passage.typed(vocabulary.substance(self.shared, self.retrieval.library.weights))

    @property
    def codes(self) -> set[str]:
        """The tickets, versions and error codes that both hold."""
        return set(filter(_has_digit, self.shared & self.passage.identifiers))

    @property
    def is_only_codes(self) -> bool:
        whole, codes = self.retrieval.prompt.whole, self.codes
        parts = {part for code in codes for part in whole.compounds.get(code, ())} | codes
        return bool(codes) and all(term in parts or worth <= _ANY_PROMPT_WORD for term, worth in whole.worth.items())

    @property
    def file_names(self) -> set[str]:
        return set(filter(_FILE.fullmatch, self.shared))

    @property
    def lone_word(self) -> set[str]:
        """The one telling word that the match rests on, if the note mentions it only in passing."""
        telling = {term for term in self.shared if self.passage.worth[term] > _ANY_PROMPT_WORD}
        is_passing = len(telling) == 1 and not self.codes and self.words.counts[min(telling)] == 1
        return telling - self.words.heading if is_passing else set()

    @property
    def is_bare_name(self) -> bool:
        lone, worth = self.lone_word, self.retrieval.prompt.whole.worth
        is_about_it = self.profile.commands or not lone.isdisjoint(self.words.terms[:_FEW_TERMS])
        if not lone or is_about_it or len(worth) > _FEW_TERMS or self.retrieved.number:
            return False
        return all(term in lone or value <= _ANY_PROMPT_WORD for term, value in worth.items())

    def worth(self, terms: Iterable[str]) -> float:
        return sum(map(self.passage.worth.__getitem__, terms))

    @cached_property
    def cue(self) -> tuple[float, str]:
        """The share of a cue that the prompt holds, for the cue with the largest, and that cue."""
        whole, cues = self.retrieval.prompt.whole, self.profile.cues
        return max(((_share_in(whole, words, 2), cue) for cue, words in cues.items()), default=(0, ""))


class _Scorer:
    """BM25 with the bundle's own word counts, damped so that they mean something in a small bundle too."""

    def __init__(self, retrieval: Retrieval) -> None:
        self.retrieval, self._reader = retrieval, retrieval.snapshot.reader
        self._rarities: dict[str, float] = {}
        self.counts = self._reader.frequencies(retrieval.prompt.whole.boosts)

    def rarity(self, term: str) -> float:
        """From 0 to 1, which is for a term that one section holds."""
        if term not in self._rarities:
            count = self.counts[term] if term in self.counts else self._reader.frequencies([term])[term]
            size = self._reader.size + 20
            self._rarities[term] = math.log(size / (max(count, 1) + 0.5)) / math.log(size / 1.5)
        return self._rarities[term]

    def bm25(self, passage: Passage, shared: Iterable[str], counts: Mapping[str, int], length: float) -> float:
        damping, worth = 1.2 * (0.25 + 0.75 * length), passage.worth
        total = sum(worth[term] * self.rarity(term) * 2.2 * counts[term] / (counts[term] + damping) for term in shared)
        return total / math.sqrt(passage.total_worth + 4)


def describe(retrieval: Retrieval, delivered: frozenset[str] = frozenset()) -> list[Description]:
    """`delivered` holds the keys of what the session already has."""
    snapshot, prompt, scorer = retrieval.snapshot, retrieval.prompt, _Scorer(retrieval)
    matches = [_best_match(scorer, each) for each in retrieval.notes.values() if each.sections]
    few = max(0, 1 - (len(snapshot.notes) - 1) / _FEW_NOTES)
    is_rival = [not retrieval.library.eligibility.whole_note_reason(snapshot, each.retrieved.path) for each in matches]
    overlap_leads = _leads([each.overlap for each in matches], is_rival, 1 - few)
    replies = [
        Match(scorer, m.retrieved, m.profile, m.words, prompt.reply).bm25 if prompt.reply else 0 for m in matches
    ]
    unknown = (1 - few) * sum(prompt.whole.worth[term] for term, count in scorer.counts.items() if not count)
    unknown /= prompt.whole.total_worth + 4
    held_in_part = {key.partition(":")[0] for key in delivered} - delivered
    found = []
    for match, lead, reply_lead in zip(matches, overlap_leads, _leads(replies, is_rival, 1 - few), strict=True):
        profile, section, retrieved = match.profile, match.words.section, match.retrieved
        hash, overlap = snapshot.notes[section.path].hash, math.log1p(20 * match.overlap)
        short = min(max((6.2 - math.log(profile.length + 20)) / 1.2, 0), 1)
        commands = 100 * profile.commands / (profile.length + 300)
        features = Features(
            words=match.bm25,
            overlap=overlap,
            overlap_lead=lead,
            heading=_share_in(prompt.whole, match.words.heading, 6),
            same_code=bool(match.codes),
            only_code=max(map(scorer.rarity, match.codes)) if match.is_only_codes else 0,
            named=bool(retrieved.name) / retrieved.namesakes,
            numbered=bool(retrieved.number) / retrieved.namesakes,
            unknown_words=unknown,
            reply_lead=reply_lead,
            has_cues=bool(profile.cues),
            cue_words=match.cue[0],
            cued_overlap=overlap if profile.cues else 0,
            record=profile.genre == "record",
            spec=profile.genre == "spec",
            commands=commands,
            among_rules=profile.is_among_rules,
            in_a_series=profile.is_in_a_series,
            checklist=min(100 * profile.checkboxes / (profile.length + 300), 3),
            few_notes=few,
            repeat=hash in held_in_part and f"{hash}:{section.number}" not in delivered,
            short=short,
            short_overlap=short * overlap,
            short_overlap_lead=short * lead,
            short_unknown_words=short * unknown,
            short_commands=short * commands,
            short_few_notes=short * few,
            short_length=short * math.log1p(match.words.mass / 20),
            short_sentences=short * math.log1p(len(prompt.sentences)),
            short_file_names=short * match.worth(match.file_names) / (match.worth(match.shared) + 1),
            short_lone_word=short * bool(match.lone_word),
            short_bare_name=short * match.is_bare_name * (1 + few),  # a lack of rivals does not speak for it
            short_cue_words=short * match.cue[0],
            short_numbered=short * bool(retrieved.number) / retrieved.namesakes,
            **(_of_meaning(retrieval.meaning, match, short) if retrieval.meaning else {}),
        )
        found.append(Description(snapshot, section, features, match))
    return found


def _of_meaning(meaning: Meaning, match: Match, short: float) -> dict[str, float]:
    entry, column = match.retrieval.snapshot.notes[match.retrieved.path], meaning.columns.get(match.passage, 0)
    card = meaning.of_summary(entry.card) if entry.card else None
    cues = meaning.of_summary(entry.cues) if entry.cues else None
    return {
        "cosine": match.cosine,
        "close": max(match.cosine - _CLOSE, 0),
        "card": card[column] if card else match.cosine,
        "cue_meaning": cues[column] if cues else 0,
        "cued_cosine": match.cosine if cues else 0,
        "short_cosine": short * match.cosine,
        "short_cue_meaning": short * cues[column] if cues else 0,
    }


def _best_match(scorer: _Scorer, retrieved: Retrieved) -> Match:
    """Of all the note's sections that were found, against each passage."""
    retrieval, meaning, matches = scorer.retrieval, scorer.retrieval.meaning, []
    for section in retrieved.sections.values():
        profile = profile_of(retrieval.snapshot, section, retrieval.library.weights)
        words, cosines = profile.words(section), meaning.of_section(section) if meaning else []
        for passage in retrieval.passages:
            matches.append(match := Match(scorer, retrieved, profile, words, passage))
            if meaning and passage in meaning.columns:
                match.cosine = cosines[meaning.columns[passage]]
    return max(matches, key=lambda each: 0.1 * each.bm25 + 0.5 * each.overlap + each.cosine)


def _shared(passage: Passage, held: Counter[str]) -> set[str]:
    """`GitHub` is one shared word and not three, and `OPS-205` shares nothing with `OPS-204`."""
    shared = passage.worth.keys() & held.keys()
    for name, parts in passage.compounds.items() if shared else ():
        if name in held or (name in passage.identifiers and _has_digit(name)):
            shared -= parts
    return shared


def _overlap(passage: Passage, shared: set[str], words: SectionWords) -> float:
    """One shared word is chance and the second is evidence. Words that stand side by side in both count again."""
    worth = passage.worth
    each = [worth[term] for term in shared]
    pairs = [pair for pair in passage.pairs if shared.issuperset(pair)] if len(shared) > 1 else []
    paired = sum(min(worth[first], worth[second]) for first, second in pairs if (first, second) in words.pairs)
    return (sum(each) - 0.75 * max(each, default=0) + 0.75 * paired) / (passage.total_worth + 8)


def _share_in(passage: Passage, words: Iterable[str], damping: float) -> float:
    """How much of a heading or a cue the passage holds."""
    distinct = set(words)
    held = sum(passage.worth[term] for term in distinct if term in passage.worth)
    return held and held / (sum(map(passage.worth_of, distinct)) + damping)


def _leads(values: list[float], is_rival: list[bool], scale: float) -> list[float]:
    """How far each value stands above the best of the others."""
    best = heapq.nlargest(_RIVALS + 1, (at for at in range(len(values)) if is_rival[at]), key=values.__getitem__)
    return [
        scale * (value - sum([values[other] for other in best if other != at][:_RIVALS]) / _RIVALS)
        for at, value in enumerate(values)
    ]


def _has_digit(term: str) -> bool:
    return any(map(str.isdigit, term))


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
