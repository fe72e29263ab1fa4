"""The one routine that writes to a bundle: lock, base hash, journal, atomic replace, event.

The journal row is durable before any file is touched. Whoever next holds the bundle's lock settles a row that a
crash left behind, by looking at the files: if the last step happened the change is recorded, and otherwise it is
taken back. So files and queue always agree, wholly before or wholly after.
"""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import files, locks
from sidecar.errors import Cancelled, Refusal
from sidecar.notes.bundles import Bundle, read_file, writable
from sidecar.record import Record
from sidecar.state.journal import Intent, Step
from sidecar.state.queue import ProposalFilter, StatusChanged, Transition, Unreachable
from sidecar.state.stores import State


class Change(Record):
    """One file goes from these bytes to those. None is no file."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    """The permissions of a file that moves."""


class BundleWriter:
    """Applies changes to a bundle's files. It is the only code that writes there, and only `review` calls it.

    A change is journalled first, so a crash leaves it wholly done or wholly undone.
    """

    def __init__(
        self,
        state: State,
        written: Callable[[Bundle, list[str]], None],
        has_unsaved_edits: Callable[[Path], bool],
    ) -> None:
        self._state, self._written, self._has_unsaved_edits = state, written, has_unsaved_edits
        self._journal = state.journal
        self._touched: dict[tuple[int, str], list[str]] = {}

    @contextmanager
    def locked(self, bundle: Bundle, timeout: float = locks.LONGEST_WAIT) -> Iterator[None]:
        """Hold the bundle and its queue, against every process and every worktree. The holder may ask again."""
        holder = threading.get_ident(), bundle.key
        if holder in self._touched:
            yield
            return
        with locks.lock(self._state.lock_file(files.folder_name(bundle.key)), timeout):
            for intent in self._journal.unfinished(bundle.key):
                with suppress(Unreachable):  # it waits for the team's database, and other work need not
                    self._settle(intent)
            self._touched[holder] = []
            try:
                yield
            finally:
                if touched := self._touched.pop(holder):  # once for a whole batch
                    self._written(bundle, touched)

    def check_writable(self, bundle: Bundle, path: str) -> None:
        if self._has_unsaved_edits(writable(bundle).root / path):
            raise Refusal(
                "conflict", f"{bundle.ref(path)} has unsaved edits in the editor.", "Save or discard them first."
            )

    def write(
        self, bundle: Bundle, changes: list[Change], transition: Transition, *, keep: list[bytes] | None = None
    ) -> None:
        """Make the changes, then store the decision. The caller is inside `locked`.

        The files' bytes are stored for a revert, unless a change of one file names others to `keep`.
        """
        for change in changes:
            self.check_writable(bundle, change.path)
        steps = [Step(each.path, _hash_of(each.before), _hash_of(each.after)) for each in changes]
        contents = [data for each in changes for data in (each.before, each.after) if data is not None]
        contents = contents if keep is None else keep
        intent = Intent(
            os.urandom(8).hex(), str(bundle.root), steps, transition.proposal, transition.event, transition.expected
        )
        self._journal.begin(intent, contents)
        done: list[Change] = []
        try:
            for change in changes:
                _check_base(bundle, change)
                _apply(intent, change)
                done.append(change)
            self._state.queue.commit([transition], contents)
        except Exception as error:
            if isinstance(error, Unreachable) and error.may_have_stored:
                message = (
                    f"{error.message} It may have this decision, so the next command that reaches it settles that."
                )
                raise Refusal("refused", message) from None
            with suppress(OSError, Refusal, Cancelled):  # the journal row then stays, for the next holder of the lock
                self._take_back(intent, done)
            if isinstance(error, OSError):
                denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
                message = f"{bundle.root / change.path} cannot be written: {error.strerror}. Nothing was changed."
                raise Refusal("read_only" if denied else "refused", message) from None
            raise
        with suppress(OSError, Refusal, Cancelled):  # the write stands, and the next holder of the lock ends the row
            self._journal.end(intent)
        self._touched[threading.get_ident(), intent.proposal.bundle] += [change.path for change in changes]

    def _settle(self, intent: Intent) -> None:
        """Finish or take back a write that a crash cut off. In a team, someone else may have decided meanwhile."""
        proposal, last, content, store = intent.proposal, intent.steps[-1], self._journal.content, self._state.queue
        if store.has_committed(Transition(proposal, intent.expected, intent.event)):
            self._journal.end(intent)
            return
        if _hash_of(read_file(Path(intent.root, last.path))) == last.after:
            stored = store.proposals([proposal.bundle], ProposalFilter(id_prefix=proposal.id))
            expected = intent.expected or (stored[0].status if stored else None)
            try:
                store.commit([Transition(proposal, expected, intent.event)])
            except Refusal as refusal:
                if not (isinstance(refusal, StatusChanged) or refusal.kind == "read_only"):
                    raise
            else:
                self._journal.end(intent)
                return
        self._take_back(intent, [Change(step.path, content(step.before), content(step.after)) for step in intent.steps])

    def _take_back(self, intent: Intent, done: list[Change]) -> None:
        for step in intent.steps:
            with suppress(OSError):
                _draft(intent, step.path).unlink()
        for change in reversed(done):
            if read_file(Path(intent.root, change.path)) == change.after:  # an edit from outside is not ours to undo
                _apply(intent, Change(change.path, change.after, change.before, change.mode))
        self._journal.end(intent)


def _check_base(bundle: Bundle, change: Change) -> None:
    if not bundle.is_direct(change.path):
        raise Refusal("invalid_ref", f"{bundle.root / change.path} lies behind a link, and no write follows one.")
    is_occupied = change.before is None and os.path.lexists(bundle.root / change.path)
    if is_occupied or bundle.read(change.path) != change.before:
        raise Refusal("target_changed", f"{bundle.ref(change.path)} has changed, so nothing was written.")


def _apply(intent: Intent, change: Change) -> None:
    file = Path(intent.root, change.path)
    if change.after is not None:
        files.replace(file, change.after, mode=change.mode, temporary=_draft(intent, change.path))
        return
    files.remove(file)
    with suppress(OSError):  # as in git, a folder goes with its last file
        for folder in Path(change.path).parents[:-1]:
            Path(intent.root, folder).rmdir()


def _draft(intent: Intent, path: str) -> Path:
    return Path(intent.root, path).with_name(f".sidecar-{intent.id}.tmp")


def _hash_of(data: bytes | None) -> str | None:
    return None if data is None else files.digest(data)
