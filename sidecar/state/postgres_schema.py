"""The tables of a team's queue: which schema holds them, and their migrations."""

from typing import Any, NamedTuple

import psycopg
from psycopg.sql import SQL, Identifier

from sidecar.record import Record
from sidecar.state.queue import Unusable

Connection = psycopg.Connection[tuple[Any, ...]]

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

VERSION = "SELECT version, minimum_reader FROM sidecar_schema"
_SCHEMAS = """
    SELECT nspname::text,
           tables.oid IS NOT NULL,
           array_position(current_schemas(false), nspname),
           nspname = 'public' OR nspname IN (SELECT rolname FROM pg_roles WHERE rolcanlogin),
           has_schema_privilege(schemas.oid, 'USAGE'),
           has_schema_privilege(schemas.oid, 'CREATE')
    FROM pg_namespace AS schemas
    LEFT JOIN pg_class AS tables ON relnamespace = schemas.oid AND relname = 'sidecar_schema'
    WHERE tables.oid IS NOT NULL OR nspname = ANY(current_schemas(false)) OR nspname IN ('public', %s)
    ORDER BY 3, tables.oid
"""


class _Schema(NamedTuple):
    """A schema that holds a queue, or that could be given one."""

    name: str
    has_queue: bool
    place_on_path: int | None
    """In the role's `search_path`."""
    is_default: bool
    """PostgreSQL puts `public` and a role's own schema on the path unasked, so nobody chose them for the queue."""
    may_use: bool
    may_create: bool


class Location(Record):
    """Where in a database the queue is."""

    schema: str
    has_tables: bool
    encoding: str
    rivals: tuple[str, ...]
    """Other schemas with a queue that teammates may be using without knowing it."""


def locate(db: Connection, named: str | None) -> Location:
    """Return where the queue is, or is to be made. `named` is the schema that the URL asks for."""
    schemas = [_Schema(*row) for row in db.execute(_SCHEMAS, [named])]
    chosen = _named(schemas, named) if named else _found(schemas)
    if chosen.has_queue and not chosen.may_use:
        remedy = "Ask its owner to grant you USAGE on the schema, and access to its sidecar_ tables"
        raise Unusable(f"it is in the schema {chosen.name}, which the role {db.info.user} may not use. {remedy}")
    if not (chosen.has_queue or chosen.may_create):
        remedy = "Connect once as the database's owner, or add ?schema=NAME to `queue.url`"
        raise Unusable(f"the role {db.info.user} may not CREATE its tables in the schema {chosen.name}. {remedy}")
    rivals = [schema.name for schema in schemas if schema.has_queue and schema.is_default and schema != chosen]
    was_chosen_on_purpose = named or not chosen.is_default
    return Location(
        schema=chosen.name,
        has_tables=chosen.has_queue,
        encoding=db.info.parameter_status("server_encoding") or "",
        rivals=() if was_chosen_on_purpose else tuple(rivals),
    )


def version_in(rows: list[tuple[Any, ...]]) -> int:
    """Return the version in the answer to `VERSION`, or refuse if this program cannot use the queue."""
    if not rows:
        raise Unusable("its table sidecar_schema is empty, as it is while a backup is being restored")
    done, needed = rows[0]
    if needed > len(MIGRATIONS):
        raise Unusable("a newer sidecar has changed it. Upgrade this one")
    return int(done)


def migrate(db: Connection, location: Location) -> None:
    """Make the tables, or bring them up to date. The caller has the writers' turn, and the schema on its path."""
    if not location.has_tables:
        if db.execute("SELECT current_schema()").fetchone() == (None,):
            db.execute(SQL("CREATE SCHEMA {}").format(Identifier(location.schema)))
        db.execute("CREATE TABLE sidecar_schema AS SELECT 0 AS version, 1 AS minimum_reader")
    done = version_in(db.execute(VERSION).fetchall())
    for number, script in enumerate(MIGRATIONS[done:], done + 1):
        db.execute(script)
        db.execute("UPDATE sidecar_schema SET version = %s", [number])


def _named(schemas: list[_Schema], name: str) -> _Schema:
    """Return the schema with this name, or one that is yet to be made."""
    new = _Schema(name=name, has_queue=False, place_on_path=None, is_default=False, may_use=True, may_create=True)
    return next((schema for schema in schemas if schema.name == name), new)


def _found(schemas: list[_Schema]) -> _Schema:
    """Return the schema for a URL that names none, so that all roles come to the same one.

    That is the first of: a queue on the role's path, a schema that was put on the path on purpose, the oldest queue
    in the database, and `public`. A role that may not create tables there uses its own.
    """
    on_path = [schema for schema in schemas if schema.place_on_path]
    public = [schema for schema in schemas if schema.name == "public"]
    candidates = [
        *(schema for schema in on_path if schema.has_queue),
        *(schema for schema in on_path[:1] if not schema.is_default),
        *(schema for schema in schemas if schema.has_queue),
        *(schema for schema in public + on_path if schema.may_create),
    ]
    return candidates[0] if candidates else _named(schemas, "public")
