"""The bytes of notes before and after each change, by hash."""

from sidecar.files import digest
from sidecar.state.database import Connection


def put(db: Connection, data: bytes) -> str:
    db.execute("INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)", (key := digest(data), data))
    return key


def get(db: Connection, key: str | None) -> bytes | None:
    """No hash stands for no file."""
    return None if key is None else bytes(db.execute("SELECT bytes FROM blobs WHERE hash = ?", (key,)).fetchone()[0])
