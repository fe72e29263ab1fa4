"""Other programs' SQLite databases, which are only ever read, and which may hold many sessions."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sidecar.history.transcripts.parser import Clue, Source

Database = sqlite3.Connection

_LOCK_WAIT_SECONDS = 1


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """Open a database to be read. Raise `OSError` if it is locked or torn, or lacks what a query asks for."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=_LOCK_WAIT_SECONDS)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda stored: stored.decode(errors="replace")
            yield database
    except sqlite3.Error as error:
        raise OSError(str(error)) from error


def tables_of(database: Database) -> set[str]:
    return {row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def has_tables(clue: Clue, *names: str) -> bool:
    """Whether a file is a database with all of these tables."""
    if not clue.is_database:
        return False
    with opened(clue.path) as database:
        return tables_of(database).issuperset(names)


def sources_in(path: Path, agent: str, listing: Callable[[Database], Iterable[Source]]) -> list[Source]:
    """Return the sessions that `listing` finds, or if it fails the database itself, so that reading it is named."""
    try:
        with opened(path) as database:
            return list(listing(database))
    except OSError:
        return [Source(path=path, agent=agent)]


def unlisted(path: Path, listing: Callable[[Database], Iterable[object]]) -> OSError:
    """Return why the sessions of a database could not be listed."""
    try:
        with opened(path) as database:
            list(listing(database))
    except OSError as error:
        return error
    return OSError("database was locked")


def stamp_of(count: int, milliseconds: object) -> tuple[int, int]:
    """Return a session's stamp, from how many rows it has and when it last changed."""
    nanoseconds = milliseconds * 1_000_000 if isinstance(milliseconds, int) else 0
    return count, nanoseconds
