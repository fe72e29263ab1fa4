"""One run of `sidecar learn`: read what is new, find lessons by the rules or a model, and propose the commonest."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.errors import Refusal
from sidecar.history.cursors import Cursors
from sidecar.history.transcripts.reading import SkippedInput, TranscriptReader, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.learn import batches, findings
from sidecar.learn.findings import Finding, Findings
from sidecar.learn.lessons import Lessons
from sidecar.learn.pairing import Surroundings
from sidecar.learn.proposing import Proposer
from sidecar.learn.verdicts import Judge, Judged
from sidecar.notes.bundles import Bundle
from sidecar.recall.library import Library
from sidecar.record import Record, published_as
from sidecar.review.queue import Queue
from sidecar.state.lessons import Consumer
from sidecar.state.queue import Quote

_ASKING = "Asking the engine"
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
    unread: Annotated[int, Meta(description="How many prompts only the rules have read. An engine still will.")]


class Run:
    """A run on one bundle. Nothing is stored until `finish`, so a dry run is the same run without it."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, caller: Caller) -> None:
        self._library = library
        self._queue = queue
        self._bundle = bundle
        self._caller = caller
        self._store = queue.state.lessons
        self._reader = TranscriptReader()
        self._cursors = Cursors(self._store, bundle.key)
        self._lessons = Lessons(self._store.lessons(bundle.key))
        self._sessions: set[str] = set()
        self._prompts = 0
        self._skipped: list[SkippedInput] = []
        self.warnings: list[str] = []

    def new_turns(self, sources: Sequence[Source], consumer: Consumer, since: float = 0) -> Iterator[Turn]:
        """Yield the turns that a consumer has not read, and count them. Those before `since` stay unread."""
        for turn in self._cursors.unread(sources, consumer, self._reader, self._caller):
            if turn.at >= since:
                self._sessions.add(turn.source)
                self._prompts += 1
                yield turn

    def turns_for_a_model(self, sources: Sequence[Source], since: float = 0) -> list[Turn]:
        """Return the turns that no model has read, in the order to send them. Bare go-aheads count as read."""
        to_send = []
        for turn in self.new_turns(sources, "model", since):
            if batches.is_go_ahead(turn):
                self.use_findings([], [turn])
            else:
                to_send.append(turn)
        return batches.newest_first(to_send)

    def use_rules(self, turns: Iterable[Turn]) -> None:
        """Take the standing orders in some turns. A model may still read them."""
        for turn in turns:
            for found in findings.by_rules(turn):
                self._take(found, [turn])
            self._cursors.mark([turn], "rules")

    def use_engine(self, engine: CachedEngine, to_send: Sequence[Sequence[Turn]], cap: int) -> None:
        """Have an engine read batches. The rules read those that it does not answer, which wait for it."""
        total = min(len(to_send), cap)
        goes_on = True
        for done, batch in enumerate(to_send):
            if goes_on:
                self._caller.progress(_ASKING, min(done, total - 1), total)
                goes_on = self._ask(engine, batch)
            else:
                self.use_rules(batch)
        if total:
            self._caller.progress(_ASKING, total, total)

    def use_findings(self, found: Sequence[Finding], batch: Sequence[Turn]) -> None:
        """Take what a model found in a batch. The rules need not read the batch after that."""
        for finding in found:
            self._take(finding, batch)
        self._cursors.mark(batch, "model")
        self._cursors.mark(batch, "rules")

    def skip(self, reason: str, source: str | None = None) -> None:
        """Name something that gave no proposal."""
        self._skipped.append(SkippedInput(reason=reason, path=source))

    @property
    def skipped(self) -> list[SkippedInput]:
        """What could not be read, and every lesson that was dropped."""
        return [*dict.fromkeys(self._reader.problems), *self._skipped]

    def unread(self, sources: Sequence[Source]) -> int:
        """Return how many prompts in these sources only the rules have read, in this run or before."""
        return self._cursors.read_by_rules_alone(sources)

    def finish(self, limit: int, engine: CachedEngine | None = None) -> list[str]:
        """Store what was read, and return the ids of the new proposals. Lessons past the limit wait for the next run.

        The engine compares the lessons with what is there already, before any bundle is locked.
        """
        self._store.save(self._bundle.key, self._lessons.to_keep(), self._cursors.changed())
        self._library.refresh(self._caller)
        judged = self._compare(engine) if engine else []
        with self._queue.locked([bundle for bundle in self._queue.bundles if bundle.trusted]):
            proposer = Proposer(self._library, self._queue, self._bundle, self._lessons)
            try:
                proposer.propose(judged, limit)
            finally:
                self._store.save(self._bundle.key, self._lessons.to_keep())
        self._skipped += proposer.skipped
        left = len(self._lessons.waiting())
        if left and len(proposer.made) >= limit:
            self.warnings.append(f"{left} more lesson(s) wait. Run this again, or raise the limit.")
        return proposer.made

    def candidates(self) -> list[LessonCandidate]:
        """Return the lessons that this run met, and those that still wait from earlier runs."""
        return [
            LessonCandidate(text=lesson.text, evidence=[quote for quote in lesson.evidence if quote.quote])
            for lesson in self._lessons.standing()
            if lesson.id in self._lessons.touched or lesson.proposed < len(lesson.evidence)
        ]

    def report(self, candidates: list[LessonCandidate], proposals: list[str], unread: int) -> Learning:
        """Return the result of the run."""
        others = self._reader.other_files
        if others:
            self.warnings.append(f"{others:,} file(s) in those folders are no transcripts, and were passed over.")
        return Learning(
            sessions=len(self._sessions),
            prompts=self._prompts,
            candidates=candidates,
            proposals=proposals,
            skipped=self.skipped,
            warnings=self.warnings,
            unread=unread,
        )

    def _ask(self, engine: CachedEngine, batch: Sequence[Turn]) -> bool:
        """Have the engine read a batch, or else the rules. Return whether the engine can be asked again."""
        try:
            reply = engine.ask("learn", "", {"turns": batches.shown(batch)}, Findings)
        except Skip as skip:
            cause = skip.detail or "The cap on engine calls was reached."
            self.skip(f"{skip.reason}: {cause}", batch[0].source)
            self.use_rules(batch)
            is_one_bad_reply = skip.reason == "invalid_reply" and not skip.warn
            if not is_one_bad_reply:
                self.warnings.append(f"{cause} The rest was read by the rules alone, and waits for the next run.")
            return is_one_bad_reply
        self.use_findings(reply.lessons, batch)
        return True

    def _compare(self, engine: CachedEngine) -> list[Judged]:
        """Return the engine's verdicts on the waiting lessons, each beside what it might repeat or amend."""
        judge = Judge(engine, self._queue, self._bundle)
        judge.judge(Surroundings(self._library, self._queue, self._bundle, self._lessons).pairs())
        if judge.problem:
            self.warnings.append(
                "Some lessons were not compared with their related lessons and notes, so both stand: "
                f"{judge.problem.rstrip('.')}."
            )
        return judge.judged

    def _take(self, found: Finding, turns: Sequence[Turn]) -> None:
        """Add a finding to the lessons, or name it with the reason why not."""
        try:
            if len(self._lessons.by_id) >= _MOST_LESSONS:
                raise Refusal("too_large", "A lesson was dropped, since this bundle has too many.")
            self._lessons.add(findings.validated(found, turns))
        except Refusal as refusal:
            sources = {turn.source for turn in turns}
            self.skip(findings.why_dropped(refusal, found, turns), sources.pop() if len(sources) == 1 else None)
