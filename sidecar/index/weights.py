"""How much a term says, judged by its rarity in the language at large.

Unlike a bundle's own IDF, this still means something in a bundle of five notes.
"""

import math
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from sidecar import files
from sidecar.index.terms import first_terms, is_gram

LIGHTEST = 0.3
HEAVIEST = 4.0
_WEIGHTLESS_ZIPF = 6.5
# A word of Chinese or Thai gives several overlapping terms, which share its weight.
_GRAM_WEIGHT = 1.5
_DIGIT_WEIGHT = 0.7

_CACHE_NAME = "weights-1.msgpack"  # renumber when the tokenizer or the table changes
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt", "ru", "ja", "zh")
_RAREST_ENGLISH_ZIPF = _WEIGHTLESS_ZIPF - HEAVIEST
# Only their function words: any lower, and they would cheapen English words of the same spelling.
_RAREST_OTHER_ZIPF = 5.9


class Weights(dict[str, float]):
    """`weights[term]` is 6.5 less the term's Zipf frequency, kept between 0.3 and 4."""

    @classmethod
    def load(cls, cache_dir: Path) -> Self:
        """Read the cached table, or build it, which takes a fraction of a second."""
        path = cache_dir / _CACHE_NAME
        with suppress(OSError, ValueError, msgspec.DecodeError):
            if table := msgspec.msgpack.decode(path.read_bytes(), type=dict[str, float]):
                return cls(table)
        table = _build()
        with suppress(OSError):  # a cache that cannot be written costs only time
            files.replace(path, msgspec.msgpack.encode(table))
        return cls(table)

    def __missing__(self, term: str) -> float:
        if term.isdigit():
            return min(_DIGIT_WEIGHT * len(term), HEAVIEST)
        if len(term) == 1:
            return LIGHTEST
        return _GRAM_WEIGHT if is_gram(term) else HEAVIEST


def is_cached(cache_dir: Path) -> bool:
    return os.path.exists(cache_dir / _CACHE_NAME)


def _build() -> dict[str, float]:
    zipfs = _zipfs("en", "large", _RAREST_ENGLISH_ZIPF)
    for language in _OTHER_LANGUAGES:
        for term, zipf in _zipfs(language, "small", _RAREST_OTHER_ZIPF).items():
            zipfs[term] = max(zipf, zipfs.get(term, 0))
    return {term: round(max(_WEIGHTLESS_ZIPF - zipf, LIGHTEST), 2) for term, zipf in zipfs.items()}


def _zipfs(language: str, wordlist: str, rarest: float) -> dict[str, float]:
    """The Zipf frequency of each term, summed over the words that stem to it."""
    per_billion: defaultdict[str, float] = defaultdict(float)
    for number, words in enumerate(_bands(language, wordlist)[: round(100 * (9 - rarest))]):
        count = 10 ** (9 - number / 100)
        for term in first_terms(msgspec.msgpack.decode(words)):
            if not term.isdigit():  # wordfreq writes every number as zeros
                per_billion[term] += count
    return {term: math.log10(count) for term, count in per_billion.items()}


def _bands(language: str, wordlist: str) -> list[msgspec.Raw]:
    """Band n holds the words of Zipf frequency 9 - n/100, in wordfreq's cBpack format.

    The file is read here, since importing wordfreq would take longer than all the rest of the work.
    """
    import gzip
    from importlib.util import find_spec

    package = find_spec("wordfreq")
    assert package and package.origin
    data = gzip.decompress(
        Path(package.origin).with_name("data").joinpath(f"{wordlist}_{language}.msgpack.gz").read_bytes()
    )
    return msgspec.msgpack.decode(data, type=list[msgspec.Raw])[1:]
