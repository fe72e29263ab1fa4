"""Writes to bundles that have begun and are not yet known to have ended."""

import msgspec

from sidecar.record import Record
from sidecar.state.database import Connection
from sidecar.state.events import StoredEvent
from sidecar.state.proposals import StoredProposal


class Step(Record):
    """One file goes from one hash to another. None is no file."""

    path: str
    before: str | None
    after: str | None


class Intent(Record):
    id: str
    root: str
    steps: list[Step]
    proposal: StoredProposal
    """As it will stand once the steps are done."""
    event: StoredEvent


def begin(db: Connection, intent: Intent) -> None:
    row = intent.id, intent.proposal.bundle, msgspec.json.encode(intent).decode()
    db.execute("INSERT INTO journal (id, bundle, intent) VALUES (?, ?, ?)", row)


def end(db: Connection, intent: Intent) -> None:
    db.execute("DELETE FROM journal WHERE id = ?", (intent.id,))


def unfinished(db: Connection, bundle: str) -> list[Intent]:
    rows = db.execute("SELECT intent FROM journal WHERE bundle = ? ORDER BY rowid", (bundle,))
    return [msgspec.json.decode(intent, type=Intent) for (intent,) in rows]
