"""The one tokenizer for notes and queries. No term holds white space."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import Stemmer

from sidecar.patterns import lazy_pattern

LONGEST_TERM = 80
_LONGEST_CHUNK = 256
_MOST_KNOWN = 1 << 16

_IDEOGRAPHS = "\u3400-\u9fff\U00020000-\U000323af"
# Thai, Lao, Burmese, Khmer and kana put no spaces between words, and Korean glues particles to them.
_UNSPACED = f"\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3{_IDEOGRAPHS}"
# `\w` leaves out combining marks, which are the vowels of Hebrew, Arabic and the scripts of India.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0df3\u0f71-\u0fbc"
_WORD = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])+"

_NAME = "({0}(?:(?:[-./']|::|_+){0})*)"
# Classes as wide as these take 20 ms to compile, so they wait in `re`'s cache for text that needs them.
_TOKEN = f"([{_UNSPACED}]+)|{_NAME.format(_WORD)}"
OTHER_SCRIPT = r"[^\W\x00-\u036f\u1e00-\u1eff]"
"""A pattern for a letter that is not Latin."""
_CHANGE_OF_SCRIPT = f"(?<={OTHER_SCRIPT})(?=[A-Za-z0-9_])|(?<=[A-Za-z0-9_])(?={OTHER_SCRIPT})"
_ASCII_TOKEN = lazy_pattern("()" + _NAME.format("[A-Za-z0-9]+"))
_PIECE = lazy_pattern(rf".{{1,{_LONGEST_CHUNK}}}\b|.{{1,{_LONGEST_CHUNK}}}")
# Marks that writers often leave out: Latin accents, the dots of ё, stress marks, and Hebrew and Arabic vowels.
_OPTIONAL_MARKS = (
    "(?<=[A-Za-z])[\u0300-\u036f]+|(?<=[\u0435\u0415])\u0308|(?<=[\u0410-\u044f])\u0301"
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]"
)
# Letters that Unicode does not take apart, the curly apostrophe, the invisible soft hyphen and Arabic's stretch.
_PLAIN = str.maketrans("øØłŁđĐı’\\", "oOlLdDi'/", "\u00ad\u0640")
_HUMP = lazy_pattern(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})")
# Loosest first, so that `src/main.py` gives `main.py` before it gives `main`.
_JOINTS = (lazy_pattern("/|::"), lazy_pattern(r"\."), lazy_pattern("[-_]+"), _HUMP)
_SPECIFIC = lazy_pattern(
    r"""[^\W_]_+[^\W_] | ::          # snake_case, std::vec
      | ^(?=[a-z].{6}|.{11}).*[a-z][A-Z] # useEffect and LanternError, but not macOS or GitHub
      | [A-Za-z]-?\d\d | \d\.\d+\.\d # OPS-204, E0502, 3.11.2
      | /.+/ | \w\w\.[A-Za-z]        # src/app/ui and main.py, but not "and/or" or "e.g."
      | ^E[A-Z]{5,}$                 # ECONNRESET
    """,
    re.VERBOSE,
)

_STEMMER_BY_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "HEBREW": "yiddish",
    "TAMIL": "tamil",
}
"""A word must give one term wherever it stands, so all the languages of a script share a stemmer."""


class _PerThread(threading.local):
    """The stemmers of one thread, since they are not thread-safe. The 0 turns their own cache off."""

    def __init__(self) -> None:
        self.stemmer = Stemmer.Stemmer("english", 0)
        self.by_script = {script: Stemmer.Stemmer(name, 0) for script, name in _STEMMER_BY_SCRIPT.items()}


class _Known(dict[str, tuple[str, ...]]):
    """The terms of recent chunks. This is indexing's innermost loop, where a dict is twice as quick as `lru_cache`."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        if len(chunk) > _LONGEST_CHUNK:
            return tuple(chain.from_iterable(map(self.__getitem__, _pieces(chunk))))
        if len(self) >= _MOST_KNOWN:
            self.clear()
        found = _chunk_terms(chunk)
        if len(chunk) <= LONGEST_TERM // 2:
            self[chunk] = found
        return found


_thread = _PerThread()
_known = _Known()


def terms(text: str) -> list[str]:
    """Return the terms of a text in order, with repeats. A compound name comes whole and then in parts."""
    return list(chain.from_iterable(map(_known.__getitem__, text.split())))


