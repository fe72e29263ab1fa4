"""What this machine remembers of deliveries. Only counts of it are ever shared.

That is what each session has had, a receipt for each delivered note and for each lead, a count of prompts, and the
prompts that a note was not relevant to.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from sidecar import clock
from sidecar.config.settings import ReceiptSettings
from sidecar.record import Record
from sidecar.state.database import PROMPT_TIMEOUT, Connection, Database, placeholders, where

_SESSIONS_KEPT = 30 * clock.DAY
_MISFIRES_KEPT = 50
"""For each note."""
_WRITE_TIMEOUT = 1.5
"""Seconds that a prompt waits for a busy database before it goes without notes."""


class Delivery(Record, gc=False):
    """The record of one note that was delivered. Each field is a column, and one call's notes share a `receipt`."""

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
    """The prompt's search terms, joined by spaces."""
    guard: str | None = None
    """How it stopped a tool call."""
    workspace: str = ""
    """The workspace's key, for what came from no bundle."""


class Misfire(Record, gc=False):
    """A prompt to which a note was said not to be relevant."""

    path: str
    terms: str
    """The prompt's search terms, joined by spaces."""


_COLUMNS = ", ".join(Delivery.__struct_fields__)


class DeliveryTransaction:
    """One transaction that reads what a session has had and records more, so that only one process delivers."""

    def __init__(self, db: Connection, now: float, oldest_receipt: str) -> None:
        self._db = db
        self._now = now
        self._oldest_receipt = oldest_receipt

    def already_delivered(self, session: str, keys: Collection[str]) -> set[str]:
        """Return those of the keys that a session has had."""
        query = f"SELECT key FROM given WHERE session = ? AND key IN ({placeholders(keys)})"
        return {key for (key,) in self._db.execute(query, (session, *keys))}

    def of_session(self, session: str) -> set[str]:
        """Return the keys of all that a session has had."""
        return {key for (key,) in self._db.execute("SELECT key FROM given WHERE session = ?", (session,))}

    def mark_delivered(self, session: str, keys: Collection[str]) -> None:
        """Record that a session has had these keys, and forget what sessions had long ago."""
        rows = [(session, key, clock.timestamp(self._now)) for key in keys]
        self._db.executemany("INSERT OR REPLACE INTO given (session, key, at) VALUES (?, ?, ?)", rows)
        self._db.execute("DELETE FROM given WHERE at < ?", (clock.timestamp(self._now - _SESSIONS_KEPT),))

    def add_receipts(self, deliveries: Sequence[Delivery], leads: Sequence[Delivery] = ()) -> None:
        """Record deliveries and leads apart, and delete the receipts that are past their time."""
        for table, rows in (("receipts", deliveries), ("lead_receipts", leads)):
            insert = f"INSERT INTO {table} ({_COLUMNS}) VALUES ({placeholders(Delivery.__struct_fields__)})"
            self._db.executemany(insert, map(msgspec.structs.astuple, rows))
            self._db.execute(f"DELETE FROM {table} WHERE at < ?", (self._oldest_receipt,))


