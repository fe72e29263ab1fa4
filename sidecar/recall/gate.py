"""The gate: retrieve, describe, score, decide. A note that comes near a prompt is delivered, led to or left out.

`retrieval` finds the notes that come near, and `features` describes each. One logistic function, fitted by
`fitting/fit.py`, turns a description into the chance that the note is needed. Over one threshold the note is
delivered, and over a lower one it merits a lead. Only the triggers and cues that its author wrote go around this.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_SMALL_BUNDLE = 16
_SMALL_BUNDLE_LEEWAY = 2.0
"""What a bundle of one note takes off the log of the odds that it needs. It falls to 0 at `_SMALL_BUNDLE`.

A session gets a note once, so a few notes can do little harm, and a note has few rivals to stand out from.
"""
_PASSING_MENTION = 0.9
"""The most chance that a passing mention has, as a share of the chance that it would need."""


class Thresholds(Record):
    """The chances that a note needs, at one eagerness."""

    long: float
    """To be delivered, if it is long."""
    short: float
    """To be delivered, if it is short. It is lower, since a wrong note of two lines costs the agent little."""
    lead: float
    """To merit a lead."""

    def to_deliver(self, shortness: float, bundle_size: int) -> float:
        """Return the chance that a note needs to be delivered, given its feature `short`."""
        needed = shortness * _log_odds(self.short) + (1 - shortness) * _log_odds(self.long)
        smallness = max(1 - math.log(bundle_size, _SMALL_BUNDLE), 0)
        return _chance(needed - _SMALL_BUNDLE_LEEWAY * smallness)


def _log_odds(chance: float) -> float:
    return math.log(chance / (1 - chance))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(min(-log_odds, 100)))


def as_passing_mention(chance: float, threshold: float) -> float:
    """Return the chance of a note that only mentions a word of the prompt, which is enough for a lead at most."""
    return _PASSING_MENTION * threshold if chance >= threshold else chance


class Fit(Record):
    """The fitted function for one mode."""

    intercept: float
    weights: Features
    thresholds: dict[Eagerness, Thresholds]

    def chance(self, features: Features) -> float:
        """Return the chance that a note with these features bears on the prompt."""
        return _chance(self.intercept + sum(map(mul, astuple(self.weights), astuple(features))))

    def effect(self, features: Features, names: Iterable[str]) -> float:
        """Return what the named features add to the log of the odds."""
        return float(sum(getattr(features, name) * getattr(self.weights, name) for name in names))


class Fits(Record):
    """The fitted functions for words alone and for the embedding model."""

    lexical: Fit
    with_model: Fit


class Candidate(Record):
    """A note that came near a prompt, and the verdict on it."""

    description: Description
    fit: Fit
    chance: float
    threshold: float
    lead_threshold: float
    score: float
    """The chance as praise and complaints sway it. It orders the candidates, and lets none through."""
    reason: Reason | None
    """Why it is not delivered."""
    trigger: Trigger | None
    """The keyword, path or cue of the note that the prompt met."""
    misfire: float
    """How like a prompt this one is to which the note was said not to be relevant, from 0 to 1."""
    is_disputed: bool
    is_whole_match: bool
    """Whether the note matched as a whole, by a cue or by its name. Its section is then its opening."""

    @property
    def merits_lead(self) -> bool:
        """Whether the note is worth naming in one line, should it not be delivered."""
        if self.reason == Reason.BELOW_THRESHOLD:
            return self.chance >= self.lead_threshold and not self.description.is_generic
        return self.reason in (None, Reason.OVER_LIMIT)


@cache
def fits() -> Fits:
    """Return the fitted functions that ship in the package."""
    return msgspec.json.decode(COEFFICIENTS.read_bytes(), type=Fits)


def candidates(
    library: Library,
    snapshots: list[Snapshot],
    prompt: Prompt,
    limit: int,
    files: Sequence[str] = (),
    is_loaded: Callable[[Candidate], bool] | None = None,
) -> list[Candidate]:
    """Return the notes that pass, best first, and then those that are worth explaining.

    Each bundle is judged alone, so that one never silences another.
    """
    found: list[Candidate] = []
    for snapshot in snapshots:
        if snapshot.reader.size:
            found += _judge_bundle(library, snapshot, prompt, limit, files)
    found.sort(key=lambda candidate: (not candidate.trigger, -candidate.score, -candidate.chance))
    found = _without_repeats(found, is_loaded)
    passed = [candidate for candidate in found if not candidate.reason]
    # The cut comes before a session's earlier deliveries are taken out, so asking again never digs up weaker notes.
    cut = [replace(candidate, reason=Reason.OVER_LIMIT) for candidate in passed[limit : limit + _MOST_WITHHELD]]
    return passed[:limit] + cut + _worth_explaining(found)


def _worth_explaining(found: list[Candidate]) -> list[Candidate]:
    """Return the best of the withheld candidates."""
    withheld = []
    has_nearest_miss = False
    for candidate in found:
        is_miss = candidate.reason == Reason.BELOW_THRESHOLD
        is_hopeless = is_miss and has_nearest_miss and candidate.chance < _LEAST_LISTED
        if candidate.reason and not is_hopeless:
            withheld.append(candidate)
        has_nearest_miss = has_nearest_miss or is_miss
    # Repeats go last, so that they crowd out no note that merits a lead.
    withheld.sort(key=lambda candidate: candidate.reason in (Reason.DUPLICATE, Reason.ALREADY_LOADED))
    return withheld[:_MOST_WITHHELD]


def _without_repeats(found: list[Candidate], is_loaded: Callable[[Candidate], bool] | None) -> list[Candidate]:
    """Return the candidates in their order, with a reason on each that the agent has or that copies a better one."""
    judged = list(found)
    reasons: dict[int, Reason] = {}
    # A copy that passes speaks for the rest, even where a copy that does not pass has the higher score.
    for place, candidate in sorted(enumerate(found), key=lambda placed: bool(placed[1].reason)):
        if not candidate.merits_lead:
            continue
        snapshot = candidate.description.snapshot
        path = candidate.description.section.path
        reason = reasons.get(snapshot.notes[path].copy)
        if not reason and is_loaded and is_loaded(candidate):
            reason = Reason.ALREADY_LOADED
        if reason:
            judged[place] = replace(candidate, reason=reason)
        for twin in (path, *snapshot.twins.get(path, ())):
            reasons.setdefault(snapshot.notes[twin].copy, reason or Reason.DUPLICATE)
    return judged


def _judge_bundle(
    library: Library, snapshot: Snapshot, prompt: Prompt, limit: int, files: Sequence[str]
) -> Iterator[Candidate]:
    """Yield a verdict on each note of one bundle that comes near the prompt."""
    rated = library.ratings.of(snapshot)
    triggered: dict[str, Trigger] = {}
    if snapshot.facts:
        triggered = triggers.of(snapshot).matching(prompt.text, files, library.weights, library.config.root)
    spare = max(limit - _USUAL_LIMIT, 0)
    if rated.factors:
        spare += ratings.REACH
    retrieval = Retrieval(library, snapshot, prompt, triggered, spare)
    fit = fits().with_model if retrieval.meaning else fits().lexical
    thresholds = fit.thresholds[library.config.settings.injection.eagerness]
    searched = search_terms(prompt.text, library.weights) if rated.misfires else []
    for description in describe(retrieval):
        path = description.section.path
        likenesses = [ratings.likeness(searched, earlier, library.weights) for earlier in rated.misfires.get(path, ())]
        misfire = max(likenesses, default=0)
        chance = fit.chance(description.features) * (1 - misfire)
        threshold = thresholds.to_deliver(description.features.short, len(snapshot.notes))
        if description.is_passing_mention:
            chance = as_passing_mention(chance, threshold)
        trigger = triggered.get(path) or _cue_trigger(description)
        shown = _at_opening(library, description) if description.is_whole_match else description
        passes = bool(trigger) or chance >= threshold
        yield Candidate(
            description=shown,
            fit=fit,
            chance=chance,
            threshold=threshold,
            lead_threshold=thresholds.lead,
            score=(1 if trigger else chance) * rated.factors.get(path, 1),
            reason=_reason(library, shown, passes, is_triggered=path in triggered),
            trigger=trigger,
            misfire=misfire,
            is_disputed=path in rated.disputed,
            is_whole_match=description.is_whole_match,
        )


def _cue_trigger(description: Description) -> Trigger | None:
    """Return the note's cue as a trigger, if the prompt is that cue."""
    cue = description.match.retrieved.cue
    return Trigger("trigger", cue) if cue else None


def _at_opening(library: Library, description: Description) -> Description:
    """Return the description with the note's first section in place of its best one, unless that is withheld."""
    first = description.match.profile.first
    if library.eligibility.section_reason(description.snapshot, first):
        return description
    return replace(description, section=first)


def _reason(library: Library, description: Description, passes: bool, is_triggered: bool) -> Reason | None:
    """Return why a note is not delivered, if there is a reason."""
    barred = library.eligibility.section_reason(description.snapshot, description.section)
    if barred:
        return barred
    if not passes:
        return Reason.BELOW_THRESHOLD
    if description.is_generic and not is_triggered:
        return Reason.TOO_GENERIC
    return None
