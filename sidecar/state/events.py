"""The append-only log."""

import msgspec

from sidecar.record import Record
from sidecar.state.database import Connection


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
