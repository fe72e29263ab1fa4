"""What becomes of a lesson: a new note, an update to one that it goes against, or cues for one that says it."""

import re

from msgspec.structs import replace

from sidecar import text
from sidecar.errors import Refusal
from sidecar.learn.lessons import Stance
from sidecar.notes import cue_file, cues, frontmatter, note
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.cue_file import CueEntry
from sidecar.recall.library import Library
from sidecar.recall.prompt import Query
from sidecar.recall.search import search
from sidecar.review import cue_entries, decisions, memories, submissions
from sidecar.review.queue import Queue, short
from sidecar.review.submissions import Submission
from sidecar.state.lessons import Lesson
from sidecar.state.queue import Learned, StoredProposal, Transition

GENERATOR = "learn"
_MOST_NOTES = 5
_MOST_PROPOSALS = 1_000
_SAYS_IT = 0.7
_SENTENCE = re.compile(r"[^\s#>*-].*?(?:[.!](?=\s|$)|$)", re.MULTILINE)


class Proposer:
    """Made for one run, which holds the bundle's lock. A `Refusal` says why a lesson gives no proposal."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle) -> None:
        self._library, self._queue, self._bundle = library, queue, bundle
        self._others = queue.find([bundle], statuses=["pending", "rejected", "reverted"], kinds=["create"])
        self._stances = {
            each.id: self._stance(note.parse(each.path, queue.blob(each.content_hash) or b"").prose[:2_000])
            for each in self._others[-_MOST_PROPOSALS:]
        }

    def earlier(self, lesson: Lesson) -> StoredProposal | None:
        """Its own last proposal, or else anyone's for a new note that says the same."""
        if own := lesson.proposal and self._queue.find(self._queue.bundles, id_prefix=lesson.proposal):
            return own[0]
        stance = self._stance(lesson.text)
        return next((e for e in self._others if e.id in self._stances and stance.is_same_as(self._stances[e.id])), None)

    def add_evidence(self, pending: StoredProposal, lesson: Lesson) -> None:
        if pending.learned and not pending.author:  # more quotes are not shared unasked
            updated = replace(pending, learned=_learned(lesson), reason=_reason(lesson))
            self._queue.store.commit([Transition(updated, "pending", self._queue.event("proposal_updated", updated))])

    def withdraw(self, lesson: Lesson) -> None:
        """For one that was reversed. Its proposal expires, since a rejection would keep it from ever coming back."""
        if lesson.proposal and (own := self.earlier(lesson)) and own.status == "pending" and own.learned:
            self._queue.store.commit([self._queue.deciding(own, "expired", "The person later said the opposite.")])

    def propose(self, lesson: Lesson) -> StoredProposal:
        stance, against = self._stance(lesson.text), None
        for found in search(self._library.snapshots(), Query(self._library, lesson.text), _MOST_NOTES):
            located = Located(found.snapshot.bundle, found.section.path)
            if self._library.eligibility.section_reason(found.snapshot, found.section):
                continue
            sentences = _SENTENCE.findall(found.section.text)[:100]
            opposed = [each for each in sentences if stance.opposes(self._stance(each))]
            if opposed and located.bundle.writable:
                return self._update(lesson, located, opposed)
            against = against or (located.ref if opposed else None)
            passages = (self._stance(" ".join(sentences[at : at + 3])) for at in range(len(sentences)))
            if not opposed and any(
                each.share_in(stance) == 1 or stance.share_in(each) >= _SAYS_IT
                for each in passages
                if len(each.signed) > 1 or each.signed == stance.signed
            ):
                return self._cues(lesson, located)
        return self._create(lesson, f" It goes against {against}, which is read-only." if against else "")

    def _create(self, lesson: Lesson, remark: str) -> StoredProposal:
        taken = {each.path for each in self._queue.find([self._bundle], statuses=["pending"])}
        path = memories.free_path(self._bundle, lesson.text, taken)
        # The header comes first, so that a rule which starts like one stays text.
        content = f"---\ngenre: {lesson.genre}\n---\n{lesson.text}\n"
        for key, items in {"cues": lesson.cues, "commands": lesson.commands, "paths": lesson.paths}.items():
            content = frontmatter.with_key(content, key, [*items]) if items else content
        content = memories.with_provenance(content, self._queue.timestamp(), GENERATOR, None)
        return self._propose(lesson, Submission("create", f"{self._bundle.name}//{path}", content), remark)

    def _update(self, lesson: Lesson, located: Located, opposed: list[str]) -> StoredProposal:
        old = text.decode(located.read()).replace("\r\n", "\n")
        start = frontmatter.body_start(old)
        body = old[start:]
        for number, sentence in enumerate(each for each in opposed if each in body):
            body = body.replace(sentence, "" if number else lesson.text, 1)
        if lesson.text not in body:
            body = f"{body.rstrip()}\n\n{lesson.text}\n"
        content = old[:start] + re.sub(rf"(?<={re.escape(lesson.text)}) +(?=\n|$)", "", body)
        return self._propose(lesson, Submission("update", located.ref, content), " It goes against what the note says.")

    def _cues(self, lesson: Lesson, located: Located) -> StoredProposal:
        bundle, remark = located.bundle, " The note says so already, but did not arrive."
        for other in self._queue.find([bundle], statuses=["pending"], paths=[located.path]):
            if not decisions.staleness(self._queue, other):
                raise Refusal("conflict", f"Cues for {located.ref} would make proposal {short(other)} stale.")
        if bundle.writable:
            content = cues.added(text.decode(located.read()), lesson.cues, None, self._queue.settings.secrets.allow)
            return self._propose(lesson, Submission("update", located.ref, content), remark)
        old = cue_entries.editable(bundle).entries.get(located.ref, CueEntry())
        new = cues.checked([*old.cues, *lesson.cues], old.genre, self._queue.settings.secrets.allow)
        if new.cues == old.cues:
            raise Refusal("duplicate", f"{located.ref} already says this, and has its cues.")
        cue_entry = CueEntry(new.cues, new.genre, cue_file.fingerprint_of(note.parse(located.path, located.read())))
        source = f"{GENERATOR}:{lesson.id}"
        return cue_entries.propose(self._queue, bundle, located.path, cue_entry, GENERATOR, source, _learned(lesson))

    def _propose(self, lesson: Lesson, submission: Submission, remark: str) -> StoredProposal:
        reason, learned = _reason(lesson) + remark, _learned(lesson)
        return submissions.propose(
            self._queue, replace(submission, reason=reason, generator=GENERATOR, learned=learned, vouches=False)
        )

    def _stance(self, rule: str) -> Stance:
        return Stance(rule, self._library.weights)


def _learned(lesson: Lesson) -> Learned:
    return Learned(tuple(each for each in lesson.evidence if each.quote), lesson.guard)


def _reason(lesson: Lesson) -> str:
    times, sessions = len(lesson.evidence), len({each.source for each in lesson.evidence})
    return "A person said this once." if times == 1 else f"A person said this {times} times, in {sessions} session(s)."
