"""What `sidecar learn` remembers between runs: how far it has read, and the lessons that it found. It is local."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from sidecar.record import Record
from sidecar.state.database import Database
from sidecar.state.queue import Quote


class Lesson(Record):
    """One thing that a person wants, however often they said it."""

    id: str
    text: str
    """Empty for a correction that was made only once. Just its hash is kept, as `id`, with no quote."""
    evidence: tuple[Quote, ...]
    genre: str = "rule"
    cues: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    guard: Literal["deny", "ask"] | None = None
    proposal: str | None = None
    """The id of the newest proposal that was made from it."""
    proposed: int = 0
    """How much evidence it had when it was last dealt with."""
    accepted: tuple[str, str] | None = None
    """The note's path and the time, once a later proposal has taken the place of the accepted one."""

    @property
    def last_said(self) -> str:
        return max(quote.at for quote in self.evidence)


class Bookmark(Record):
    """How far a transcript has been read."""

    source: str
    turns: int
    last: int
    """A hash of the last turn that was read, which shows whether the file was replaced."""
    stamp: tuple[int, int] | None = None
    """The file's size and time, once it has been read to its end."""


class LessonStore:
    """Lessons and bookmarks, by a bundle's key.

    A model's bookmarks are kept apart, since it finds more in a turn than the rules did.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def lessons(self, bundle: str) -> list[Lesson]:
        rows = self._database.rows("SELECT lesson FROM lessons WHERE bundle = ? ORDER BY rowid", [bundle])
        return [msgspec.json.decode(encoded, type=Lesson) for (encoded,) in rows]

    def bookmarks(self, bundle: str, *, by_model: bool) -> dict[str, Bookmark]:
        """Return how far the rules, or a model, have read each transcript, by its source."""
        query = "SELECT source, bookmark FROM bookmarks WHERE bundle = ? AND by_model = ?"
        rows = self._database.rows(query, [bundle, by_model])
        return {source: msgspec.json.decode(encoded, type=Bookmark) for source, encoded in rows}

    def save(self, bundle: str, lessons: Iterable[Lesson], bookmarks: Iterable[tuple[bool, Bookmark]] = ()) -> None:
        """Replace a bundle's lessons, and store bookmarks, each paired with whether it is a model's.

        This is one transaction, so that no turn counts as read whose lesson is lost.
        """
        lesson_rows = [(lesson.id, bundle, msgspec.json.encode(lesson).decode()) for lesson in lessons]
        bookmark_rows = [
            (bundle, bookmark.source, by_model, msgspec.json.encode(bookmark).decode())
            for by_model, bookmark in bookmarks
        ]
        with self._database.write() as db:
            db.execute("DELETE FROM lessons WHERE bundle = ?", (bundle,))
            db.executemany("INSERT INTO lessons (id, bundle, lesson) VALUES (?, ?, ?)", lesson_rows)
            db.executemany("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", bookmark_rows)
