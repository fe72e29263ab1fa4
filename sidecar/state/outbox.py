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
    """Some of one bundle's proposals, feedback and events with the texts they refer to, stored whole or not at all."""

    bundle: str
    events: Sequence[StoredEvent] = ()
    proposals: Sequence[StoredProposal] = ()
    feedback: Sequence[Feedback] = ()
    contents: Sequence[bytes] = ()

    def without(self, proposal_ids: Collection[str]) -> "QueueRows":
        """Return these rows, less some proposals and their events."""
        return replace(
            self,
            proposals=[proposal for proposal in self.proposals if proposal.id not in proposal_ids],
            events=[event for event in self.events if event.details.get("proposalId") not in proposal_ids],
        )


def digest_of(bundle: str, row: StoredEvent | Feedback) -> str:
    """Return a row's hash, which is the same in both stores, so that a row that is sent twice is kept once."""
    if isinstance(row, Feedback):
        return files.digest(msgspec.json.encode([bundle, replace(row, author=None)]))
    details = {name: value for name, value in row.details.items() if name != "author"}
    return files.digest(msgspec.json.encode([bundle, row.type, row.at, row.path, details], order="sorted"))


class Outbox:
    """The rows that wait to go to a team's queue. Each batch leaves once the database has acknowledged it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, batch: QueueRows, transition: Transition | None = None) -> None:
        """Queue a batch. A transition is stored in the same step, so that its proposal is listed while it waits."""
        proposal_id = transition.proposal.id if transition else None
        with self._database.write() as db:
            for content in batch.contents:
                put_blob(db, content)
            if transition:
                compare_and_set(db, transition)
            row = (batch.bundle, proposal_id, msgspec.json.encode(batch).decode())
            db.execute("INSERT INTO outbox (bundle, proposal, item) VALUES (?, ?, ?)", row)

    def waiting(self, bundles: Collection[str], *, only_feedback: bool = False) -> list[tuple[int, QueueRows]]:
        """Return the unsent batches with their numbers, oldest first. `only_feedback` is for prompts, and is quick."""
        query = f"SELECT seq, item FROM outbox WHERE bundle IN ({placeholders(bundles)})"
        if only_feedback:
            query += " AND proposal IS NULL"
        timeout = PROMPT_TIMEOUT if only_feedback else 60
        rows = self._database.rows(f"{query} ORDER BY seq", [*bundles], timeout=timeout)
        return [(seq, msgspec.json.decode(item, type=QueueRows)) for seq, item in rows]

    def count(self, bundles: Collection[str]) -> int:
        """Return how many batches wait for these bundles."""
        query = f"SELECT count(*) FROM outbox WHERE bundle IN ({placeholders(bundles)})"
        return int(self._database.rows(query, [*bundles])[0][0])

    def holds(self, proposal: str) -> bool:
        """Whether the proposal with this id waits to be sent."""
        return bool(self._database.rows("SELECT 1 FROM outbox WHERE proposal = ?", [proposal]))

    def remove_sent(self, seq: int) -> None:
        """Delete a batch that has arrived, and the local copy of its proposal."""
        with self._database.write(durable=False) as db:
            db.execute("DELETE FROM proposals WHERE id = (SELECT proposal FROM outbox WHERE seq = ?)", (seq,))
            db.execute("DELETE FROM outbox WHERE seq = ?", (seq,))

    def delete_local(self, batch: QueueRows) -> None:
        """Delete the local rows that were moved into a team's queue."""
        with self._database.write() as db:
            db.executemany("DELETE FROM proposals WHERE id = ?", [(proposal.id,) for proposal in batch.proposals])
            db.executemany("DELETE FROM events WHERE seq = ?", [(event.seq,) for event in batch.events])
            oldest = "SELECT seq FROM feedback WHERE bundle = ? ORDER BY seq LIMIT ?"
            db.execute(f"DELETE FROM feedback WHERE seq IN ({oldest})", (batch.bundle, len(batch.feedback)))

    def store_locally(self, batch: QueueRows) -> None:
        """Store a team's rows as this machine's own."""
        with self._database.write() as db:
            for content in batch.contents:
                put_blob(db, content)
            for proposal in batch.proposals:
                save(db, proposal)
            for event in batch.events:
                append_event(db, event)
            for feedback in batch.feedback:
                append_feedback(db, batch.bundle, feedback)


class TeamCopy:
    """A bundle's shared feedback and its count of pending proposals, as last seen.

    `queue` names the database and the bundle.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def feedback(self, queue: str, *, only_last: bool = False) -> list[tuple[int, Feedback]]:
        """Return the copied feedback with its numbers in the team's queue, oldest first."""
        query = "SELECT seq, feedback FROM team_feedback WHERE queue = ? ORDER BY seq"
        if only_last:
            query += " DESC LIMIT 1"
        rows = self._database.rows(query, [queue], timeout=PROMPT_TIMEOUT)
        return [(seq, msgspec.json.decode(encoded, type=Feedback)) for seq, encoded in rows]

    def version(self, queue: str) -> object:
        """Return a value that changes whenever the copied feedback or the outbox does."""
        query = """SELECT count(*), max(seq), (SELECT max(seq) FROM outbox) FROM team_feedback WHERE queue = ?"""
        return self._database.rows(query, [queue], timeout=PROMPT_TIMEOUT)[0]

    def pending(self, queue: str) -> int | None:
        """Return the count of pending proposals, or None if it was never fetched."""
        rows = self._database.rows("SELECT pending FROM team_counts WHERE queue = ?", [queue], timeout=1)
        return int(rows[0][0]) if rows else None

    def update(self, queue: str, feedback: list[tuple[int, Feedback]], pending: int, *, afresh: bool) -> None:
        """Add new feedback and set the count. With `afresh`, the feedback replaces what was there."""
        has_news = feedback or afresh or pending != self.pending(queue)
        if not has_news:
            return
        rows = [(queue, seq, msgspec.json.encode(rating).decode()) for seq, rating in feedback]
        with self._database.write(durable=False) as db:
            if afresh:
                db.execute("DELETE FROM team_feedback WHERE queue = ?", (queue,))
            db.executemany("INSERT OR REPLACE INTO team_feedback VALUES (?, ?, ?)", rows)
            db.execute("INSERT OR REPLACE INTO team_counts VALUES (?, ?)", (queue, pending))
