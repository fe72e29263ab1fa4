"""The languages whose words have weights. Each has a table in the cache, built when its words are first met."""

import sys
import threading
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from sidecar import locks
from sidecar.errors import Refusal
from sidecar.index.terms import script_of
from sidecar.record import Record

LIGHTEST = 0.3
HEAVIEST = 4.0

ENGLISH = "en"
_BY_SCRIPT = {
    "ARABIC": "ar+fa+ur",
    "BENGALI": "bn",
    "CJK": "ja+zh",
    "CYRILLIC": "bg+mk+ru+uk",
    "DEVANAGARI": "hi",
    "GREEK": "el",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja+zh",
    "IDEOGRAPHIC": "ja+zh",
    "KATAKANA": "ja+zh",
    "KATAKANA-HIRAGANA": "ja+zh",
    "TAMIL": "ta",
}
"""The name of a table, by `script_of` a term."""

CACHE_PREFIX = "weights-7"  # renumber when the tokenizer or the tables change
_BUILD_SECONDS = 2.5
_SHARDS = 2_048

_Value = TypeVar("_Value")


class WeightTable(Record):
    """One file of the cache."""

    weights: list[msgspec.Raw]
    signs: list[msgspec.Raw]
    """The terms that give other languages away. Only the English table has any."""


class Shards(Generic[_Value]):
    """A mapping from terms that is decoded a little at a time, so that a prompt pays only for the words it has."""

    def __init__(self, encoded: list[msgspec.Raw]) -> None:
        self._encoded = encoded
        self._decoded: dict[int, dict[str, _Value]] = {}

    @staticmethod
    def encode(values: Mapping[str, object]) -> list[msgspec.Raw]:
        """Return a mapping as encoded shards, in the form that the constructor takes."""
        shards: list[dict[str, object]] = [{} for _ in range(_SHARDS)]
        for term, value in values.items():
            shards[_shard_of(term)][term] = value
        return [msgspec.Raw(msgspec.msgpack.encode(shard)) for shard in shards]

    def get(self, term: str) -> _Value | None:
        return self._shard(_shard_of(term)).get(term)

    def decode_all(self) -> None:
        for number in range(_SHARDS):
            self._shard(number)

    def _shard(self, number: int) -> dict[str, _Value]:
        if number not in self._decoded:
            self._decoded[number] = msgspec.msgpack.decode(self._encoded[number])
        return self._decoded[number]


class Tables:
    """The tables of one cache folder."""

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self._loading = threading.Lock()
        self._others: dict[str, Shards[float]] = {}
        table = _load(cache_dir, ENGLISH)
        self.english: Shards[float] = Shards(table.weights)
        self.signs: Shards[dict[str, float]] = Shards(table.signs)
        """For a term, the languages in Latin letters that it is a sign of, each with its lead over English in Zipf."""

    def weights(self, name: str) -> Shards[float]:
        """Return the weights in the table of that name, which is loaded at first use."""
        if name not in self._others:
            with self._loading:
                if name not in self._others:
                    self._others[name] = Shards(_load(self._cache_dir, name).weights)
        return self._others[name]

    def in_script(self, term: str) -> float | None:
        """Return a term's weight in the languages of its script, or None if it is in Latin letters or unlisted."""
        name = None if term.isascii() else _BY_SCRIPT.get(script_of(term.lstrip()))
        return self.weights(name).get(term) if name else None


def _shard_of(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace")) % _SHARDS


def path_of(cache_dir: Path, name: str) -> Path:
    """Return the file in which the table of that name is cached."""
    return cache_dir / f"{CACHE_PREFIX}.{name}.msgpack"


def _load(cache_dir: Path, name: str) -> WeightTable:
    """Read a cached table, or build it, which takes up to a second."""
    path = path_of(cache_dir, name)
    with ExitStack() as held:
        if not path.exists():
            with suppress(OSError, Refusal):  # of many processes at once, one builds it
                held.enter_context(locks.lock(cache_dir / f"weights.{name}.lock", _BUILD_SECONDS))
        with suppress(OSError, ValueError, msgspec.DecodeError):
            table = msgspec.msgpack.decode(path.read_bytes(), type=WeightTable)
            if len(table.weights) == _SHARDS:
                return table
        import subprocess

        command = [sys.executable, "-P", "-m", "sidecar.index.frequencies", name, str(path)]
        built = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return msgspec.msgpack.decode(built, type=WeightTable)
