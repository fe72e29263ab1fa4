"""The review queue in the user's own SQLite database."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from sidecar.problems import Problem
from sidecar.state.database import PROMPT_TIMEOUT, Connection, Database, get_blob, placeholders, put_blob, where
from sidecar.state.queue import (
    LOCAL_SEQS,
    EventFilter,
    Feedback,
    ProposalFilter,
    StatusChanged,
    StoredEvent,
    StoredProposal,
    Transition,
)

_COLUMNS = StoredProposal.__struct_fields__
_JSON_COLUMNS = ("retirement", "quality", "review", "review_history", "learned")
_SAVE = (
    f"INSERT INTO proposals ({', '.join(_COLUMNS)}) VALUES ({placeholders(_COLUMNS)}) ON CONFLICT (id) DO UPDATE SET "
    + ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS if column not in ("id", "seq"))
)


class SqliteQueue:
    """The default `QueueStore`. That interface documents each method."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        condition, values = _proposal_condition(bundles, wanted)
        # Left to itself, SQLite would walk all proposals of a status to spare itself a sort.
        table = "proposals INDEXED BY proposals_by_age" if wanted.statuses and wanted.kinds else "proposals"
        query = f"SELECT {', '.join(_COLUMNS)} FROM {table} WHERE {condition} ORDER BY seq LIMIT ?"
        return [_proposal(row) for row in self._database.rows(query, [*values, wanted.limit or -1])]

    def count_pending(self, bundles: Collection[str]) -> int:
        clauses, values = where({"+bundle": bundles}, {"status =": "pending"})
        return int(self._database.rows(f"SELECT count(*) FROM proposals WHERE {clauses}", values, timeout=1)[0][0])

    def content(self, hash: str) -> bytes:
        with self._database.read() as db:
            return get_blob(db, hash)

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes] = ()) -> None:
        with self._database.write() as db:
            for content in contents:
                put_blob(db, content)
            for transition in transitions:
                compare_and_set(db, transition)
                append_event(db, transition.event)

    def has_committed(self, transition: Transition) -> bool:
        rows = self._database.rows("SELECT status FROM proposals WHERE id = ?", [transition.proposal.id])
        return rows == [(transition.proposal.status,)]

    def add_feedback(self, feedback: Feedback, event: StoredEvent) -> None:
        with self._database.write() as db:
            append_feedback(db, event.bundle, feedback)
            append_event(db, event)

    def feedback(self, bundle: str) -> list[Feedback]:
        query = "SELECT path, signal, reason, at, body, author FROM feedback WHERE bundle = ? ORDER BY seq"
        return [Feedback(*row) for row in self._database.rows(query, [bundle])]

    def feedback_version(self, bundle: str) -> int:
        query = "SELECT ifnull(max(seq), 0) FROM feedback WHERE bundle = ?"
        return int(self._database.rows(query, [bundle], timeout=PROMPT_TIMEOUT)[0][0])

    def log(self, event: StoredEvent) -> None:
        with self._database.write() as db:
            append_event(db, event)

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        after = wanted.after % LOCAL_SEQS
        if wanted.since:
            # Processes stamp an event before they get their turn to write, so the earliest few may be out of order.
            earliest = "SELECT seq FROM events WHERE at >= ? ORDER BY at LIMIT 1000"
            [(first,)] = self._database.rows(f"SELECT min(seq) FROM ({earliest})", [wanted.since])
            if first is None:
                return []
            after = max(after, first - 1)
        condition, values = _event_condition(bundles, wanted, after)
        query = f"SELECT type, at, bundle, path, details, seq FROM events WHERE {condition} ORDER BY seq LIMIT ?"
        return [
            StoredEvent(type=type, at=at, bundle=bundle, path=path, details=msgspec.json.decode(details), seq=seq)
            for type, at, bundle, path, details, seq in self._database.rows(query, [*values, wanted.limit or -1])
        ]

    def newest_event(self) -> int:
        return int(self._database.rows("SELECT ifnull(max(seq), 0) FROM events")[0][0])

    def exists(self) -> bool:
        return self._database.exists()

    # The rest of the interface is about other machines, and this store has none.

    @property
    def shared_ids(self) -> Mapping[str, str]:
        return {}

    def require_reachable(self, bundles: Iterable[str]) -> None:
        pass

    def distinguishing_details(self) -> dict[str, str]:
        return {}

    def sync(self) -> None:
        pass

    def problems(self) -> list[Problem]:
        return []

    def outage(self) -> Problem | None:
        return None

    def count_unmoved(self) -> int:
        return 0

    def listeners(self, until: threading.Event) -> list[Callable[[], None]]:
        return []

    def count_notifications(self) -> int:
        return 0


