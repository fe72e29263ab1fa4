"""The notes and pending proposals that a reviewer should see beside a proposal. Words pick them, and judge nothing."""

import math
from collections.abc import Iterator

from sidecar import text
from sidecar.errors import Refusal
from sidecar.index import vocabulary
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights
from sidecar.notes import note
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
"""The share of the shorter text's words of substance that two texts must have in common to be related."""
_LONGEST_TITLE = 80
_MANNER = frozenset(terms("always never use avoid prefer instead"))
"""Words that rules have whatever they are about."""


class Related(Record):
    ref: str
    title: str
    opposed: str | None = None
    """It is never set, since wording cannot tell. It stays for clients that read it."""
    proposal_id: str | None = None
    """The proposal that would create it, if it is not a note yet."""


def related(library: Library, queue: Queue, proposal: StoredProposal) -> list[Related]:
    """Return the few notes and pending proposals on the same subject as a proposal, the closest first."""
    if not kinds.of(queue, proposal).edited_note():
        return []
    own_text = prose(proposal.path, queue.blob(proposal.content_hash or proposal.base_hash))
    if not own_text:
        return []
    own_subject = subject(own_text, library.weights)
    scored = [
        (closeness(own_subject, subject(other_text, library.weights)), other)
        for other, other_text in [*_similar_notes(library, proposal, own_text), *_proposed_notes(queue, proposal)]
    ]
    scored.sort(key=lambda entry: -entry[0])
    return [other for score, other in scored[:_MOST_RELATED] if score]


def subject(written: str, weights: Weights) -> set[str]:
    """Return the words that show what a text is about."""
    return vocabulary.substance(terms(written), weights) - _MANNER


def closeness(first: set[str], second: set[str]) -> float:
    """Return a score that ranks how near two subjects are. It is 0 if they share too little to be related."""
    shared = len(first & second)
    if not shared or shared < _LEAST_SHARED * min(len(first), len(second)):
        return 0
    return shared / math.sqrt(len(first) * len(second))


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
    for other in queue.find([bundle], statuses=["pending"], kinds=["create"])[-_MOST_PENDING:]:
        if other.path != proposal.path:
            proposed = prose(other.path, queue.blob(other.content_hash))
            title = proposed.partition("\n")[0][:_LONGEST_TITLE]
            yield Related(ref=bundle.ref(other.path), title=title, proposal_id=other.id), proposed


def prose(path: str, data: bytes | None) -> str:
    """Return the start of a note's prose, or of its raw text if it cannot be parsed."""
    try:
        return note.parse(path, data or b"").prose[:_MOST_CHARS]
    except Refusal:
        return text.decode(data or b"")[:_MOST_CHARS]
