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
from sidecar.record import Record
from sidecar.state.queue import Feedback
from sidecar.state.stores import State

_MOST_SWAY = 0.1
REACH = 20
"""How far past a limit to look for a note that feedback lifts into it."""


class BundleRatings(Record):
    """By the path of each note that has any."""

    factors: dict[str, float]
    """What to multiply a score by."""
    misfires: dict[str, list[list[str]]]
    """The search terms of each prompt to which the note was not relevant."""
    disputed: dict[str, list[str]]
    """The reasons of the complaints that stand."""


class Ratings:
    """Gives ranking each bundle's feedback, which it reads again only after a change. It never raises."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._cached: dict[str, tuple[Snapshot, object, BundleRatings]] = {}

    def fork(self) -> "Ratings":
        """With a cache of its own."""
        return Ratings(self._state)

    def of(self, snapshot: Snapshot) -> BundleRatings:
        key, state = snapshot.bundle.key, self._state
        if state.exists():
            with suppress(Refusal, OSError):
                version = state.queue.feedback_version(key), state.deliveries.misfires_version(key)
                cached = self._cached.get(key)
                if not cached or cached[0] is not snapshot or cached[1] != version:
                    cached = self._cached[key] = snapshot, version, self._read(snapshot)
                return cached[2]
        return BundleRatings({}, {}, {})

    def _read(self, snapshot: Snapshot) -> BundleRatings:
        feedback = standing(snapshot, self._state.queue.feedback(snapshot.bundle.key))
        factors = {path: 1 + _MOST_SWAY * math.tanh(net(each) / 3) for path, each in feedback.items()}
        misfires: dict[str, list[list[str]]] = {}
        for each in self._state.deliveries.misfires(snapshot.bundle.key):
            misfires.setdefault(each.path, []).append(each.terms.split())
        complaints = {path: [e.reason or "" for e in said if e.signal == "negative"] for path, said in feedback.items()}
        return BundleRatings(factors, misfires, {path: each for path, each in complaints.items() if each})


def standing(snapshot: Snapshot, said: list[Feedback]) -> dict[str, list[Feedback]]:
    """The feedback that still counts, by path. A complaint lapses when it is settled, or when the note changes."""
    by_path: dict[str, list[Feedback]] = defaultdict(list)
    for each in said:
        entry = snapshot.notes.get(each.path)
        if each.signal == "settled":
            by_path[each.path] = [earlier for earlier in by_path[each.path] if earlier.signal == "positive"]
        elif entry and (each.signal == "positive" or each.body == str(entry.body)):
            by_path[each.path].append(each)
    return {path: each for path, each in by_path.items() if each}


def net(given: list[Feedback]) -> int:
    return sum(1 if each.signal == "positive" else -1 for each in given)


def likeness(prompt: Iterable[str], misfire: Iterable[str], weights: Weights) -> float:
    """From 0 to 1: the share of the one's search terms that the other has, times the same the other way round."""
    first, second = ({term: vocabulary.weight_in_prompts(term, weights) for term in each} for each in (prompt, misfire))
    shared = sum(first[term] for term in first.keys() & second.keys())
    return shared and shared**2 / (sum(first.values()) * sum(second.values()))
