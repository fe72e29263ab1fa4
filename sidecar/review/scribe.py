"""The one routine that writes to a bundle: lock, base hash, journal, atomic replace, event.

The journal row is durable before any file is touched. Whoever next holds the bundle's lock settles a row that a
crash left behind, by looking at the files: if the last step happened the change is recorded, and otherwise it is
taken back. So files and queue always agree, wholly before or wholly after.
"""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes.bundle import Bundle, read_file
from sidecar.notes.bundles import writable
from sidecar.record import Record
from sidecar.state import blobs, events, journal, proposals
from sidecar.state.database import Database
from sidecar.state.events import StoredEvent
from sidecar.state.journal import Intent, Step
from sidecar.state.proposals import StoredProposal


class Change(Record):
    """One file goes from these bytes to those. None is no file."""

    path: str
    before: bytes | None
    after: bytes | None


class Scribe:
    def __init__(self, database: Database, written: Callable[[Bundle, list[str]], None]) -> None:
        self._database, self._written = database, written

    @contextmanager
    def locked(self, bundle: Bundle) -> Iterator[None]:
        """Hold the bundle and its queue, against every process and every worktree."""
        with files.lock(self._database.path.parent / "locks" / files.folder_name(bundle.key)):
            for intent in self._unfinished(bundle):
                self._settle(intent)
            yield

    def recover(self, bundle: Bundle) -> None:
        """Settle what a killed process left. A reader calls this before it trusts the queue."""
        if self._unfinished(bundle):
            with self.locked(bundle):
                pass

    def write(self, bundle: Bundle, changes: list[Change], proposal: StoredProposal, event: StoredEvent) -> None:
        """Make the changes, then store `proposal` and `event`. The caller is inside `locked`."""
        writable(bundle)
        with self._database.write() as db:
            steps = [
                Step(
                    each.path,
                    *(None if data is None else blobs.put(db, data) for data in (each.before, each.after)),
                )
                for each in changes
            ]
            intent = Intent(os.urandom(8).hex(), str(bundle.root), steps, proposal, event)
            journal.begin(db, intent)
        try:
            for change in changes:
                _check_base(bundle, change)
                _apply(intent, change.path, change.after)
        except BaseException as error:
            self._take_back(intent, steps[: changes.index(change)])
            if isinstance(error, OSError):
                denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
                message = f"{bundle.root / change.path} cannot be written: {error.strerror}. Nothing was changed."
                raise Refusal("read_only" if denied else "refused", message) from None
            raise
        self._record(intent)
        self._written(bundle, [change.path for change in changes])

    def _unfinished(self, bundle: Bundle) -> list[Intent]:
        with self._database.read() as db:
            return journal.unfinished(db, bundle.key)

    def _settle(self, intent: Intent) -> None:
        last = intent.steps[-1]
        if _hash_at(intent, last.path) == last.after:
            self._record(intent)
        else:
            self._take_back(intent, intent.steps[:-1])

    def _record(self, intent: Intent) -> None:
        with self._database.write() as db:
            proposals.save(db, intent.proposal)
            events.append(db, intent.event)
            journal.end(db, intent)

    def _take_back(self, intent: Intent, done: list[Step]) -> None:
        for step in intent.steps:
            with suppress(OSError):
                _draft(intent, step.path).unlink()
        with self._database.write() as db:
            for step in reversed(done):
                if _hash_at(intent, step.path) == step.after:  # an edit from outside is not ours to undo
                    _apply(intent, step.path, blobs.get(db, step.before))
            journal.end(db, intent)


def _check_base(bundle: Bundle, change: Change) -> None:
    if not bundle.is_direct(change.path):
        raise Refusal("invalid_ref", f"{bundle.root / change.path} lies behind a link, and no write follows one.")
    is_occupied = change.before is None and os.path.lexists(bundle.root / change.path)
    if is_occupied or bundle.read(change.path) != change.before:
        raise Refusal("target_changed", f"{bundle.ref(change.path)} has changed, so nothing was written.")


def _apply(intent: Intent, path: str, data: bytes | None) -> None:
    if data is None:
        files.remove(Path(intent.root, path))
    else:
        files.replace(Path(intent.root, path), data, draft=_draft(intent, path))


def _draft(intent: Intent, path: str) -> Path:
    return Path(intent.root, path).with_name(f".sidecar-{intent.id}.tmp")


def _hash_at(intent: Intent, path: str) -> str | None:
    data = read_file(Path(intent.root, path))
    return None if data is None else files.digest(data)
