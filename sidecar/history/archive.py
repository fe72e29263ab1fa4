"""What history keeps on disk for one repository, in files that only the user can read.

| File | What it holds |
| --- | --- |
| `on` | Nothing. History can be read while it exists. |
| `sessions/ID` | One session |
| `commits/AB` | The commits whose hashes start alike |
| `forgotten/DIGEST` | Nothing. Its name stands for a session, an exchange or a commit that must not come back. |
| `catalog`, `strangers`, `index/` | What can be made again from the rest |

Each file is replaced whole, so readers need no lock.
"""

import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec import field

from sidecar import clock, files, locks
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.history.consent import repository_key
from sidecar.history.records import Commit, Session
from sidecar.record import Record

FOLDER = "history"
"""In the user's data folder. It holds an archive for each repository."""
_COMMIT_ID_CHARS = 12
_SHARD_CHARS = 2
_SHORTEST_PREFIX = 4
_SAFE_ID = re.compile(r"\w[\w.-]{0,99}", re.ASCII)

T = TypeVar("T")


class Listing(Record, array_like=True):
    """What the catalog says of one kept session."""

    stamp: files.Stamp
    at: float
    own_ids: tuple[str, ...]
    exchanges: tuple[str, ...]
    """The mark of each exchange."""
    first_at: float
    """What `at` was when it was first kept. An exchange that sessions share counts for the earliest."""
    is_export: bool
    """Whether it is another program's copy of what an agent wrote, which counts only without the original."""


class Visit(Record, array_like=True):
    """The last reading of one transcript."""

    stamp: str
    session: str | None = None
    problems: tuple[str, ...] = ()


class Catalog(Record):
    """What spares a sync from reading again. The sync that holds the lock changes its dictionaries in place."""

    sessions: dict[str, Listing] = field(default_factory=dict)
    visits: dict[str, Visit] = field(default_factory=dict)
    """By a digest of the transcript's name, since a name may hold a forgotten session's words."""
    shards: dict[str, tuple[files.Stamp, int]] = field(default_factory=dict)
    """The stamp of each file of commits, and how many it holds."""
    branches: dict[str, str] = field(default_factory=dict)
    """The stamp of each worktree's branch when its commits were read, by the worktree's folder."""
    keep_days: float = 0

    def counted_exchanges(self) -> dict[str, list[str]]:
        """Return the marks of the exchanges that count for each session. A mere copy of another is left out."""
        seen: set[str] = set()
        originals = {name for listing in self.sessions.values() if not listing.is_export for name in listing.own_ids}
        counted = {}
        for id in sorted(self.sessions, key=self._seniority):
            listing = self.sessions[id]
            if listing.is_export and originals.intersection(listing.own_ids):
                continue
            own = [mark for mark in listing.exchanges if mark not in seen]
            seen.update(own)
            if own:
                counted[id] = own
        return counted

    def _seniority(self, id: str) -> tuple[bool, float, int, str]:
        listing = self.sessions[id]
        return listing.is_export, listing.first_at, len(listing.exchanges), id

    @property
    def commit_count(self) -> int:
        return sum(count for _, count in self.shards.values())


def id_of(record: Session | Commit) -> str:
    """Return the id by which a session or a commit is shown and forgotten."""
    return record.id if isinstance(record, Session) else record.hash[:_COMMIT_ID_CHARS]


def mark_of(name: str) -> str:
    """Return a digest that stands for a session's id, an exchange's id or a commit's hash."""
    return f"{files.short_digest(name):016x}"


def shard_of(commit_hash: str) -> str:
    """Return the name of the file that holds a commit."""
    return commit_hash[:_SHARD_CHARS]


def load(path: Path, shape: type[T]) -> T | None:
    """Return what one of the archive's files holds, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=shape)
    return None


def save(path: Path, value: object) -> None:
    """Write one of the archive's files."""
    path.parent.mkdir(0o700, exist_ok=True)
    files.replace(path, msgspec.msgpack.encode(value), mode=0o600)


