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

from msgspec.structs import replace

from sidecar import files, locks
from sidecar.errors import Cancelled, Refusal
from sidecar.notes.bundles import Bundle, read_file, writable
from sidecar.record import Record
from sidecar.review.summaries import summary_of
from sidecar.state.journal import Intent, Step
from sidecar.state.queue import ProposalFilter, StatusChanged, Transition, Unreachable
from sidecar.state.stores import State
from sidecar.state.writes import Write


class Change(Record):
    """One file's bytes before and after a write. None is no file."""

    path: str
    """From the bundle's root. It is absolute for a file outside the bundle that changes along with a note."""
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    """The permissions of a file that moves."""
    other_bundle: str | None = None
    """The key of the file's own bundle, for a note whose links follow a move in the bundle that is written to."""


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
        self._state = state
        self._written = written
        self._has_unsaved_edits = has_unsaved_edits
        self._journal = state.journal
        # For each thread and key of a bundle that the thread has locked, the paths written under that lock.
        self._touched: dict[tuple[int, str], list[str]] = {}

    @contextmanager
    def locked(self, bundle: Bundle, timeout: float = locks.LONGEST_WAIT) -> Iterator[None]:
        """Lock a bundle and its queue against every process and every worktree. The holder may lock it again."""
        holder = (threading.get_ident(), bundle.key)
        if holder in self._touched:
            yield
            return
        with locks.lock(self._state.lock_file(files.folder_name(bundle.key)), timeout):
            self._touched[holder] = []
            try:
                for intent in self._journal.unfinished(bundle.key):
                    with suppress(Unreachable):  # it waits for the team's database, and other work need not
                        self._settle(intent)
                        self.note_written(bundle, _paths_in_bundle(intent))
                yield
            finally:
                touched = self._touched.pop(holder)
                self._unmark_if_settled(bundle)
                if touched:  # once for a whole batch
                    self._written(bundle, touched)

    def note_written(self, bundle: Bundle, paths: list[str]) -> None:
        """Have these files of a locked bundle indexed when its lock is given up."""
        self._touched[threading.get_ident(), bundle.key] += paths

    def _unmark_if_settled(self, bundle: Bundle) -> None:
        mark = self._journal.mark_of(bundle.key)
        with suppress(OSError, Refusal, Cancelled):  # a mark too many costs only a look at the journal
            if mark.exists() and not self._journal.unfinished(bundle.key):
                mark.unlink()

    def check_writable(self, bundle: Bundle, path: str) -> None:
        """Refuse if the bundle is read-only, or if the file has unsaved edits in the editor."""
        if self._has_unsaved_edits(writable(bundle).root / path):
            message = f"{_name_of(bundle, path)} has unsaved edits in the editor."
            raise Refusal("conflict", message, "Save or discard them first.")

    def write(
        self, bundle: Bundle, changes: list[Change], transition: Transition, *, keep: list[bytes] | None = None
    ) -> None:
        """Make the changes, then store the decision. The caller is inside `locked`.

        The files' bytes are stored for a revert. A change of a single file may give other bytes to `keep` instead.
        """
        for change in changes:
            self.check_writable(bundle, change.path)
        contents = _contents_of(changes) if keep is None else keep
        intent = _intent(bundle, changes, transition)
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
                raise _cannot_write(bundle.root / change.path, error) from None
            raise
        with suppress(OSError, Refusal, Cancelled):  # the write stands, and the next holder of the lock ends the row
            self._journal.end(intent, _writes_of(intent))
        self._touched[threading.get_ident(), intent.proposal.bundle] += _paths_in_bundle(intent)

    def _settle(self, intent: Intent) -> None:
        """Finish or take back a write that a crash cut off."""
        transition = Transition(proposal=intent.proposal, expected=intent.expected, event=intent.event)
        if self._state.queue.has_committed(transition):
            self._journal.end(intent, _writes_of(intent))
            return
        last_step = intent.steps[-1]
        all_files_written = files.digest_or_none(read_file(Path(intent.root, last_step.path))) == last_step.after
        if all_files_written and self._commit_late(transition):
            self._journal.end(intent, _writes_of(intent))
            return
        content = self._journal.content
        changes = [
            Change(path=step.path, before=content(step.before), after=content(step.after)) for step in intent.steps
        ]
        self._take_back(intent, changes)

    def _commit_late(self, transition: Transition) -> bool:
        """Store a decision that a crash kept from being stored, and return whether that is still possible.

        In a team, someone else may have decided meanwhile, or the right to decide may be gone.
        """
        store = self._state.queue
        proposal = transition.proposal
        stored = store.proposals([proposal.bundle], ProposalFilter(id_prefix=proposal.id))
        if stored and not transition.expected:
            transition = replace(transition, expected=stored[0].status)
        try:
            store.commit([transition])
        except Refusal as refusal:
            if isinstance(refusal, StatusChanged) or refusal.kind == "read_only":
                return False
            raise
        return True

    def _take_back(self, intent: Intent, done: list[Change]) -> None:
        """Undo the changes that were made, remove any temporary file, and end the journal's row."""
        for step in intent.steps:
            with suppress(OSError):
                _temporary_file(intent, step.path).unlink()
        for change in reversed(done):
            if read_file(Path(intent.root, change.path)) == change.after:  # an edit from outside is not ours to undo
                _apply(intent, replace(change, before=change.after, after=change.before))
        self._journal.end(intent)


