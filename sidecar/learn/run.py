"""One run of `sidecar learn`: read what is new, find lessons by the rules or a model, and propose the commonest."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.errors import Refusal
from sidecar.history.cursors import Cursors
from sidecar.history.transcripts.reading import SkippedInput, TranscriptReader, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.learn import findings
from sidecar.learn.findings import Finding, Findings
from sidecar.learn.lessons import Lessons
from sidecar.learn.proposing import Proposer
from sidecar.notes.bundles import Bundle
from sidecar.recall.library import Library
from sidecar.record import Record, published_as
from sidecar.review.queue import Queue
from sidecar.state.lessons import Consumer, Lesson
from sidecar.state.queue import Quote

_BATCH_TURNS = 25
_BATCH_CHARS = 16_000
_MOST_LESSONS = 20_000


@published_as("Candidate")
class LessonCandidate(Record):
    text: str
    evidence: list[Quote]


class Learning(Record):
    sessions: Annotated[int, Meta(description="The transcripts in which something new was read.")]
    prompts: Annotated[int, Meta(description="How many the person typed in what was read.")]
    candidates: list[LessonCandidate]
    proposals: list[str]
    skipped: list[SkippedInput]
    warnings: list[str]


class Run:
    """Nothing is stored until `finish`, so a dry run is the same run without it."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, caller: Caller) -> None:
        self._library = library
        self._queue = queue
        self._bundle = bundle
        self._caller = caller
        self._store = queue.state.lessons
        self._reader = TranscriptReader()
        self._cursors = Cursors(self._store, bundle.key)
        self._lessons = Lessons(self._store.lessons(bundle.key), library.weights)
        self._sessions: set[str] = set()
        self._prompts = 0
        self.skipped = self._reader.problems
        self.warnings: list[str] = []

    def new_turns(self, sources: Sequence[Source], consumer: Consumer, since: float = 0) -> Iterator[Turn]:
        """Yield the turns that a consumer has not read, and count them. Those before `since` stay unread."""
        for turn in self._cursors.unread(sources, consumer, self._reader, self._caller):
            if turn.at >= since:
                self._sessions.add(turn.source)
                self._prompts += 1
                yield turn

    def use_rules(self, turns: Sequence[Turn]) -> None:
        for turn in turns:
            for found, is_plain in findings.by_rules(turn):
                self._take(found, [turn], is_plain)
        self._cursors.mark(turns, "rules")

    def use_engine(self, engine: CachedEngine, turns: Iterator[Turn]) -> None:
        """The rules stand in where it fails. What it never answered waits for it until the next run."""
        has_stopped = False
        for batch in batches(turns):
            try:
                if not has_stopped:
                    data = {"turns": findings.shown(batch)}
                    self.use_findings(engine.ask("learn", "", data, Findings).lessons, batch)
                    continue
            except Skip as skip:
                has_stopped = skip.reason != "invalid_reply" or skip.warn
                cause = skip.detail or "The cap on engine calls was reached."
                self.skipped.append(SkippedInput(f"{skip.reason}: {cause}", batch[0].source))
                if has_stopped:
                    self.warnings.append(f"{cause} The rest was read by the rules alone, and waits for the next run.")
                else:
                    self.use_findings([], batch)
            self.use_rules(batch)

    def use_findings(self, found: Sequence[Finding], batch: Sequence[Turn]) -> None:
        """Take what a model found in a batch. The rules need not read the batch after that."""
        for finding in found:
            self._take(finding, batch, True)
        self._cursors.mark(batch, "model")
        self._cursors.mark(batch, "rules")

    def finish(self, limit: int) -> list[str]:
        """Gives the ids of the new proposals. Lessons past the limit wait for the next run."""
        queue, lessons, made = self._queue, self._lessons, list[str]()
        self._store.save(self._bundle.key, lessons.to_keep(), self._cursors.changed())
        self._library.refresh(self._caller)
        with queue.locked([each for each in queue.bundles if each.trusted]):
            proposer = Proposer(self._library, queue, self._bundle)
            for each in lessons.reversed():
                proposer.withdraw(each)
            try:
                for lesson in self._waiting():
                    lessons.by_id[lesson.id] = self._dealt_with(proposer, lesson, made, limit)
            finally:
                self._store.save(self._bundle.key, lessons.to_keep())
        if len(made) >= limit and (left := len(self._waiting())):
            self.warnings.append(f"{left} more lesson(s) wait. Run this again, or raise the limit.")
        return made

    def candidates(self) -> list[LessonCandidate]:
        met = (e for e in self._lessons.standing() if e.id in self._lessons.touched or e.proposed < len(e.evidence))
        return [LessonCandidate(each.text, [quote for quote in each.evidence if quote.quote]) for each in met]

    def report(self, candidates: list[LessonCandidate], proposals: list[str]) -> Learning:
        if others := self._reader.other_files:
            self.warnings.append(f"{others:,} file(s) in those folders are no transcripts, and were passed over.")
        skipped = list(dict.fromkeys(self.skipped))
        return Learning(len(self._sessions), self._prompts, candidates, proposals, skipped, self.warnings)

    def _waiting(self) -> list[Lesson]:
        return [each for each in self._lessons.standing() if each.proposed < len(each.evidence)]

    def _dealt_with(self, proposer: Proposer, lesson: Lesson, made: list[str], limit: int) -> Lesson:
        earlier, done = proposer.earlier(lesson), replace(lesson, proposed=len(lesson.evidence))
        if earlier and earlier.status == "pending":
            proposer.add_evidence(earlier, lesson)
            return replace(done, proposal=earlier.id)
        if earlier and earlier.status in ("rejected", "reverted"):
            self.skipped.append(SkippedInput(f"It was {earlier.status} before: {lesson.text}"))
            return replace(done, proposal=earlier.id)
        if earlier and earlier.review and earlier.status == "accepted":
            done = replace(done, accepted=lesson.accepted or (earlier.path, earlier.review.decided_at))
            if lesson.last_said <= earlier.review.decided_at:
                return done
        if len(made) >= limit:
            return lesson
        try:
            made.append(proposer.propose(done).id)
        except Refusal as refusal:
            self.skipped.append(SkippedInput(f"{refusal.message} The lesson: {lesson.text}"))
            return done if refusal.kind in ("duplicate", "too_large") else lesson
        return replace(done, proposal=made[-1])

    def _take(self, found: Finding, turns: Sequence[Turn], is_plain: bool) -> None:
        try:
            if len(self._lessons.by_id) >= (_MOST_LESSONS if is_plain else _MOST_LESSONS // 2):
                raise Refusal("too_large", "A lesson was dropped, since this bundle has too many.")
            self._lessons.add(findings.validated(found, dict(enumerate(turns))), is_plain=is_plain)
        except Refusal as refusal:
            source = turns[0].source if turns else None
            if is_plain and (problem := SkippedInput(refusal.message, source)) not in self.skipped[-20:]:
                self.skipped.append(problem)


def batches(turns: Iterator[Turn]) -> Iterator[list[Turn]]:
    """As many turns as a small model can read at once."""
    batch: list[Turn] = []
    for turn in turns:
        batch.append(turn)
        if len(batch) == _BATCH_TURNS or sum(min(len(e.text), 2_000) + len(e.reply) for e in batch) > _BATCH_CHARS:
            yield batch
            batch = []
    if batch:
        yield batch
