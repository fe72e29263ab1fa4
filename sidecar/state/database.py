"""Connections to the state database, which is opened at first use."""

import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sidecar import files, locks
from sidecar.errors import Refusal
from sidecar.state.schema import MIGRATIONS

Connection = sqlite3.Connection

_TIMEOUT = 60.0
_KEPT_OPEN = 0.25
PROMPT_TIMEOUT = 0.2
"""Seconds for a read that a prompt can do without."""


class Database:
    """A pool of connections to one SQLite file, for the stores in this package. Any thread may use it.

    The file is made and migrated at the first write. Every fault of SQLite's comes out as a `Refusal`.
    People delete, move and replace the file under a running server. So a connection is closed soon after its last
    use, which also folds the write-ahead log into the file, and is never used on a file other than its own.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._log = path.with_name(f"{path.name}-wal")
        self._idle: list[tuple[Connection, int | None]] = []
        """The connections that are not in use, each with the inode of the file that it opened."""
        self._last_used = 0.0
        self._closer = threading.Lock()
        """Held by the thread that will close the idle connections."""

    def exists(self) -> bool:
        return self.path.exists()

    def signal(self) -> object:
        """Return a value that changes with each commit of any process."""
        log_stamp = files.stamp_at(self._log)
        log_has_content = log_stamp and log_stamp[0] > 0  # reading alone makes an empty log
        return files.stamp_at(os.path.realpath(self.path)), log_stamp if log_has_content else None

    @contextmanager
    def read(self, timeout: float = _TIMEOUT) -> Iterator[Connection]:
        """Lend a connection for reading. It creates nothing: until the first write, it sees an empty database."""
        if self.exists() and self._is_writable():
            with self._connection(timeout) as (connection, _):
                yield connection
        else:
            with self._translating_errors(), closing(self._connect_read_only()) as connection:
                yield connection

    @contextmanager
    def write(self, *, durable: bool = True, timeout: float = _TIMEOUT) -> Iterator[Connection]:
        """Lend a connection for one transaction.

        One that is not `durable` skips the wait for the disk, and a power cut may undo it.
        """
        if not self._is_writable():
            raise Refusal("read_only", f"{self.path} cannot be written here.")
        with self._connection(timeout) as (connection, inode):
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._begin(connection, timeout)
            try:
                self._check_readable(connection)  # a newer version may have moved on since we connected
                yield connection
                connection.execute("COMMIT")
            finally:
                connection.rollback()
            if inode != self._inode():
                raise Refusal("refused", f"{self.path} was replaced during this write, which is lost.", "Try again.")

    def rows(self, query: str, values: Sequence[object] = (), *, timeout: float = _TIMEOUT) -> list[Any]:
        """Run one query and return all its rows."""
        with self.read(timeout) as connection:
            return connection.execute(query, values).fetchall()

    def close(self) -> None:
        """Close the idle connections. The database can be used again afterwards."""
        with suppress(IndexError):
            while True:
                connection, inode = self._idle.pop()
                if inode != self._inode():  # its log must not be replayed into the file that took its place
                    with suppress(sqlite3.Error):
                        connection.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
                connection.close()

    def _begin(self, connection: Connection, timeout: float) -> None:
        """Start a write transaction, waiting in short steps for any other process that is writing."""
        wait = locks.Wait(self.path, timeout, lambda: locks.holder_of(self.path.with_name(f"{self.path.name}-shm")))
        connection.execute(f"PRAGMA busy_timeout = {int(locks.STEP * 1000)}")
        while True:
            try:
                connection.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise
            wait.check()

    @contextmanager
    def _connection(self, timeout: float) -> Iterator[tuple[Connection, int | None]]:
        """Lend an idle connection or a new one, with the inode of its file."""
        with self._translating_errors():
            file_was_replaced = any(inode != self._inode() for _, inode in self._idle[:])
            if file_was_replaced:
                self.close()
            try:
                connection, inode = self._idle.pop()
            except IndexError:
                connection = self._connect(timeout)
                inode = self._inode()
            try:
                connection.execute(f"PRAGMA busy_timeout = {int(timeout * 1000)}")
                yield connection, inode
            finally:
                self._last_used = time.monotonic()
                self._idle.append((connection, inode))
                if self._closer.acquire(blocking=False):
                    threading.Thread(target=self._close_when_idle, name="database", daemon=True).start()

    def _close_when_idle(self) -> None:
        while True:
            seconds_left = self._last_used + _KEPT_OPEN - time.monotonic()
            if seconds_left <= 0:
                break
            time.sleep(seconds_left)
        self._closer.release()
        self.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            if _is_busy(error):
                raise Refusal("locked", f"Another process is holding {self.path}.", "Try again.") from None
            raise Refusal("refused", f"The state database {self.path} cannot be used: {error}.") from None

    def _inode(self) -> int | None:
        with suppress(OSError):
            return os.stat(self.path).st_ino
        return None

    def _is_writable(self) -> bool:
        return files.can_write(self.path) and files.can_write(self.path.parent)

    def _connect_read_only(self) -> Connection:
        """Connect in a sandbox that lets nothing be written, where SQLite cannot make the log that a reader needs."""
        if not self.exists():
            return _in_memory(None)
        access = "mode=ro" if self._log.exists() else "immutable=1"
        connection = sqlite3.connect(f"{self.path.absolute().as_uri()}?{access}", uri=True, isolation_level=None)
        self._check_readable(connection)
        return connection if _version(connection) >= len(MIGRATIONS) else _in_memory(connection)

    def _connect(self, timeout: float) -> Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=timeout, isolation_level=None, check_same_thread=False)
        try:
            self._check_readable(connection)
            if _version(connection) < len(MIGRATIONS):
                # SQLite does not wait for other processes while it switches to WAL.
                with locks.lock(self.path.with_suffix(".lock"), max(timeout, 1)):
                    self.path.chmod(0o600)
                    connection.execute("PRAGMA journal_mode = WAL")
                    _migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _check_readable(self, connection: Connection) -> None:
        """Refuse a database that a newer version has changed in a way that this one would misread."""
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
    """Store a note's bytes, from before or after a change, under their hash."""
    db.execute("INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)", (files.digest(data), data))


