"""What becomes of a lesson: a new note, an update to one that it amends, or cues and triggers for one that says it."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sidecar import text
from sidecar.errors import Refusal
from sidecar.history.transcripts.reading import SkippedInput
from sidecar.index import wording
from sidecar.learn import verdicts
from sidecar.learn.lessons import Lessons, when
from sidecar.learn.pairing import Passage, Proposed, Surroundings
from sidecar.learn.verdicts import Edit, Judged
from sidecar.notes import cue_file, cues, frontmatter, note
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.cue_file import CueEntry
from sidecar.recall.library import Library
from sidecar.review import cue_entries, decisions, memories, submissions
from sidecar.review.queue import Queue, short
from sidecar.review.submissions import Submission
from sidecar.state.lessons import Lesson
from sidecar.state.queue import Learned, StoredProposal

GENERATOR = "learn"


class Proposer:
    """Deals with the waiting lessons of one run, which holds the bundles' locks. It calls no engine."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, lessons: Lessons) -> None:
        self._queue = queue
        self._bundle = bundle
        self._lessons = lessons
        self._surroundings = Surroundings(library, queue, bundle, lessons)
        self._withdrawn: set[str] = set()
        """The ids of the proposals that this run let expire."""
        self._judged: dict[str, list[Judged]] = defaultdict(list)
        """By a lesson's id, the verdicts on it beside notes and other people's proposals."""
        self.made: list[str] = []
        """The ids of the new proposals."""
        self.skipped: list[SkippedInput] = []
        """Each lesson that gives no proposal of its own, with the reason."""

    def propose(self, judged: Sequence[Judged], limit: int) -> None:
        """Act on the verdicts, and then propose the waiting lessons, up to `limit`. A pair with no verdict stands."""
        for entry in sorted(judged, key=lambda entry: entry.verdict.verdict != "same"):
            self._settle(entry)
        for lesson in self._lessons.waiting():
            self._lessons.put(self._dealt_with(lesson, limit))

    def _settle(self, judged: Judged) -> None:
        """Act on a verdict about two lessons, as they are after any joins. Keep other verdicts for later."""
        later = self._lessons.with_wording(judged.pair.later.text)
        if not later or judged.verdict.verdict == "distinct":
            return
        if not isinstance(judged.pair.earlier, Lesson):
            self._judged[later.id].append(judged)
            return
        earlier = self._lessons.with_wording(judged.pair.earlier.text)
        if not earlier or earlier.id == later.id:
            return
        if judged.verdict.verdict == "same":
            self._join(earlier, later)
        elif when(earlier) < when(later):
            self._withdraw(earlier, later)

    def _join(self, earlier: Lesson, later: Lesson) -> None:
        """Join two lessons under the text of the one that has a proposal, or else of the earlier."""
        kept = earlier
        repeat = later
        if self._surroundings.proposal_of(later):
            if self._surroundings.proposal_of(earlier):
                return
            kept = later
            repeat = earlier
        self._lessons.join(kept, repeat)
        self._judged[kept.id] += self._judged.pop(repeat.id, [])
        self._name(repeat, f'It says the same as "{kept.text}", and joins its evidence.')

    def _withdraw(self, earlier: Lesson, later: Lesson) -> None:
        """Set an amended lesson aside. Its proposal expires, since a rejection would keep it from ever coming back."""
        reason = f'The person later amended it: "{later.text}"'
        own = self._surroundings.proposal_of(earlier)
        if own and own.status == "pending" and own.learned and own.id not in self._withdrawn:
            self._queue.store.commit([self._queue.deciding(own, "expired", reason)])
            self._withdrawn.add(own.id)
            self._name(earlier, f"Proposal {short(own)} expires. {reason}")
        elif earlier.proposed < len(earlier.evidence):
            self._name(earlier, reason)
        self._lessons.put(replace(earlier, proposed=len(earlier.evidence)))

    def _dealt_with(self, lesson: Lesson, limit: int) -> Lesson:
        """Propose a lesson unless a proposal settles it already, and return it as it is to be kept."""
        done = replace(lesson, proposed=len(lesson.evidence))
        earlier = self._earlier_proposal(lesson)
        if earlier and earlier.status == "pending":
            self._add_evidence(earlier, lesson)
            return replace(done, proposal=earlier.id)
        if earlier and earlier.status in ("rejected", "reverted"):
            self.skipped.append(SkippedInput(f"It was {earlier.status} before: {lesson.text}"))
            return replace(done, proposal=earlier.id)
        if earlier and earlier.review and earlier.status == "accepted":
            done = replace(done, accepted=lesson.accepted or (earlier.path, earlier.review.decided_at))
            if lesson.last_said <= earlier.review.decided_at:
                self._name(lesson, f"Proposal {short(earlier)} was accepted since it was last said.")
                return done
        if len(self.made) >= limit:
            return lesson
        try:
            proposal = self._proposal_for(lesson, earlier)
        except Refusal as refusal:
            self._name(lesson, refusal.message)
            return done if refusal.kind in ("duplicate", "too_large") else lesson
        self.made.append(proposal.id)
        return replace(done, proposal=proposal.id)

    def _earlier_proposal(self, lesson: Lesson) -> StoredProposal | None:
        """Return the lesson's own proposal, or one that is identical or was judged to be the same."""
        if own := self._surroundings.proposal_of(lesson):
            return self._queue.reread(own)
        for judged in self._judged[lesson.id]:
            if isinstance(judged.pair.earlier, Proposed) and judged.verdict.verdict == "same":
                return self._queue.reread(judged.pair.earlier.proposal)
        return None

    def _add_evidence(self, pending: StoredProposal, lesson: Lesson) -> None:
        is_own = pending.id == lesson.proposal
        if is_own and pending.learned and not pending.author:  # more quotes are not shared unasked
            updated = replace(pending, learned=_learned(lesson), reason=_reason(lesson) + _remark_in(pending))
            self._queue.store.commit([self._queue.updating(updated)])
        else:
            self._name(lesson, f"Proposal {short(pending)} already proposes this.")

    def _proposal_for(self, lesson: Lesson, earlier: StoredProposal | None) -> StoredProposal:
        """Queue a change to the note that a lesson amends or repeats. Where that cannot be, queue a new note."""
        amendment = self._amendment(lesson)
        passage = amendment[0] if amendment else self._repeated(lesson, earlier)
        if not passage:
            return self._create(lesson, "")
        relation = f"It {'amends' if amendment else 'repeats'} {passage.note.ref}"
        try:
            self._check_has_no_rival(passage.note)
            if amendment:
                content = _with_cues_and_triggers(verdicts.amended(*amendment, lesson.text), lesson, self._queue)
                return self._update(lesson, passage, content, f"{relation}.")
            return self._add_cues_and_triggers(lesson, passage, f"{relation}, which did not arrive.")
        except Refusal as refusal:
            if refusal.kind in ("duplicate", "target_changed"):
                raise
            return self._create(lesson, f"{relation}, but is a note of its own. {refusal.message}")

    def _amendment(self, lesson: Lesson) -> tuple[Passage, Sequence[Edit]] | None:
        """Return the passage that a lesson was judged to amend, with the engine's edits."""
        for judged in self._judged[lesson.id]:
            if isinstance(judged.pair.earlier, Passage) and judged.verdict.verdict == "amended":
                return judged.pair.earlier, judged.verdict.edits
        return None

    def _repeated(self, lesson: Lesson, earlier: StoredProposal | None) -> Passage | None:
        """Return a passage that says the lesson: by a verdict, word for word, or as the note that it became."""
        for judged in self._judged[lesson.id]:
            if isinstance(judged.pair.earlier, Passage) and judged.verdict.verdict == "same":
                return judged.pair.earlier
        accepted_hash = earlier.content_hash if earlier and earlier.status == "accepted" else None
        for passage in self._surroundings.passages(lesson):
            if passage.note_hash == accepted_hash or wording.holds(passage.text, lesson.text):
                return passage
        return None

    def _check_has_no_rival(self, located: Located) -> None:
        """Refuse if a proposal waits for this note, since accepting either would make the other stale."""
        for other in self._queue.find([located.bundle], statuses=["pending"], paths=[located.path]):
            if not decisions.staleness(self._queue, other):
                raise Refusal("conflict", f"Proposal {short(other)} waits to change that note.")

    def _create(self, lesson: Lesson, remark: str) -> StoredProposal:
        taken = {proposal.path for proposal in self._queue.find([self._bundle], statuses=["pending"])}
        path = memories.free_path(self._bundle, lesson.text, taken)
        # The header comes first, so that a rule which starts like one stays text.
        content = f"---\ngenre: {lesson.genre}\n---\n{lesson.text}\n"
        content = memories.compose(content, cues=lesson.cues, commands=lesson.commands, paths=lesson.paths)
        content = memories.with_provenance(content, self._queue.timestamp(), GENERATOR, None)
        submission = Submission(kind="create", ref=f"{self._bundle.name}//{path}", content=content)
        return self._submit(lesson, submission, remark)

    def _update(self, lesson: Lesson, passage: Passage, content: str, remark: str) -> StoredProposal:
        ref = f"{passage.note.bundle.name}//{passage.note.path}"
        submission = Submission(kind="update", ref=ref, content=content, base_hash=passage.note_hash)
        return self._submit(lesson, submission, remark)

    def _add_cues_and_triggers(self, lesson: Lesson, passage: Passage, remark: str) -> StoredProposal:
        located = passage.note
        old = text.decode(located.read())
        new = _with_cues_and_triggers(old, lesson, self._queue)
        if new == old:
            raise _already_said(located)
        if located.bundle.writable:
            return self._update(lesson, passage, new, remark)
        if _new_triggers(old, lesson):
            raise Refusal("read_only", "A read-only note cannot be given a trigger.")
        return self._add_to_cue_file(lesson, located)

    def _add_to_cue_file(self, lesson: Lesson, located: Located) -> StoredProposal:
        old = cue_entries.editable(located.bundle, located.ref).entries.get(located.ref, CueEntry())
        new = cues.checked([*old.cues, *lesson.cues], old.genre, self._queue.settings.secrets.allow)
        if new.cues == old.cues:
            raise _already_said(located)
        fingerprint = cue_file.fingerprint_of(note.parse(located.path, located.read()))
        entry = CueEntry(cues=new.cues, genre=new.genre, fingerprint=fingerprint)
        source = f"{GENERATOR}:{lesson.id}"
        return cue_entries.propose(
            self._queue, located.bundle, located.path, entry, GENERATOR, source, _learned(lesson)
        )

    def _submit(self, lesson: Lesson, submission: Submission, remark: str) -> StoredProposal:
        reason = f"{_reason(lesson)} {remark}".rstrip()
        completed = replace(submission, reason=reason, generator=GENERATOR, learned=_learned(lesson), vouches=False)
        return submissions.propose(self._queue, completed)

    def _name(self, lesson: Lesson, reason: str) -> None:
        self.skipped.append(SkippedInput(f"{reason} The lesson: {lesson.text}"))


