"""What the stages of a run share: the survey of a bundle, the jobs that they plan from it, and the run's report."""

from collections.abc import Callable, Collection
from contextlib import suppress

from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine
from sidecar.errors import Refusal
from sidecar.index import wording
from sidecar.notes import note
from sidecar.notes.bundles import Bundle, read_file
from sidecar.notes.note import Note
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.review.submissions import Submission

_HOLDS = {"pending": "already_pending", "accepted": "already_accepted", "rejected": "held", "reverted": "held"}


Work = Callable[[CachedEngine], Submission]


class Survey:
    """One bundle as a run reads it, once. Every proposal of the run rests on these very bytes."""

    def __init__(self, library: Library, queue: Queue, bundle: Bundle, only: Collection[str], caller: Caller) -> None:
        self.library, self.queue, self.bundle, self.only = library, queue, bundle, only
        library.indexes[bundle.name].refresh(caller)
        self.snapshot = library.snapshot(bundle)
        self.notes: dict[str, Note] = {}
        """Those that are current. The others are neither improved nor shown to an engine."""
        self.data: dict[str, bytes] = {}
        for path in self.snapshot.paths:
            caller.checkpoint()
            with suppress(OSError, Refusal):
                if not library.eligibility.note_reason(self.snapshot, path) and (
                    data := read_file(f"{bundle.root}/{path}")
                ):
                    parsed = note.parse(path, data)
                    if parsed.hash == self.snapshot.notes[path].hash:
                        self.notes[path], self.data[path] = parsed, data
        self.feedback = ratings.standing(self.snapshot, queue.store.feedback(bundle.key))
        self.proposals = queue.find([bundle])
        self._holds = {each.origin: _HOLDS[each.status] for each in self.proposals if each.status in _HOLDS}

    def takes(self, *paths: str) -> bool:
        """Whether any of these is among the notes that the run was asked about."""
        return not self.only or any(path in self.only for path in paths)

    def rated(self) -> list[Note]:
        return [self.notes[path] for path in sorted(self.feedback) if path in self.notes and self.takes(path)]

    def reasons(self, note: Note, signal: str) -> list[str]:
        """The newest distinct things said about a note's content."""
        said = [
            each.reason[:1_000] for each in self.feedback.get(note.path, ()) if each.signal == signal and each.reason
        ]
        return [reason for reason in dict.fromkeys(said) if not wording.is_tool_error(reason)][-10:]

    def ref_of_file(self, path: str) -> str:
        """With its suffix, so that it can mean no other file."""
        return f"{self.bundle.name}//{path}"

    def hold(self, origin: str) -> str | None:
        """Why this input is not proposed again. An expired proposal holds nothing."""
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
