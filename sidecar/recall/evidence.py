"""Why a note was, or was not, good enough for a prompt, in the words that the person typed."""

import math
from collections.abc import Iterator
from typing import Literal

from sidecar.recall.gate import Candidate
from sidecar.record import Record

Rule = Literal["words", "meaning", "runner_up", "identifier", "title", "trigger", "path", "command"]

_MOST_WORDS = 12
_LEAST_EFFECT = 0.15

FACTORS = {
    "words": "words overlap overlap_lead same_code only_code cued_overlap short_overlap short_overlap_lead",
    "heading": "heading",
    "name": "named numbered short_numbered",
    "file_name": "short_file_names",
    "lone_word": "short_lone_word short_bare_name",
    "meaning": "cosine close card cued_cosine short_cosine",
    "cues": "has_cues cue_words cue_meaning short_cue_words short_cue_meaning",
    "reply": "reply_lead",
    "rule": "commands short_commands among_rules",
    "genre": "record spec",
    "work_log": "in_a_series checklist",
    "short": "short short_length",
    "long_prompt": "short_sentences",
    "other_words": "unknown_words short_unknown_words",
    "few_notes": "few_notes short_few_notes",
    "repeat": "repeat",
}
"""The features that are explained together. One alone can mislead, since related features offset each other."""


class Factor(Record):
    """One thing that raised or lowered a note's chance."""

    name: str
    effect: float
    """What it added to the log of the odds. Each 0.7 doubles them."""
    text: str


class Evidence(Record):
    rule: Rule
    """What the verdict rests on most."""
    score: float
    """The chance, or 1 for a trigger."""
    threshold: float
    matched: tuple[str, ...]
    """The prompt's words that the note holds, or else the phrase or file that it matched."""
    sentence: str | None = None
    """The part of the prompt that fitted best, if that was not the whole."""
    cosine: float | None = None
    chance: float | None = None
    """That the note is needed, from 0 to 1."""
    factors: tuple[Factor, ...] = ()
    """The strongest first. Only `context/explain` fills it."""

    @property
    def passes(self) -> bool:
        return self.score >= self.threshold


def evidence_of(candidate: Candidate, with_factors: bool) -> Evidence:
    match, trigger = candidate.description.match, candidate.trigger
    meaning, retrieved = match.retrieval.meaning, match.retrieved
    matched = [*filter(None, [retrieved.name, retrieved.number]), *match.telling_words]
    rule: Rule = "title" if retrieved.name or retrieved.number else "identifier" if match.codes else "words"
    factors = sorted(_factors(candidate), key=lambda each: -abs(each.effect)) if with_factors else []
    return Evidence(
        trigger.rule if trigger else "meaning" if meaning and rule == "words" else rule,
        1 if trigger else round(candidate.chance, 4),
        candidate.threshold,
        (trigger.matched,) if trigger else tuple(dict.fromkeys(matched))[:_MOST_WORDS],
        None if trigger or match.passage is match.retrieval.prompt.whole else match.passage.text,
        round(meaning.plain_cosine(match.words.section, match.passage), 4) if meaning else None,
        round(candidate.chance, 4),
        tuple(factors),
    )


def _factors(candidate: Candidate) -> Iterator[Factor]:
    features, weights = candidate.description.features, candidate.fit.weights
    for name, wording in _wordings(candidate).items():
        raised, lowered = (wording, wording) if isinstance(wording, str) else wording
        effect = sum(getattr(features, each) * getattr(weights, each) for each in FACTORS[name].split())
        if abs(effect) >= _LEAST_EFFECT:
            yield Factor(name, round(effect, 2), raised if effect > 0 else lowered)
    if candidate.misfire:
        effect = math.log(max(1 - candidate.misfire, 0.001))
        yield Factor("feedback", round(effect, 2), "it was marked not relevant to a prompt like this one")


def _wordings(candidate: Candidate) -> dict[str, str | tuple[str, str]]:
    """What to say of each factor. A pair is for when it raises the chance and when it lowers it."""
    match = candidate.description.match
    whole, profile = match.retrieval.prompt.whole, match.profile
    shared = ", ".join(match.telling_words[:_MOST_WORDS])
    heading = ", ".join(whole.typed(match.words.heading & whole.worth.keys()))
    files = ", ".join(match.passage.typed(match.file_names))
    share, cue = match.cue
    return {
        "words": (
            f"it shares {shared}" if shared else "other notes fit the prompt's words no better",
            "other notes share more of the prompt's words",
        ),
        "heading": f"its title or heading has {heading}",
        "name": f"the prompt names it: {match.retrieved.name or match.retrieved.number}",
        "file_name": f"it only mentions {files}",
        "lone_word": f"it only mentions {', '.join(match.passage.typed(match.lone_word))}",
        "meaning": ("it is near in meaning", "it is far in meaning"),
        "cues": (f'its cue "{cue}" is like the prompt' if share else "it has cues", "its cues are unlike the prompt"),
        "reply": ("it fits the agent's last reply", "other notes fit the agent's last reply better"),
        "rule": "it reads like a rule" if profile.commands else "it is kept among rules or memories",
        "genre": f"its genre is {profile.genre}",
        "work_log": "it looks like a task or a work log",
        "short": ("it is short", "a short note has to match closely"),
        "long_prompt": "the prompt has many sentences, so some match by chance",
        "other_words": (
            "the rest of the prompt is in no note, so this match stands out",
            "much of the prompt is in no note",
        ),
        "few_notes": "the bundle has few notes to compare it with",
        "repeat": "the session already has another part of it",
    }