def _with_cues_and_triggers(content: str, lesson: Lesson, queue: Queue) -> str:
    """Return a note's content with those of a lesson's cues and triggers that it lacks."""
    header = frontmatter.parse(content)
    triggers = _new_triggers(content, lesson)
    if triggers and header.fields.get("guard"):
        raise Refusal("refused", "Another trigger would widen that note's guard.")
    known_cues = set(map(text.fold, header.texts("cues")))
    new_cues = [cue for cue in lesson.cues if text.fold(cue) not in known_cues]
    content = cues.added(content, new_cues, None, queue.settings.secrets.allow)
    for key, entries in triggers.items():
        content = frontmatter.with_key(content, key, [*note.items(header, key), *entries])
    return content


def _new_triggers(content: str, lesson: Lesson) -> dict[str, list[str]]:
    """Return the lesson's commands and paths that a note lacks, by their key in its frontmatter."""
    header = frontmatter.parse(content)
    lacking = {}
    for key, entries in {"commands": lesson.commands, "paths": lesson.paths}.items():
        if new := [entry for entry in entries if entry not in note.items(header, key)]:
            lacking[key] = new
    return lacking


def _already_said(located: Located) -> Refusal:
    return Refusal("duplicate", f"{located.ref} already says this, and there is no cue or trigger to add.")


def _learned(lesson: Lesson) -> Learned:
    return Learned(evidence=tuple(quote for quote in lesson.evidence if quote.quote), suggested_guard=lesson.guard)


def _reason(lesson: Lesson) -> str:
    """Return the first sentence of a proposal's reason, which says how often the lesson was said."""
    times = len(lesson.evidence)
    if times == 1:
        return "A person said this once."
    sessions = len({quote.source for quote in lesson.evidence})
    return f"A person said this {times} times, in {sessions} session(s)."


def _remark_in(proposal: StoredProposal) -> str:
    """Return what follows the first sentence of a proposal's reason."""
    return (proposal.reason or "").partition(".")[2]
