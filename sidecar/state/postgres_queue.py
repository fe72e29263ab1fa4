"""The rows of a team's queue. Here a bundle goes by its id, and outside by this machine's key for it.

Any machine may have written a row, so each is checked as it is read. Every write is harmless to repeat.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import refs, secrets
from sidecar.state import origins
from sidecar.state.outbox import QueueRows, digest_of
from sidecar.state.postgres import CHANNEL, Postgres
from sidecar.state.postgres_schema import Connection
from sidecar.state.queue import (
    EventFilter,
    Feedback,
    ProposalFilter,
    StatusChanged,
    StoredEvent,
    StoredProposal,
    Transition,
)

Row = TypeVar("Row")

_MOST_COUNTED = 10_000
_LONGEST_NAME = 100
_LONGEST_REMARK = 10_000
_ID = re.compile(r"[0-9a-f-]{36}")
_UPDATE_PROPOSAL = """
    UPDATE sidecar_proposals SET (path, successor, kind, status, queued_at, data)
        = (%(path)s, %(successor)s, %(kind)s, %(status)s, %(queued_at)s, %(data)s)
    WHERE id = %(id)s AND status = %(expected)s
"""
_LACKING = """
    SELECT wanted FROM unnest(%s::text[]) AS wanted WHERE NOT EXISTS (SELECT FROM sidecar_events WHERE digest = wanted)
"""


class Added(NamedTuple):
    """What became of a batch."""

    stored: QueueRows
    overruled: list[StoredProposal]
    """The batch's proposals that the team has decided otherwise. They were left out, with their events."""


class _Selected(NamedTuple):
    """The columns that the tables of proposals, events and feedback all have, as they were read."""

    seq: int
    bundle: str
    """This machine's key for the bundle."""
    author: str
    data: str
    """The whole record, as JSON."""


