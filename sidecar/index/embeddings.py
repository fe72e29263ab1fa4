"""The vectors of indexed notes: making those that are missing, caching them on disk, and finding the nearest."""

import copy
import struct
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidecar import files, locks
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.index.catalog import Snapshot
from sidecar.index.model import Model, Vectors
from sidecar.notes.reasons import Reason
from sidecar.record import Record

Place = tuple[str, int]
"""A note's path, and a section's number or else one of the two numbers below."""
CARD = -1
CUES = -2

_BATCH = 16
_TURN_SECONDS = 3.0
_EVERYDAY_PROMPTS = Path(__file__).with_name("everyday_prompts.txt")


_APPEND_SECONDS = 1.0
_RECORD = struct.Struct("<QQII")  # key, offset, length, checksum


class Table(Record):
    """A matrix with a row for each distinct text of a snapshot that has been embedded."""

    snapshot: Snapshot
    cache_version: int
    places: dict[int, list[Place]]
    """Where each text stands, by its key."""
    keys: list[int]
    """The key of each row of the matrix."""
    rows: dict[int, int]
    """The row of each key."""
    matrix: Vectors
    missing: list[int]
    """The keys of the texts that have no vector yet."""

    def nearest(self, cosines: Vectors, count: int | None) -> list[int]:
        """Return the keys of the `count` rows with the highest cosines, or of all rows, highest first."""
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

    def fork(self) -> "Embeddings":
        """Return a copy that shares the model and the cache, and has tables of its own."""
        fork = copy.copy(self)
        fork._tables = dict(self._tables)
        return fork

    def table(self, snapshot: Snapshot) -> Table:
        """Return the table with a row for each section."""
        return self._table(snapshot, _section_places)

    def summaries(self, snapshot: Snapshot) -> Table:
        """Return the table with a row for the card of each long note, and one for the mean of each note's cues."""
        return self._table(snapshot, _summary_places)

    @cached_property
    def everyday(self) -> Vectors:
        """The mean vector of prompts that need no note. A note that is near it is near everything."""
        prompts = _EVERYDAY_PROMPTS.read_text("utf-8")
        key = files.short_digest(prompts)
        self._cache.catch_up()
        cached = self._matrix(self._cache.read([key]))
        if len(cached):
            return np.asarray(cached[0], np.float32)
        mean: Vectors = np.mean([self.model.embed(line) for line in prompts.splitlines()], axis=0)
        with suppress(OSError, Refusal):  # it is then worked out again next time
            self._cache.add({key: mean})
        return mean.astype(np.float16).astype(np.float32)  # as later processes will read it

    def embed_missing(self, snapshot: Snapshot, caller: Caller, most_summaries: int | None = None) -> None:
        """Make and cache the vectors that a snapshot lacks: all of its sections, and up to `most_summaries` others."""
        sections = self.table(snapshot)
        summaries = self.summaries(snapshot)
        missing = [(key, sections.places[key][0]) for key in sections.missing]
        missing += [(key, summaries.places[key][0]) for key in summaries.missing[:most_summaries]]
        timeout = 0 if most_summaries else _TURN_SECONDS
        for start in range(0, len(missing), _BATCH):
            caller.checkpoint()
            with ExitStack() as held:
                # Processes take turns, to share the work and not repeat it. One that is stuck is not waited for.
                try:
                    held.enter_context(locks.lock(self.folder / "embedding.lock", timeout))
                except Refusal:
                    timeout = 0
                self._cache.catch_up()
                vectors: dict[int, Vectors] = {}
                for key, place in missing[start : start + _BATCH]:
                    if key not in self._cache:
                        vectors |= self._embed(snapshot, key, place)
                self._cache.add(vectors)
            if len(missing) > _BATCH:
                caller.progress(f"Embedding {snapshot.bundle.name}", min(start + _BATCH, len(missing)), len(missing))

    def _embed(self, snapshot: Snapshot, key: int, place: Place) -> dict[int, Vectors]:
        """Return the vector of the text at a place, by its key. The result is empty if there is no such text."""
        path, number = place
        section = snapshot.reader.section(path, max(number, 0))  # the card and the cues are in the first section
        if not section:
            return {}
        if number != CUES:
            return {key: self.model.embed(section.card if number == CARD else section.titled_text)}
        mean = np.mean([self.model.embed(cue) for cue in section.cues], axis=0)
        return {key: mean / (np.linalg.norm(mean) or 1)}

    def _table(self, snapshot: Snapshot, places_in: Callable[[Snapshot], dict[int, list[Place]]]) -> Table:
        """Return the table of the texts that `places_in` finds. It is kept until the snapshot or the cache changes."""
        with self._guard:
            name = (snapshot.bundle.name, places_in)
            version = self._cache.catch_up()
            old = self._tables.get(name)
            if old and old.snapshot is snapshot:
                if old.cache_version == version:
                    return old
                places = old.places
            else:
                places = places_in(snapshot)
            self._tables[name] = self._updated(old, snapshot, places, version)
            return self._tables[name]

    def _updated(self, old: Table | None, snapshot: Snapshot, places: dict[int, list[Place]], version: int) -> Table:
        """Return a new table for these places. Only vectors that the old table lacks are read from disk."""
        keys: list[int] = []
        matrix = np.empty((len(places), self.model.dimensions), np.float32)
        if old:
            kept_rows = [row for row, key in enumerate(old.keys) if key in places and key in self._cache]
            keys = [old.keys[row] for row in kept_rows]
            np.take(old.matrix, kept_rows, axis=0, out=matrix[: len(kept_rows)], mode="clip")
        found = self._cache.read(places.keys() - keys)
        matrix[len(keys) : len(keys) + len(found)] = self._matrix(found)
        keys += found
        return Table(
            snapshot=snapshot,
            cache_version=version,
            places=places,
            keys=keys,
            rows={key: row for row, key in enumerate(keys)},
            matrix=matrix[: len(keys)],
            missing=sorted(places.keys() - keys),
        )

    def _matrix(self, rows: dict[int, bytes]) -> "np.typing.NDArray[np.float16]":
        return np.frombuffer(b"".join(rows.values()), np.float16).reshape(-1, self.model.dimensions)


