"""What `sidecar learn` remembers between runs: how far it has read, and the lessons that it found. It is local."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from sidecar.record import Record
from sidecar.state.database import Database
from sidecar.state.queue import Quote

Consumer = Literal["rules", "model"]
"""Who reads turns. Each has cursors of its own, since a model finds more in a turn than the rules did."""
_MOST_BATCHES = 100


class Lesson(Record):
    """One thing that a person wants, however often they said it."""

    id: str
    text: str
    """Empty where release 0.2.0 kept just the hash of a passing correction, as `id`. That is no lesson yet."""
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
    wordings: tuple[str, ...] = ()
    """The texts of the lessons that were judged to be the same, and have joined it."""

    @property
    def last_said(self) -> str:
        return max(quote.at for quote in self.evidence)


class Cursor(Record):
    """What one consumer has read of one source. It holds none of the words."""

    consumer: Consumer
    source: str
    turns: tuple[str, ...] = ()
    """The ids of the turns that it has read there."""
    stamp: str = ""
    """The source's stamp when nothing in it was left to read."""


class Batch(Record):
    """The turns that an agent was handed at one time. It holds none of the words."""

    token: str
    sources: tuple[str, ...]
    turns: tuple[str, ...]
    """Their ids, in the order in which they were shown."""


class Bookmark(Record):
    """How far release 0.2.0 had read a transcript. None is written any more."""

    source: str
    turns: int
    last: int
    """A hash of the last turn that was read."""
    stamp: tuple[int, int] | None = None
    """The file's size and time, once it had been read to its end."""


class LessonStore:
    """Lessons, cursors and the batches that were handed out, by a bundle's key."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lessons(self, bundle: str) -> list[Lesson]:
        rows = self._database.rows("SELECT lesson FROM lessons WHERE bundle = ? ORDER BY rowid", [bundle])
        return [msgspec.json.decode(encoded, type=Lesson) for (encoded,) in rows]

    def cursors(self, bundle: str) -> list[Cursor]:
        rows = self._database.rows("SELECT cursor FROM cursors WHERE bundle = ?", [bundle])
        return [msgspec.json.decode(encoded, type=Cursor) for (encoded,) in rows]

    def bookmarks(self, bundle: str, consumer: Consumer) -> dict[str, Bookmark]:
        """Return a consumer's bookmarks, by their sources."""
        query = "SELECT source, bookmark FROM bookmarks WHERE bundle = ? AND by_model = ?"
        rows = self._database.rows(query, [bundle, consumer == "model"])
        return {source: msgspec.json.decode(encoded, type=Bookmark) for source, encoded in rows}

    def save(self, bundle: str, lessons: Iterable[Lesson], cursors: Iterable[Cursor] = ()) -> None:
        """Replace a bundle's lessons, and store cursors.

        This is one transaction, so that no turn counts as read whose lesson is lost.
        """
        lesson_rows = [(lesson.id, bundle, _encoded(lesson)) for lesson in lessons]
        cursor_rows = [(bundle, cursor.consumer, cursor.source, _encoded(cursor)) for cursor in cursors]
        with self._database.write() as db:
            db.execute("DELETE FROM lessons WHERE bundle = ?", (bundle,))
            db.executemany("INSERT INTO lessons (id, bundle, lesson) VALUES (?, ?, ?)", lesson_rows)
            db.executemany("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?)", cursor_rows)

    def batch(self, bundle: str, repository: str, token: str | None) -> Batch | None:
        """Return the batch with this token, or with no token, the one that was handed out last."""
        query = """SELECT batch FROM batches WHERE bundle = ? AND repository = ? AND token = coalesce(?, token)
                   ORDER BY seq DESC LIMIT 1"""
        rows = self._database.rows(query, [bundle, repository, token])
        return msgspec.json.decode(rows[0][0], type=Batch) if rows else None

    def add_batch(self, bundle: str, repository: str, batch: Batch) -> None:
        """Record that a batch was handed out, and drop the bundle's oldest ones."""
        with self._database.write() as db:
            db.execute(
                "INSERT OR REPLACE INTO batches (bundle, repository, token, batch) VALUES (?, ?, ?, ?)",
                (bundle, repository, batch.token, _encoded(batch)),
            )
            db.execute(
                """DELETE FROM batches WHERE seq IN
                   (SELECT seq FROM batches WHERE bundle = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)""",
                (bundle, _MOST_BATCHES),
            )


def _encoded(record: Record) -> str:
    return msgspec.json.encode(record).decode()