class PostgresQueue:
    """The team's half of a `TeamQueue`, which alone uses it. Any call may raise `Unreachable`."""

    def __init__(self, url: str, ids: Mapping[str, str], author: str) -> None:
        """`ids` holds each shared bundle's id, by its key."""
        self.database = Postgres(url)
        self._ids = ids
        self._keys = {id: key for key, id in ids.items()}
        self._author = author
        self.bad_rows: set[str] = set()
        """The table and number of each malformed row that was met."""

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        prefix = wanted.id_prefix
        tests: dict[str, object] = {
            **_one_of("status", wanted.statuses),
            **_one_of("path", wanted.paths),
            **_one_of("kind", wanted.kinds),
            "generator = %s": wanted.generator,
            "queued_at <= %s": wanted.queued_by,
            "id >= %s": prefix,
            "id < %s": prefix and f"{prefix}~",
            "ARRAY[path, successor] && %s::text[]": list(wanted.involving) or None,
        }
        return self._select("proposals", "id, status", _proposal, bundles, tests, wanted.after, wanted.limit)

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        tests = {**_one_of("path", wanted.paths), "type = %s": wanted.type, "at >= %s": wanted.since}
        return self._select("events", "type, at", _event, bundles, tests, wanted.after, wanted.limit)

    def feedback(self, bundle: str, after: int = 0, limit: int | None = None) -> list[tuple[int, Feedback]]:
        """Return a bundle's feedback with each row's number, oldest first."""
        return self._select("feedback", "signal", _feedback, [bundle], {}, after, limit)

    def has_feedback(self, bundle: str, seq: int, feedback: Feedback) -> bool:
        """Whether this row is still there. It is not once the database has been restored from a backup, or replaced."""
        return (seq, feedback) in self.feedback(bundle, seq - 1, limit=1)

    def count_pending(self, bundle: str) -> int:
        some = f"SELECT FROM sidecar_proposals WHERE bundle = %s AND status = 'pending' LIMIT {_MOST_COUNTED}"
        return int(self.database.rows(f"SELECT count(*) FROM ({some}) AS some_rows", [self._ids[bundle]])[0][0])

    def newest_event(self) -> int:
        return int(self.database.rows("SELECT coalesce(max(seq), 0) FROM sidecar_events", [])[0][0])

    def digest(self, event: StoredEvent) -> str:
        """Return the name under which the database keeps an event."""
        return digest_of(self._ids[event.bundle], event)

    def newest_digest(self, bundle: str) -> str | None:
        """Return the digest of a bundle's newest event, if it has any."""
        query = "SELECT digest FROM sidecar_events WHERE bundle = %s ORDER BY seq DESC LIMIT 1"
        rows = self.database.rows(query, [self._ids[bundle]])
        return rows[0][0] if rows else None

    def lacking(self, digests: Collection[str]) -> set[str]:
        """Return those of these events' digests that the database does not have."""
        return {digest for (digest,) in self.database.rows(_LACKING, [list(digests)])}

    def content(self, hash: str) -> bytes:
        rows = self.database.rows("SELECT bytes FROM sidecar_blobs WHERE hash = %s", [hash])
        if not rows or files.digest(rows[0][0]) != hash:
            raise Refusal("refused", f"The team's queue lacks the text {hash[:12]}, or holds another under its hash.")
        return bytes(rows[0][0])

    def has_event(self, event: StoredEvent) -> bool:
        """Whether an event is stored. This waits its turn, since a commit that was cut off may still be under way."""
        return self.database.write(lambda db: self._has_event(db, event))

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes]) -> None:
        """Update all of these proposals, or raise `StatusChanged` and update none."""
        blobs = list(contents)

        def work(db: Connection) -> None:
            is_already_done = self._has_event(db, transitions[0].event)
            if is_already_done:
                return
            self._add_blobs(db, blobs)
            for transition in transitions:
                values = self._proposal_row(transition.proposal) | {"expected": transition.expected}
                if not db.execute(_UPDATE_PROPOSAL, values).rowcount:
                    raise StatusChanged(transition.proposal.id)
            self._add_events(db, [transition.event for transition in transitions])

        self.database.write(work)

    def add(self, batch: QueueRows) -> Added:
        """Store those rows of a batch that are not there yet, and what its new events did to proposals that are."""

        def work(db: Connection) -> Added:
            overruled = self._apply_decisions(db, batch)
            kept = batch.without({proposal.id for proposal in overruled})
            self._add_blobs(db, batch.contents)
            _insert(db, "proposals", [self._proposal_row(proposal) for proposal in batch.proposals])
            _insert(db, "feedback", [self._feedback_row(batch.bundle, rating) for rating in batch.feedback])
            self._add_events(db, kept.events)
            return Added(stored=kept, overruled=overruled)

        return self.database.write(work)

    def _apply_decisions(self, db: Connection, batch: QueueRows) -> list[StoredProposal]:
        """Update the stored proposals that a batch's new events changed, and return those that it may not update."""
        changes = {
            self.digest(event): event.details["proposalId"]
            for event in batch.events
            if "proposalId" in event.details and event.type != "proposal_created"
        }
        if not changes:
            return []
        changed_ids = [changes[digest] for (digest,) in db.execute(_LACKING, [list(changes)])]
        rows = db.execute("SELECT id, data FROM sidecar_proposals WHERE id = ANY(%s)", [changed_ids])
        stored: dict[str, str] = dict(rows.fetchall())
        overruled = []
        for ours in batch.proposals:
            if ours.id not in stored:
                continue
            try:
                theirs = msgspec.json.decode(stored[ours.id], type=StoredProposal)
            except (ValueError, RecursionError):  # a listing names the row
                overruled.append(ours)
                continue
            if ours.carries_on_from(theirs):
                db.execute(_UPDATE_PROPOSAL, self._proposal_row(ours) | {"expected": theirs.status})
            elif not theirs.carries_on_from(ours):
                overruled.append(ours)
        return overruled

    def _select(
        self,
        table: str,
        columns: str,
        convert: Callable[..., Row],
        bundles: Collection[str],
        tests: Mapping[str, object],
        after: int,
        limit: int | None,
    ) -> list[Row]:
        """Return a page of the rows that pass each test that has a value.

        `convert` is given a `_Selected` and then `columns`. A row that it refuses is noted in `bad_rows`, and the next
        takes its place on the page.
        """
        given = {test: value for test, value in tests.items() if value is not None}
        given |= _one_of("bundle", [self._ids[bundle] for bundle in bundles])
        conditions = " AND ".join([*given, "seq > %s"])
        query = (
            f"SELECT seq, bundle, author, data, {columns} FROM sidecar_{table} WHERE {conditions} ORDER BY seq LIMIT %s"
        )
        page: list[Row] = []
        while True:
            missing = limit and limit - len(page)
            rows = self.database.rows(query, [*given.values(), after, missing])
            for seq, bundle_id, author, data, *others in rows:
                after = seq
                row = _Selected(seq=seq, bundle=self._keys[bundle_id], author=_clean(author, _LONGEST_NAME), data=data)
                try:
                    page.append(convert(row, *others))
                except (ValueError, Refusal, RecursionError):
                    self.bad_rows.add(f"sidecar_{table} {seq}")
            has_read_all = not missing or len(rows) < missing
            if has_read_all or len(page) == limit:
                return page

    def _proposal_row(self, proposal: StoredProposal) -> dict[str, object]:
        bundle_id = self._ids[proposal.bundle]
        return {
            "id": proposal.id,
            "bundle": bundle_id,
            "path": proposal.path,
            "successor": proposal.successor,
            "kind": proposal.kind,
            "status": proposal.status,
            "generator": proposal.generator.replace("\0", ""),
            "queued_at": proposal.queued_at,
            "data": _json(replace(proposal, bundle=bundle_id, seq=None, author=None)),
            "author": proposal.author or self._author,
        }

    def _feedback_row(self, bundle: str, feedback: Feedback) -> dict[str, object]:
        bundle_id = self._ids[bundle]
        return {
            "digest": digest_of(bundle_id, feedback),
            "bundle": bundle_id,
            "signal": feedback.signal,
            "data": _json(feedback),
            "author": feedback.author or self._author,
        }

    def _event_row(self, event: StoredEvent) -> dict[str, object]:
        bundle_id = self._ids[event.bundle]
        return {
            "digest": self.digest(event),
            "bundle": bundle_id,
            "path": event.path,
            "type": event.type,
            "at": event.at,
            "data": _json(replace(event, bundle=bundle_id, seq=0)),
            "author": event.details.get("author", self._author),
        }

    def _has_event(self, db: Connection, event: StoredEvent) -> bool:
        return not db.execute(_LACKING, [[self.digest(event)]]).fetchall()

    def _add_events(self, db: Connection, events: Sequence[StoredEvent]) -> None:
        """Store events, and notify those who listen for their bundles."""
        _insert(db, "events", [self._event_row(event) for event in events])
        for bundle_id in {self._ids[event.bundle] for event in events}:
            db.execute("SELECT pg_notify(%s, %s)", [CHANNEL, bundle_id])

    def _add_blobs(self, db: Connection, contents: Iterable[bytes]) -> None:
        rows = [{"hash": files.digest(content), "bytes": content, "author": self._author} for content in contents]
        _insert(db, "blobs", rows)


