"""Writes to bundles that have begun and are not yet known to have ended. The journal is always local."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from sidecar import files
from sidecar.record import Record
from sidecar.state.database import Database, get_blob, put_blob
from sidecar.state.queue import Status, StoredEvent, StoredProposal
from sidecar.state.writes import Write, append_writes


class Step(Record):
    """The change of one file from one hash to another. None stands for no file."""

    path: str
    before: str | None
    after: str | None
    other_bundle: str | None = None
    """The key of the file's own bundle, if that is not the one written to."""


class Intent(Record):
    """A write to a bundle that is about to happen, with what the queue must store once it has."""

    id: str
    root: str
    steps: list[Step]
    proposal: StoredProposal
    """As it will stand once the steps are done."""
    event: StoredEvent
    expected: Status | None = None
    """The status that it had. Release 0.1.0 did not record it."""


class Journal:
    """The unfinished writes. `BundleWriter` notes each here first, with the bytes needed to take it back."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._marks: dict[str, Path] = {}
        """What `mark_of` has returned, since every call to a server asks for it."""

    def mark_of(self, bundle: str) -> Path:
        """Return a file that exists while a bundle may have an unfinished write. Looking for it opens no database."""
        if bundle not in self._marks:
            self._marks[bundle] = self._database.path.parent / "locks" / f"{files.folder_name(bundle)}.writing"
        return self._marks[bundle]

    def begin(self, intent: Intent, contents: Iterable[bytes] = ()) -> None:
        with self._database.write() as db:
            mark = self.mark_of(intent.proposal.bundle)
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
            for content in contents:
                put_blob(db, content)
            row = intent.id, intent.proposal.bundle, msgspec.json.encode(intent).decode()
            db.execute("INSERT OR REPLACE INTO journal (id, bundle, intent) VALUES (?, ?, ?)", row)

    def end(self, intent: Intent, made: Iterable[Write] = ()) -> None:
        """End a write's row, and record what it `made` of its files unless it was taken back.

        This does not wait for the disk, since a row that is left is settled again.
        """
        with self._database.write(durable=False) as db:
            append_writes(db, made)
            db.execute("DELETE FROM journal WHERE id = ?", (intent.id,))

    def unfinished(self, bundle: str) -> list[Intent]:
        rows = self._database.rows("SELECT intent FROM journal WHERE bundle = ? ORDER BY rowid", [bundle])
        return [msgspec.json.decode(intent, type=Intent) for (intent,) in rows]

    def content(self, hash: str | None) -> bytes | None:
        """Return the bytes with this hash, or None for no hash, which stands for no file."""
        with self._database.read() as db:
            return None if hash is None else get_blob(db, hash)
