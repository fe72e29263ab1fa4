"""The one rule for whether a proposal still fits the files. Accept, reopen, drain and `stale` all use it."""

from sidecar import files
from sidecar.notes.bundles import Bundle
from sidecar.review import filing
from sidecar.review.memories import is_occupied
from sidecar.review.queue import Queue
from sidecar.state.proposals import StoredProposal


def staleness(queue: Queue, proposal: StoredProposal) -> str | None:
    """What has changed since the proposal was made, or None if it is fresh."""
    if filing.is_filing(proposal):
        return filing.staleness(queue, proposal)
    bundle = queue.bundle_of(proposal)
    if proposal.kind == "create":
        is_taken = is_occupied(bundle, proposal.path)
        return f"{bundle.ref(proposal.path)} was created after this proposal was made" if is_taken else None
    expected = {proposal.path: proposal.base_hash}
    if proposal.retirement:
        expected[proposal.retirement.successor_path] = proposal.retirement.successor_hash
    for path, hash in expected.items():
        if (now := hash_at(bundle, path)) != hash:
            return f"{bundle.ref(path)} {'changed' if now else 'went'} after this proposal was made"
    return None


def hash_at(bundle: Bundle, path: str) -> str | None:
    try:
        data = bundle.read(path)
    except OSError:
        return None
    return None if data is None else files.digest(data)
