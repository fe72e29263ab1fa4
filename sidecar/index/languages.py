"""The languages whose words have weights. Each has a table in the cache, built when its words are first met."""

import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from sidecar import files, locks
from sidecar.errors import Refusal
from sidecar.index.terms import script_of
from sidecar.record import Record

LIGHTEST = 0.3
HEAVIEST = 4.0

ENGLISH = "en"
IN_LATIN_LETTERS = (
    *("ca", "cs", "da", "de", "es", "fi", "fil", "fr", "hu", "id", "it"),
    *("nb", "nl", "pl", "pt", "ro", "sh", "sk", "sv", "tr", "vi"),
)
END_OF_LATIN = "\u0250"
UNSPACED = ("ja", "ko", "zh")
"""Their terms are characters and pairs of them."""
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

CACHE_PREFIX = "weights-3"  # renumber when the tokenizer or the tables change
_BUILD_SECONDS = 2.5


class Table(Record):
    weights: dict[str, float]
    signs: dict[str, msgspec.Raw]
    """In the English table, the terms that give away another language, and by how many Zipf for each language.

    They are grouped by their first two letters, so that a prompt decodes only the few groups that it needs.
    """


class Tables:
    """The tables of one cache folder."""

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self._loading = threading.Lock()
        self.english = _load(cache_dir, ENGLISH)
        self._others: dict[str, dict[str, float]] = {}
        self._signs: dict[str, dict[str, dict[str, float]]] = {}

    def weights(self, name: str) -> dict[str, float]:
        """The weights in the table of that name."""
        if name not in self._others:
            with self._loading:
                if name not in self._others:
                    self._others[name] = _load(self._cache_dir, name).weights
        return self._others[name]

    def of_script(self, term: str) -> dict[str, float]:
        """The weights for the script that a term begins in. Empty for Latin letters, and where wordfreq has no list."""
        script = script_of(term)
        return self.weights(_BY_SCRIPT[script]) if script in _BY_SCRIPT else {}

    def leads(self, term: str) -> dict[str, float]:
        """The languages in Latin letters that a term is a sign of, each with its lead over English in Zipf."""
        start = term[:2]
        if start not in self.english.signs:
            return {}
        if start not in self._signs:
            self._signs[start] = msgspec.msgpack.decode(self.english.signs[start])
        return self._signs[start].get(term, {})


def path_of(cache_dir: Path, name: str) -> Path:
    return cache_dir / f"{CACHE_PREFIX}.{name}.msgpack"


def _load(cache_dir: Path, name: str) -> Table:
    """Read a cached table, or build it, which takes about a second."""
    path = path_of(cache_dir, name)
    with ExitStack() as held:
        if not path.exists():
            with suppress(OSError, Refusal):  # of many processes at once, one builds it
                held.enter_context(locks.lock(cache_dir / "weights.lock", _BUILD_SECONDS))
        with suppress(OSError, ValueError, msgspec.DecodeError):
            table = msgspec.msgpack.decode(path.read_bytes(), type=Table)
            if table.weights:
                return table
        import subprocess

        command = [sys.executable, "-P", "-m", "sidecar.index.frequencies", name]
        built = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        with suppress(OSError):  # a cache that cannot be written costs only time
            files.replace(path, built)
        return msgspec.msgpack.decode(built, type=Table)
