"""Step two of the gate: each note that came near a prompt, described by numbers that mean the same in any bundle.

No feature decides anything. `fitting/fit.py` learns what each is worth, so refit after changing one.
"""

import heapq
import math

from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Document
from sidecar.recall.matching import Match, Matcher
from sidecar.recall.retrieval import Retrieval
from sidecar.record import Record

_RIVALS = 5
"""How many of the best other notes a note is compared with."""
_FEW_NOTES = 8
"""Up to this many other notes, a comparison with the rest of the bundle counts only in part."""
_LIKE_A_CUE = 0.3
"""The share of a cue from which a prompt is like it."""
_SAME_MEANING = 0.45
"""The cosine from which two texts nearly say the same."""


class Features(Record):
    """The numbers that describe one note for one prompt.

    Zero is always "nothing to say", so a weight times a value is what that feature did to the odds.
    """

    # How the prompt's words meet the note's.
    words: float
    """BM25 of the section, over the root of how much the passage says."""
    overlap: float
    """The share of the passage that the section holds, on a log scale."""
    overlap_among_many: float
    """`overlap` times the log of the number of notes."""
    overlap_margin: float
    """How far that share stands above those of the best other notes."""
    heading: float
    """The share of the note's title and the section's heading that the prompt holds."""
    only_code: float
    """A ticket, version or error code that few notes hold is all that the prompt says."""
    named: float
    """The prompt holds the note's file name."""
    numbered: float
    """The prompt holds the number that begins the note's name."""
    unknown_words: float
    """The share of the prompt that no note of the bundle holds."""
    reply_margin: float
    """How much better than the other notes it fits the agent's last reply."""
    # Its cues.
    cue_words: float
    """The share of its best cue that the prompt holds."""
    cued_overlap: float
    """`overlap` again if it has cues, which take over some of the text's say."""
    # What kind of text it is.
    commands: float
    """How thick it is with words such as "always" and "never"."""
    rule: float
    """Its genre is `rule`, or it lies where people keep rules."""
    work_log: float
    """Its genre is `record` or `spec`, or its name begins with a number."""
    short: float
    """1 up to about 130 terms, and 0 from about 470."""
    short_cover: float
    """The square of the share of the passage that a short note holds. Holding most of it is no chance."""
    # With the model.
    cosine: float = 0
    """The section's cosine to the passage, less its cosine to everyday prompts."""
    card: float = 0
    """The same for the note as a whole: its name, title and opening."""
    cue_meaning: float = 0
    """The same for the mean of its cues."""
    cued_cosine: float = 0
    """`cosine` again if it has cues."""


class Description(Record):
    """A note's best section for a prompt, with its features and the match that they were read from."""

    snapshot: Snapshot
    section: Document
    features: Features
    match: Match

    @property
    def is_generic(self) -> bool:
        """Whether the section is a placeholder, such as "test problem, test resolution"."""
        return self.match.profile.is_too_generic(self.section)

    @property
    def is_whole_match(self) -> bool:
        """Whether the prompt points at the note as a whole, by a cue or by its name, and at no section of it."""
        if self.match.retrieved.cue:
            return True
        return self._is_pointed_at and not self.match.points_at_section

    @property
    def is_passing_mention(self) -> bool:
        """Whether all that speaks for a short note is one word that it mentions in passing, such as a file's name."""
        features = self.features
        has_more = self._is_pointed_at or features.commands or features.cosine >= _SAME_MEANING
        return features.short > 0.5 and not has_more and bool(self.match.lone_word)

    @property
    def _is_pointed_at(self) -> bool:
        """Whether the prompt names the note, or is like one of its cues."""
        features = self.features
        is_like_a_cue = features.cue_words >= _LIKE_A_CUE or features.cue_meaning > max(features.cosine, _LIKE_A_CUE)
        return bool(features.named or features.numbered) or is_like_a_cue


