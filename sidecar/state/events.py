"""The append-only log."""

from collections.abc import Collection

import msgspec

from sidecar.record import Record
from sidecar.state.database import Connection, where


class StoredEvent(Record):
    type: str
    at: str
    bundle: str
    """The bundle's key."""
    path: str | None
    details: dict[str, str]
    seq: int = 0


def append(db: Connection, event: StoredEvent) -> None:
    db.execute(
        "INSERT INTO events (type, at, bundle, path, details) VALUES (?, ?, ?, ?, ?)",
        (event.type, event.at, event.bundle, event.path, msgspec.json.encode(event.details).decode()),
    )


def find(
    db: Connection,
    bundles: Collection[str],
    *,
    type: str | None = None,
    paths: Collection[str] = (),
    since: str | None = None,
    after: int = 0,
    limit: int = -1,
) -> list[StoredEvent]:
    """Oldest first."""
    if since:
        # Processes stamp an event before they get their turn to write, so the earliest few may be out of order.
        earliest = "SELECT seq FROM events WHERE at >= ? ORDER BY at LIMIT 1000"
        first = db.execute(f"SELECT min(seq) FROM ({earliest})", (since,)).fetchone()[0]
        if first is None:
            return []
        after = max(after, first - 1)
    # A `+` keeps SQLite from choosing that column's index, after which it would have to sort the whole log.
    clauses, values = where(
        {"bundle" if paths else "+bundle": bundles, **({"path": paths} if paths else {})},
        {"+type =" if paths else "type =": type, "+at >=": since, "seq >": after},
    )
    rows = db.execute(
        f"SELECT type, at, bundle, path, details, seq FROM events WHERE {clauses} ORDER BY seq LIMIT ?",
        [*values, limit],
    )
    return [
        StoredEvent(type, at, bundle, path, msgspec.json.decode(details), seq)
        for type, at, bundle, path, details, seq in rows
    ]


def newest(db: Connection) -> int:
    return int(db.execute("SELECT ifnull(max(seq), 0) FROM events").fetchone()[0])
