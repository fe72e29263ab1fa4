"""A prompt as the gate reads it: whole, and then a sentence at a time, so that a buried question is found."""

import heapq
import math
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from sidecar.index import vocabulary
from sidecar.index.terms import LONGEST_TERM, identifiers, is_gram, spaced, terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import secrets
from sidecar.patterns import lazy_pattern
from sidecar.recall.library import Library
from sidecar.text import fold

if TYPE_CHECKING:
    from sidecar.index.model import Vectors

_MOST_CHARS = 24_000
_MOST_SENTENCES = 150
_LEAST_SENTENCE_WEIGHT = 4
"""A lighter sentence among many is mostly pasted output, such as "Exit code 1"."""
_REPLY_CHARS = 600
"""As much of the end of a reply as the gate was fitted on."""
_LANGUAGE_SAMPLE_CHARS = 500
_END_OF_LATIN = "\u0250"
_MOST_TERMS = 96
_MOST_HANDLES = 40
_MOST_SEARCH_TERMS = 24
_PAIR_WEIGHT = 0.5
"""Words this light are passed over when neighbours are paired."""
_TOPIC_WORD = 1.25
"""The weight from which one word is a topic. "Perfect" and "carry" lie just below it, and "ship" and "push" above."""
_WHOLE_REQUEST = 2.0
"""The summed weight from which everyday words say something together. "Yes please" has 1.8, "which log level" 2.2."""