def compare_and_set(db: Connection, transition: Transition) -> None:
    """Store a transition's proposal, or raise `StatusChanged` if its stored status is not the expected one."""
    row = db.execute("SELECT status FROM proposals WHERE id = ?", (transition.proposal.id,)).fetchone()
    stored_status = row[0] if row else None
    if stored_status != transition.expected:
        raise StatusChanged(transition.proposal.id)
    save(db, transition.proposal)


def save(db: Connection, proposal: StoredProposal) -> None:
    """Insert a proposal, or update the one with its id."""
    db.execute(_SAVE, _row(proposal))


def append_feedback(db: Connection, bundle: str, feedback: Feedback) -> None:
    insert = "INSERT INTO feedback (bundle, path, signal, reason, at, body, author) VALUES (?, ?, ?, ?, ?, ?, ?)"
    db.execute(insert, (bundle, *msgspec.structs.astuple(feedback)))


def append_event(db: Connection, event: StoredEvent) -> None:
    db.execute(
        "INSERT INTO events (type, at, bundle, path, details) VALUES (?, ?, ?, ?, ?)",
        (event.type, event.at, event.bundle, event.path, msgspec.json.encode(event.details).decode()),
    )


def _proposal_condition(bundles: Collection[str], wanted: ProposalFilter) -> tuple[str, list[object]]:
    """Return the SQL condition for a filter of proposals, and its values."""
    # A `+` keeps SQLite off that column's index, where another narrows the search more.
    bundle_column = "bundle" if wanted.paths else "+bundle"
    status_column = "+status" if wanted.paths else "status"
    lists = {status_column: wanted.statuses, "path": wanted.paths, "kind": wanted.kinds}
    within = {bundle_column: bundles} | {column: allowed for column, allowed in lists.items() if allowed}
    tests = {
        "generator =": wanted.generator,
        "queued_at <=": wanted.queued_by,
        "seq >": wanted.after % LOCAL_SEQS or None,
    }
    if wanted.id_prefix is not None:
        tests["id >="] = wanted.id_prefix
        tests["id <"] = wanted.id_prefix + "~"
    condition, values = where(within, tests)
    if wanted.involving:
        listed = placeholders(wanted.involving)
        condition += f" AND (path IN ({listed}) OR json_extract(retirement, '$.successorPath') IN ({listed}))"
        values += [*wanted.involving, *wanted.involving]
    return condition, values


def _event_condition(bundles: Collection[str], wanted: EventFilter, after: int) -> tuple[str, list[object]]:
    """Return the SQL condition for a filter of events, and its values."""
    # A `+` keeps SQLite from choosing that column's index, after which it would have to sort the whole log.
    within = {"bundle": bundles, "path": wanted.paths} if wanted.paths else {"+bundle": bundles}
    type_test = "+type =" if wanted.paths else "type ="
    return where(within, {type_test: wanted.type, "+at >=": wanted.since, "seq >": after})


def _row(proposal: StoredProposal) -> tuple[object, ...]:
    values = msgspec.structs.asdict(proposal) | {"seq": None}
    for column in _JSON_COLUMNS:
        if values[column] is not None:
            values[column] = msgspec.json.encode(values[column]).decode()
    return tuple(values.values())


def _proposal(row: Sequence[Any]) -> StoredProposal:
    values = dict(zip(_COLUMNS, row, strict=True))
    for column in _JSON_COLUMNS:
        if values[column]:
            values[column] = msgspec.json.decode(values[column])
    return msgspec.convert(values, StoredProposal)
