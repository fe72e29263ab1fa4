"""Connections to a team's PostgreSQL database, and its migrations. No error that leaves here holds a password."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sidecar.errors import Refusal
from sidecar.state.queue import Unreachable

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

CHANNEL = "sidecar"
_LOCK = 0x51DECA
_MOST_IDLE = 2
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
"""They only add. One that an older client would misread must also raise `sidecar_schema.minimum_reader`."""


class Postgres:
    """A small pool that any thread may use. It connects and migrates at first use."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[Connection] = []
        self._retry_at, self._last_cause = 0.0, ""

    def read(self, work: Callable[[Connection], T]) -> T:
        return self._attempt(work, writes=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        """One transaction, which may run twice and so must be harmless to repeat.

        Writers take turns, so that rows appear in the order of their numbers and a reader's cursor misses none.
        """

        def in_turn(connection: Connection) -> T:
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
                _check_readable(connection)
                return work(connection)

        return self._attempt(in_turn, writes=True)

    def notifications(self) -> Iterator[str | None]:
        """The id of each bundle that changes. It is empty at first, for what was missed, and None once a second."""
        try:
            with self._connect() as connection:
                connection.execute(f"LISTEN {CHANNEL}")
                yield ""
                while True:
                    yield from (each.payload for each in connection.notifies(timeout=1))
                    yield None
        except psycopg.Error as error:
            raise Unreachable(self._cause(error)) from None

    def _attempt(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        """A kept connection may have died with its server, so a new one gets a second try."""
        was_sent, connection = False, None
        with suppress(IndexError):
            connection = self._idle.pop()
        for _ in range(2):
            try:
                connection = connection or self._connect()
            except Unreachable as error:
                error.may_have_stored = was_sent
                raise
            try:
                return work(connection)
            except psycopg.errors.InsufficientPrivilege as error:
                raise Refusal("read_only", f"Your database role may not do this: {self._cause(error)}.") from None
            except psycopg.Error as error:
                if not connection.closed:
                    raise Refusal("refused", f"The team's queue refused: {self._cause(error)}.") from None
                was_sent, self._last_cause = writes, self._cause(error)
            finally:
                if connection.closed or len(self._idle) >= _MOST_IDLE:
                    connection.close()
                else:
                    self._idle.append(connection)
                connection = None
        raise Unreachable(self._last_cause, may_have_stored=was_sent)

    def _connect(self) -> Connection:
        if (started := time.monotonic()) < self._retry_at:
            raise Unreachable(self._last_cause)
        try:
            given: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self._url)
        except (psycopg.Error, ValueError):
            raise Unreachable("`queue.url` is not a PostgreSQL URL. Percent-encode any odd character in it") from None
        connection = None
        try:
            connection = psycopg.connect(**given, autocommit=True, prepare_threshold=None)
            connection.execute("SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '10s'")
            _migrate(connection)
        except (psycopg.Error, Refusal, UnicodeError) as error:
            if connection:
                connection.close()
            if (waited := time.monotonic() - started) > 1:  # so that one command does not wait at each of its steps
                self._retry_at = time.monotonic() + 2 * waited
            self._last_cause = self._cause(error)
            raise Unreachable(self._last_cause) from None
        return connection

    def _cause(self, error: Exception) -> str:
        said = str(error).strip().partition("\n")[0].rstrip(".")
        # A password with a bare @ or / in it is read as a host, so each piece of it is hidden.
        for password in re.findall(r"://[^:/]*:(.*)@|password\s*=\s*'?([^&\s']+)", self._url):
            for piece in re.split(r"[@/:?]", f"{''.join(password)}@{unquote(''.join(password))}"):
                said = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "[password]", said) if piece else said
        return said[:300]


def _version(connection: Connection) -> int:
    if connection.execute("SELECT to_regclass('sidecar_schema')").fetchall() == [(None,)]:
        return 0
    return _check_readable(connection)


def _check_readable(connection: Connection) -> int:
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
        if not (done := _version(connection)):
            connection.execute("CREATE TABLE sidecar_schema AS SELECT 0 AS version, 1 AS minimum_reader")
        for number, script in enumerate(MIGRATIONS[done:], done + 1):
            connection.execute(script)
            connection.execute("UPDATE sidecar_schema SET version = %s", [number])
    connection.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])