class Archive:
    """One repository's history. Whoever changes it holds `locked`."""

    def __init__(self, folder: Path, keep_days: float) -> None:
        self.folder = folder
        self.keep_days = keep_days
        self.on_file = folder / "on"
        self.strangers_file = folder / "strangers"
        self.catalog_file = folder / "catalog"
        self.sessions_folder = folder / "sessions"
        self.commits_folder = folder / "commits"
        self.forgotten_folder = folder / "forgotten"
        self.index_folder = folder / "index"
        self.lock_file = folder / "lock"

    @classmethod
    def of(cls, config: Config) -> Self:
        """Return the archive of the repository at the client's root. Nothing is made."""
        name = files.folder_name(repository_key(config))
        return cls(config.places.data / FOLDER / name, config.settings.history.keep_days)

    def exists(self) -> bool:
        """Whether history is on."""
        return os.path.exists(self.on_file)

    def require(self) -> None:
        """Refuse unless history is on."""
        if not self.exists():
            raise Refusal("refused", "History is off here.", "The user can turn it on with: sidecar history sync")

    def locked(self, timeout: float = locks.LONGEST_WAIT) -> AbstractContextManager[None]:
        """Return the lock that keeps other writers out."""
        self.folder.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.parent.mkdir(0o700, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        return locks.lock(self.lock_file, timeout)

    def has_expired(self, at: float) -> bool:
        """Whether a session that was last active at this time is too old to keep."""
        return at < time.time() - self.keep_days * clock.DAY

    def catalog(self) -> Catalog:
        return load(self.catalog_file, Catalog) or Catalog()

    def session(self, id: str) -> Session | None:
        """Return the session with exactly this id, if it is kept and has not expired."""
        session = load(self.sessions_folder / id, Session) if _SAFE_ID.fullmatch(id) else None
        return session if session and not self.has_expired(session.at) else None

    def shard(self, name: str) -> list[Commit]:
        """Return the commits in one file."""
        return load(self.commits_folder / name, list[Commit]) or []

    def commits(self) -> Iterator[Commit]:
        """Yield every kept commit, in no particular order."""
        for name in stamps_in(self.commits_folder):
            yield from self.shard(name)

    def get(self, id: str) -> Session | Commit:
        """Return the session or the commit that an id, or the start of just one, names. Refuses if there is none."""
        self.require()
        if session := self.session(id):
            return session
        found = self._starting_with(id) if len(id) >= _SHORTEST_PREFIX else []
        if len(found) > 1:
            ids = ", ".join(sorted(map(id_of, found))[:5])
            raise Refusal("ambiguous", f"Several ids start with {id!r}: {ids}.", "Give more of the id.")
        if not found:
            message = f"History holds no session or commit {id[:80]!r}."
            raise Refusal("not_found", message, "Find its id with: sidecar history search")
        return found[0]

    def _starting_with(self, prefix: str) -> list[Session | Commit]:
        sessions = [self.session(id) for id in stamps_in(self.sessions_folder) if id.startswith(prefix)]
        found: list[Session | Commit] = [session for session in sessions if session]
        start = prefix.lower()
        if re.fullmatch("[0-9a-f]+", start):
            found += [commit for commit in self.shard(shard_of(start)) if commit.hash.startswith(start)]
        return found

    def latest_sessions(self, except_ids: Collection[str] = ()) -> Iterator[Session]:
        """Yield the sessions, last active first. `except_ids` may hold our ids or the agents' own."""
        catalog = self.catalog()
        for id in sorted(catalog.counted_exchanges(), key=lambda id: -catalog.sessions[id].at):
            is_excepted = any(name in except_ids for name in (id, *catalog.sessions[id].own_ids))
            session = None if is_excepted else self.session(id)
            if session:
                yield session

    def last_session(self, except_ids: Collection[str] = ()) -> Session | None:
        """Return the session that was last active. `except_ids` may hold our ids or the agents' own."""
        return next(self.latest_sessions(except_ids), None)

    def forgotten(self) -> set[str]:
        """Return the marks of all that was forgotten."""
        return set(stamps_in(self.forgotten_folder))

    def mark_forgotten(self, marks: Iterable[str]) -> None:
        self.forgotten_folder.mkdir(0o700, exist_ok=True)
        for mark in marks:
            (self.forgotten_folder / mark).touch(0o600)


def stamps_in(folder: Path) -> dict[str, files.Stamp]:
    """Return the stamp of each file in one of the archive's folders, apart from unfinished ones."""
    stamps = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            stamp = files.stamp_at(entry.path)
            if stamp and not entry.name.startswith("."):
                stamps[entry.name] = stamp
    return stamps