def _proposal(row: _Selected, id: str, status: str) -> StoredProposal:
    """Return the proposal in a row, without what only this machine may say. Raise if the row is malformed."""
    proposal = msgspec.json.decode(row.data, type=StoredProposal)
    agrees_with_columns = proposal.id == id and proposal.status == status
    review_fits_status = (proposal.review is None) == (status == "pending")
    if not (_ID.fullmatch(id) and agrees_with_columns and review_fits_status and _fits_its_kind(proposal)):
        raise ValueError
    if not all(map(_is_note_path, proposal.paths)):
        raise ValueError
    # A drain policy may accept what has passed the quality check, so only this machine can say that it has.
    needs_review = proposal.quality and proposal.quality.outcome == "review_needed"
    return replace(
        proposal,
        bundle=row.bundle,
        seq=row.seq,
        author=row.author,
        generator=_clean(proposal.generator, _LONGEST_NAME),
        reason=proposal.reason and _clean(proposal.reason, _LONGEST_REMARK),
        retirement=proposal.retirement and replace(proposal.retirement, mode=None),
        quality=proposal.quality if needs_review else None,
    )


def _fits_its_kind(proposal: StoredProposal) -> bool:
    """Whether a proposal has just the parts that its kind calls for."""
    if isinstance(origins.parse(proposal.origin), origins.CueEntryOrigin):
        return True
    has_base = proposal.base_hash is not None
    has_content = proposal.content_hash is not None
    has_retirement = proposal.retirement is not None
    if proposal.kind == "create":
        return has_content and not has_base and not has_retirement
    if proposal.kind == "update":
        return has_base and has_content and not has_retirement
    return has_base and has_retirement and not has_content


def _is_note_path(path: str) -> bool:
    """Whether a path names a Markdown file in a bundle. One that leads out of the bundle raises a `Refusal`."""
    return refs.is_markdown(path) and refs.parse(f"b//{path}").name in (path, refs.name_of(path))


def _event(row: _Selected, type: str, at: str) -> StoredEvent:
    event = msgspec.json.decode(row.data, type=StoredEvent)
    details = {name: _clean(value, _LONGEST_REMARK) for name, value in event.details.items()}
    details["author"] = row.author
    return StoredEvent(type=type, at=at, bundle=row.bundle, path=event.path, details=details, seq=row.seq)


def _feedback(row: _Selected, signal: str) -> tuple[int, Feedback]:
    feedback = msgspec.json.decode(row.data, type=Feedback)
    if feedback.signal != signal:
        raise ValueError
    reason = feedback.reason and _clean(feedback.reason, _LONGEST_REMARK)
    return row.seq, replace(feedback, author=row.author, reason=reason)


def _one_of(column: str, values: Collection[str]) -> dict[str, object]:
    """Return the test that a column has one of these values, or no test if there are none."""
    if not values:
        return {}
    if len(values) == 1:  # with plain equality, an index also gives the order
        return {f"{column} = %s": next(iter(values))}
    return {f"{column} = ANY(%s)": list(values)}


def _insert(db: Connection, table: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert the rows that the table does not have yet. Each row gives its values by column."""
    if not rows:
        return
    columns = ", ".join(rows[0])
    marks = ", ".join(f"%({column})s" for column in rows[0])
    db.cursor().executemany(f"INSERT INTO sidecar_{table} ({columns}) VALUES ({marks}) ON CONFLICT DO NOTHING", rows)


def _json(value: object) -> str:
    """Return a record as JSON in ASCII, which a database of any encoding can hold."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def _clean(text: str, longest: int) -> str:
    """Return another machine's text cut to a length, and without credentials."""
    return secrets.redact(text[:longest])
