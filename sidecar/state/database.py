"""Connections to the state database, which is opened at first use."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sidecar import files
from sidecar.errors import Refusal
from sidecar.state.schema import MIGRATIONS

Connection = sqlite3.Connection

_TIMEOUT = 60.0
PROMPT_TIMEOUT = 0.2
"""Seconds for a read that a prompt can do without."""


class Database:
    """A pool of connections to one SQLite file, for the stores in this package. Any thread may use it.

    The file is made and migrated at the first write. Every fault of SQLite's comes out as a `Refusal`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = (path, path.with_name(f"{path.name}-wal"))
        """A commit changes one or the other."""
        self._idle: list[Connection] = []

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def read(self, timeout: float = _TIMEOUT) -> Iterator[Connection]:
        """Reading creates nothing: until something is written, it sees an empty database."""
        if self._idle or self.exists():
            with self._connection(timeout) as connection:
                yield connection
            return
        connection = sqlite3.connect(":memory:", isolation_level=None)
        try:
            _migrate(connection)
            yield connection
        finally:
            connection.close()

    @contextmanager
    def write(self, *, durable: bool = True, timeout: float = _TIMEOUT) -> Iterator[Connection]:
        """One transaction. One that is not `durable` skips the wait for the disk, and a power cut may undo it."""
        with self._connection(timeout) as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._check_readable(connection)  # a newer version may have moved on since we connected
                yield connection
                connection.execute("COMMIT")
            finally:
                connection.rollback()

    def rows(self, query: str, values: Sequence[object] = (), *, timeout: float = _TIMEOUT) -> list[Any]:
        with self.read(timeout) as connection:
            return connection.execute(query, values).fetchall()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self, timeout: float) -> Iterator[Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect(timeout)
            try:
                connection.execute(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
                yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise Refusal("locked", f"Another process is holding {self.path}.", "Try again.") from None
            raise Refusal("refused", f"The state database {self.path} cannot be used: {error}.") from None

    def _connect(self, timeout: float) -> Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=timeout, isolation_level=None, check_same_thread=False)
        try:
            self._check_readable(connection)
            if _version(connection) < len(MIGRATIONS):
                # SQLite does not wait for other processes while it switches to WAL.
                with files.lock(self.path.with_suffix(".lock")):
                    self.path.chmod(0o600)
                    connection.execute("PRAGMA journal_mode = WAL")
                    _migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _check_readable(self, connection: Connection) -> None:
        if _version(connection) <= len(MIGRATIONS):
            return
        needed = connection.execute("SELECT value FROM meta WHERE key = 'minimum_reader'").fetchone()[0]
        if needed > len(MIGRATIONS):
            raise Refusal(
                "refused",
                f"{self.path} was written by a newer sidecar, in a form that this one may not read.",
                "Upgrade the sidecar. The database was left as it is.",
            )


def put_blob(db: Connection, data: bytes) -> None:
    """Blobs are the bytes of notes before and after each change, by hash."""
    db.execute("INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)", (files.digest(data), data))


def get_blob(db: Connection, hash: str) -> bytes:
    return bytes(db.execute("SELECT bytes FROM blobs WHERE hash = ?", (hash,)).fetchone()[0])


def placeholders(values: Sized) -> str:
    """For an `IN` list."""
    return ", ".join("?" * len(values))


def where(within: Mapping[str, Collection[object]], tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition and its values: each column is `within` its list, and each test that has a value holds."""
    given = {test: value for test, value in tests.items() if value is not None}
    clauses = [f"{column} IN ({placeholders(values)})" for column, values in within.items()] + [
        f"{test} ?" for test in given
    ]
    return " AND ".join(clauses) or "1", [*(value for values in within.values() for value in values), *given.values()]


def _version(connection: Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: Connection) -> None:
    done = _version(connection)
    for number, script in enumerate(MIGRATIONS[done:], done + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;")
