"""Connections to a team's PostgreSQL database. Every wait has a deadline, and no error holds a password.

The deadlines are kept on this side, since a server that is frozen enforces none of its own.
"""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from sidecar.errors import Refusal
from sidecar.state import postgres_address, postgres_schema
from sidecar.state.postgres_address import Address
from sidecar.state.postgres_schema import MIGRATIONS, Connection, Location
from sidecar.state.queue import Unreachable, Unusable

T = TypeVar("T")

CHANNEL = "sidecar"
_LOCK = 0x51DECA
_MOST_CONNECTIONS = 8
_IDLE_SECONDS = 60
_LONGEST_SILENCE = 5
"""Seconds for which the server may leave a call unanswered, unless `connect_timeout` allows more."""
_LONGEST_WAIT_FOR_TURN = 15
"""Seconds. It outlasts `idle_in_transaction_session_timeout`, which ends the turn of a client that has stopped."""
_SETTINGS = """
    SELECT set_config('search_path', quote_ident(%s), true),
           set_config('lock_timeout', '2s', true),
           set_config('idle_in_transaction_session_timeout', '10s', true)
"""
"""They last for one transaction, so that a pooler may give the next to another session."""

# The driver and its pool would warn on stderr of each failure, which our callers already report.
logging.getLogger("psycopg").setLevel(logging.CRITICAL)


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

    @property
    def location(self) -> Location | None:
        """Where the last connection found the queue."""
        return self._connector.location

    def rows(self, query: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        """Run one query that changes nothing, and return all its rows."""
        return self._attempt(lambda connection: connection.rows(query, values))

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. It may run twice, and so must be harmless to repeat.

        Writers take turns, so that rows appear in the order of their numbers and a reader's cursor misses none.
        """
        has_sent_commit = False

        def in_turn(connection: _TimedConnection) -> T:
            nonlocal has_sent_commit
            with connection.turn():
                connection.version()  # which refuses if a newer program has migrated the queue since we connected
                result = work(connection)
                has_sent_commit = True
            return result

        try:
            return self._attempt(in_turn)
        except Unreachable as outage:
            if has_sent_commit:
                raise Unreachable(outage.cause, may_have_stored=True) from None
            raise

    def notifications(self) -> Iterator[str | None]:
        """Yield the id of each bundle that changes, listening on a connection outside the pool.

        The first value is empty, and stands for whatever was missed before. None comes once a second, so that the
        caller can stop. It ends when another call meets an outage, and the next listener to connect ends that outage.
        """
        try:
            with self._connector.connect() as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                yield ""
                while not self._connector.is_paused():
                    for notification in connection.notifies(timeout=1):
                        yield notification.payload
                    yield None
        except psycopg.Error as error:
            raise Unreachable(self._connector.describe(error)) from None

    def _attempt(self, work: Callable[["_TimedConnection"], T]) -> T:
        """Run `work`, and again if its connection is lost, since one in the pool may have died with its server."""
        connector = self._connector
        for _ in range(2):
            if connector.is_paused():
                break
            pool = self._open_pool()
            started = time.monotonic()
            try:
                connection = pool.getconn(timeout=connector.longest_connect)
            except PoolClosed:
                break
            except PoolTimeout as error:
                raise connector.fail(error, started) from None
            try:
                return work(connection)
            except psycopg.errors.InsufficientPrivilege as error:
                message = f"Your database role may not do this: {connector.describe(error)}."
                raise Refusal("read_only", message) from None
            except psycopg.Error as error:
                is_outage = isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.UndefinedTable)
                if not (connection.closed or is_outage):
                    raise Refusal("refused", f"The team's queue refused: {connector.describe(error)}.") from None
                connector.fail(error, started)
                pool.drain()  # the others are probably dead too
            finally:
                pool.putconn(connection)
        raise connector.last_outage()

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
        connector = kwargs["connector"]
        if connector.is_paused():  # the pool always tries twice, which would double the caller's wait
            raise connector.last_outage()
        return connector.connect()


class _TimedConnection(Connection):
    """A connection to the queue's schema, which closes itself when the server stays silent for too long."""

    schema = "public"
    longest_silence = _LONGEST_SILENCE

    def rows(self, query: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        """Return a query's rows. In a pipeline it shares a transaction, and a round trip, with its settings."""
        with self.pipeline():
            self.execute(_SETTINGS, [self.schema])
            cursor = self.execute(query, values)
        return cursor.fetchall()

    def version(self) -> int:
        """Return how many migrations the queue has had, or refuse if it is too new for this program."""
        return postgres_schema.version_in(self.rows(postgres_schema.VERSION, []))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Run a block in a transaction that no other writer overlaps.

        The turn is asked for in short waits, since a long one could not be told from a frozen server.
        """
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_TURN
        while time.monotonic() < deadline:
            with self.transaction():
                self.execute(_SETTINGS, [self.schema])
                try:
                    self.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
                except psycopg.errors.LockNotAvailable:
                    raise psycopg.Rollback from None
                yield
                return
        raise psycopg.errors.LockNotAvailable(f"another writer has held it for {_LONGEST_WAIT_FOR_TURN} s")

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """Wait for the server. The driver does so here for every query, commit and rollback."""
        try:
            return super().wait(self._until_silence(gen), *args, **kwargs)
        except TimeoutError:
            self.close()
            raise psycopg.OperationalError(f"it gave no answer for {self.longest_silence} s") from None

    def _until_silence(self, exchange: PQGen[T]) -> PQGen[T]:
        """Pass an exchange through. The driver resumes it several times a second, with whether the socket is ready."""
        last_heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                is_ready = yield awaited
                if is_ready:
                    last_heard = time.monotonic()
                elif time.monotonic() - last_heard > self.longest_silence:
                    raise TimeoutError
                awaited = exchange.send(is_ready)
        except StopIteration as end:
            result: T = end.value
            return result


class _Connector:
    """Opens connections to one URL, and remembers the last failure.

    After a slow failure it is paused for a while. Calls then fail at once, so that a command does not wait at each of
    its steps, nor a server for each of its requests.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._paused_until = 0.0
        self._cause = ""
        self._kind = Unreachable
        self.location: Location | None = None

    @cached_property
    def _address(self) -> Address:
        try:
            return postgres_address.parse(self._url)
        except ValueError as error:
            raise Unreachable(self.describe(error)) from None

    @property
    def longest_connect(self) -> float:
        """The seconds in which a call must get a connection. This also bounds the look-up of the host's name."""
        return float(self._address.options["connect_timeout"] + _LONGEST_SILENCE)

    def connect(self) -> _TimedConnection:
        """Return a new connection to the migrated database, or raise `Unreachable`."""
        started = time.monotonic()
        try:
            connection = self._connect_and_migrate()
        except Exception as error:  # the pool would swallow any that got past here
            raise self.fail(error, started) from None
        self._paused_until = 0
        return connection

    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def fail(self, error: Exception, started: float) -> Unreachable:
        """Note the failure of an attempt that began at `started`, and return it as an outage."""
        waited = time.monotonic() - started
        if isinstance(error, Unreachable):
            self._kind = type(error)
            self._cause = error.cause
        else:
            was_answered = isinstance(error, psycopg.ProgrammingError)
            self._kind = Unusable if was_answered else Unreachable
            self._cause = self.describe(error)
        if waited > 1:
            self._paused_until = time.monotonic() + 2 * waited
        return self.last_outage()

    def last_outage(self) -> Unreachable:
        return self._kind(self._cause)

    def describe(self, error: Exception) -> str:
        return postgres_address.describe(error, self._url)

    def _connect_and_migrate(self) -> _TimedConnection:
        options = self._address.options
        connection = _TimedConnection.connect(**options, autocommit=True, prepare_threshold=None)
        connection.longest_silence = max(_LONGEST_SILENCE, options["connect_timeout"])
        try:
            self.location = self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: _TimedConnection) -> Location:
        """Point a new connection at the queue's schema, make or migrate the tables there, and return where that is."""
        location = postgres_schema.locate(connection, self._address.schema)
        connection.schema = location.schema
        if location.has_tables:
            if connection.version() >= len(MIGRATIONS):
                return location
        elif self.location:  # making them again would be in the way of a backup that is about to be restored
            raise Unusable("its tables are gone. Restore them, or run `sidecar doctor` to make empty ones")
        with connection.turn():
            connection.execute("SET LOCAL search_path TO DEFAULT")
            location = postgres_schema.locate(connection, self._address.schema)  # another may have gone first
            connection.schema = location.schema
            connection.execute(_SETTINGS, [location.schema])
            postgres_schema.migrate(connection, location)
        return location
