"""The vectors of indexed notes: making those that are missing, and finding the nearest."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from sidecar import files
from sidecar.caller import Caller
from sidecar.index.model import Model, Vectors
from sidecar.index.snapshot import Snapshot
from sidecar.index.vector_cache import VectorCache
from sidecar.record import Record

Place = tuple[str, int]
"""A note's path, and a section's number or else one of the two numbers below."""
CARD, CUES = -1, -2

_BATCH = 16
_EVERYDAY_PROMPTS = Path(__file__).with_name("everyday_prompts.txt")


class Table(Record):
    """A matrix with a row for each distinct text of a snapshot that has been embedded."""

    snapshot: Snapshot
    cache_version: int
    places: dict[int, list[Place]]
    """By the text's key."""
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
    """The model with its cache of vectors. Any thread may use it."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self.model = Model(folder)
        self.folder = cache / "vectors-1" / self.model.name
        self._cache = VectorCache(self.folder)
        self.keys_file = self._cache.keys_file
        self._tables: dict[tuple[str, object], Table] = {}
        self._guard = threading.Lock()

    def table(self, snapshot: Snapshot) -> Table:
        """A row for each section."""
        return self._table(snapshot, _section_places)

    def summaries(self, snapshot: Snapshot) -> Table:
        """A row for the card of each long note, and one for the mean of each note's cues."""
        return self._table(snapshot, _summary_places)

    @cached_property
    def everyday(self) -> Vectors:
        """The mean vector of prompts that need no note. A note that is near it is near everything."""
        prompts = _EVERYDAY_PROMPTS.read_text("utf-8")
        key = files.short_digest(prompts)
        self._cache.catch_up()
        if len(found := self._matrix(self._cache.read([key]))):
            return np.asarray(found[0], np.float32)
        mean: Vectors = np.mean([self.model.embed(line) for line in prompts.splitlines()], axis=0)
        self._cache.add({key: mean})
        return mean.astype(np.float16).astype(np.float32)  # as later processes will read it

    def embed_missing(self, snapshot: Snapshot, caller: Caller, most_summaries: int | None = None) -> None:
        sections, summaries = self.table(snapshot), self.summaries(snapshot)
        missing = [(key, sections.places[key][0]) for key in sections.missing]
        missing += [(key, summaries.places[key][0]) for key in summaries.missing[:most_summaries]]
        for start in range(0, len(missing), _BATCH):
            caller.checkpoint()
            with files.lock(self.folder / "embedding.lock"):  # so that processes share the work, not repeat it
                self._cache.catch_up()
                vectors: dict[int, Vectors] = {}
                for key, place in missing[start : start + _BATCH]:
                    if key not in self._cache:
                        vectors |= self._embed(snapshot, key, place)
                self._cache.add(vectors)
            if len(missing) > _BATCH:
                caller.progress(f"Embedding {snapshot.bundle.name}", min(start + _BATCH, len(missing)), len(missing))

    def _embed(self, snapshot: Snapshot, key: int, place: Place) -> dict[int, Vectors]:
        path, number = place
        if not (section := snapshot.reader.section(path, max(number, 0))):
            return {}
        if number != CUES:
            return {key: self.model.embed(section.card if number == CARD else section.titled_text)}
        mean = np.mean([self.model.embed(cue) for cue in section.cues], axis=0)
        return {key: mean / (np.linalg.norm(mean) or 1)}

    def _table(self, snapshot: Snapshot, places_in: Callable[[Snapshot], dict[int, list[Place]]]) -> Table:
        with self._guard:
            name, version = (snapshot.bundle.name, places_in), self._cache.catch_up()
            table = self._tables.get(name)
            if not table or table.snapshot is not snapshot or table.cache_version != version:
                places = table.places if table and table.snapshot is snapshot else places_in(snapshot)
                table = self._tables[name] = self._updated(table, snapshot, places, version)
            return table

    def _updated(self, old: Table | None, snapshot: Snapshot, places: dict[int, list[Place]], version: int) -> Table:
        """Only vectors that the old table lacks are read from disk."""
        kept = [row for row, key in enumerate(old.keys) if key in places and key in self._cache] if old else []
        keys = [old.keys[row] for row in kept] if old else []
        matrix = np.empty((len(places), self.model.dimensions), np.float32)
        if old:
            np.take(old.matrix, kept, axis=0, out=matrix[: len(kept)], mode="clip")
        found = self._cache.read(places.keys() - keys)
        matrix[len(keys) : len(keys) + len(found)] = self._matrix(found)
        keys += found
        missing = sorted(places.keys() - keys)
        return Table(
            snapshot, version, places, keys, {key: row for row, key in enumerate(keys)}, matrix[: len(keys)], missing
        )

    def _matrix(self, rows: dict[int, bytes]) -> "np.typing.NDArray[np.float16]":
        return np.frombuffer(b"".join(rows.values()), np.float16).reshape(-1, self.model.dimensions)


def _section_places(snapshot: Snapshot) -> dict[int, list[Place]]:
    places = defaultdict(list)
    for path, entry in snapshot.notes.items():
        if not (entry.facts and entry.facts.mark == "empty"):
            for number, key in enumerate(entry.sections):
                places[key].append((path, number))
    return dict(places)


def _summary_places(snapshot: Snapshot) -> dict[int, list[Place]]:
    places = defaultdict(list)
    for path, entry in snapshot.notes.items():
        if entry.card:
            places[entry.card].append((path, CARD))
        if entry.cues:
            places[entry.cues].append((path, CUES))
    return dict(places)
