"""Every configured bundle with its index, and what may be done with each note."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sidecar.caller import NOBODY, Caller
from sidecar.clock import Clock
from sidecar.config.load import Config
from sidecar.files import Stamp
from sidecar.index import model
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Damaged
from sidecar.index.index import Index
from sidecar.index.weights import Weights
from sidecar.notes import secrets
from sidecar.notes.bundles import Bundle, Bundles
from sidecar.notes.note import Mark
from sidecar.recall.ratings import Ratings
from sidecar.record import Record
from sidecar.state.database import Database

if TYPE_CHECKING:
    from sidecar.index.embeddings import Embeddings, Table

T = TypeVar("T")

_FEW_SECTIONS = 12
"""So many are embedded on the spot, which spares a note that was just written the wait for `sidecar index`."""
_FEW_SUMMARIES = 4
"""Cards and cues are a help and no need, so a one-shot command does just a few of those that are missing."""

_REASONS = {"superseded": "not_current", "expired": "not_current"}


class Problem(Record):
    path: str
    message: str


class Library:
    def __init__(self, config: Config, database: Database, clock: Clock) -> None:
        self.config, self.clock = config, clock
        self.bundles = Bundles(config)
        self.ratings = Ratings(database)
        self.indexes = {bundle.name: Index(bundle, config.places.cache) for bundle in self.bundles}
        self._embeddings: Embeddings | None = None
        self._model_arrival = model.arrival(config.settings.semantic, config.environ)
        self.model_fault: str | None = None
        self._weights: Weights | None = None
        self._loading_model, self._loading_weights = threading.Lock(), threading.Lock()

    @property
    def weights(self) -> Weights:
        return self._weights or self.load_weights()

    def load_weights(self) -> Weights:
        with self._loading_weights:
            self._weights = self._weights or Weights.load(self.config.places.cache)
            return self._weights

    def snapshot(self, bundle: Bundle) -> Snapshot:
        return self.indexes[bundle.name].current()

    def snapshots(self, name: str | None = None) -> list[Snapshot]:
        return [self.snapshot(bundle) for bundle in self.bundles.selected(name)]

    def versions(self) -> list[Stamp | None]:
        return [index.version for index in self.indexes.values()]

    def mending(self, work: Callable[[], T]) -> T:
        """Do `work`, once more on rebuilt indexes if it meets damage that their seals did not show."""
        try:
            return work()
        except Damaged:
            for index in self.indexes.values():
                index.rebuild()
            return work()

    def has_model(self) -> bool:
        return not self.model_fault and bool(self._embeddings or self._model_folder())

    def embeddings(self) -> "Embeddings | None":
        """Loads the model at first use. None means that search is by words alone."""
        with self._loading_model:
            if not (self._embeddings or self.model_fault) and (folder := self._model_folder()):
                # NumPy's threads would spin on after each product, on the cores that the model needs next.
                os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
                try:
                    from sidecar.index.embeddings import Embeddings

                    self._embeddings = Embeddings(folder, self.config.places.cache)
                except Exception as error:  # onnxruntime and tokenizers raise bare Exceptions
                    cause = str(error).partition("\n")[0]
                    self.model_fault = f"The model in {folder} cannot be loaded, so search is by words alone: {cause}"
            return self._embeddings

    def vectors(self, snapshot: Snapshot) -> "Table | None":
        """None until all but a few of the bundle's sections are embedded. Words serve meanwhile."""
        embeddings = self.embeddings() if snapshot.embeddable else None
        table = embeddings.table(snapshot) if embeddings else None
        return table if table and len(table.missing) <= _FEW_SECTIONS else None

    def vector_files(self) -> list[Path]:
        """What changes when vectors come or go, or else when a model that was missing arrives."""
        return [self._embeddings.keys_file] if self._embeddings else self._model_arrival

    def refresh(self, caller: Caller = NOBODY) -> None:
        for index in self.indexes.values():
            index.refresh(caller)

    def embed(self, caller: Caller = NOBODY, *, only_few: bool = False) -> None:
        if embeddings := self.embeddings():
            for snapshot in self.snapshots():
                if not only_few or self.vectors(snapshot):
                    embeddings.embed_missing(snapshot, caller, _FEW_SUMMARIES if only_few else None)

    def unembedded(self) -> int | None:
        """How many sections await their vectors, if the model is loaded."""
        if not (embeddings := self._embeddings):
            return None
        tables = [table for each in self.snapshots() for table in (embeddings.table(each), embeddings.summaries(each))]
        return sum(len(table.missing) for table in tables)

    def mark(self, snapshot: Snapshot, path: str) -> Mark | None:
        if facts := snapshot.facts.get(path):
            if self._credentials(facts.secrets):
                return "secret"
            if facts.mark:
                return facts.mark
            if facts.expires is not None and facts.expires <= self.clock():
                return "expired"
        return "superseded" if path in snapshot.superseded else None

    def barrier(self, snapshot: Snapshot, path: str) -> str | None:
        """Why this note is never delivered, whatever the prompt."""
        if not snapshot.bundle.trusted:
            return "untrusted"
        if snapshot.bundle.explicit:
            return "explicit_only"
        mark = self.mark(snapshot, path)
        return mark and _REASONS.get(mark, mark)

    def problems(self) -> list[Problem]:
        found = []
        for snapshot in self.snapshots():
            root = snapshot.bundle.root
            causes = list(self.indexes[snapshot.bundle.name].problems().items())
            causes += [(path, f"its ref means {other}, so rename one") for path, other in snapshot.shadowed.items()]
            for path, facts in snapshot.facts.items():
                causes += [(path, f"it {secrets.describe(*each)}") for each in self._credentials(facts.secrets)]
            found += [Problem(str(root / path), cause) for path, cause in sorted(causes)]
        return found

    def warnings(self, bundle: str | None = None) -> list[str]:
        """What keeps a result from being whole."""
        found = [
            f"The bundle {each.name} has no folder at {each.root}."
            for each in self.bundles.selected(bundle)
            if not os.path.isdir(each.root)
        ]
        for name, index in self.indexes.items():
            if index.fault:
                found.append(f"The bundle {name} cannot be indexed: {index.fault}")
            elif not index.scanned and bundle in (None, name):
                found.append(f"The bundle {name} is still being indexed, so some of its notes may be missed.")
        return found + ([self.model_fault] if self.model_fault else [])

    def _model_folder(self) -> Path | None:
        """Without a model every request asks, so that case takes one look at the disk."""
        may_be_there = self._model_arrival and os.access(self._model_arrival[0], os.F_OK)
        return model.locate(self.config.settings.semantic, self.config.environ) if may_be_there else None

    def _credentials(self, found: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
        return [each for each in found if each[1] not in self.config.settings.secrets.allow]