def get_blob(db: Connection, hash: str) -> bytes:
    """Return the bytes that are stored under a hash."""
    row = db.execute("SELECT bytes FROM blobs WHERE hash = ?", (hash,)).fetchone()
    if not row:
        raise Refusal("not_found", f"The stored text {hash[:12]} is missing.")
    return bytes(row[0])


def placeholders(values: Sized) -> str:
    """Return a `?` for each value, with commas between them."""
    return ", ".join("?" * len(values))


def where(within: Mapping[str, Collection[object]], tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """Return an SQL condition and the values for its placeholders.

    `within` maps a column to the values that it may have. `tests` maps a column and an operator, such as `"at >="`, to
    the value on the right. A test whose value is None is left out.
    """
    clauses = []
    values: list[object] = []
    for column, allowed in within.items():
        clauses.append(f"{column} IN ({placeholders(allowed)})")
        values += allowed
    for test, value in tests.items():
        if value is not None:
            clauses.append(f"{test} ?")
            values.append(value)
    return " AND ".join(clauses) or "1", values


def _version(connection: Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: Connection) -> None:
    done = _version(connection)
    for number, script in enumerate(MIGRATIONS[done:], done + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;")


def _in_memory(older: Connection | None) -> Connection:
    """Return an up-to-date database in memory: empty, or else a copy of `older`, which is then closed."""
    connection = sqlite3.connect(":memory:", isolation_level=None)
    if older:
        with closing(older):
            older.backup(connection)
    _migrate(connection)
    return connection


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
