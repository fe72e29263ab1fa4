"""What the stages of a run share: the survey of a bundle, the jobs that they plan from it, and the run's report."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine
from sidecar.errors import Refusal
from sidecar.notes import note
from sidecar.notes.bundles import Bundle, read_file
from sidecar.notes.note import Note
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.review.submissions import Submission

_HOLDS = {"pending": "already_pending", "accepted": "already_accepted", "rejected": "held", "reverted": "held"}
"""By a proposal's status, the reason why the same input is not proposed again."""
_MOST_REASONS = 10
_OUR_TOOL = r"(?:show|search|propose|proposal|feedback|inject|mcp)"
_OUR_FAILURE = re.compile(
    rf"""\W* (?:the\ )?
    (?:
        (?: sidecar\ {_OUR_TOOL}(?:\ \S+){{0,3}}? | `?{_OUR_TOOL}`?\ tool(?:\ call)? | sidecar\ (?:tool|command|cli)
          | mcp__sidecar__\w+ | knowledge/(?:show|search) )
        [`:]*\ (?: failed | errored(?:\ out)? | error | crashed | timed\ out | (?:gave|returned|threw)\ an\ error )
      | (?:could\ not|couldn't|unable\ to|failed\ to)\ (?:load|show|open|fetch)\ th(?:e|is)\ note
      | not_found | invalid_ref
    )
    (?: (?::|\ with|\ for|\ on) (?:\ [^\s,;]*[^\s,;.]){{1,6}} )?  # the error itself, with no remark after it
    \W*""",
    re.IGNORECASE | re.VERBOSE,
)


Work = Callable[[CachedEngine], Submission]


def reports_our_failure(reason: str) -> bool:
    """Whether feedback says only that one of the sidecar's own tools failed. The engine judges all other feedback."""
    return _OUR_FAILURE.fullmatch(reason) is not None


class Survey:
    """One bundle as a run reads it, once. Every proposal of the run rests on these very bytes."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, only: Collection[str], caller: Caller) -> None:
        self.library = library
        self.queue = queue
        self.bundle = bundle
        self.only = only
        """The paths that the run was asked about. With none, it is about all."""
        library.indexes[bundle.name].refresh(caller)
        self.snapshot = library.snapshot(bundle)
        self.notes: dict[str, Note] = {}
        """The current notes, by path. The others are neither improved nor shown to an engine."""
        self.data: dict[str, bytes] = {}
        """The bytes of those notes."""
        for path in self.snapshot.paths:
            caller.checkpoint()
            with suppress(OSError, Refusal):
                self._read(path)
        self.feedback = ratings.standing(self.snapshot, queue.store.feedback(bundle.key))
        self.proposals = queue.find([bundle])
        self._holds = {
            proposal.origin: _HOLDS[proposal.status] for proposal in self.proposals if proposal.status in _HOLDS
        }

    def _read(self, path: str) -> None:
        """Keep the note if it is current, and its file is still what was indexed."""
        if self.library.eligibility.note_reason(self.snapshot, path):
            return
        data = read_file(f"{self.bundle.root}/{path}")
        if not data:
            return
        parsed = note.parse(path, data)
        if parsed.hash == self.snapshot.notes[path].hash:
            self.notes[path] = parsed
            self.data[path] = data

    def is_about(self, *paths: str) -> bool:
        """Whether any of these is among the notes that the run was asked about."""
        return not self.only or any(path in self.only for path in paths)

    def rated(self) -> list[Note]:
        """Return the notes that have feedback, among those that the run is about."""
        return [self.notes[path] for path in sorted(self.feedback) if path in self.notes and self.is_about(path)]

    def has_feedback(self, note: Note, signal: str) -> bool:
        """Whether the note has feedback with this signal, positive or negative."""
        return any(feedback.signal == signal for feedback in self.feedback.get(note.path, ()))

    def reasons(self, note: Note, signal: str) -> list[str]:
        """Return the newest distinct reasons in a note's feedback, without those that only say that our tool failed."""
        reasons = [
            feedback.reason[:1_000]
            for feedback in self.feedback.get(note.path, ())
            if feedback.signal == signal and feedback.reason
        ]
        about_content = [reason for reason in dict.fromkeys(reasons) if not reports_our_failure(reason)]
        return about_content[-_MOST_REASONS:]

    def ref_of_file(self, path: str) -> str:
        """Return the file's ref with its suffix, so that it can mean no other file."""
        return f"{self.bundle.name}//{path}"

    def hold(self, origin: str) -> str | None:
        """Return why this input is not proposed again, if it was before. An expired proposal holds nothing back."""
        return self._holds.get(origin)


class Job(Record):
    """A step of a run. It is planned from the survey alone, and done later or never."""

    stage: str
    paths: tuple[str, ...]
    work: Work | str
    """Gives a proposal or raises `Skip`. A string is the reason why the plan already skips it."""
    needs_engine: bool = False


class Skipped(Record):
    reason: str
    ref: str | None = None
    stage: str | None = None
    detail: str | None = None


class Planned(Record):
    """A proposal that a live run would make without an engine."""

    stage: str
    kind: str
    ref: str
    successor_ref: str | None = None


class Improvement(Record):
    bundle: str
    planned: list[str]
    proposals: list[str]
    skipped: list[Skipped]
    warnings: list[str]
    would_propose: list[Planned]
