"""Prompts to which a note was said not to be relevant, kept as search terms. They never leave this machine."""

from sidecar.record import Record
from sidecar.state.database import Connection

_KEPT_A_NOTE = 50


class Misfire(Record, gc=False):
    path: str
    terms: str
    """Joined by spaces."""


def add(db: Connection, bundle: str, misfire: Misfire, at: str) -> None:
    row = bundle, misfire.path, misfire.terms, at
    db.execute("INSERT OR REPLACE INTO irrelevance (bundle, path, terms, at) VALUES (?, ?, ?, ?)", row)
    old = "SELECT seq FROM irrelevance WHERE bundle = ? AND path = ? ORDER BY seq DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM irrelevance WHERE seq IN ({old})", (bundle, misfire.path, _KEPT_A_NOTE))


def remove(db: Connection, bundle: str, misfire: Misfire) -> None:
    row = bundle, misfire.path, misfire.terms
    db.execute("DELETE FROM irrelevance WHERE bundle = ? AND path = ? AND terms = ?", row)


def of_bundle(db: Connection, bundle: str) -> list[Misfire]:
    return [Misfire(*row) for row in db.execute("SELECT path, terms FROM irrelevance WHERE bundle = ?", (bundle,))]


def version(db: Connection, bundle: str) -> tuple[int, int]:
    """Changes whenever the bundle's rows do."""
    count, newest = db.execute("SELECT count(*), max(seq) FROM irrelevance WHERE bundle = ?", (bundle,)).fetchone()
    return count, newest or 0
