"""The local side of a team's queue: what waits to be sent, and the copy that prompts read in place of the database."""

from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from sidecar import files
from sidecar.record import Record
from sidecar.state.database import PROMPT_TIMEOUT, Database, placeholders, put_blob
from sidecar.state.queue import Feedback, StoredEvent, StoredProposal, Transition
from sidecar.state.sqlite_queue import append_event, append_feedback, compare_and_set, save


class QueueRows(Record):
    """Some of one bundle's history, which is stored whole or not at all."""

    bundle: str
    events: Sequence[StoredEvent] = ()
    proposals: Sequence[StoredProposal] = ()
    feedback: Sequence[Feedback] = ()
    contents: Sequence[bytes] = ()


def digest_of(bundle: str, row: StoredEvent | Feedback) -> str:
    """The same in both stores, so that a row which is sent twice is kept once."""
    if isinstance(row, Feedback):
        return files.digest(msgspec.json.encode([bundle, replace(row, author=None)]))
    details = {name: value for name, value in row.details.items() if name != "author"}
    return files.digest(msgspec.json.encode([bundle, row.type, row.at, row.path, details], order="sorted"))


class Outbox:
    """Everything new for a team's queue is stored here first, and leaves once the database has acknowledged it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, parcel: QueueRows, transition: Transition | None = None) -> None:
        """The transition is stored locally in the same step, so that its proposal is listed while it waits."""
        with self._database.write() as db:
            for content in parcel.contents:
                put_blob(db, content)
            if transition:
                compare_and_set(db, transition)
            row = parcel.bundle, transition and transition.proposal.id, msgspec.json.encode(parcel).decode()
            db.execute("INSERT INTO outbox (bundle, proposal, item) VALUES (?, ?, ?)", row)

    def waiting(self, bundles: Collection[str], *, only_feedback: bool = False) -> list[tuple[int, QueueRows]]:
        query = f"SELECT seq, item FROM outbox WHERE bundle IN ({placeholders(bundles)})"
        query += " AND proposal IS NULL ORDER BY seq" if only_feedback else " ORDER BY seq"
        rows = self._database.rows(query, [*bundles], timeout=PROMPT_TIMEOUT if only_feedback else 60)
        return [(seq, msgspec.json.decode(item, type=QueueRows)) for seq, item in rows]

    def count(self, bundles: Collection[str]) -> int:
        query = f"SELECT count(*) FROM outbox WHERE bundle IN ({placeholders(bundles)})"
        return int(self._database.rows(query, [*bundles])[0][0])

    def holds(self, proposal: str) -> bool:
        return bool(self._database.rows("SELECT 1 FROM outbox WHERE proposal = ?", [proposal]))

    def sent(self, seq: int) -> None:
        with self._database.write(durable=False) as db:
            db.execute("DELETE FROM proposals WHERE id = (SELECT proposal FROM outbox WHERE seq = ?)", (seq,))
            db.execute("DELETE FROM outbox WHERE seq = ?", (seq,))

    def moved_in(self, parcel: QueueRows) -> None:
        """Delete the local rows that a team's queue now has."""
        with self._database.write() as db:
            db.executemany("DELETE FROM proposals WHERE id = ?", [(each.id,) for each in parcel.proposals])
            db.executemany("DELETE FROM events WHERE seq = ?", [(each.seq,) for each in parcel.events])
            oldest = "SELECT seq FROM feedback WHERE bundle = ? ORDER BY seq LIMIT ?"
            db.execute(f"DELETE FROM feedback WHERE seq IN ({oldest})", (parcel.bundle, len(parcel.feedback)))

    def move_out(self, parcel: QueueRows) -> None:
        """Store a team's rows as this machine's own."""
        with self._database.write() as db:
            for content in parcel.contents:
                put_blob(db, content)
            for proposal in parcel.proposals:
                save(db, proposal)
            for event in parcel.events:
                append_event(db, event)
            for each in parcel.feedback:
                append_feedback(db, parcel.bundle, each)


class TeamCopy:
    """A bundle's shared feedback and its count of pending proposals, as last seen.

    `queue` names the database and the bundle.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def feedback(self, queue: str, *, only_last: bool = False) -> list[tuple[int, Feedback]]:
        query = "SELECT seq, feedback FROM team_feedback WHERE queue = ? ORDER BY seq"
        query += " DESC LIMIT 1" if only_last else ""
        rows = self._database.rows(query, [queue], timeout=PROMPT_TIMEOUT)
        return [(seq, msgspec.json.decode(each, type=Feedback)) for seq, each in rows]

    def version(self, queue: str) -> object:
        query = """SELECT count(*), max(seq), (SELECT max(seq) FROM outbox) FROM team_feedback WHERE queue = ?"""
        return self._database.rows(query, [queue], timeout=PROMPT_TIMEOUT)[0]

    def pending(self, queue: str) -> int | None:
        rows = self._database.rows("SELECT pending FROM team_counts WHERE queue = ?", [queue], timeout=1)
        return int(rows[0][0]) if rows else None

    def update(self, queue: str, feedback: list[tuple[int, Feedback]], pending: int, *, afresh: bool) -> None:
        if feedback or afresh or pending != self.pending(queue):
            with self._database.write(durable=False) as db:
                db.execute("DELETE FROM team_feedback WHERE queue = ? AND ?", (queue, afresh))
                rows = [(queue, seq, msgspec.json.encode(each).decode()) for seq, each in feedback]
                db.executemany("INSERT OR REPLACE INTO team_feedback VALUES (?, ?, ?)", rows)
                db.execute("INSERT OR REPLACE INTO team_counts VALUES (?, ?)", (queue, pending))
