"""Finds the cues that would fire at nearly any prompt, for lint and for review.

A prompt that is a note's cue always gets that note, so a cue such as "continue" brings it whatever the work is about.
"""

import re
from collections.abc import Iterable

from sidecar.errors import Refusal
from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import cue_file, note
from sidecar.state.queue import StoredProposal

_CLAUSE_END = re.compile(r"[,.;!?]\s")
_TOPIC_WORD = 1.25
"""The weight from which one word is a topic. "Perfect" and "carry" lie just below it, and "ship" and "push" above."""
_WHOLE_REQUEST = 2.0
"""The summed weight from which everyday words say something together. "Yes please" has 1.8, "which log level" 2.2."""


def is_broad(cue: str, weights: Weights) -> bool:
    """Whether each clause of a cue is only a few everyday words, which name no topic, as in "yes, go ahead"."""
    clauses = [set(terms(clause)) for clause in _CLAUSE_END.split(cue)]
    return any(clauses) and not any(_has_topic(words, weights) for words in clauses)


def _has_topic(words: set[str], weights: Weights) -> bool:
    word_weights = [vocabulary.weight_in_prompts(word, weights) for word in words]
    if max(word_weights, default=0) >= _TOPIC_WORD or sum(word_weights) >= _WHOLE_REQUEST:
        return True
    programming_words = vocabulary.substance(words, weights) - vocabulary.telling(words, weights)
    return len(programming_words) >= 2  # "run tests" names a task, and "run it" does not


def warnings(cues: Iterable[str], weights: Weights) -> dict[str, str]:
    """Return what to tell a person about each of these cues that is broad, by the cue."""
    return {
        cue: f'The cue "{" ".join(cue.split())[:80]}" would fire at nearly any prompt: it has only everyday words, '
        "and whoever types them gets this note. Add the words that name its topic."
        for cue in cues
        if is_broad(cue, weights)
    }


def added_by(proposal: StoredProposal, before: bytes | None, after: bytes | None, weights: Weights) -> list[str]:
    """Return a warning for each broad cue that one side of a proposal has and the side before it lacks."""
    old = _cues_in(proposal, before)
    added = [cue for cue in _cues_in(proposal, after) if cue not in old]
    return list(warnings(added, weights).values())


def _cues_in(proposal: StoredProposal, side: bytes | None) -> list[str]:
    if side is None:
        return []
    if proposal.is_cue_entry:
        return [cue for filed in cue_file.parse(side, "").entries.values() for cue in filed.cues]
    try:
        return list(note.parse(proposal.path, side).cues)
    except Refusal:  # such a text is never indexed, so no cue of it fires
        return []