def _section_places(snapshot: Snapshot) -> dict[int, list[Place]]:
    places = defaultdict(list)
    for path, entry in snapshot.entries.items():
        if not (entry.facts and entry.facts.reason is Reason.EMPTY):
            for number, key in enumerate(entry.sections):
                places[key].append((path, number))
    return dict(places)


def _summary_places(snapshot: Snapshot) -> dict[int, list[Place]]:
    places = defaultdict(list)
    for path, entry in snapshot.entries.items():
        if entry.card:
            places[entry.card].append((path, CARD))
        if entry.cues:
            places[entry.cues].append((path, CUES))
    return dict(places)


class VectorCache:
    """Vectors by the key of their content, shared by every bundle and process that uses one model.

    Two files that grow until they are pruned: `rows` holds half-precision vectors, and `keys` says where each key's is.
    A checksum on each record turns any damage into a miss, and a later record for a key wins.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.keys_file = folder / "keys"
        self._records: dict[int, tuple[int, int, int]] = {}
        """The offset, length and checksum of each key's vector."""
        self._read_to = 0
        self._inode = 0
        self._guard = threading.Lock()

    def __contains__(self, key: int) -> bool:
        return key in self._records

    def catch_up(self) -> int:
        """Learn of what any process has added, and return a version that changes whenever the cache does."""
        with self._guard:
            try:
                status = self.keys_file.stat()
                size = status.st_size
                inode = status.st_ino
            except OSError:
                size = 0
                inode = 0
            was_replaced = size < self._read_to or inode != self._inode
            if was_replaced:
                self._records = {}
                self._read_to = 0
                self._inode = inode
            if size - self._read_to >= _RECORD.size:
                with open(self.keys_file, "rb") as stream:
                    stream.seek(self._read_to)
                    data = stream.read()
                data = data[: len(data) - len(data) % _RECORD.size]
                self._records.update({record[0]: record[1:] for record in _RECORD.iter_unpack(data)})
                self._read_to += len(data)
            return hash((self._inode, self._read_to))

    def read(self, keys: Iterable[int]) -> dict[int, bytes]:
        """Return the half-precision vector of each key that has a sound one. The other keys are forgotten."""
        records = []
        for key in keys:
            if record := self._records.get(key):
                records.append((record, key))
        records.sort()  # by offset, so that the file is read from start to end
        found = {}
        with suppress(FileNotFoundError), open(self._folder / "rows", "rb", buffering=1 << 16) as stream:
            end = stream.seek(0, 2)
            for (offset, length, checksum), key in records:
                if length and offset + length <= end:
                    stream.seek(offset)
                    data = stream.read(length)
                    if _checksum(key, data) == checksum:
                        found[key] = data
        for key in {key for _, key in records} - found.keys():
            self._records.pop(key, None)
        return found

    def add(self, vectors: dict[int, NDArray[np.float32]]) -> None:
        """Append vectors to the cache, by their keys."""
        records = bytearray()
        with locks.lock(self._folder / "lock", _APPEND_SECONDS):
            with open(self._folder / "rows", "ab") as rows:
                for key, vector in vectors.items():
                    data = vector.astype(np.float16).tobytes()
                    records += _RECORD.pack(key, rows.tell(), len(data), _checksum(key, data))
                    rows.write(data)
            with open(self.keys_file, "ab") as keys:
                keys.truncate(keys.tell() - keys.tell() % _RECORD.size)  # a killed writer's half record
                keys.write(records)
        self.catch_up()

    def keep_only(self, wanted: set[int]) -> None:
        """Rewrite the cache without the other vectors, once they are a quarter of it."""
        with locks.lock(self._folder / "lock", 0):
            self.catch_up()
            wanted_count = len(wanted & self._records.keys())
            stored_count = self._read_to // _RECORD.size
            if 4 * wanted_count >= 3 * stored_count:
                return
            kept = self.read(wanted)
            records = bytearray()
            offset = 0
            for key, data in kept.items():
                records += _RECORD.pack(key, offset, len(data), _checksum(key, data))
                offset += len(data)
            files.replace(self._folder / "rows", b"".join(kept.values()))
            files.replace(self.keys_file, bytes(records))


def _checksum(key: int, data: bytes) -> int:
    return zlib.crc32(data, key & 0xFFFFFFFF)
