"""Every configured bundle with its index, and what ranking needs beside them."""

import threading
from collections.abc import Callable
from typing import TypeVar

from sidecar.caller import NOBODY, Caller
from sidecar.clock import Clock
from sidecar.config.load import Config
from sidecar.index import vocabulary
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Damaged
from sidecar.index.index import Index
from sidecar.index.semantic import SemanticSearch
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes.bundles import Bundle, Bundles
from sidecar.notes.note import Note
from sidecar.problems import Notice, Problem, as_notices, as_warnings
from sidecar.recall.eligibility import Eligibility
from sidecar.recall.ratings import Ratings
from sidecar.state.stores import State

T = TypeVar("T")

_SAMPLED_NOTES = 12
_JUDGED_CHARS = 4_000
"""How much of a note is read to tell whether it is too generic."""


class Library:
    """The read side of the notes: each bundle's index, and what is needed to rank and judge what is in it.

    A `Service` has one. It never writes to a bundle, and any thread may use it.
    """

    def __init__(self, config: Config, state: State, clock: Clock) -> None:
        self.config = config
        self.clock = clock
        self.bundles = Bundles(config)
        self.ratings = Ratings(state)
        self.indexes = {bundle.name: Index(bundle, config.places.cache) for bundle in self.bundles}
        self.semantic = SemanticSearch(config)
        self.eligibility = Eligibility(config.settings.secrets.allow, clock)
        self._weights: Weights | None = None
        self._loading_weights = threading.Lock()

    @property
    def weights(self) -> Weights:
        """The weights of terms, loaded at first use."""
        return self.load_weights() if self._weights is None else self._weights

    def start_from(self, other: "Library") -> None:
        """Take over what another library with the same settings has loaded. Each index still scans at first use."""
        self._weights = other._weights
        for name, index in self.indexes.items():
            index.start_from(other.indexes[name])

    def prepare_languages(self) -> None:
        """Build the weights of the languages in a sample of the notes, so that no prompt waits for them."""
        for snapshot in self.snapshots():
            paths = list(snapshot.notes)
            for path in paths[:: len(paths) // _SAMPLED_NOTES + 1]:
                if section := snapshot.reader.section(path, 0):
                    self.weights.load_tables_for(section.terms.split())

    def load_weights(self) -> Weights:
        """Return the weights of terms, which the first caller loads."""
        with self._loading_weights:
            if self._weights is None:
                self._weights = Weights.load(self.config.places.cache)
            return self._weights

    def snapshot(self, bundle: Bundle) -> Snapshot:
        return self.indexes[bundle.name].current()

    def snapshots(self, name: str | None = None) -> list[Snapshot]:
        """Return the current snapshot of the named bundle, or of every bundle."""
        return [self.snapshot(bundle) for bundle in self.bundles.selected(name)]

    def versions(self) -> list[object]:
        """Return the version of each index, which changes with every commit."""
        return [index.version for index in self.indexes.values()]

    def with_repair(self, work: Callable[[], T]) -> T:
        """Do `work`, once more on rebuilt indexes if it meets damage that their seals did not show."""
        try:
            return work()
        except Damaged:
            for index in self.indexes.values():
                index.rebuild()
            return work()

    def refresh(self, caller: Caller = NOBODY) -> None:
        """Bring every index up to date with its files."""
        for index in self.indexes.values():
            index.refresh(caller)

    def problems(self, bundle: str | None = None) -> list[Problem]:
        """Return what keeps a result from being whole."""
        found = [
            Problem("library", _absence_of(selected))
            for selected in self.bundles.selected(bundle)
            if not selected.exists()
        ]
        for name, index in self.indexes.items():
            if index.fault:
                found.append(Problem("library", f"The bundle {name} cannot be indexed: {index.fault}"))
            elif not index.is_whole and bundle in (None, name):
                message = f"The bundle {name} is still being indexed, so some of its notes may be missed."
                found.append(Problem("indexing", message))
            if index.private_because:
                found.append(Problem("private_index", f"{index.private_because} A private index serves instead."))
        if self.semantic.fault:
            found.append(Problem("library", self.semantic.fault))
        return found

    def warnings(self, bundle: str | None = None) -> list[str]:
        """Return the problems as the `warnings` of a result or of a hook's answer."""
        return as_warnings(self.problems(bundle))

    def notices(self, bundle: str | None = None) -> list[Notice]:
        """Return the problems as the `notices` of a result or of a hook's answer."""
        return list(as_notices(self.problems(bundle)))


def is_too_generic(note: Note, weights: Weights) -> bool:
    """Whether nothing could ever get this note delivered."""
    facts = note.facts
    says_when_it_applies = facts.pinned or facts.triggers or facts.paths or facts.commands
    if says_when_it_applies:
        return False
    words = terms(" ".join([note.prose[:_JUDGED_CHARS], *note.cues]))
    return not vocabulary.says_enough(words, weights)


def _absence_of(bundle: Bundle) -> str:
    message = f"The bundle {bundle.name} has no {bundle.form} at {bundle.location}."
    return f"{message} Check it out with: sidecar trust" if bundle.upstream else message
