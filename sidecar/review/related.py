"""The notes and pending proposals that a reviewer should see beside a proposal, and where they say the opposite."""

from itertools import islice

from sidecar import text
from sidecar.errors import Refusal
from sidecar.index import vocabulary, wording
from sidecar.index.terms import terms
from sidecar.notes import note, secrets
from sidecar.recall.library import Library
from sidecar.recall.prompt import Query
from sidecar.recall.search import search
from sidecar.record import Record
from sidecar.review import kinds
from sidecar.review.queue import Queue
from sidecar.state.queue import StoredProposal

_MOST_RELATED = 3
_MOST_COMPARED = 8
_MOST_PENDING = 200
_MOST_CHARS = 4_000
_LEAST_SHARED = 0.3
"""Of the telling words of the shorter text."""


class Related(Record):
    ref: str
    title: str
    opposed: str | None = None
    """Its sentence that the proposal goes against, by a negation, an opposite word or a number."""
    proposal_id: str | None = None
    """If it is itself only proposed."""


def related(library: Library, queue: Queue, proposal: StoredProposal) -> list[Related]:
    """The opposed first. Only notes that could be delivered count."""
    bundle, content = queue.bundle_of(proposal), queue.blob(proposal.content_hash or proposal.base_hash)
    if not kinds.of(queue, proposal).edited_note() or not (own := _prose(proposal.path, content)):
        return []
    others: list[tuple[Related, str]] = []
    for found in search(library.snapshots(), Query(library, own), _MOST_COMPARED):
        snapshot, path = found.snapshot, found.section.path
        is_itself = snapshot.bundle.key == bundle.key and path == proposal.path
        if not (is_itself or library.eligibility.section_reason(snapshot, found.section)):
            others.append((Related(snapshot.bundle.ref(path), snapshot.title(path)), found.section.text))
    for other in queue.find([bundle], statuses=["pending"], kinds=["create"], limit=_MOST_PENDING):
        if other.path != proposal.path:
            said = _prose(other.path, queue.blob(other.content_hash))
            others.append((Related(bundle.ref(other.path), said.partition("\n")[0][:80], proposal_id=other.id), said))
    ours, near = vocabulary.telling(terms(own), library.weights), []
    for each, said in others:
        theirs = vocabulary.telling(terms(said), library.weights)
        if ours & theirs and len(ours & theirs) >= _LEAST_SHARED * min(len(ours), len(theirs)):
            opposed = None if proposal.retirement else wording.opposed(own, said, library.weights)
            near.append(Related(each.ref, each.title, opposed and secrets.redact(opposed), each.proposal_id))
    return list(islice(sorted(near, key=lambda each: not each.opposed), _MOST_RELATED))


def _prose(path: str, data: bytes | None) -> str:
    try:
        return note.parse(path, data or b"").prose[:_MOST_CHARS]
    except Refusal:
        return text.decode(data or b"")[:_MOST_CHARS]
