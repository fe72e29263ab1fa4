"""A row for each note that was delivered."""

from collections.abc import Collection

import msgspec

from sidecar import clock
from sidecar.config.settings import Receipts
from sidecar.record import Record
from sidecar.state.database import Connection, marks, where


class Delivery(Record, gc=False):
    """Each field is a column. The notes of one call share a `receipt`."""

    receipt: str
    at: str
    session: str | None
    hook: str
    bundle: str
    """The bundle's key, or empty for what came from no bundle."""
    path: str
    ref: str
    hash: str
    section: str | None
    chars: int
    terms: str
    """Joined by spaces."""


_COLUMNS = ", ".join(Delivery.__struct_fields__)


def oldest_kept(settings: Receipts, now: float) -> str:
    return clock.timestamp(now - settings.retention_days * clock.DAY)


def add(db: Connection, deliveries: list[Delivery], oldest_kept: str) -> None:
    rows = map(msgspec.structs.astuple, deliveries)
    db.executemany(f"INSERT INTO receipts ({_COLUMNS}) VALUES ({marks(Delivery.__struct_fields__)})", rows)
    expire(db, oldest_kept)


def expire(db: Connection, oldest_kept: str) -> None:
    db.execute("DELETE FROM receipts WHERE at < ?", (oldest_kept,))


def find(
    db: Connection,
    bundles: Collection[str],
    since: str,
    *,
    session: str | None = None,
    paths: Collection[str] = (),
    limit: int = -1,
) -> list[Delivery]:
    """All the notes of the newest `limit` receipts that match, newest first."""
    within = {"bundle": bundles, "path": paths} if paths else {"+bundle": bundles}
    clauses, values = where(within, {"+at >=": since, "session =": session})
    matching = f"SELECT DISTINCT receipt FROM receipts WHERE {clauses} ORDER BY rowid DESC LIMIT ?"
    query = f"SELECT {_COLUMNS} FROM receipts WHERE receipt IN ({matching}) ORDER BY at DESC, rowid"
    return [Delivery(*row) for row in db.execute(query, [*values, limit])]


def tally(db: Connection, bundle: str, since: str) -> dict[str, tuple[int, int]]:
    """How often each note was delivered, and how many characters that came to."""
    query = "SELECT path, count(*), sum(chars) FROM receipts WHERE bundle = ? AND at >= ? GROUP BY path"
    return {path: (count, chars) for path, count, chars in db.execute(query, (bundle, since))}