def _intent(bundle: Bundle, changes: list[Change], transition: Transition) -> Intent:
    """Return the journal's row for a write."""
    return Intent(
        id=os.urandom(8).hex(),
        root=str(bundle.root),
        steps=[_step(change) for change in changes],
        proposal=transition.proposal,
        event=transition.event,
        expected=transition.expected,
    )


def _step(change: Change) -> Step:
    return Step(
        path=change.path,
        before=files.digest_or_none(change.before),
        after=files.digest_or_none(change.after),
        other_bundle=change.other_bundle,
    )


def _paths_in_bundle(intent: Intent) -> list[str]:
    return [step.path for step in intent.steps if not os.path.isabs(step.path)]


def _writes_of(intent: Intent) -> list[Write]:
    """Return the record of each file that a finished write changed."""
    proposal = intent.proposal
    summary = summary_of(proposal)
    return [
        Write(
            bundle=step.other_bundle or proposal.bundle,
            file=str(Path(intent.root, step.path)),
            before=step.before,
            after=step.after,
            summary=summary,
            is_learned=bool(proposal.learned),
        )
        for step in intent.steps
    ]


def _contents_of(changes: list[Change]) -> list[bytes]:
    return [data for change in changes for data in (change.before, change.after) if data is not None]


def _cannot_write(file: Path, error: OSError) -> Refusal:
    is_denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    message = f"{file} cannot be written: {error.strerror}. Nothing was changed."
    return Refusal("read_only" if is_denied else "refused", message)


def _check_base(bundle: Bundle, change: Change) -> None:
    """Refuse unless the file is still as the change expects to find it."""
    name = _name_of(bundle, change.path)
    if os.path.isabs(change.path):
        file = Path(change.path)
        bundle = Bundle(name=bundle.name, root=file.parent)
        change = replace(change, path=file.name)
    if not bundle.is_direct(change.path):
        raise Refusal("invalid_ref", f"{bundle.root / change.path} lies behind a link, and no write follows one.")
    is_occupied = change.before is None and os.path.lexists(bundle.root / change.path)
    if is_occupied or bundle.read(change.path) != change.before:
        raise Refusal("target_changed", f"{name} has changed, so nothing was written.")


def _name_of(bundle: Bundle, path: str) -> str:
    return path if os.path.isabs(path) else bundle.ref(path)


def _apply(intent: Intent, change: Change) -> None:
    file = Path(intent.root, change.path)
    if change.after is not None:
        files.replace(file, change.after, mode=change.mode, temporary=_temporary_file(intent, change.path))
        return
    files.remove(file)
    if os.path.isabs(change.path):
        return
    with suppress(OSError):  # as in git, a folder goes with its last file
        for folder in Path(change.path).parents[:-1]:
            Path(intent.root, folder).rmdir()


def _temporary_file(intent: Intent, path: str) -> Path:
    return Path(intent.root, path).with_name(f".sidecar-{intent.id}.tmp")
