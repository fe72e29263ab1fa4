"""Connections to a team's PostgreSQL database, and its migrations. No error that leaves here holds a password."""

import logging
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from sidecar.errors import Refusal
from sidecar.state.queue import Unreachable

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

CHANNEL = "sidecar"
_LOCK = 0x51DECA
_MOST_CONNECTIONS = 8
_IDLE_SECONDS = 60
_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 20, "application_name": "sidecar"}
_BY_WHOM = "author text NOT NULL, role text NOT NULL DEFAULT current_user"

MIGRATIONS = (
    f"""
    CREATE TABLE sidecar_blobs (
        hash text PRIMARY KEY, bytes bytea NOT NULL, {_BY_WHOM}, CHECK (hash = encode(sha256(bytes), 'hex'))
    );
    CREATE TABLE sidecar_proposals (
        seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        id text COLLATE "C" NOT NULL UNIQUE,
        bundle text NOT NULL,
        path text NOT NULL,
        successor text,
        kind text NOT NULL,
        status text NOT NULL,
        generator text NOT NULL,
        queued_at text COLLATE "C" NOT NULL,
        data text NOT NULL,
        {_BY_WHOM}
    );
    CREATE INDEX ON sidecar_proposals (bundle, status, seq);
    CREATE INDEX ON sidecar_proposals (bundle, path);
    CREATE INDEX ON sidecar_proposals (bundle, kind, queued_at) WHERE status = 'pending';
    CREATE TABLE sidecar_events (
        seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        digest text NOT NULL UNIQUE,
        bundle text NOT NULL,
        path text,
        type text NOT NULL,
        at text COLLATE "C" NOT NULL,
        data text NOT NULL,
        {_BY_WHOM}
    );
    CREATE INDEX ON sidecar_events (bundle, seq);
    CREATE INDEX ON sidecar_events (bundle, path);
    CREATE INDEX ON sidecar_events (at);
    CREATE TABLE sidecar_feedback (
        seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        digest text NOT NULL UNIQUE,
        bundle text NOT NULL,
        signal text NOT NULL,
        data text NOT NULL,
        {_BY_WHOM}
    );
    CREATE INDEX ON sidecar_feedback (bundle, seq);
    """,
)
"""Migrations only add. One that an older client would misread must also raise `sidecar_schema.minimum_reader`."""

# The pool would warn on stderr of each failure, which our callers already report.
logging.getLogger("psycopg.pool").setLevel(logging.CRITICAL)


