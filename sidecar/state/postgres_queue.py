"""The rows of a team's queue. Here a bundle goes by its id, and outside by this machine's key for it.

Any machine may have written a row, so each is checked as it is read. Every write is harmless to repeat.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import refs, secrets
from sidecar.state import origins
from sidecar.state.outbox import QueueRows, digest_of
from sidecar.state.postgres import CHANNEL, Connection, Postgres
from sidecar.state.queue import (
    EventFilter,
    Feedback,
    ProposalFilter,
    StatusChanged,
    StoredEvent,
    StoredProposal,
    Transition,
)

_MOST_COUNTED = 10_000
_ID = re.compile(r"[0-9a-f-]{36}")
_PROPOSAL_COLUMNS = "id, bundle, path, successor, kind, status, generator, queued_at, data, author"


class PostgresQueue:
    """Only `TeamQueue` uses it. Any call may raise `Unreachable`."""

    def __init__(self, url: str, ids: Mapping[str, str], author: str) -> None:
        """`ids` are by the bundles' keys."""
        self.database, self._ids, self._author = Postgres(url), ids, author
        self._keys = {id: key for key, id in ids.items()}
        self.bad_rows: set[str] = set()

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        prefix, involving = wanted.id_prefix, list(wanted.involving)
        tests: dict[str, object] = {
            **_one_of("status", wanted.statuses),
            **_one_of("path", wanted.paths),
            **_one_of("kind", wanted.kinds),
            "generator = %s": wanted.generator,
            "queued_at <= %s": wanted.queued_by,
            "id >= %s": prefix,
            "id < %s": prefix and f"{prefix}~",
            "ARRAY[path, successor] && %s::text[]": involving or None,
        }
        return self._select("proposals", "id, status", self._proposal, bundles, tests, wanted.after, wanted.limit)

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        tests = {**_one_of("path", wanted.paths), "type = %s": wanted.type, "at >= %s": wanted.since}
        return self._select("events", "type, at", self._event, bundles, tests, wanted.after, wanted.limit)

    def feedback(self, bundle: str, after: int = 0, limit: int | None = None) -> list[tuple[int, Feedback]]:
        return self._select("feedback", "signal, digest", _feedback, [bundle], {}, after, limit)

    def has_feedback(self, bundle: str, seq: int, feedback: Feedback) -> bool:
        """False once the database has been restored from a backup, or replaced."""
        return (seq, feedback) in self.feedback(bundle, seq - 1, limit=1)

    def count_pending(self, bundle: str) -> int:
        some = f"SELECT FROM sidecar_proposals WHERE bundle = %s AND status = 'pending' LIMIT {_MOST_COUNTED}"
        return int(self._rows(f"SELECT count(*) FROM ({some}) AS some_rows", [self._ids[bundle]])[0][0])

    def newest_event(self) -> int:
        return int(self._rows("SELECT coalesce(max(seq), 0) FROM sidecar_events", [])[0][0])

    def content(self, hash: str) -> bytes:
        rows = self._rows("SELECT bytes FROM sidecar_blobs WHERE hash = %s", [hash])
        if not rows or files.digest(rows[0][0]) != hash:
            raise Refusal("refused", f"The team's queue lacks the text {hash[:12]}, or holds another under its hash.")
        return bytes(rows[0][0])

    def has_event(self, event: StoredEvent) -> bool:
        """It waits its turn, since a commit that was cut off may still be under way."""
        return self.database.write(lambda db: self._has_event(db, event))

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes]) -> None:
        def work(db: Connection) -> None:
            if self._has_event(db, transitions[0].event):
                return
            self._add_blobs(db, blobs)
            for each in transitions:
                id, _, path, successor, kind, status, _, queued_at, data, _ = self._row(each.proposal)
                update = """UPDATE sidecar_proposals SET (path, successor, kind, status, queued_at, data)
                            = (%s, %s, %s, %s, %s, %s) WHERE id = %s AND status = %s"""
                if not db.execute(update, [path, successor, kind, status, queued_at, data, id, each.expected]).rowcount:
                    raise StatusChanged(each.proposal.id)
            self._add_events(db, [each.event for each in transitions])

        blobs = list(contents)
        self.database.write(work)

    def add(self, parcel: QueueRows) -> None:
        """Whatever of it is not there yet."""

        def work(db: Connection) -> None:
            self._add_blobs(db, parcel.contents)
            _insert(db, "proposals", _PROPOSAL_COLUMNS, map(self._row, parcel.proposals))
            id = self._ids[parcel.bundle]
            rows = ((digest_of(id, e), id, e.signal, _json(e), e.author or self._author) for e in parcel.feedback)
            _insert(db, "feedback", "digest, bundle, signal, data, author", rows)
            self._add_events(db, parcel.events)

        self.database.write(work)

    def _select(
        self,
        table: str,
        columns: str,
        convert: Any,
        bundles: Collection[str],
        tests: Mapping[str, object],
        after: int,
        limit: int | None,
    ) -> list[Any]:
        """A bad row is left out and noted, and the next takes its place on the page."""
        given = {test: value for test, value in tests.items() if value is not None}
        given |= _one_of("bundle", [self._ids[each] for each in bundles])
        conditions = " AND ".join([*given, "seq > %s"])
        query = (
            f"SELECT seq, bundle, author, data, {columns} FROM sidecar_{table} WHERE {conditions} ORDER BY seq LIMIT %s"
        )
        found: list[Any] = []
        while True:
            wanted = limit and limit - len(found)
            rows = self._rows(query, [*given.values(), after, wanted])
            for after, bundle, author, *rest in rows:
                try:
                    found.append(convert(after, self._keys[bundle], _clean(author, 100), *rest))
                except (ValueError, Refusal, RecursionError):
                    self.bad_rows.add(f"sidecar_{table} {after}")
            if not wanted or len(rows) < wanted or len(found) == limit:
                return found

    def _proposal(self, seq: int, key: str, author: str, data: str, id: str, status: str) -> StoredProposal:
        found = msgspec.json.decode(data, type=StoredProposal)
        sides = (found.base_hash is not None, found.content_hash is not None, found.retirement is not None)
        shapes = {"create": (False, True, False), "update": (True, True, False), "retire": (True, False, True)}
        is_sound = isinstance(origins.parse(found.origin), origins.CueEntryOrigin) or sides == shapes[found.kind]
        is_reviewed = (found.review is None) == (status == "pending")
        if not (is_sound and is_reviewed and _ID.fullmatch(id) and (found.id, found.status) == (id, status)):
            raise ValueError
        for path in found.paths:
            if not refs.is_markdown(path) or refs.parse(f"b//{path}").name not in (path, refs.name_of(path)):
                raise ValueError
        return replace(
            found,
            bundle=key,
            seq=seq,
            author=author,
            generator=_clean(found.generator, 100),
            reason=found.reason and _clean(found.reason, 10_000),
            retirement=found.retirement and replace(found.retirement, mode=None),
            # A drain policy may accept what has passed, so only this machine can say that.
            quality=found.quality if found.quality and found.quality.outcome == "review_needed" else None,
        )

    def _event(self, seq: int, key: str, author: str, data: str, type: str, at: str) -> StoredEvent:
        found = msgspec.json.decode(data, type=StoredEvent)
        details = {name: _clean(value, 10_000) for name, value in found.details.items()}
        return StoredEvent(type, at, key, found.path, details | {"author": author}, seq)

    def _row(self, each: StoredProposal) -> tuple[object, ...]:
        id, author = self._ids[each.bundle], each.author or self._author
        data, generator = _json(replace(each, bundle=id, seq=None, author=None)), each.generator.replace("\0", "")
        return each.id, id, each.path, each.successor, each.kind, each.status, generator, each.queued_at, data, author

    def _has_event(self, db: Connection, event: StoredEvent) -> bool:
        digest = digest_of(self._ids[event.bundle], event)
        return bool(db.execute("SELECT 1 FROM sidecar_events WHERE digest = %s", [digest]).fetchall())

    def _add_events(self, db: Connection, events: Sequence[StoredEvent]) -> None:
        def row(each: StoredEvent) -> tuple[object, ...]:
            id, author = self._ids[each.bundle], each.details.get("author", self._author)
            return (
                digest_of(id, each),
                id,
                each.path,
                each.type,
                each.at,
                _json(replace(each, bundle=id, seq=0)),
                author,
            )

        _insert(db, "events", "digest, bundle, path, type, at, data, author", map(row, events))
        for id in {self._ids[each.bundle] for each in events}:
            db.execute("SELECT pg_notify(%s, %s)", [CHANNEL, id])

    def _add_blobs(self, db: Connection, contents: Iterable[bytes]) -> None:
        _insert(db, "blobs", "hash, bytes, author", ((files.digest(each), each, self._author) for each in contents))

    def _rows(self, query: str, values: list[object]) -> list[tuple[Any, ...]]:
        return self.database.read(lambda db: db.execute(query, values).fetchall())


def _feedback(seq: int, key: str, author: str, data: str, signal: str, digest: str) -> tuple[int, Feedback]:
    found = msgspec.json.decode(data, type=Feedback)
    if found.signal != signal:
        raise ValueError
    return seq, replace(found, author=author, reason=found.reason and _clean(found.reason, 10_000))


def _one_of(column: str, values: Collection[str]) -> dict[str, object]:
    """Plain equality where it will do, so that an index also gives the order."""
    if len(values) == 1:
        return {f"{column} = %s": next(iter(values))}
    return {f"{column} = ANY(%s)": list(values)} if values else {}


def _insert(db: Connection, table: str, columns: str, rows: Iterable[tuple[object, ...]]) -> None:
    marks = ", ".join("%s" for _ in columns.split(","))
    if listed := list(rows):
        db.cursor().executemany(
            f"INSERT INTO sidecar_{table} ({columns}) VALUES ({marks}) ON CONFLICT DO NOTHING", listed
        )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _clean(written: str, most: int) -> str:
    return secrets.redact(written[:most])
