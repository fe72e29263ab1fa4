"""Finds the cues that would fire at nearly any prompt, for lint and for review.

A prompt that is a note's cue always gets that note, so a cue such as "continue" brings it whatever the work is about.
"""

from collections.abc import Iterable

from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.recall.prompt import is_small_talk
from sidecar.review.kinds import ProposalKind


def warnings(cues: Iterable[str], weights: Weights) -> dict[str, str]:
    """Return what to tell a person about each of these cues that is broad, by the cue."""
    return {
        cue: f'The cue "{" ".join(cue.split())[:80]}" would fire at nearly any prompt: it has only everyday words, '
        "and whoever types them gets this note. Add the words that name its topic."
        for cue in cues
        if is_small_talk(cue, weights.of(terms(cue)))
    }


def added_by(kind: ProposalKind, after: bytes | None, weights: Weights) -> list[str]:
    """Return a warning for each broad cue that is new in `after`, which is a proposal's content or a draft of it."""
    if after is None:
        return []
    before = kind.before()
    old_cues = [] if before is None else kind.cues_in(before)
    added = [cue for cue in kind.cues_in(after) if cue not in old_cues]
    return list(warnings(added, weights).values())
