"""The rule that tells a note worth delivering from the best of a bad lot.

A word's weight is its rarity in the language at large, and a text's mass is the sum over its distinct words.
The constants were fitted together, on the sets and by the method in docs/figures.md.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.index.weights import Weights
from sidecar.notes.note import Note

LEAST_PROMPT_MASS = 5
LEAST_PHRASE_MASS = 4
"""Enough for a prompt, as are two telling words, if the note holds all its words of substance, two side by side."""
_LEAST_NOTE_MASS = 6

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


def says_enough(terms: list[str], weights: Weights, least: float = _LEAST_NOTE_MASS) -> bool:
    """True of "never push to main", and not of "test problem, test resolution", which no prompt could need."""
    return mass(terms, weights) >= least or len(vocabulary.telling(terms, weights)) >= 2


def is_too_generic(note: Note, weights: Weights) -> bool:
    """Whether nothing could ever get this note delivered."""
    declares = note.facts.pinned or note.facts.triggers or note.facts.paths
    return not (declares or says_enough(terms(note.prose[:4_000]), weights))


def strength(
    prompt: list[str], note: list[str], cosine: float | None, tries: int, sections: int, weights: Weights
) -> float:
    """The evidence for a note over the bar, so that 1 or more passes."""
    held = set(note)
    prompt = list(_names_once(prompt, held))
    prompt_mass = mass(prompt, weights)
    shared = [weights[term] for term in held.intersection(prompt)]
    pairs = _pairs(prompt, weights) & _pairs(note, weights)
    # A light sentence among many is mostly pasted output, such as "Exit code 1", and gets less leeway.
    needed = vocabulary.substance(prompt, weights) if tries == 1 else set(prompt)
    if prompt_mass < LEAST_PROMPT_MASS and not (pairs and needed <= held):
        return 0
    matched = sum(shared) - _LONE_WORD_DISCOUNT * max(shared, default=0)
    matched += _PAIR_SHARE * sum(min(weights[first], weights[second]) for first, second in pairs)
    overlap = matched / (prompt_mass + 8)
    # A long note, many tries and many notes each give chance more room.
    length = math.log(mass(note, weights) + 20)
    smallness = math.log(_SMALL_BUNDLE / min(sections, _SMALL_BUNDLE))
    if cosine is None:
        return overlap * math.exp(-0.55 * length - 0.15 * math.log(tries) + 0.1 * smallness) / _BAR_LEXICAL
    return (cosine + overlap - 0.07 * length - 0.043 * math.log(tries) + 0.03 * smallness) / _BAR_WITH_MODEL


def _names_once(prompt: list[str], held: set[str]) -> Iterator[str]:
    """GitHub is one shared word and not three: a name's parts follow it, and are dropped if the note has it whole."""
    whole, has_parts = "", False
    for term in prompt:
        start = term[: 1 if has_parts and len(term) < 3 else 4]  # stemming may have cut the name's end off
        has_parts = len(whole) > len(term) > 1 and start in whole
        if not has_parts:
            whole = term if term in held else ""
            yield term


def _pairs(terms: list[str], weights: Weights) -> set[tuple[str, str]]:
    return set(pairwise([term for term in terms if weights[term] > _PAIR_WEIGHT]))
