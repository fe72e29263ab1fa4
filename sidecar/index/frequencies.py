"""Turns wordfreq's lists of words into tables of terms.

`python -m` with a table's name and a path writes the table there and to standard output. It runs in a process of its
own, beside the first indexing, and gives back the tens of megabytes that it needs when it ends.
"""

import gc
import gzip
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice, product
from pathlib import Path

import msgpack
import msgspec

from sidecar import files
from sidecar.index import languages
from sidecar.index.languages import Shards, WeightTable
from sidecar.index.terms import first_terms, runs, script_of

_WEIGHTLESS_ZIPF = 6.5
_RAREST_ENGLISH_ZIPF = _WEIGHTLESS_ZIPF - languages.HEAVIEST
_RAREST_OTHER_ZIPF = 3.5
_RAREST_CHINESE_ZIPF = 1.5
"""Low enough for words such as "deadlock", which would otherwise pass for the gap between two words."""
_RAREST_USUAL_ZIPF = 3.0
_RAREST_SIGN_ZIPF = {
    **dict.fromkeys(["de", "es", "fr", "id", "it", "nl", "pl", "pt", "tr"], 4.6),
    **dict.fromkeys(["ca", "cs", "da", "fi", "fil", "hu", "nb", "ro", "sh", "sk", "sv", "vi"], 5.2),
}
"""The languages in Latin letters. Every first index reads about 2,000 words of the first group and 500 of the rest."""
_LEAST_LEAD = 1.0
"""A sign of a language is ten times as frequent there as in English."""

_VIETNAMESE_SCALE = 1.9
"""Its list is of syllables, and a word of two is far rarer than either, the more so without their tones."""
_END_OF_LATIN = "\u0250"
_UNSPACED = ("ja", "ko", "zh")
_LAST_KANA = "\u30ff"
_KANA_SHARE = 0.9
"""A word in kana gives several overlapping pairs, which share its weight."""
_EDGE_SHARE = 0.5
_CHARACTER_SHARE = 0.25
_HEAVIEST_PAIR = 3.0
_LIGHTEST_GRAM = 0.1


def build(name: str) -> WeightTable:
    """Return the table for English, for one language in Latin letters, or for all the languages of another script."""
    if name == languages.ENGLISH:
        zipfs = _zipfs("en", _RAREST_ENGLISH_ZIPF)
        in_latin_letters = {term: zipf for term, zipf in zipfs.items() if term[0] < _END_OF_LATIN}
        return WeightTable(weights=Shards.encode(_weights(in_latin_letters)), signs=Shards.encode(_signs(zipfs)))
    weights: dict[str, float] = {}
    for language in name.split("+"):
        own = _gram_weights(language) if language in _UNSPACED else _word_weights(language)
        weights |= {term: weight for term, weight in own.items() if weight < weights.get(term, math.inf)}
    return WeightTable(weights=Shards.encode(weights), signs=[])


def _bands(language: str, rarest: float) -> Iterator[tuple[float, list[str]]]:
    """Yield each count per billion words, with the words that have it. wordfreq's lists fall in steps of 0.01 Zipf."""
    bands = frequency_list(language, "small" if rarest >= 3 else "large")
    for step, words in enumerate(islice(bands, round(100 * (9 - rarest)))):
        yield 10 ** (9 - step / 100), words


def frequency_list(language: str, size: str) -> Iterator[list[str]]:
    """Yield what `wordfreq.get_frequency_list` returns, reading its file only as far as the caller goes.

    Importing wordfreq and reading whole lists would take longer than all the rest of building a table.
    """
    with gzip.open(_data_file(f"{size}_{language}.msgpack.gz")) as file:
        items = msgpack.Unpacker(file, read_size=1 << 14)
        items.read_array_header()
        items.skip()  # the name and version of the format
        yield from items


def _data_file(name: str) -> Path:
    """Return the path of one of wordfreq's files, without importing it."""
    package = find_spec("wordfreq")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'wordfreq'")
    return Path(package.origin).with_name("data") / name


def _zipfs(language: str, rarest: float) -> dict[str, float]:
    """Return the Zipf frequency of each term, summed over the words that stem to it."""
    counts: defaultdict[str, float] = defaultdict(float)
    for count, words in _bands(language, rarest):
        for term in first_terms(words):
            if not term.isdigit():  # wordfreq writes every number as zeros
                counts[term] += count
    return {term: math.log10(count) for term, count in counts.items()}


