"""The files that finished writes changed on this machine, kept until git is seen to have them."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec

from sidecar.errors import Refusal
from sidecar.record import Record
from sidecar.state.database import Connection, Database, placeholders


class Write(Record):
    """One file's change from one hash to another. None stands for no file."""

    bundle: str
    """The key of the bundle whose note it was for. A cue file or the file of tests lies outside that bundle."""
    file: str
    before: str | None
    after: str | None
    summary: str
    """The change that it was part of, as in "Add memories/vpn"."""
    is_learned: bool
    """Whether the text was learned from past sessions."""
    seq: int = 0


class Writes:
    """The writes that `sidecar share` may still have to commit."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, bundles: Collection[str]) -> list[Write]:
        """Return these bundles' writes, oldest first. It gives up within a second, since a session's start waits."""
        columns = "bundle, file, before, after, summary, is_learned, seq"
        query = f"SELECT {columns} FROM writes WHERE bundle IN ({placeholders(bundles)}) ORDER BY seq"
        rows = self._database.rows(query, list(bundles), timeout=1)
        return [Write(bundle, os.fsdecode(file), *rest) for bundle, file, *rest in rows]

    def forget(self, writes: Collection[Write]) -> None:
        """Delete writes that are committed. It gives up rather than wait, since git shows them as committed anyway."""
        if not writes:
            return
        seqs = msgspec.json.encode([write.seq for write in writes]).decode()
        with suppress(Refusal, OSError), self._database.write(durable=False, timeout=0) as db:
            db.execute("DELETE FROM writes WHERE seq IN (SELECT value FROM json_each(?))", (seqs,))


def append_writes(db: Connection, writes: Iterable[Write]) -> None:
    insert = "INSERT INTO writes (bundle, file, before, after, summary, is_learned) VALUES (?, ?, ?, ?, ?, ?)"
    for write in writes:
        row = write.bundle, os.fsencode(write.file), write.before, write.after, write.summary, write.is_learned
        db.execute(insert, row)
