"""Vectors by the key of their content, shared by every bundle and process that uses one model.

Two files that only grow: `rows` holds half-precision vectors, and `keys` says where each key's is.
A checksum on each record turns any damage into a miss, and a later record for a key wins.
"""

import struct
import threading
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidecar import files

_RECORD = struct.Struct("<QQII")  # key, offset, length, checksum


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._folder, self.keys_file = folder, folder / "keys"
        self._records: dict[int, tuple[int, int, int]] = {}
        self._read_to = 0
        self._guard = threading.Lock()

    def __contains__(self, key: int) -> bool:
        return key in self._records

    def catch_up(self) -> int:
        """Learn of what any process has added. The result changes whenever the cache does."""
        with self._guard:
            try:
                size = self.keys_file.stat().st_size
            except OSError:
                size = 0
            if size < self._read_to:
                self._records, self._read_to = {}, 0
            if size - self._read_to >= _RECORD.size:
                with open(self.keys_file, "rb") as stream:
                    stream.seek(self._read_to)
                    data = stream.read()
                data = data[: len(data) - len(data) % _RECORD.size]
                self._records.update({each[0]: each[1:] for each in _RECORD.iter_unpack(data)})
                self._read_to += len(data)
            return self._read_to

    def read(self, keys: Iterable[int]) -> dict[int, bytes]:
        """The half-precision vector of each key that has a sound one. The others are forgotten."""
        records = sorted((record, key) for key in keys if (record := self._records.get(key)))
        found = {}
        with suppress(FileNotFoundError), open(self._folder / "rows", "rb", buffering=1 << 16) as stream:
            end = stream.seek(0, 2)
            for (offset, length, checksum), key in records:
                if length and offset + length <= end:
                    stream.seek(offset)
                    if _checksum(key, data := stream.read(length)) == checksum:
                        found[key] = data
        for key in {key for _, key in records} - found.keys():
            self._records.pop(key, None)
        return found

    def add(self, vectors: dict[int, NDArray[np.float32]]) -> None:
        records = bytearray()
        with files.lock(self._folder / "lock"):
            with open(self._folder / "rows", "ab") as rows:
                for key, each in vectors.items():
                    data = each.astype(np.float16).tobytes()
                    records += _RECORD.pack(key, rows.tell(), len(data), _checksum(key, data))
                    rows.write(data)
            with open(self.keys_file, "ab") as keys:
                keys.truncate(keys.tell() - keys.tell() % _RECORD.size)  # a killed writer's half record
                keys.write(records)
        self.catch_up()


def _checksum(key: int, data: bytes) -> int:
    return zlib.crc32(data, key & 0xFFFFFFFF)
