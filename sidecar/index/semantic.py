"""Whether search by meaning is available, and keeping the vectors for it up to date."""

import copy
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sidecar.caller import NOBODY, Caller
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.index import model
from sidecar.index.catalog import Snapshot

if TYPE_CHECKING:
    from sidecar.index.embeddings import Embeddings, Table

_FEW_SECTIONS = 12
"""So many are embedded on the spot, which spares a note that was just written the wait for `sidecar index`."""
_FEW_SUMMARIES = 4
"""The vectors of cues and of whole notes are optional, so a one-shot command makes just a few of those missing."""
_loading = threading.Lock()


class SemanticSearch:
    """The embedding model, loaded at first use. Ranking asks it for vectors, and goes by words when it has none.

    A missing or broken model never raises. `fault` then says what is wrong.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._embeddings: Embeddings | None = None
        self._model_arrival = model.arrival(config.settings.semantic, config.environ)
        self._is_off = False
        self.fault: str | None = None

    def has_model(self) -> bool:
        return not self.fault and bool(self._embeddings or self._model_folder())

    def fork(self) -> "SemanticSearch":
        """Return a copy that has the same model, and tables of its own."""
        embeddings = self.embeddings()
        fork = copy.copy(self)
        fork._embeddings = embeddings.fork() if embeddings else None
        return fork

    def switch_off(self) -> None:
        """Go by words from now on, even if another thread is still loading the model."""
        self._is_off = True

    def embeddings(self) -> "Embeddings | None":
        """Return the model with its vectors, loading it at first use. None means that search is by words alone."""
        is_settled = self._is_off or self._embeddings or self.fault
        folder = None if is_settled else self._model_folder()
        if folder:
            with _loading:
                try:
                    self._embeddings = _load(folder, model.stamp(folder), self._config.places.cache)
                except Exception as error:  # onnxruntime and tokenizers raise bare Exceptions
                    cause = str(error).partition("\n")[0]
                    self.fault = f"The model in {folder} cannot be loaded, so search is by words alone: {cause}"
        return None if self._is_off else self._embeddings

    def vectors(self, snapshot: Snapshot) -> "Table | None":
        """Return the vectors of a bundle's sections, or None until all but a few are embedded."""
        embeddings = self.embeddings() if snapshot.embeddable else None
        table = embeddings.table(snapshot) if embeddings else None
        return table if table and len(table.missing) <= _FEW_SECTIONS else None

    def vector_files(self) -> list[Path]:
        """Return the paths that change when vectors come or go, or else when a missing model arrives."""
        return [self._embeddings.keys_file] if self._embeddings else self._model_arrival

    def embed(self, snapshots: Iterable[Snapshot], caller: Caller = NOBODY, *, only_few: bool = False) -> None:
        """Make the missing vectors. With `only_few`, pass over a bundle that lacks many."""
        embeddings = self.embeddings()
        if not embeddings:
            return
        for snapshot in snapshots:
            if not only_few:
                embeddings.embed_missing(snapshot, caller)
            elif self.vectors(snapshot):
                with suppress(OSError, Refusal):  # a request embeds the few that it meets by itself
                    embeddings.embed_missing(snapshot, caller, _FEW_SUMMARIES)

    def unembedded(self, snapshots: Iterable[Snapshot]) -> int | None:
        """Return how many texts await their vectors, or None if the model is not loaded."""
        embeddings = self._embeddings
        if not embeddings:
            return None
        return sum(
            len(embeddings.table(snapshot).missing) + len(embeddings.summaries(snapshot).missing)
            for snapshot in snapshots
        )

    def _model_folder(self) -> Path | None:
        """Return the model's folder, if the model is there.

        Without a model every request asks, so that case takes one look at the disk.
        """
        may_be_there = self._model_arrival and os.access(self._model_arrival[0], os.F_OK)
        return model.locate(self._config.settings.semantic, self._config.environ) if may_be_there else None


@lru_cache(maxsize=1)
def _load(folder: Path, stamp: object, cache: Path) -> "Embeddings":
    """Return the process's one `Embeddings`, which outlives a change of settings. A new `stamp` loads it again."""
    # NumPy's threads would spin on after each product, on the cores that the model needs next.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from sidecar.index.embeddings import Embeddings

    return Embeddings(folder, cache)
