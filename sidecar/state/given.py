"""What each session has been given, so that no process gives it again."""

from collections.abc import Collection

from sidecar.clock import DAY, timestamp
from sidecar.state.database import Connection, marks

_KEPT = 30 * DAY


def among(db: Connection, session: str, keys: Collection[str]) -> set[str]:
    rows = db.execute(f"SELECT key FROM given WHERE session = ? AND key IN ({marks(keys)})", (session, *keys))
    return {key for (key,) in rows}


def of_session(db: Connection, session: str) -> frozenset[str]:
    return frozenset(key for (key,) in db.execute("SELECT key FROM given WHERE session = ?", (session,)))


def record(db: Connection, session: str, keys: Collection[str], now: float) -> None:
    rows = [(session, key, timestamp(now)) for key in keys]
    db.executemany("INSERT OR REPLACE INTO given (session, key, at) VALUES (?, ?, ?)", rows)
    db.execute("DELETE FROM given WHERE at < ?", (timestamp(now - _KEPT),))


def forget(db: Connection, session: str) -> None:
    db.execute("DELETE FROM given WHERE session = ?", (session,))
