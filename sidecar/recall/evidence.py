"""Why a note was, or was not, good enough for a prompt, in the words that the person typed."""

import math
from collections.abc import Iterator
from typing import Literal

from sidecar.recall.gate import Candidate, as_passing_mention
from sidecar.recall.matching import Match
from sidecar.record import Record

Rule = Literal["words", "meaning", "runner_up", "identifier", "title", "trigger", "path", "command"]

_MOST_WORDS = 12
_LEAST_EFFECT = 0.15

FACTORS = {
    "words": ("words", "overlap", "overlap_among_many", "overlap_margin", "short_cover", "only_code"),
    "heading": ("heading",),
    "name": ("named", "numbered"),
    "meaning": ("cosine", "card"),
    "cues": ("cue_words", "cue_meaning", "cued_overlap", "cued_cosine"),
    "reply": ("reply_margin",),
    "rule": ("commands", "rule"),
    "work_log": ("work_log",),
    "short": ("short",),
    "other_words": ("unknown_words",),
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
    """Return what the verdict on a candidate rests on."""
    match = candidate.description.match
    trigger = candidate.trigger
    meaning = match.retrieval.meaning
    is_about_a_sentence = not trigger and match.passage is not match.retrieval.prompt.whole
    factors = sorted(_factors(candidate), key=lambda factor: -abs(factor.effect)) if with_factors else []
    return Evidence(
        rule=trigger.rule if trigger else _rule(match),
        score=1 if trigger else round(candidate.chance, 4),
        threshold=round(candidate.threshold, 4),
        matched=(trigger.matched,) if trigger else _matched_words(match),
        sentence=match.passage.text if is_about_a_sentence else None,
        cosine=round(meaning.plain_cosine(match.words.section, match.passage), 4) if meaning else None,
        chance=round(candidate.chance, 4),
        factors=tuple(factors),
    )


def _rule(match: Match) -> Rule:
    if match.retrieved.name or match.retrieved.number:
        return "title"
    if match.codes:
        return "identifier"
    return "meaning" if match.retrieval.meaning else "words"


def _matched_words(match: Match) -> tuple[str, ...]:
    words = filter(None, [match.retrieved.name, match.retrieved.number, *match.telling_words])
    return tuple(dict.fromkeys(words))[:_MOST_WORDS]


def _factors(candidate: Candidate) -> Iterator[Factor]:
    for name, (raised, lowered) in _wordings(candidate.description.match).items():
        effect = candidate.fit.effect(candidate.description.features, FACTORS[name])
        if abs(effect) >= _LEAST_EFFECT:
            yield Factor(name=name, effect=round(effect, 2), text=raised if effect > 0 else lowered)
    description = candidate.description
    if description.is_passing_mention and candidate.chance == as_passing_mention(1, candidate.threshold):
        effect = math.log(candidate.chance / candidate.fit.chance(description.features))
        word = ", ".join(description.match.passage.typed(filter(None, [description.match.lone_word])))
        yield Factor(name="lone_word", effect=round(effect, 2), text=f"it only mentions {word}, in passing")
    if candidate.misfire:
        effect = math.log(max(1 - candidate.misfire, 0.001))
        yield Factor(
            name="feedback", effect=round(effect, 2), text="it was marked not relevant to a prompt like this one"
        )


def _wordings(match: Match) -> dict[str, tuple[str, str]]:
    """Return what to say of each factor when it raises the chance, and when it lowers it."""
    whole = match.retrieval.prompt.whole
    profile = match.profile
    shared = ", ".join(match.telling_words[:_MOST_WORDS])
    heading_words = ", ".join(whole.typed(match.words.heading & whole.prompt_weights.keys()))
    cue_share, cue = match.best_cue

    words = f"it shares {shared}" if shared else "other notes fit the prompt's words no better"
    heading = f"its title or heading has {heading_words}"
    name = f"the prompt names it: {match.retrieved.name or match.retrieved.number}"
    cues = f'its cue "{cue}" is like the prompt' if cue_share else "its cues are near in meaning"
    rule = "it reads like a rule" if profile.commands else "it is a rule, or is kept among rules or memories"
    work_log = "it looks like a task or a work log"
    if profile.genre in ("record", "spec"):
        work_log = f"its genre is {profile.genre}"
    return {
        "words": (words, "other notes share more of the prompt's words"),
        "heading": (heading, heading),
        "name": (name, name),
        "meaning": ("it is near in meaning", "it is far in meaning"),
        "cues": (cues, "its cues are unlike the prompt"),
        "reply": ("it fits the agent's last reply", "other notes fit the agent's last reply better"),
        "rule": (rule, rule),
        "work_log": (work_log, work_log),
        "short": ("it is short", "a short note has to match closely"),
        "other_words": ("the rest of the prompt is in no note", "much of the prompt is in no note"),
    }
