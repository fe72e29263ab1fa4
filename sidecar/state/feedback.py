"""What readers said of notes."""

from typing import Literal

from sidecar.record import Record
from sidecar.state.database import Connection

Signal = Literal["positive", "negative"]


class Feedback(Record, gc=False):
    path: str
    signal: Signal
    reason: str | None
    at: str
    body: str
    """The note's `body_key` at the time, in decimal."""


def add(db: Connection, bundle: str, feedback: Feedback) -> None:
    db.execute(
        "INSERT INTO feedback (bundle, path, signal, reason, at, body) VALUES (?, ?, ?, ?, ?, ?)",
        (bundle, feedback.path, feedback.signal, feedback.reason, feedback.at, feedback.body),
    )


def of_bundle(db: Connection, bundle: str) -> list[Feedback]:
    rows = db.execute("SELECT path, signal, reason, at, body FROM feedback WHERE bundle = ? ORDER BY seq", (bundle,))
    return [Feedback(*row) for row in rows]


def version(db: Connection, bundle: str) -> int:
    """Changes whenever the bundle's feedback does."""
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM feedback WHERE bundle = ?", (bundle,)).fetchone()[0])