class Postgres:
    """A team's database, which any thread may use. It connects and migrates at first use.

    Left to itself, the pool waits out an outage, but we must name the cause at once. So a pool that cannot connect is
    closed, which wakes all who wait for it, and the next call opens another.
    """

    def __init__(self, url: str) -> None:
        self._connector = _Connector(url)
        self._pool: ConnectionPool[Any] | None = None
        self._close_pool: Callable[[], object] = lambda: None
        self._opening = threading.Lock()

    def read(self, work: Callable[[Connection], T]) -> T:
        """Return what `work` gives when it is run with a connection, outside any transaction."""
        return self._attempt(work, writes=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. It may run twice, and so must be harmless to repeat.

        Writers take turns, so that rows appear in the order of their numbers and a reader's cursor misses none.
        """

        def in_turn(connection: Connection) -> T:
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
                _check_readable(connection)
                return work(connection)

        return self._attempt(in_turn, writes=True)

    def notifications(self) -> Iterator[str | None]:
        """Yield the id of each bundle that changes, listening on a connection outside the pool.

        The first value is empty, and stands for whatever was missed before. None comes once a second, so that the
        caller can stop.
        """
        try:
            with self._connector.connect() as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                yield ""
                while True:
                    for notification in connection.notifies(timeout=1):
                        yield notification.payload
                    yield None
        except psycopg.Error as error:
            raise Unreachable(self._connector.describe(error)) from None

    def _attempt(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        """Run `work`, and again if its connection is lost, since one in the pool may have died with its server."""
        connector = self._connector
        may_have_stored = False
        for _ in range(2):
            pool = self._open_pool()
            try:
                connection = pool.getconn()
            except PoolClosed:
                break
            except PoolTimeout as error:
                raise Unreachable(connector.describe(error), may_have_stored=may_have_stored) from None
            try:
                return work(connection)
            except psycopg.errors.InsufficientPrivilege as error:
                message = f"Your database role may not do this: {connector.describe(error)}."
                raise Refusal("read_only", message) from None
            except psycopg.Error as error:
                if not connection.closed:
                    raise Refusal("refused", f"The team's queue refused: {connector.describe(error)}.") from None
                may_have_stored = writes
                connector.last_cause = connector.describe(error)
                pool.drain()  # the others are probably dead too
            finally:
                pool.putconn(connection)
        raise Unreachable(connector.last_cause, may_have_stored=may_have_stored)

    def _open_pool(self) -> ConnectionPool[Any]:
        """Return the pool, opening a new one at first use and after a failure to connect."""
        with self._opening:
            if self._pool is None or self._pool.closed:
                self._close_pool()  # forgets the last one
                self._pool = ConnectionPool(
                    connection_class=_ConnectionFactory,
                    kwargs={"connector": self._connector},
                    min_size=0,
                    max_size=_MOST_CONNECTIONS,
                    max_idle=_IDLE_SECONDS,
                    num_workers=1,
                    reconnect_timeout=0,
                    reconnect_failed=_close_in_background,
                    open=True,
                )
                # This runs when we are dropped or the program exits, and waits for no attempt to connect.
                self._close_pool = weakref.finalize(self, self._pool.close, timeout=0)
            return self._pool


def _close_in_background(pool: ConnectionPool[Any]) -> None:
    """Close a pool from a new thread. The caller is the pool's worker, which cannot wait for its own end."""
    threading.Thread(target=pool.close, kwargs={"timeout": 0}, name="closing pool", daemon=True).start()


class _ConnectionFactory(Connection):
    """Has the pool get its connections from a `_Connector`, since the pool would tell nobody why one failed."""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Any:
        return kwargs["connector"].connect()


class _Connector:
    """Opens connections to one URL, and remembers why the last one failed."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._retry_at = 0.0
        self.last_cause = ""

    def connect(self) -> Connection:
        """Return a new connection to the migrated database, or raise `Unreachable`.

        After a slow failure it fails at once for a while, so that one command does not wait at each of its steps.
        """
        started = time.monotonic()
        if started < self._retry_at:
            raise Unreachable(self.last_cause)
        try:
            return self._connect_and_migrate()
        except Exception as error:  # the pool would swallow any that got past here
            waited = time.monotonic() - started
            if waited > 1:
                self._retry_at = time.monotonic() + 2 * waited
            self.last_cause = self.describe(error)
            raise Unreachable(self.last_cause) from None

    def describe(self, error: Exception) -> str:
        """Return the first line of an error's message, without the URL's password."""
        message = str(error).strip().partition("\n")[0].rstrip(".")
        for piece in _password_pieces(self._url):
            message = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "[password]", message)
        return message[:300]

    def _connect_and_migrate(self) -> Connection:
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._url)
        except (psycopg.Error, ValueError):
            raise ValueError("`queue.url` is not a PostgreSQL URL. Percent-encode any odd character in it") from None
        connection = psycopg.connect(**options, autocommit=True, prepare_threshold=None)
        try:
            connection.execute("SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '10s'")
            _migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def _password_pieces(url: str) -> Iterator[str]:
    """Yield the pieces of a URL's password. One with a bare @ or / is read as a host, so an error may quote a part."""
    for before_host, in_option in re.findall(r"://[^:/]*:(.*)@|password\s*=\s*'?([^&\s']+)", url):
        password = before_host or in_option
        for spelling in (password, unquote(password)):
            yield from filter(None, re.split(r"[@/:?]", spelling))


def _version(connection: Connection) -> int:
    """Return how many migrations the database has had."""
    if connection.execute("SELECT to_regclass('sidecar_schema')").fetchall() == [(None,)]:
        return 0
    return _check_readable(connection)


def _check_readable(connection: Connection) -> int:
    """Return the schema's version, or refuse if it is too new for this program."""
    [(version, needed)] = connection.execute("SELECT version, minimum_reader FROM sidecar_schema").fetchall()
    if needed > len(MIGRATIONS):
        raise Refusal("refused", "A newer sidecar has changed the team's queue. Upgrade this one")
    return int(version)


def _migrate(connection: Connection) -> None:
    if _version(connection) >= len(MIGRATIONS):
        return
    # Taken outside the transaction, which then sees the tables of whoever went first.
    connection.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
    with connection.transaction():
        done = _version(connection)
        if not done:
            connection.execute("CREATE TABLE sidecar_schema AS SELECT 0 AS version, 1 AS minimum_reader")
        for number, script in enumerate(MIGRATIONS[done:], done + 1):
            connection.execute(script)
            connection.execute("UPDATE sidecar_schema SET version = %s", [number])
    connection.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])
