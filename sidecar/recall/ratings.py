"""What feedback does to a note. Praise and complaints reorder notes that are near equal, and have no say at the gate.

"Not relevant" is another matter: it lowers the note's chance for prompts like the one that it was said of.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from sidecar.errors import Refusal
from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.vocabulary import Weights
from sidecar.notes import disputes
from sidecar.notes.disputes import Complaint
from sidecar.record import Record
from sidecar.state.deliveries import Misfire
from sidecar.state.queue import Feedback
from sidecar.state.stores import State

_MOST_SWAY = 0.1
REACH = 20
"""How far past a limit to look for a note that feedback lifts into it."""


class BundleRatings(Record):
    """What feedback says of one bundle's notes, by the path of each note that has any."""

    factors: dict[str, float]
    """What to multiply a score by."""
    misfires: dict[str, list[list[str]]]
    """The search terms of each prompt to which the note was not relevant."""
    complaints: dict[str, list[Complaint]]
    """The complaints that stand: those in the note's own mark, and then those that are only feedback."""
    disputed: dict[str, list[str]]
    """Their reasons."""


class _Cached(Record):
    """A bundle's ratings, with the snapshot and the version of the feedback that they were read from."""

    snapshot: Snapshot
    version: object
    ratings: BundleRatings


class Ratings:
    """Each bundle's feedback as ranking needs it, which is read again only after a change. It never raises."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._cached: dict[str, _Cached] = {}

    def fork(self) -> "Ratings":
        """Return a copy with a cache of its own."""
        return Ratings(self._state)

    def of(self, snapshot: Snapshot) -> BundleRatings:
        """Return the ratings of a bundle's notes. If the state cannot be read, only the notes' own marks count."""
        key = snapshot.bundle.key
        state = self._state
        if state.exists():
            with suppress(Refusal, OSError):
                version = (state.queue.feedback_version(key), state.deliveries.misfires_version(key))
                return self._at_version(snapshot, version)
        return self._at_version(snapshot, None)

    def _at_version(self, snapshot: Snapshot, version: object) -> BundleRatings:
        """Return the ratings for one version of the feedback. None stands for no feedback at all."""
        key = snapshot.bundle.key
        cached = self._cached.get(key)
        if not cached or cached.snapshot is not snapshot or cached.version != version:
            feedback = self._state.queue.feedback(key) if version else []
            misfires = self._state.deliveries.misfires(key) if version else []
            cached = _Cached(snapshot=snapshot, version=version, ratings=_rated(snapshot, feedback, misfires))
            self._cached[key] = cached
        return cached.ratings


def _rated(snapshot: Snapshot, feedback: list[Feedback], misfires: Iterable[Misfire]) -> BundleRatings:
    """Return what this feedback, and the notes' own marks, say of a bundle's notes."""
    complaints = _marked_complaints(snapshot, feedback)
    factors = {}
    for path, given in standing(snapshot, feedback).items():
        factors[path] = 1 + _MOST_SWAY * math.tanh(net(given) / 3)
        marked_ids = {complaint.id for complaint in complaints.get(path, ())}
        given_complaints = [_complaint_in(rating) for rating in given if rating.signal == "negative"]
        for complaint in given_complaints:
            if complaint.id not in marked_ids:
                complaints.setdefault(path, []).append(complaint)
    terms_by_path: dict[str, list[list[str]]] = {}
    for misfire in misfires:
        terms_by_path.setdefault(misfire.path, []).append(misfire.terms.split())
    disputed = {path: [complaint.reason for complaint in complaints[path]] for path in complaints}
    return BundleRatings(factors=factors, misfires=terms_by_path, complaints=complaints, disputed=disputed)


def _marked_complaints(snapshot: Snapshot, feedback: list[Feedback]) -> dict[str, list[Complaint]]:
    """Return the complaints in the notes' own marks that no feedback has settled, by path."""
    settled = {id for rating in feedback if rating.signal == "settled" for id in rating.body.split()}
    by_path: dict[str, list[Complaint]] = {}
    for path, facts in snapshot.facts.items():
        for complaint in facts.mark.complaints:
            if complaint.id not in settled:
                by_path.setdefault(path, []).append(complaint)
    return by_path


def _complaint_in(feedback: Feedback) -> Complaint:
    reason = feedback.reason or ""
    return Complaint(id=disputes.id_of(feedback.at, reason), reason=reason)


def standing(snapshot: Snapshot, given: list[Feedback]) -> dict[str, list[Feedback]]:
    """Return the feedback that still counts, by path. A complaint lapses when it is settled, or the note changes."""
    by_path: dict[str, list[Feedback]] = defaultdict(list)
    for feedback in given:
        path = feedback.path
        entry = snapshot.notes.get(path)
        if feedback.signal == "settled":
            by_path[path] = [earlier for earlier in by_path[path] if earlier.signal == "positive"]
        elif entry:
            is_note_unchanged = feedback.body == str(entry.body)
            is_settled_in_note = entry.facts and _complaint_in(feedback).id in entry.facts.mark.settled
            if feedback.signal == "positive" or (is_note_unchanged and not is_settled_in_note):
                by_path[path].append(feedback)
    return {path: kept for path, kept in by_path.items() if kept}


def net(given: list[Feedback]) -> int:
    """Return the count of praise less the count of complaints."""
    return sum(1 if feedback.signal == "positive" else -1 for feedback in given)


def likeness(prompt: Iterable[str], misfire: Iterable[str], weights: Weights) -> float:
    """Return how alike the search terms of two prompts are, from 0 to 1.

    It is the share of the one's weight that the other has, times the same the other way round.
    """
    first = {term: vocabulary.weight_in_prompts(term, weights) for term in prompt}
    second = {term: vocabulary.weight_in_prompts(term, weights) for term in misfire}
    shared = sum(first[term] for term in first.keys() & second.keys())
    if not shared:
        return 0
    return shared**2 / (sum(first.values()) * sum(second.values()))
