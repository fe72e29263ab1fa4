"""How much a term says: its rarity in the language at large, and whether every prompt about code has it.

Unlike a bundle's own IDF, this still means something in a bundle of five notes.
"""

import gc
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import msgspec

from sidecar import files, locks
from sidecar.errors import Refusal
from sidecar.index.terms import first_terms, is_gram, terms

LIGHTEST = 0.3
HEAVIEST = 4.0
_WEIGHTLESS_ZIPF = 6.5
# A word of Chinese or Thai gives several overlapping terms, which share its weight.
_GRAM_WEIGHT = 1.5
_DIGIT_WEIGHT = 0.7

_BUILD_SECONDS = 2.5
_CACHE_NAME = "weights-2.msgpack"  # renumber when the tokenizer or the table changes
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt", "ru", "ja", "zh")
_RAREST_ENGLISH_ZIPF = _WEIGHTLESS_ZIPF - HEAVIEST
# Only their function words: any lower, and they would cheapen English words of the same spelling.
_RAREST_OTHER_ZIPF = 5.9


_SMALL_TALK = frozenset(
    terms(
        """add app bug build change check code commit config data debug dummy error example fail failure file fix
        function hello help issue make method new note output placeholder problem project read refactor repo review
        run sample script test todo update use work write"""
    )
)
_SHOP_TALK = (_SMALL_TALK - {"commit"}) | frozenset(
    terms(
        """ahead args argument array bool call class cli com command comment const continue create default delete dict
        directory doc dont edit else exist false folder git hmm http https implement import index init input int item
        js json lets line list log look md module move name none null number object ok okay option param parameter
        path please print proceed py remove rename replace result return self set show src start step str string task
        text traceback true try ts txt type typo user value var variable version www yaml yep yes yml"""
    )
)
"""Words that turn up in any prompt about code. A note may be about one of them, but sharing one proves little.

"Commit" is not among them: a prompt that says it is about to need the rule for commits.
"""
_MOST_SHOP_TALK_WEIGHT = 1.0
_FUNCTION_WORD = 0.75
_LEAST_NOTE_MASS = 6


class Weights(dict[str, float]):
    """`weights[term]` is 6.5 less the term's Zipf frequency, kept between 0.3 and 4."""

    @classmethod
    def load(cls, cache_dir: Path) -> Self:
        """Read the cached table, or build it, which takes under a second."""
        path = cache_dir / _CACHE_NAME
        with ExitStack() as held:
            if not path.exists():
                with suppress(OSError, Refusal):  # of many processes at once, one builds it
                    held.enter_context(locks.lock(cache_dir / "weights.lock", _BUILD_SECONDS))
            with suppress(OSError, ValueError, msgspec.DecodeError):
                if table := msgspec.msgpack.decode(path.read_bytes(), type=dict[str, float]):
                    return cls(table)
            import subprocess

            # In another process, since wordfreq never lets go of the tens of megabytes that it reads.
            built = subprocess.run([sys.executable, "-P", "-m", __name__], stdout=subprocess.PIPE, check=True).stdout
            with suppress(OSError):  # a cache that cannot be written costs only time
                files.replace(path, built)
            return cls(msgspec.msgpack.decode(built))

    def __missing__(self, term: str) -> float:
        if term.isdigit():
            return min(_DIGIT_WEIGHT * len(term), HEAVIEST)
        if len(term) == 1:
            return LIGHTEST
        return _GRAM_WEIGHT if is_gram(term) else HEAVIEST


def are_weights_cached(cache_dir: Path) -> bool:
    return os.path.exists(cache_dir / _CACHE_NAME)


def _build() -> dict[str, float]:
    zipfs = _zipfs("en", "large", _RAREST_ENGLISH_ZIPF)
    for language in _OTHER_LANGUAGES:
        for term, zipf in _zipfs(language, "small", _RAREST_OTHER_ZIPF).items():
            zipfs[term] = max(zipf, zipfs.get(term, 0))
    return {term: round(max(_WEIGHTLESS_ZIPF - zipf, LIGHTEST), 2) for term, zipf in sorted(zipfs.items())}


def _zipfs(language: str, wordlist: str, rarest: float) -> dict[str, float]:
    """The Zipf frequency of each term, summed over the words that stem to it."""
    from wordfreq import get_frequency_dict

    least = 10 ** (rarest - 9 + 0.005)  # frequencies come in steps of 0.01 Zipf
    by_frequency = defaultdict(list)
    for word, frequency in get_frequency_dict(language, wordlist).items():
        if frequency > least:
            by_frequency[frequency].append(word)
    per_billion: defaultdict[str, float] = defaultdict(float)
    for frequency, words in by_frequency.items():
        for term in first_terms(words):
            if not term.isdigit():  # wordfreq writes every number as zeros
                per_billion[term] += frequency * 1e9
    return {term: math.log10(count) for term, count in per_billion.items()}


def substance(words: Iterable[str], weights: Weights) -> set[str]:
    """All but the function words."""
    return {word for word in words if weights[word] > _FUNCTION_WORD}


def telling(words: Iterable[str], weights: Weights) -> set[str]:
    """The words of substance that are not programming's small talk."""
    return substance(words, weights) - _SMALL_TALK


def weight_in_prompts(word: str, weights: Weights) -> float:
    """How much a word says in a prompt to a coding agent."""
    return min(weights[word], _MOST_SHOP_TALK_WEIGHT) if word in _SHOP_TALK else weights[word]


def mass(words: Iterable[str], weights: Weights) -> float:
    """How much a text says: the weights of its distinct words, summed."""
    return sum(map(weights.__getitem__, set(words)))


def says_enough(words: list[str], weights: Weights) -> bool:
    """True of "never push to main", and not of "test problem, test resolution", which no prompt could need."""
    worth = sum(weight_in_prompts(word, weights) for word in set(words))
    return worth >= _LEAST_NOTE_MASS or len(telling(words, weights)) >= 2


if __name__ == "__main__":
    gc.disable()
    sys.stdout.buffer.write(msgspec.msgpack.encode(_build()))
    sys.stdout.buffer.flush()
    os._exit(0)  # freeing wordfreq's lists would take as long as reading them
