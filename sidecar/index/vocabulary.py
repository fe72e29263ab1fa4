"""Which words say something. Many that are rare in English are common in programming, and say little."""

from collections.abc import Iterable

from sidecar.index.terms import terms
from sidecar.index.weights import Weights
from sidecar.notes.note import Note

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


def is_too_generic(note: Note, weights: Weights) -> bool:
    """Whether nothing could ever get this note delivered."""
    declares = note.facts.pinned or note.facts.triggers or note.facts.paths
    return not (declares or says_enough(terms(" ".join([note.prose[:4_000], *note.cues])), weights))
