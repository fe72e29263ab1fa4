"""How much a term says: its rarity in the language at large, and whether every prompt about code has it.

Unlike a bundle's own IDF, this still means something in a bundle of five notes.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate
from pathlib import Path
from typing import Self

from sidecar.index import languages
from sidecar.index.languages import HEAVIEST, LIGHTEST, Tables
from sidecar.index.terms import is_gram, terms
from sidecar.patterns import lazy_pattern

_DIGIT_WEIGHT = 0.7
_UNLISTED_PAIR_WEIGHT = 0.8
"""A word of Thai gives about five overlapping pairs, which share its weight."""

_LEAST_SIGNS = 2
"""A sign of a language is a term that is far more frequent there than in English. Its lead is by how much."""
_LEAST_SHARE_OF_SIGNS = 0.15
_LEAST_LEAD = 4.0
"""In Zipf, summed over a text's signs of a language."""
_RUNNER_UP_SHARE = 0.8
"""A few words may not tell Spanish from Portuguese, and then both count."""
_EVERYDAY_ENGLISH = 1.0
_TERMS_AT_AN_END = 16
_ACCENTED_LETTER = lazy_pattern("[À-ÖØ-öø-ɏ]")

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
_EVERYDAY_ELSEWHERE = 1.3
_MOST_CONTRAST = 2.0
_LEAST_NOTE_WEIGHT = 6


class Weights(dict[str, float]):
    """The weight of each term: 6.5 less its Zipf frequency (the log of its count per billion words), and at most 4.

    A term in Latin letters is taken for English. `of` gives the weights for the language that a text is in, so that
    `die` and `pod` say little in German and Polish, and keep their weight in English.

    The dict holds only the English terms that have been looked up, so ask it with `[]` alone.
    """

    is_english = True

    def __init__(self, tables: Tables) -> None:
        super().__init__()
        self._tables = tables

    @classmethod
    def load(cls, cache_dir: Path) -> Self:
        return cls(Tables(cache_dir))

    def decode_all(self) -> None:
        """Decode now what any English text may need, so that no later request pays for a part of it."""
        self._tables.english.decode_all()
        self._tables.signs.decode_all()

    def load_tables_for(self, words: Iterable[str]) -> None:
        """Load the tables of the languages and scripts that these terms are in, and build any that is missing."""
        distinct = set(words)
        for language in self._languages(distinct):
            self._tables.weights(language)
        for term in distinct:
            if not term.isascii():
                self._unlisted(term)

    def of(self, words: Collection[str]) -> "Weights":
        """Return the weights for the language of a text with these terms.

        The ends of a list are also judged alone, since people put their question before or after what they paste.
        """
        found = self._languages(words)
        if isinstance(words, list) and len(words) > 2 * _TERMS_AT_AN_END:
            found |= self._languages(words[:_TERMS_AT_AN_END]) | self._languages(words[-_TERMS_AT_AN_END:])
        return _Mixture(self, self._tables, found) if found else self

    def _languages(self, words: Iterable[str]) -> frozenset[str]:
        """Return the languages in Latin letters of which these terms hold more signs than of English."""
        leads = defaultdict(list)
        others = []
        distinct = set(words) - _SHOP_TALK
        for word in distinct:
            if signs := self._tables.signs.get(word):
                for language, lead in signs.items():
                    leads[language].append(lead)
            else:
                others.append(word)
        enough = max(_LEAST_SIGNS, _LEAST_SHARE_OF_SIGNS * len(distinct))
        if all(len(its_leads) < enough for its_leads in leads.values()):
            return frozenset()
        english_signs = sum(map(self._is_everyday_english, others))
        enough = max(enough, english_signs + 1)
        scores = {language: sum(its_leads) for language, its_leads in leads.items() if len(its_leads) >= enough}
        least = max(_LEAST_LEAD, _RUNNER_UP_SHARE * max(scores.values(), default=0))
        return frozenset(language for language, score in scores.items() if score >= least)

    def _is_everyday_english(self, term: str) -> bool:
        listed = self._tables.english.get(term)
        return len(term) > 1 and listed is not None and listed <= _EVERYDAY_ENGLISH

    def __missing__(self, term: str) -> float:
        listed = self._tables.english.get(term)
        if listed is None:
            return self._unlisted(term)
        self[term] = listed
        return listed

    def _unlisted(self, term: str) -> float:
        """Return the weight of a term that the English table does not list."""
        if term.isdigit():
            return min(_DIGIT_WEIGHT * len(term), HEAVIEST)
        if len(term) == 1 and not is_gram(term):  # the μ of an English note is no reason to read Greek
            return LIGHTEST
        if listed := self._tables.in_script(term):
            return listed
        if len(term) == 1:
            return LIGHTEST
        if is_gram(term):  # a pair that is in no word straddles two, and says no more than the lighter of them
            edges = (f"{term[0]} ", f" {term[1:]}")
            return min(self._tables.in_script(edge) or _UNLISTED_PAIR_WEIGHT for edge in edges)
        return HEAVIEST

    def of_word(self, run: str) -> float:
        """Return the weight of characters without spaces that are known to be one word, so no pair straddles two."""
        pairs = (term for term in terms(run) if len(term) > 1)
        return sum(self._tables.in_script(pair) or HEAVIEST for pair in pairs)


