"""The rule that tells a note worth delivering from the best of a bad lot.

A word's weight is its rarity in the language at large, and a text's mass is the sum over its distinct words.
The constants were fitted together, on the sets and by the method in docs/figures.md.
"""

import math
from itertools import pairwise

from sidecar.index.weights import Weights

LEAST_PROMPT_MASS = 5
LEAST_PHRASE_MASS = 4
"""Enough for a prompt, if the note holds every word of it."""
LEAST_NOTE_MASS = 6
"""A lighter note, such as "test problem, test resolution", says nothing that a prompt could need."""

_LONE_WORD_DISCOUNT = 0.75  # one shared word is chance, and the second is evidence
_PAIR_SHARE = 0.75
_PAIR_WEIGHT = 0.5  # words this light are passed over when neighbours are paired
_SMALL_BUNDLE = 100
_BAR_WITH_MODEL = 0.285
_BAR_LEXICAL = 0.0135

NEAR_WITH_MODEL = 0.85
NEAR_LEXICAL = 0.6
"""How near a runner-up must rank to a note that passed. Leaving out the others costs about a point of hits."""


def mass(terms: list[str], weights: Weights) -> float:
    return sum(map(weights.__getitem__, set(terms)))


def strength(
    prompt: list[str], note: list[str], cosine: float | None, tries: int, sections: int, weights: Weights
) -> float:
    """The evidence for a note over the bar, so that 1 or more passes."""
    prompt_mass = mass(prompt, weights)
    if prompt_mass < LEAST_PROMPT_MASS and not set(prompt) <= set(note):
        return 0
    shared = [weights[term] for term in set(prompt).intersection(note)]
    pairs = _pairs(prompt, weights) & _pairs(note, weights)
    matched = sum(shared) - _LONE_WORD_DISCOUNT * max(shared, default=0)
    matched += _PAIR_SHARE * sum(min(weights[first], weights[second]) for first, second in pairs)
    overlap = matched / (prompt_mass + 8)
    # A long note, many tries and many notes each give chance more room.
    length = math.log(mass(note, weights) + 20)
    smallness = math.log(_SMALL_BUNDLE / min(sections, _SMALL_BUNDLE))
    if cosine is None:
        return overlap * math.exp(-0.55 * length - 0.15 * math.log(tries) + 0.1 * smallness) / _BAR_LEXICAL
    return (cosine + overlap - 0.07 * length - 0.043 * math.log(tries) + 0.03 * smallness) / _BAR_WITH_MODEL


def _pairs(terms: list[str], weights: Weights) -> set[tuple[str, str]]:
    return set(pairwise([term for term in terms if weights[term] > _PAIR_WEIGHT]))