def identifiers(text: str) -> set[str]:
    """Return the terms of a text that name one thing: tickets, versions, paths, names in code, error codes."""
    pieces = chain.from_iterable(map(_pieces, text.split()))
    return set(chain.from_iterable(map(_chunk_identifiers, pieces)))


def first_terms(words: list[str]) -> list[str]:
    """Return the first term of each word that has one. Plain words, which are most, are stemmed in one call."""
    plain = [word for word in words if word.isascii() and word.isalpha() and word.islower()]
    others = (terms(word)[:1] for word in set(words).difference(plain))
    return [*_thread.stemmer.stemWords(plain), *chain.from_iterable(others)]


def is_gram(term: str) -> bool:
    """Whether a term is a character or two of a script without spaces, and so maybe no word at all."""
    return not term.isascii() and re.match(f"[{_UNSPACED}]", term) is not None


def script_of(term: str) -> str:
    """Return the first word of Unicode's name for a term's first character, such as `CYRILLIC`."""
    return unicodedata.name(term[0], "").partition(" ")[0]


def runs(text: str) -> list[str]:
    """Return the stretches of a text that are in a script without spaces."""
    return [] if text.isascii() else re.findall(f"[{_UNSPACED}]+", text)


def spaced(text: str) -> str:
    """Return the text with a space wherever an ASCII name touches another script, as in `このkubeconfigを`."""
    return text if text.isascii() else re.sub(_CHANGE_OF_SCRIPT, " ", text)


def _pieces(chunk: str) -> list[str]:
    """Return a chunk between spaces, cut if it is long: normalising a run of marks takes quadratic time."""
    return [chunk] if len(chunk) <= _LONGEST_CHUNK else _PIECE.findall(chunk)


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    word = chunk.rstrip(".,")
    if word.isascii() and word.isalpha() and word[1:].islower():  # most of any text
        return (_thread.stemmer.stemWord(word[:LONGEST_TERM].lower()),)
    found: list[str] = []
    for run, name in _tokens(chunk):
        found += _grams(run) if run else map(_term, _whole_and_parts(name))
    return tuple(found)


@lru_cache(maxsize=1 << 13)
def _chunk_identifiers(chunk: str) -> tuple[str, ...]:
    found: list[str] = []
    for _, name in _tokens(chunk):
        is_scoped_package = "/" in name and f"@{name}" in chunk
        found += [part for part in _whole_and_parts(name) if _SPECIFIC.search(part)]
        if is_scoped_package:
            found.append(name)
    return tuple(map(_term, found))


def _tokens(chunk: str) -> list[tuple[str, str]]:
    """Return a pair for each token: a run of a script without spaces, and a name. One of the two is empty."""
    return _ASCII_TOKEN.findall(chunk.translate(_PLAIN)) if chunk.isascii() else re.findall(_TOKEN, _fold(chunk))


def _fold(chunk: str) -> str:
    """Return one spelling for every Unicode form. Case stays, since it shows where a camelCase name parts."""
    bare = re.sub(_OPTIONAL_MARKS, "", unicodedata.normalize("NFKD", chunk))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def _whole_and_parts(name: str) -> Iterator[str]:
    """Yield a name and then, if it is a compound, each of its parts in the same way."""
    yield name
    if name.isalnum() and (name.islower() or name.isdigit()):
        return
    for joint in _JOINTS:
        parts = joint.split(name)
        if len(parts) > 1:
            for part in parts:
                yield from _whole_and_parts(part)
            return


def _term(name: str) -> str:
    """Return a name in lower case, and stemmed if it is a plain word."""
    name = name.casefold()[:LONGEST_TERM]
    stemmer = None if name.isascii() else _thread.by_script.get(script_of(name))
    if stemmer and not re.search(r"[-./:_\d]", name):
        return stemmer.stemWord(name) or name
    return _thread.stemmer.stemWord(name) if name.replace("'", "").isalpha() else name


def _grams(run: str) -> list[str]:
    """Return each pair of neighbouring characters, and each ideograph too, since one alone can be a word."""
    if len(run) == 1:
        return [run]
    return [run[start : start + 2] for start in range(len(run) - 1)] + re.findall(f"[{_IDEOGRAPHS}]", run)