class _Mixture(Weights):
    """The weights for a text in other languages. A term weighs the least that it does in any of them or in English."""

    is_english = False

    def __init__(self, english: Weights, tables: Tables, names: Iterable[str]) -> None:
        super().__init__(tables)
        self._english = english
        self._others = [tables.weights(name) for name in names]

    def of(self, words: Collection[str]) -> Weights:
        """Return these same weights, since any words of a text are in that text's language."""
        return self

    def __missing__(self, term: str) -> float:
        return min(self._english[term], *(other.get(term) or HEAVIEST for other in self._others))


def is_accented(text: str) -> bool:
    """Whether more words have accents than English would borrow. It tells a language that no listed word gives away."""
    words = text.split()
    accented = sum(1 for word in words if _ACCENTED_LETTER.search(word))
    return accented >= max(_LEAST_SIGNS, len(words) / 3)


def are_weights_cached(cache_dir: Path) -> bool:
    return os.path.exists(languages.path_of(cache_dir, languages.ENGLISH))


def substance(words: Iterable[str], weights: Weights) -> set[str]:
    """Return the distinct words, without function words such as "the" and "of"."""
    distinct = set(words)
    weights = weights.of(distinct)
    return {word for word in distinct if weights[word] > _FUNCTION_WORD}


def telling(words: Iterable[str], weights: Weights) -> set[str]:
    """Return the words of substance that are not programming's small talk."""
    return substance(words, weights) - _SMALL_TALK


def weight_in_prompts(word: str, weights: Weights) -> float:
    """Return how much a word says in a prompt to a coding agent.

    Outside English, everyday words say less and the rest say more. Words alone decide there, with no model, and in a
    bundle that is mostly English even the everyday ones are rare.
    """
    weight = weights[word]
    if word in _SHOP_TALK:
        return min(weight, _MOST_SHOP_TALK_WEIGHT)
    is_english = weights.is_english and word.isascii()
    if is_english:
        return weight
    contrast = min(weight / _EVERYDAY_ELSEWHERE, _MOST_CONTRAST)
    return min(weight * contrast, HEAVIEST)


def total_weight(words: Iterable[str], weights: Weights) -> float:
    """Return how much a text says: the weights of its distinct words, summed."""
    distinct = set(words)
    return sum(map(weights.of(distinct).__getitem__, distinct))


def says_enough(words: list[str], weights: Weights) -> bool:
    """Whether a text says enough that some prompt could need it.

    "Never push to main" does, and "test problem, test resolution" does not.
    """
    running_totals = accumulate(weight_in_prompts(word, weights) for word in set(words))
    return any(total >= _LEAST_NOTE_WEIGHT for total in running_totals) or len(telling(words, weights)) >= 2