def _weights(zipfs: dict[str, float], scale: float = 1) -> dict[str, float]:
    return {
        term: round(max(scale * (_WEIGHTLESS_ZIPF - zipf), languages.LIGHTEST), 2)
        for term, zipf in sorted(zipfs.items())
    }


def _word_weights(language: str) -> dict[str, float]:
    return _weights(_zipfs(language, _RAREST_OTHER_ZIPF), _VIETNAMESE_SCALE if language == "vi" else 1)


def _signs(english: dict[str, float]) -> dict[str, dict[str, float]]:
    """Return the terms that give away languages in Latin letters, each with its lead over English in each."""
    signs: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for language, rarest in _RAREST_SIGN_ZIPF.items():
        for term, zipf in sorted(_zipfs(language, rarest).items()):
            lead = zipf - english.get(term, _RAREST_ENGLISH_ZIPF)
            if lead >= _LEAST_LEAD and len(term) > 1 and term.isalpha():
                signs[term][language] = round(lead, 1)
    return signs


def _gram_weights(language: str) -> dict[str, float]:
    """Return the weights of characters, of the pairs inside words, and of the edges of words: `"a "` ends one."""
    counts = _gram_counts(language)
    weights = {}
    for gram, count in counts.items():
        if " " in gram and script_of(gram.strip()).startswith("KATAKANA"):
            continue  # a run of katakana is one borrowed word, so a pair of them straddles nothing
        # Where chance puts the end of one word beside the start of another more often, the pair is no word.
        by_chance = counts.get(f"{gram[0]} ", 0) * counts.get(f" {gram[1:]}", 0) / 1e9
        if count > by_chance:
            weight = min(_WEIGHTLESS_ZIPF - math.log10(count), _HEAVIEST_PAIR)
            weights[gram] = round(max(_share(gram) * weight, _LIGHTEST_GRAM), 2)
    if language == "zh":
        usual = {gram: weight for gram, weight in weights.items() if counts[gram] >= 10**_RAREST_USUAL_ZIPF}
        return _in_traditional_characters(usual) | weights
    return weights


def _gram_counts(language: str) -> dict[str, float]:
    """Return how often each character and pair occurs in a billion words. A space stands for a word's edge."""
    counts: defaultdict[str, float] = defaultdict(float)
    for count, words in _bands(language, _RAREST_CHINESE_ZIPF if language == "zh" else _RAREST_OTHER_ZIPF):
        for run in runs(" ".join(words)):
            if count < 10**_RAREST_USUAL_ZIPF and len(run) > 2:
                continue  # a long rare word is known by its parts
            spaced = f" {run} "
            for start in range(len(run) + 1):
                counts[spaced[start : start + 2]] += count
    for pair, count in list(counts.items()):
        if pair[0] != " ":  # each character of a word begins one pair
            counts[pair[0]] += count
    return counts


def _share(gram: str) -> float:
    """Return how much a gram keeps of the weight that its frequency gives it."""
    if len(gram) == 1:
        return _CHARACTER_SHARE
    if " " in gram:
        return _EDGE_SHARE
    return _KANA_SHARE if min(gram) <= _LAST_KANA else 1


def _in_traditional_characters(weights: dict[str, float]) -> dict[str, float]:
    """Return the weights under every spelling of each gram, since wordfreq lists only simplified Chinese."""
    with gzip.open(_data_file("_chinese_mapping.msgpack.gz")) as file:
        simplified = msgspec.msgpack.decode(file.read(), type=dict[int, str])
    spellings = defaultdict(list)
    for code, character in simplified.items():
        spellings[character].append(chr(code))
    return {
        "".join(spelling): weight
        for gram, weight in weights.items()
        for spelling in product(*([character, *spellings[character]] for character in gram))
    }


if __name__ == "__main__":
    gc.disable()
    encoded = msgspec.msgpack.encode(build(sys.argv[1]))
    # Saved here, so that the work is kept even if the hook that asked has run out of time.
    with suppress(OSError):  # a cache that cannot be written costs only time
        files.replace(Path(sys.argv[2]), encoded)
    with suppress(BrokenPipeError):  # that hook is then gone
        sys.stdout.buffer.write(encoded)
        sys.stdout.buffer.flush()
    os._exit(0)  # freeing the tables would only keep the caller waiting
