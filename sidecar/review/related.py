"""The notes and pending proposals that a reviewer should see beside a proposal, and where they say the opposite."""

from collections.abc import Iterator

from msgspec.structs import replace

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
"""The share of the shorter text's telling words that two texts must have in common to be related."""
_LONGEST_TITLE = 80


class Related(Record):
    ref: str
    title: str
    opposed: str | None = None
    """Its sentence that the proposal goes against, by a negation, an opposite word or a number."""
    proposal_id: str | None = None
    """The proposal that would create it, if it is not a note yet."""


def related(library: Library, queue: Queue, proposal: StoredProposal) -> list[Related]:
    """Return the few notes and pending proposals on the same subject as a proposal, with those it opposes first."""
    if not kinds.of(queue, proposal).edited_note():
        return []
    own_text = _prose(proposal.path, queue.blob(proposal.content_hash or proposal.base_hash))
    if not own_text:
        return []
    own_words = vocabulary.telling(terms(own_text), library.weights)
    found = []
    for other, other_text in [*_similar_notes(library, proposal, own_text), *_proposed_notes(queue, proposal)]:
        other_words = vocabulary.telling(terms(other_text), library.weights)
        shared = len(own_words & other_words)
        is_same_subject = shared > 0 and shared >= _LEAST_SHARED * min(len(own_words), len(other_words))
        if not is_same_subject:
            continue
        opposed = None if proposal.retirement else wording.opposed(own_text, other_text, library.weights)
        found.append(replace(other, opposed=opposed and secrets.redact(opposed)))
    found.sort(key=lambda other: not other.opposed)
    return found[:_MOST_RELATED]


def _similar_notes(library: Library, proposal: StoredProposal, own_text: str) -> Iterator[tuple[Related, str]]:
    """Yield the other notes that a search finds, with their text. Undeliverable ones are left out."""
    for found in search(library.snapshots(), Query(library, own_text), _MOST_COMPARED):
        snapshot = found.snapshot
        path = found.section.path
        is_own_note = snapshot.bundle.key == proposal.bundle and path == proposal.path
        if is_own_note or library.eligibility.section_reason(snapshot, found.section):
            continue
        yield Related(ref=snapshot.bundle.ref(path), title=snapshot.title(path)), found.section.text


def _proposed_notes(queue: Queue, proposal: StoredProposal) -> Iterator[tuple[Related, str]]:
    """Yield the other new notes that are pending in the proposal's bundle, with their text."""
    bundle = queue.bundle_of(proposal)
    for other in queue.find([bundle], statuses=["pending"], kinds=["create"], limit=_MOST_PENDING):
        if other.path != proposal.path:
            prose = _prose(other.path, queue.blob(other.content_hash))
            title = prose.partition("\n")[0][:_LONGEST_TITLE]
            yield Related(ref=bundle.ref(other.path), title=title, proposal_id=other.id), prose


def _prose(path: str, data: bytes | None) -> str:
    """Return the start of a note's prose, or of its raw text if it cannot be parsed."""
    try:
        return note.parse(path, data or b"").prose[:_MOST_CHARS]
    except Refusal:
        return text.decode(data or b"")[:_MOST_CHARS]
