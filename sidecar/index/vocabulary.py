"""Words that are rare in English and common in programming. They say little, whatever their weight."""

import re
from collections.abc import Iterable

from sidecar.index.terms import terms
from sidecar.index.weights import Weights

_SMALL_TALK = frozenset(
    terms(
        """add app bug build change check code commit config data debug dummy error example fail failure file fix
        function hello help issue make method new note output placeholder problem project read refactor repo review
        run sample script test todo update use work write"""
    )
)
_FUNCTION_WORD = 0.75
_EVERY_PROJECT_HAS = re.compile(
    r"(?:readme|changelog|agents|claude|package|package-lock|tsconfig|pyproject|requirements|cargo|setup|config"
    r"|index|main|app|init|utils|node|next|vue)(?:__)?\.\w{1,4}"
)


def substance(words: Iterable[str], weights: Weights) -> set[str]:
    return {word for word in words if weights[word] > _FUNCTION_WORD}


def telling(words: Iterable[str], weights: Weights) -> set[str]:
    """The words of substance that are not programming's small talk."""
    return substance(words, weights) - _SMALL_TALK


def is_commonplace(name: str) -> bool:
    """A file name such as README.md points at no note in particular."""
    return _EVERY_PROJECT_HAS.fullmatch(name) is not None
