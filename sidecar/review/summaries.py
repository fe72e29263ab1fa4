"""A change to a bundle in a few words, as a commit's message names it."""

from sidecar.notes import refs
from sidecar.state import origins
from sidecar.state.queue import StoredProposal

_VERBS_OF_KINDS = {"create": "Add", "update": "Update", "retire": "Retire"}
_VERBS_OF_GENERATORS = {"forget": "Forget", "move": "Relink", "dispute": "Dispute", "settle": "Settle"}


def summary_of(proposal: StoredProposal) -> str:
    """Return what was just done with a proposal: its change if it is accepted, and otherwise the revert of that."""
    if proposal.status == "accepted":
        return _change(proposal)
    if proposal.kind == "retire":  # git may never have seen the note go
        return f"Restore {refs.name_of(proposal.path)}"
    return f'Revert "{_change(proposal)}"'


def _change(proposal: StoredProposal) -> str:
    name = refs.name_of(proposal.path)
    match origins.parse(proposal.origin):
        case origins.CueEntryOrigin():
            return f"Update the cues of {name}"
        case origins.MoveOrigin(old_path=old_path):
            return f"Move {refs.name_of(old_path)} to {name}"
        case _:
            verb = _VERBS_OF_GENERATORS.get(proposal.generator, _VERBS_OF_KINDS[proposal.kind])
            return f"{verb} {name}"
