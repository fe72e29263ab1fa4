"""Finds the cues that would fire at nearly any prompt, for lint and for review.

A prompt that is a note's cue always gets that note, so a cue such as "continue" brings it whatever the work is about.
"""

from collections.abc import Iterable

from sidecar.errors import Refusal
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import cue_file, note
from sidecar.recall.prompt import is_small_talk
from sidecar.state.queue import StoredProposal


def warnings(cues: Iterable[str], weights: Weights) -> dict[str, str]:
    """Return what to tell a person about each of these cues that is broad, by the cue."""
    return {
        cue: f'The cue "{" ".join(cue.split())[:80]}" would fire at nearly any prompt: it has only everyday words, '
        "and whoever types them gets this note. Add the words that name its topic."
        for cue in cues
        if is_small_talk(cue, weights.of(terms(cue)))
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
