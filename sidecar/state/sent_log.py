"""What this machine has sent to a team's queue and seen there, by which it notices and mends a restored database."""

from collections.abc import Collection, Mapping

import msgspec

from sidecar import clock
from sidecar.state.database import Database, placeholders
from sidecar.state.outbox import QueueRows

_KEPT = 90 * clock.DAY
_MOST_WITNESSES = 20
"""More than one, since a batch may be sent to a restored database just before anyone notices that it is one."""
_AHEAD_OF_ALL = 1 << 40
"""Taken from a batch's number, so that it is sent again before whatever has joined the outbox since."""


class SentLog:
    """The batches that a team's database has acknowledged, each under the digest of its last event.

    `ids` holds each shared bundle's id, by its key. What was sent under another id is never sent again.
    """

    def __init__(self, database: Database, ids: Mapping[str, str], now: clock.Clock) -> None:
        self._database = database
        self._ids = ids
        self._now = now

    def keep(self, batch: QueueRows, digest: str) -> None:
        """Add a batch, and drop those that are older than any backup is likely to be."""
        row = (batch.bundle, self._ids[batch.bundle], digest, self._ago(0), msgspec.json.encode(batch).decode())
        with self._database.write(durable=False) as db:
            db.execute("INSERT OR IGNORE INTO team_sent (bundle, id, digest, at, item) VALUES (?, ?, ?, ?, ?)", row)
            db.execute("DELETE FROM team_sent WHERE at < ?", (self._ago(_KEPT),))

    def mark(self, bundle: str, digest: str | None) -> None:
        """Note the newest event that the database has for a bundle, whoever sent it."""
        if digest != self._marked_digest(bundle):
            with self._database.write(durable=False) as db:
                db.execute("INSERT OR REPLACE INTO team_marks VALUES (?, ?, ?)", (bundle, self._ids[bundle], digest))

    def witnesses(self, bundle: str) -> list[str]:
        """Return the digests of a few recent events. A database that has them all has lost nothing that we saw."""
        mark = self._marked_digest(bundle)
        recent = self.digests(bundle, _MOST_WITNESSES)
        return [*recent, mark] if mark else recent

    def digests(self, bundle: str, limit: int = -1) -> list[str]:
        """Return the digests of a bundle's batches, newest first."""
        query = "SELECT digest FROM team_sent WHERE bundle = ? AND id = ? ORDER BY seq DESC LIMIT ?"
        return [digest for (digest,) in self._database.rows(query, [bundle, self._ids[bundle], limit])]

    def requeue(self, bundle: str, digests: Collection[str]) -> None:
        """Move these batches back into the outbox, and forget what was seen in the database."""
        rows = [(digest,) for digest in digests]
        batch = f"SELECT seq - {_AHEAD_OF_ALL}, bundle, item FROM team_sent WHERE digest = ?"
        with self._database.write() as db:
            db.executemany(f"INSERT INTO outbox (seq, bundle, item) {batch}", rows)
            db.executemany("DELETE FROM team_sent WHERE digest = ?", rows)
            db.execute("DELETE FROM team_marks WHERE bundle = ?", (bundle,))

    def forget(self, bundle: str) -> None:
        """Drop all that is kept for a bundle that leaves the queue."""
        with self._database.write() as db:
            for table in ("team_sent", "team_marks", "team_incidents"):
                db.execute(f"DELETE FROM {table} WHERE bundle = ?", (bundle,))

    def report(self, bundle: str, message: str) -> None:
        """Keep an incident for the user to read, since a server may meet it in the background."""
        with self._database.write() as db:
            db.execute("INSERT OR REPLACE INTO team_incidents VALUES (?, ?, ?)", (bundle, message, self._ago(0)))

    def incidents(self, within: float) -> dict[str, str]:
        """Return the time of each incident of the last `within` seconds, by its message, oldest first."""
        query = f"SELECT message, at FROM team_incidents WHERE bundle IN ({placeholders(self._ids)}) AND at >= ?"
        return dict(self._database.rows(f"{query} ORDER BY at", [*self._ids, self._ago(within)]))

    def _marked_digest(self, bundle: str) -> str | None:
        """Return what `mark` last noted for a bundle."""
        query = "SELECT digest FROM team_marks WHERE bundle = ? AND id = ?"
        rows = self._database.rows(query, [bundle, self._ids[bundle]])
        return rows[0][0] if rows else None

    def _ago(self, seconds: float) -> str:
        return clock.timestamp(self._now() - seconds)
