"""The lessons of one bundle. A lesson that is said again in identical words joins the one that is known."""

from collections.abc import Iterable

from msgspec.structs import replace

from sidecar.index.wording import plain_form
from sidecar.learn.findings import MOST_CUES
from sidecar.state.lessons import Lesson

_MOST_EVIDENCE = 500
_MOST_TRIGGERS = 5
_MOST_WORDINGS = 50


class Lessons:
    """The known lessons, to which a run adds what it finds, in any order."""

    def __init__(self, known: Iterable[Lesson]) -> None:
        self.by_id: dict[str, Lesson] = {}
        self.touched: set[str] = set()
        """The ids of those that this run met."""
        self._ids: dict[str, str] = {}
        """The id of the lesson that each wording belongs to, by the wording's plain form."""
        for lesson in known:
            if lesson.text:
                self.put(lesson)

    def add(self, new: Lesson) -> None:
        """Take a lesson that was just found."""
        known = self.with_wording(new.text) or self.by_id.get(new.id)
        lesson = _joined(known, new) if known else new
        self.put(lesson)
        self.touched.add(lesson.id)

    def put(self, lesson: Lesson) -> None:
        """Set a lesson, in place of any with its id."""
        self.by_id[lesson.id] = lesson
        for wording in (lesson.text, *lesson.wordings):
            self._ids[plain_form(wording)] = lesson.id

    def with_wording(self, wording: str) -> Lesson | None:
        """Return the lesson that has this text, or that a lesson with this text has joined."""
        return self.by_id.get(self._ids.get(plain_form(wording), ""))

    def join(self, kept: Lesson, repeat: Lesson) -> None:
        """Make one lesson of two that were judged to be the same. It has the text of `kept`."""
        del self.by_id[repeat.id]
        wordings = (*kept.wordings, *repeat.wordings, repeat.text)[-_MOST_WORDINGS:]
        self.put(replace(_joined(kept, repeat), wordings=wordings))

    def standing(self) -> list[Lesson]:
        """Return them all: those said most often first, and among equals the newest."""
        return sorted(self.by_id.values(), key=lambda lesson: (len(lesson.evidence), when(lesson)), reverse=True)

    def waiting(self) -> list[Lesson]:
        """Return those with evidence that has not been dealt with, in the order of `standing`."""
        return [lesson for lesson in self.standing() if lesson.proposed < len(lesson.evidence)]

    def to_keep(self) -> list[Lesson]:
        return list(self.by_id.values())


def when(lesson: Lesson) -> tuple[str, str, int]:
    """Return a key that orders lessons by when they were last said."""
    return max((quote.at, quote.source, quote.turn) for quote in lesson.evidence)


def _joined(old: Lesson, new: Lesson) -> Lesson:
    """Return the old lesson with the new one's evidence, cues and triggers too."""
    if len(old.evidence) >= _MOST_EVIDENCE:
        return old
    evidence = {(quote.source, quote.turn): quote for quote in (*old.evidence, *new.evidence)}
    return replace(
        old,
        evidence=tuple(evidence.values()),
        cues=tuple(dict.fromkeys([*old.cues, *new.cues]))[-MOST_CUES:],
        commands=tuple(dict.fromkeys([*old.commands, *new.commands]))[:_MOST_TRIGGERS],
        paths=tuple(dict.fromkeys([*old.paths, *new.paths]))[:_MOST_TRIGGERS],
        guard=old.guard or new.guard,
    )