_CLAUSE_END = lazy_pattern(r"[,.;!?]\s")
_PUNCTUATION = "\"'`.,;:!?()[]{}<>*@“”‘’"
_SENTENCE_END = lazy_pattern(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
_FILE_NAME = lazy_pattern(r"(?<![\w-])(?:([\w-]{1,200}+)\.md[cx]?\b|(\w{1,100}+(?:-\w{1,100}+)++|[^\W_]{1,100}+_\w++))")
_NUMBER = lazy_pattern(r"(?:\b([^\W\d]{1,30}+)[ #-]{1,2})?(?<![\w.:])(\d{1,9})\b(?![.:]\d)")


class Query:
    """A text to rank by. What is costly to work out from it is kept, and serves for every bundle."""

    def __init__(self, library: Library, text: str, known_terms: list[str] | None = None) -> None:
        self.library = library
        self.text = text
        self.terms = known_terms or terms(text)
        self.language = library.weights.of(self.terms)
        """The weights of all terms, in the language that the text is in."""
        self.weights = {term: self.language[term] for term in self.terms}
        """The weights of the text's own terms."""
        self.total_weight = sum(self.weights.values())

    @cached_property
    def boosts(self) -> dict[str, float]:
        """How much each term counts in BM25. Function words stay in: dropping them cost 1.5 points of nDCG."""
        heaviest = heapq.nlargest(_MOST_TERMS, self.weights, key=self.weights.__getitem__)
        return {term: math.sqrt(self.weights[term]) for term in heaviest}

    @cached_property
    def is_english(self) -> bool:
        """Whether the text is in English, the one language that the model reads.

        To the model all Chinese looks alike, and so does all German.
        """
        opening = self.text[:_LANGUAGE_SAMPLE_CHARS]
        if not self.language.is_english or vocabulary.is_accented(opening):
            return False
        letters = [letter for letter in opening if letter.isalpha()]
        latin_count = sum(letter < _END_OF_LATIN for letter in letters)
        return 2 * latin_count > len(letters)

    @cached_property
    def vector(self) -> "Vectors | None":
        """The text's embedding, or None if there is no model or it cannot read the text."""
        embeddings = self.library.semantic.embeddings() if self.is_english else None
        return embeddings.model.embed(self.text) if embeddings else None


class Passage(Query):
    """The whole prompt, one of its sentences, or the agent's reply."""

    @cached_property
    def prompt_weights(self) -> dict[str, float]:
        """How much each of its terms says in a prompt to a coding agent, where "file" and "fix" say little."""
        return {term: self.prompt_weight_of(term) for term in self.weights}

    def prompt_weight_of(self, term: str) -> float:
        return vocabulary.weight_in_prompts(term, self.language)

    @cached_property
    def total_prompt_weight(self) -> float:
        return sum(self.prompt_weights.values())

    @cached_property
    def identifiers(self) -> set[str]:
        return identifiers(self.text)

    @cached_property
    def compounds(self) -> dict[str, set[str]]:
        """The parts of each name such as `GitHub` or `src/main.py`, by the term for the whole name."""
        found = {}
        for word in set(self.text.split()):
            name, *others = terms(word) or [""]
            if not others or is_gram(name):
                continue
            is_one_name = word.strip(_PUNCTUATION).isalnum()  # and not, say, two words around a comma
            found[name] = {part for part in others if is_one_name or part[:3] in name} - {name}
        return found

    def typed(self, wanted: Iterable[str]) -> list[str]:
        """Return these terms as the person typed them, the most telling first."""
        words = (self._typed[term] for term in sorted(wanted, key=lambda term: (-self.prompt_weights[term], term)))
        return list(dict.fromkeys(words))

    @cached_property
    def _typed(self) -> dict[str, str]:
        """The first word that gave each term.

        A run of a script without spaces would be a whole clause, so its terms stand for themselves.
        """
        words = (word.strip(_PUNCTUATION)[:LONGEST_TERM] for word in reversed(self.text.split()))
        found = {term: word for word in words for term in terms(word) if word.isascii() or not _has_grams(word)}
        return {term: found.get(term, term) for term in self.weights}

    @cached_property
    def pairs(self) -> set[tuple[str, str]]:
        """The pairs of its terms that stand side by side."""
        return neighbours(self.terms, self.language)


class Prompt:
    """What the person typed, and the end of what the agent said before it. Neither is ever stored."""

    def __init__(self, library: Library, text: str, reply: str = "") -> None:
        self.text = trimmed(text)
        self.whole = Passage(library, self.text)
        sentences = (Passage(library, sentence) for sentence in _sentences(self.text))
        self.sentences = [sentence for sentence in sentences if sentence.total_weight >= _LEAST_SENTENCE_WEIGHT]
        self.reply = Passage(library, reply[-_REPLY_CHARS:]) if reply.strip() else None

    @cached_property
    def is_small_talk(self) -> bool:
        """Whether it names no topic, as "thanks" and "continue" do not."""
        return is_small_talk(self.text, self.whole.language)

    @cached_property
    def names(self) -> list[str]:
        """Words that may be a note's file name: `deploys.md`, and compounds such as `staging-vpn`."""
        found = (fold(file or compound) for file, compound in _FILE_NAME.findall(self._both_spacings))
        return list(dict.fromkeys(found))[:_MOST_HANDLES]

    @property
    def _both_spacings(self) -> str:
        """The text with and without spaces between scripts.

        A name may touch the words of a script without spaces, or hold some of them.
        """
        return self.text if self.text.isascii() else f"{spaced(self.text)}\n{self.text}"

    @cached_property
    def numbers(self) -> list[tuple[str, str]]:
        """Each whole number as it was written, after the word before it: `("task", "011")`."""
        return list(dict.fromkeys(_NUMBER.findall(spaced(self.text))))[:_MOST_HANDLES]


def _sentences(text: str) -> list[str]:
    """Return the distinct sentences of a text that has more than one. Of very many, those in the middle go."""
    stripped = (sentence.strip() for sentence in _SENTENCE_END.split(text))
    distinct = list(dict.fromkeys(filter(None, stripped)))
    if len(distinct) < 2:
        return []
    half = _MOST_SENTENCES // 2
    return list(dict.fromkeys([*distinct[:half], *distinct[-half:]]))


def is_small_talk(text: str, weights: Weights) -> bool:
    """Whether each clause of a text is only a few everyday words, which name no topic, as in "yes, go ahead"."""
    return not any(_has_topic(set(terms(clause)), weights) for clause in _CLAUSE_END.split(text))


def _has_topic(words: set[str], weights: Weights) -> bool:
    word_weights = [vocabulary.weight_in_prompts(word, weights) for word in words]
    if max(word_weights, default=0) >= _TOPIC_WORD or sum(word_weights) >= _WHOLE_REQUEST:
        return True
    programming_words = vocabulary.substance(words, weights) - vocabulary.telling(words, weights)
    return len(programming_words) >= 2  # "run tests" names a task, and "run it" does not


def trimmed(prompt: str) -> str:
    """Return a prompt without its middle if it is long: people put their question before or after what they paste."""
    if len(prompt) > _MOST_CHARS:
        half = _MOST_CHARS // 2
        prompt = f"{prompt[:half]}\n{prompt[-half:]}"
    return prompt.strip()


def search_terms(prompt: str, weights: Weights, first: Iterable[str] = ()) -> list[str]:
    """Return all that is ever kept of a prompt: its heaviest terms, and no credential.

    The terms of the words `first` are chosen before any other. The result is sorted, so no sentence can be read back.
    """
    kept = vocabulary.substance(terms(secrets.without_suspects(trimmed(prompt))), weights)
    favoured = set(terms(" ".join(first)))
    best_first = sorted(kept, key=lambda term: (term not in favoured, -weights[term], term))
    return sorted(best_first[:_MOST_SEARCH_TERMS])


def neighbours(words: list[str], weights: Weights) -> set[tuple[str, str]]:
    """Return the pairs of terms that stand side by side."""
    return set(pairwise([term for term in words if weights[term] > _PAIR_WEIGHT]))


def _has_grams(word: str) -> bool:
    return any(map(is_gram, terms(word)))
