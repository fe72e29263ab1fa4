"""The vectors of indexed sections: making those that are missing, and finding the nearest."""

import threading
from collections import defaultdict
from pathlib import Path

import numpy as np

from sidecar import files
from sidecar.caller import Caller
from sidecar.index.model import Model, Vectors
from sidecar.index.snapshot import Snapshot
from sidecar.index.vector_cache import VectorCache
from sidecar.record import Record

Place = tuple[str, int]
"""A note's path and a section's number."""

_BATCH = 16


class Table(Record):
    """One vector for each distinct section of a snapshot that has been embedded."""

    snapshot: Snapshot
    cache_version: int
    places: dict[int, list[Place]]
    """By the section's key."""
    keys: list[int]
    """Of the matrix's rows."""
    rows: dict[int, int]
    matrix: Vectors
    missing: list[int]

    def nearest(self, cosines: Vectors, count: int | None) -> list[int]:
        """The keys of the `count` rows with the highest cosines, or of all rows, highest first."""
        rows = np.argpartition(-cosines, count)[:count] if count and count < len(cosines) else np.arange(len(cosines))
        return [self.keys[row] for row in rows[np.argsort(-cosines[rows])].tolist()]


class Embeddings:
    def __init__(self, folder: Path, cache: Path) -> None:
        self.model = Model(folder)
        self.folder = cache / "vectors-1" / self.model.name
        self._cache = VectorCache(self.folder)
        self.keys_file = self._cache.keys_file
        self._tables: dict[str, Table] = {}
        self._guard = threading.Lock()

    def table(self, snapshot: Snapshot) -> Table:
        with self._guard:
            version, table = self._cache.catch_up(), self._tables.get(snapshot.bundle.name)
            if not table or table.snapshot is not snapshot or table.cache_version != version:
                table = self._tables[snapshot.bundle.name] = self._updated(table, snapshot, version)
            return table

    def embed_missing(self, snapshot: Snapshot, caller: Caller) -> None:
        table = self.table(snapshot)
        missing = table.missing
        for start in range(0, len(missing), _BATCH):
            caller.checkpoint()
            with files.lock(self.folder / "embedding.lock"):  # so that processes share the work, not repeat it
                self._cache.catch_up()
                keys = [key for key in missing[start : start + _BATCH] if key not in self._cache]
                sections = filter(None, (snapshot.reader.section(*table.places[key][0]) for key in keys))
                self._cache.add({each.key: self.model.embed(each.titled_text) for each in sections})
            if len(missing) > _BATCH:
                caller.progress(f"Embedding {snapshot.bundle.name}", min(start + _BATCH, len(missing)), len(missing))

    def _updated(self, old: Table | None, snapshot: Snapshot, version: int) -> Table:
        """Only vectors that the old table lacks are read from disk."""
        places = old.places if old and old.snapshot is snapshot else _places(snapshot)
        kept = [row for row, key in enumerate(old.keys) if key in places and key in self._cache] if old else []
        keys = [old.keys[row] for row in kept] if old else []
        matrix = np.empty((len(places), self.model.dimensions), np.float32)
        if old:
            np.take(old.matrix, kept, axis=0, out=matrix[: len(kept)], mode="clip")
        found = self._cache.read(places.keys() - keys)
        halves = np.frombuffer(b"".join(found.values()), np.float16).reshape(-1, self.model.dimensions)
        matrix[len(keys) : len(keys) + len(found)] = halves
        keys += found
        missing = sorted(places.keys() - keys)
        return Table(
            snapshot, version, places, keys, {key: row for row, key in enumerate(keys)}, matrix[: len(keys)], missing
        )


def _places(snapshot: Snapshot) -> dict[int, list[Place]]:
    places = defaultdict(list)
    for path, entry in snapshot.notes.items():
        if not (entry.facts and entry.facts.mark == "empty"):
            for number, key in enumerate(entry.sections):
                places[key].append((path, number))
    return dict(places)
