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
    """The id of the newest that was made of it."""
    proposed: int = 0
    """How much evidence it had when it was last dealt with."""
    accepted: tuple[str, str] | None = None
    """The note's path and the time, once a later proposal has taken the place of the accepted one."""

    @property
    def last_said(self) -> str:
        return max(each.at for each in self.evidence)


class Bookmark(Record):
    """How far a transcript has been read."""

    source: str
    turns: int
    last: int
    """A hash of that turn's text, which tells a file that was replaced."""
    stamp: tuple[int, int] | None = None
    """The file's size and time, once it has been read to its end."""


class LessonStore:
    """By a bundle's key. A model's bookmarks are kept apart, since it finds more in a turn than the rules did."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lessons(self, bundle: str) -> list[Lesson]:
        rows = self._database.rows("SELECT lesson FROM lessons WHERE bundle = ? ORDER BY rowid", [bundle])
        return [msgspec.json.decode(each, type=Lesson) for (each,) in rows]

    def bookmarks(self, bundle: str, *, by_model: bool) -> dict[str, Bookmark]:
        query = "SELECT source, bookmark FROM bookmarks WHERE bundle = ? AND by_model = ?"
        rows = self._database.rows(query, [bundle, by_model])
        return {source: msgspec.json.decode(each, type=Bookmark) for source, each in rows}

    def save(self, bundle: str, lessons: Iterable[Lesson], bookmarks: Iterable[tuple[bool, Bookmark]] = ()) -> None:
        """In one step, so that no turn counts as read whose lesson is lost. These lessons replace the bundle's."""
        with self._database.write() as db:
            db.execute("DELETE FROM lessons WHERE bundle = ?", (bundle,))
            rows = ((each.id, bundle, msgspec.json.encode(each).decode()) for each in lessons)
            db.executemany("INSERT INTO lessons (id, bundle, lesson) VALUES (?, ?, ?)", rows)
            marks = (
                (bundle, each.source, by_model, msgspec.json.encode(each).decode()) for by_model, each in bookmarks
            )
            db.executemany("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", marks)
