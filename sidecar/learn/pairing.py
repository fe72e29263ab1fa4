"""What a lesson might repeat or amend: other lessons, proposals and notes. Words only nominate a pair."""

import heapq
from collections.abc import Iterator, Sequence
from typing import TypeVar

from sidecar.index import wording
from sidecar.learn.lessons import Lessons, when
from sidecar.notes import secrets
from sidecar.notes.bundles import Bundle, Located
from sidecar.recall.library import Library
from sidecar.recall.prompt import Query
from sidecar.recall.search import search
from sidecar.record import Record
from sidecar.review import related
from sidecar.review.queue import Queue
from sidecar.state.lessons import Lesson
from sidecar.state.queue import StoredProposal

_MOST_SEARCHED = 5
_MOST_NOMINEES = 2
"""For one lesson, from each of the three sorts."""
_MOST_PROPOSALS = 1_000
_SETTLING = ("pending", "rejected", "reverted")
"""A proposal with one of these statuses keeps its lesson from being proposed again."""


class Passage(Record):
    """The section of a note that a search found for a lesson."""

    note: Located
    note_hash: str
    text: str


class Proposed(Record):
    """A pending or refused proposal for a new note, which none of the bundle's lessons has as its own."""

    proposal: StoredProposal
    text: str


class Pair(Record):
    """A lesson, and something on its subject. Of two lessons, `later` is the one that was said last."""

    earlier: Lesson | Proposed | Passage
    later: Lesson


_Nominee = TypeVar("_Nominee", Lesson, Proposed, Passage)


class Surroundings:
    """The proposals and notes among which a bundle's lessons stand, as they were when this was made."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, lessons: Lessons) -> None:
        self._library = library
        self._lessons = lessons
        self._proposals = {proposal.id: proposal for proposal in queue.find(queue.bundles)}
        self._subjects: dict[str, set[str]] = {}
        owned = {lesson.proposal for lesson in lessons.by_id.values()}
        self._proposed = [
            Proposed(proposal=proposal, text=related.prose(proposal.path, queue.blob(proposal.content_hash)))
            for proposal in queue.find([bundle], statuses=_SETTLING, kinds=["create"])[-_MOST_PROPOSALS:]
            if proposal.id not in owned
        ]
        self._by_wording = {wording.plain_form(other.text): other.proposal for other in self._proposed}

    def proposal_of(self, lesson: Lesson) -> StoredProposal | None:
        """Return a lesson's own last proposal, or else anyone's for a new note with identical text."""
        own = self._proposals.get(lesson.proposal or "")
        if own and own.status != "expired":
            return own
        return self._by_wording.get(wording.plain_form(lesson.text))

    def passages(self, lesson: Lesson) -> Iterator[Passage]:
        """Yield the best section of each note that a search finds, unless it is undeliverable or holds a credential."""
        eligibility = self._library.eligibility
        for found in search(self._library.snapshots(), Query(self._library, lesson.text), _MOST_SEARCHED):
            snapshot = found.snapshot
            path = found.section.path
            if not eligibility.delivery_reason(snapshot, path) and not eligibility.note_reason(snapshot, path):
                located = Located(snapshot.bundle, path)
                yield Passage(note=located, note_hash=snapshot.notes[path].hash, text=found.section.text)

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs that are worth a verdict, for the lessons that may be proposed, the commonest first."""
        waiting = self._lessons.waiting()
        waiting_ids = {lesson.id for lesson in waiting}
        live = [lesson for lesson in self._lessons.standing() if lesson.id in waiting_ids or self.proposal_of(lesson)]
        sendable = [other for other in self._proposed if not secrets.find(other.text)]
        paired = set()
        for lesson in waiting:
            own = self.proposal_of(lesson)
            if own and own.status in _SETTLING:
                continue
            for other in self._nearest(lesson, [other for other in live if other.id != lesson.id]):
                earlier, later = sorted([lesson, other], key=lambda said: (when(said), said.id))
                if (earlier.id, later.id) not in paired:
                    paired.add((earlier.id, later.id))
                    yield Pair(earlier=earlier, later=later)
            for proposed in self._nearest(lesson, sendable):
                yield Pair(earlier=proposed, later=lesson)
            passages = list(self.passages(lesson))
            if not any(wording.holds(passage.text, lesson.text) for passage in passages):
                for passage in self._nearest(lesson, passages):
                    yield Pair(earlier=passage, later=lesson)

    def _nearest(self, lesson: Lesson, others: Sequence[_Nominee]) -> list[_Nominee]:
        """Return the few that have most of their words in common with a lesson."""
        own = self._subject(lesson.text)
        scored = [(related.closeness(own, self._subject(other.text)), other) for other in others]
        best = heapq.nlargest(_MOST_NOMINEES, scored, key=lambda entry: entry[0])
        return [other for closeness, other in best if closeness]

    def _subject(self, text: str) -> set[str]:
        if text not in self._subjects:
            self._subjects[text] = related.subject(text, self._library.weights)
        return self._subjects[text]