class Deliveries:
    """The store of deliveries. The pipeline writes here, and audits, stats and the gate read.

    It holds a prompt's search terms and not the prompt, which only history keeps.
    """

    def __init__(self, database: Database, settings: ReceiptSettings, now: clock.Clock) -> None:
        self._database = database
        self._settings = settings
        self._now = now

    def oldest_receipt(self) -> str:
        """Return the time before which receipts no longer count."""
        return clock.timestamp(self._now() - self._settings.retention_days * clock.DAY)

    @contextmanager
    def transaction(self, *, writes: bool, timeout: float = _WRITE_TIMEOUT) -> Iterator[DeliveryTransaction]:
        """Open a transaction that by default waits only briefly for a busy database."""
        database = self._database
        connection = database.write(durable=False, timeout=timeout) if writes else database.read(timeout)
        with connection as db:
            yield DeliveryTransaction(db, self._now(), self.oldest_receipt())

    def of_session(self, session: str) -> frozenset[str]:
        """Return the keys of all that a session has had."""
        rows = self._database.rows("SELECT key FROM given WHERE session = ?", [session], timeout=PROMPT_TIMEOUT)
        return frozenset(key for (key,) in rows)

    def forget_session(self, session: str) -> None:
        with self._database.write(durable=False, timeout=_WRITE_TIMEOUT) as db:
            db.execute("DELETE FROM given WHERE session = ?", (session,))

    def receipts(
        self, bundles: Collection[str], *, session: str | None = None, paths: Collection[str] = (), limit: int = -1
    ) -> list[Delivery]:
        """Return all the notes of the newest `limit` receipts that match, newest first."""
        clauses, values = self._conditions(bundles, session, paths)
        matching = f"SELECT DISTINCT receipt FROM receipts WHERE {clauses} ORDER BY rowid DESC LIMIT ?"
        return self._rows("receipts", matching, [*values, limit])

    def receipts_with_leads(
        self, bundles: Collection[str], *, session: str | None = None, paths: Collection[str] = (), limit: int = -1
    ) -> tuple[list[Delivery], list[Delivery]]:
        """Return all the notes, and all the leads, of the receipts with the newest `limit` matches of each."""
        clauses, values = self._conditions(bundles, session, paths)
        newest = [
            f"SELECT * FROM (SELECT DISTINCT receipt FROM {table} WHERE {clauses} ORDER BY rowid DESC LIMIT ?)"
            for table in ("receipts", "lead_receipts")
        ]
        matching = " UNION ".join(newest)
        both_values = [*values, limit, *values, limit]
        return self._rows("receipts", matching, both_values), self._rows("lead_receipts", matching, both_values)

    def _conditions(
        self, bundles: Collection[str], session: str | None, paths: Collection[str]
    ) -> tuple[str, Sequence[object]]:
        # A `+` keeps SQLite off that column's index, where another narrows the search more.
        within = {"bundle": bundles, "path": paths} if paths else {"+bundle": bundles}
        return where(within, {"+at >=": self.oldest_receipt(), "session =": session})

    def _rows(self, table: str, matching: str, values: list[object]) -> list[Delivery]:
        """Return a table's rows for the receipts that the query `matching` selects, newest first."""
        query = f"SELECT {_COLUMNS} FROM {table} WHERE receipt IN ({matching}) ORDER BY at DESC, rowid"
        return [Delivery(*row) for row in self._database.rows(query, values)]

    def expire_receipts(self) -> None:
        with self.transaction(writes=True) as transaction:
            transaction.add_receipts([])

    def count_prompt(self, workspace: str, is_silent: bool) -> None:
        """Count one prompt, and whether it got nothing. This does not wait for a busy database."""
        with self._database.write(durable=False, timeout=0) as db:
            row = workspace, clock.timestamp(self._now()), is_silent
            db.execute("INSERT INTO prompts (workspace, at, silent) VALUES (?, ?, ?)", row)
            db.execute("DELETE FROM prompts WHERE at < ?", (self.oldest_receipt(),))

    def prompt_counts(self, workspace: str, since: str) -> tuple[int, int]:
        """Return how many prompts there were, and how many of them got nothing."""
        query = "SELECT count(*), ifnull(sum(silent), 0) FROM prompts WHERE workspace = ? AND at >= ?"
        seen, silent = self._database.rows(query, [workspace, since])[0]
        return seen, silent

    def totals(self, bundle: str, since: str = "") -> dict[str, tuple[int, int]]:
        """Return, by each note's path, how often it was delivered and how many characters that came to."""
        query = "SELECT path, count(*), sum(chars) FROM receipts WHERE bundle = ? AND at >= ? GROUP BY path"
        rows = self._database.rows(query, [bundle, max(since, self.oldest_receipt())])
        return {path: (count, chars) for path, count, chars in rows}

    def newest_receipt(self) -> object:
        """Return a value that changes with each new receipt, of a note or a lead."""
        return self._database.rows("SELECT (SELECT max(rowid) FROM receipts), (SELECT max(rowid) FROM lead_receipts)")

    def follow_move(self, bundle: str, old: str, new: str) -> None:
        """Give a moved note's records its new path. A receipt keeps the ref that was delivered."""
        with self._database.write() as db:
            for table in ("receipts", "lead_receipts", "daily_counts", "irrelevance"):
                db.execute(f"UPDATE OR REPLACE {table} SET path = ? WHERE bundle = ? AND path = ?", (new, bundle, old))

    def add_misfire(self, bundle: str, misfire: Misfire) -> None:
        """Store a misfire, and keep only the note's newest ones."""
        row = bundle, misfire.path, misfire.terms, clock.timestamp(self._now())
        old = "SELECT seq FROM irrelevance WHERE bundle = ? AND path = ? ORDER BY seq DESC LIMIT -1 OFFSET ?"
        with self._database.write() as db:
            db.execute("INSERT OR REPLACE INTO irrelevance (bundle, path, terms, at) VALUES (?, ?, ?, ?)", row)
            db.execute(f"DELETE FROM irrelevance WHERE seq IN ({old})", (bundle, misfire.path, _MISFIRES_KEPT))

    def remove_misfire(self, bundle: str, misfire: Misfire) -> None:
        with self._database.write() as db:
            row = bundle, misfire.path, misfire.terms
            db.execute("DELETE FROM irrelevance WHERE bundle = ? AND path = ? AND terms = ?", row)

    def misfires(self, bundle: str) -> list[Misfire]:
        rows = self._database.rows("SELECT path, terms FROM irrelevance WHERE bundle = ?", [bundle])
        return [Misfire(*row) for row in rows]

    def misfires_version(self, bundle: str) -> object:
        """Return a value that changes whenever the bundle's misfires do."""
        query = "SELECT count(*), max(seq) FROM irrelevance WHERE bundle = ?"
        return self._database.rows(query, [bundle], timeout=PROMPT_TIMEOUT)
