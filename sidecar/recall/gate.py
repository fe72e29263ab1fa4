"""The gate: retrieve, describe, score, decide. It gives a prompt the notes that it needs, or none.

`retrieval` finds the notes that come near, and `features` describes each. One logistic function, fitted by
`fitting/fit.py`, turns a description into the chance that the note is needed, and one threshold decides.
Only the triggers that a note's author wrote go around it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import mul
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from sidecar.config.settings import Eagerness
from sidecar.index.catalog import Snapshot
from sidecar.notes.reasons import Reason
from sidecar.recall import ratings, triggers
from sidecar.recall.features import Description, Features, describe
from sidecar.recall.library import Library
from sidecar.recall.prompt import Prompt, search_terms
from sidecar.recall.retrieval import Retrieval
from sidecar.recall.triggers import Trigger
from sidecar.record import Record

COEFFICIENTS = Path(__file__).with_name("coefficients.json")
_MOST_WITHHELD = 10
_LEAST_LISTED = 0.05
"""A note with less of a chance is not worth explaining, unless it is the nearest miss."""
_USUAL_LIMIT = 3


class Fit(Record):
    """The fitted function for one mode."""

    intercept: float
    weights: Features
    thresholds: dict[Eagerness, float]

    def chance(self, features: Features) -> float:
        odds = self.intercept + sum(map(mul, astuple(self.weights), astuple(features)))
        return 1 / (1 + math.exp(min(-odds, 100)))


class Fits(Record):
    lexical: Fit
    with_model: Fit


class Candidate(Record):
    """A note that came near a prompt, and the verdict on it."""

    description: Description
    fit: Fit
    chance: float
    threshold: float
    score: float
    """The chance as praise and complaints sway it. It orders the candidates, and lets none through."""
    reason: Reason | None
    trigger: Trigger | None
    misfire: float
    """How like a prompt this one is to which the note was said not to be relevant, from 0 to 1."""

    @property
    def merits_lead(self) -> bool:
        """Whether the note is worth naming in one line, should it not be delivered."""
        may_be_given = self.reason in (None, Reason.BELOW_THRESHOLD, Reason.OVER_LIMIT)
        return may_be_given and not self.description.is_generic and (bool(self.trigger) or self.chance >= 0.3)

    @property
    def is_whole_match(self) -> bool:
        """Whether the note matched as a whole, by a cue or by its name. Its section is then its opening."""
        retrieved = self.description.match.retrieved
        return bool(retrieved.name or retrieved.number) and self.description.section.number == 0


@cache
def fits() -> Fits:
    return msgspec.json.decode(COEFFICIENTS.read_bytes(), type=Fits)


def candidates(
    library: Library,
    snapshots: list[Snapshot],
    prompt: Prompt,
    limit: int,
    files: Sequence[str] = (),
    delivered: frozenset[str] = frozenset(),
    is_loaded: Callable[[Candidate], bool] | None = None,
) -> list[Candidate]:
    """Triggered notes first, then the best first. Each bundle is judged alone, so that one never silences another."""
    found = [
        each
        for snapshot in snapshots
        if snapshot.reader.size
        for each in _judge(library, snapshot, prompt, limit, files, delivered)
    ]
    passed: list[Candidate] = []
    withheld: list[Candidate] = []
    found.sort(key=lambda candidate: (not candidate.trigger, -candidate.score, -candidate.chance))
    for candidate in _without_repeats(found, is_loaded):
        (withheld if candidate.reason else passed).append(candidate)
    # The cut comes before a session's earlier deliveries are taken out, so asking again never digs up weaker notes.
    cut = [replace(each, reason=Reason.OVER_LIMIT) for each in passed[limit:]]
    misses = [each for each in withheld if each.reason == Reason.BELOW_THRESHOLD]
    hopeless = {id(each) for each in misses[1:] if each.chance < _LEAST_LISTED}
    withheld = [each for each in withheld if id(each) not in hopeless]
    # Repeats go last, so that they crowd out no note that merits a lead.
    withheld.sort(key=lambda candidate: candidate.reason in (Reason.DUPLICATE, Reason.ALREADY_LOADED))
    return passed[:limit] + cut[:_MOST_WITHHELD] + withheld[:_MOST_WITHHELD]


def _without_repeats(found: list[Candidate], is_loaded: Callable[[Candidate], bool] | None) -> list[Candidate]:
    """Return the candidates in their order, with a reason on each that the agent has or that copies a better one."""
    judged = list(found)
    reasons: dict[int, Reason] = {}
    # A copy that passes speaks for the rest, even where a copy that does not pass has the higher score.
    for place, candidate in sorted(enumerate(found), key=lambda placed: bool(placed[1].reason)):
        if candidate.reason and not candidate.merits_lead:
            continue
        snapshot = candidate.description.snapshot
        path = candidate.description.section.path
        copy = snapshot.notes[path].copy
        reason = reasons.get(copy)
        if not reason and is_loaded and is_loaded(candidate):
            reason = Reason.ALREADY_LOADED
        if reason:
            judged[place] = replace(candidate, reason=reason)
        for twin in (path, *snapshot.twins.get(path, ())):
            reasons.setdefault(snapshot.notes[twin].copy, reason or Reason.DUPLICATE)
    return judged


def _judge(
    library: Library, snapshot: Snapshot, prompt: Prompt, limit: int, files: Sequence[str], delivered: frozenset[str]
) -> Iterator[Candidate]:
    rated = library.ratings.of(snapshot)
    triggered = triggers.of(snapshot).matching(prompt.text, files, library.weights, library.config.root)
    spare = max(limit - _USUAL_LIMIT, 0) + (ratings.REACH if rated.factors else 0)
    retrieval = Retrieval(library, snapshot, prompt, triggered, spare)
    fit = fits().with_model if retrieval.meaning else fits().lexical
    threshold = fit.thresholds[library.config.settings.injection.eagerness]
    searched = search_terms(prompt.text, library.weights) if rated.misfires else []
    for description in describe(retrieval, delivered):
        path = description.section.path
        likenesses = (ratings.likeness(searched, each, library.weights) for each in rated.misfires.get(path, ()))
        misfire, trigger = max(likenesses, default=0), triggered.get(path)
        chance = fit.chance(description.features) * (1 - misfire)
        reason = library.eligibility.section_reason(snapshot, description.section)
        if not (reason or trigger) and chance < threshold:
            reason = Reason.BELOW_THRESHOLD
        elif not (reason or trigger) and description.is_generic:
            reason = Reason.TOO_GENERIC
        score = (1 if trigger else chance) * rated.factors.get(path, 1)
        yield Candidate(description, fit, chance, threshold, score, reason, trigger, misfire)
