"""What feedback does to a note's rank. It reorders notes that are near equal, and has no say at the gate."""

import math
from collections import defaultdict
from contextlib import suppress

from sidecar.errors import Refusal
from sidecar.index.snapshot import Snapshot
from sidecar.state import feedback
from sidecar.state.database import Database
from sidecar.state.feedback import Feedback

_MOST_SWAY = 0.1
REACH = 20
"""How far past a limit to look for a note that feedback lifts into it."""


class Ratings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached: dict[str, tuple[Snapshot, int, dict[str, float]]] = {}

    def factors(self, snapshot: Snapshot) -> dict[str, float]:
        """What to multiply a score by, for each note that has feedback. Search works on without the database."""
        key = snapshot.bundle.key
        if self._database.exists():
            with suppress(Refusal, OSError), self._database.read(patience=0.2) as db:
                version, cached = feedback.version(db, key), self._cached.get(key)
                if not cached or cached[0] is not snapshot or cached[1] != version:
                    nets = {path: net(each) for path, each in standing(snapshot, feedback.of_bundle(db, key)).items()}
                    factors = {path: 1 + _MOST_SWAY * math.tanh(total / 3) for path, total in nets.items()}
                    cached = self._cached[key] = snapshot, version, factors
                return cached[2]
        return {}


def standing(snapshot: Snapshot, given: list[Feedback]) -> dict[str, list[Feedback]]:
    """The feedback that still counts, by path. A complaint lapses when the body that it was about changes."""
    by_path = defaultdict(list)
    for each in given:
        entry = snapshot.notes.get(each.path)
        if entry and (each.signal == "positive" or each.body == str(entry.body)):
            by_path[each.path].append(each)
    return dict(by_path)


def net(given: list[Feedback]) -> int:
    return sum(1 if each.signal == "positive" else -1 for each in given)