def describe(retrieval: Retrieval) -> list[Description]:
    """Return a description of each note that was retrieved."""
    snapshot = retrieval.snapshot
    matcher = Matcher(retrieval)
    matches = [matcher.best_match(retrieved) for retrieved in retrieval.notes.values() if retrieved.sections]
    if not matches:
        return []
    crowd = min((len(snapshot.notes) - 1) / _FEW_NOTES, 1)
    is_rival = [retrieval.is_deliverable(match.retrieved.path) for match in matches]
    overlap_margins = _margins([match.overlap for match in matches], is_rival)
    reply_margins = _margins([matcher.fit_to_reply(match) for match in matches], is_rival)
    unknown_words = _unknown_share(retrieval, matcher)
    descriptions = []
    for match, overlap_margin, reply_margin in zip(matches, overlap_margins, reply_margins, strict=True):
        features = _features_of(
            match,
            matcher,
            overlap_margin=crowd * overlap_margin,
            reply_margin=crowd * reply_margin,
            unknown_words=crowd * unknown_words,
        )
        descriptions.append(Description(snapshot=snapshot, section=match.words.section, features=features, match=match))
    return descriptions


def _features_of(
    match: Match, matcher: Matcher, overlap_margin: float, reply_margin: float, unknown_words: float
) -> Features:
    """Return the features of one match, given those that depend on the rest of the bundle."""
    profile = match.profile
    retrieved = match.retrieved
    overlap = math.log1p(20 * match.overlap)
    short = min(max((6.2 - math.log(profile.length + 20)) / 1.2, 0), 1)
    cue_share, _ = match.best_cue
    card, cue_meaning = _summary_cosines(match)
    return Features(
        words=match.bm25,
        overlap=overlap,
        overlap_among_many=overlap * math.log(len(match.retrieval.snapshot.notes)),
        overlap_margin=overlap_margin,
        heading=match.heading_share,
        only_code=max(map(matcher.rarity, match.codes)) if match.is_only_codes else 0,
        named=bool(retrieved.name) / retrieved.namesakes,
        numbered=bool(retrieved.number) / retrieved.namesakes,
        unknown_words=unknown_words,
        reply_margin=reply_margin,
        cue_words=cue_share,
        cued_overlap=overlap if profile.cues else 0,
        commands=100 * profile.commands / (profile.length + 300),
        rule=profile.is_rule,
        work_log=profile.is_work_log,
        short=short,
        short_cover=short * match.overlap**2,
        cosine=match.cosine,
        card=match.cosine if card is None else card,
        cue_meaning=cue_meaning or 0,
        cued_cosine=0 if cue_meaning is None else match.cosine,
    )


def _summary_cosines(match: Match) -> tuple[float | None, float | None]:
    """Return the passage's cosines to the note's card and to its cues. Each is None where there is no such vector."""
    meaning = match.retrieval.meaning
    if not meaning:
        return None, None
    entry = match.retrieval.snapshot.notes[match.retrieved.path]
    return meaning.of_summary(entry.card, match.passage), meaning.of_summary(entry.cues, match.passage)


def _unknown_share(retrieval: Retrieval, matcher: Matcher) -> float:
    """Return the share of the prompt that no note of the bundle holds."""
    whole = retrieval.prompt.whole
    unknown = sum(whole.prompt_weights[term] for term, count in matcher.section_counts.items() if not count)
    return unknown / (whole.total_prompt_weight + 4)


def _margins(values: list[float], is_rival: list[bool]) -> list[float]:
    """Return how far each value stands above the mean of the best rivals' values."""
    rivals = [place for place in range(len(values)) if is_rival[place]]
    best = heapq.nlargest(_RIVALS + 1, rivals, key=values.__getitem__)
    margins = []
    for place, value in enumerate(values):
        others = [values[rival] for rival in best if rival != place]
        margins.append(value - sum(others[:_RIVALS]) / _RIVALS)
    return margins
