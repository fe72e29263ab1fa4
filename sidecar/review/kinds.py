"""The kinds of proposal, each with its own rules for when it is fresh, how it is applied and how it is reverted.

`of` wraps a stored proposal in the class for its kind. A proposal has two sides: the bytes before it and the bytes
after it. A side is None where there is no file. A proposal is fresh while the files are as they were when it was made,
and stale otherwise. A `Transition` holds a reviewer's decision, which is stored together with the change to the files.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from sidecar import files, text
from sidecar.config.workspace import CUE_FILE_NAME
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import cue_file, cues, filed_cues, note
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.cue_file import CueEntry
from sidecar.recall.library import Library
from sidecar.review import cue_entries, diff, guard_cases, moves, submissions
from sidecar.review.queue import Queue, short
from sidecar.review.writer import Change
from sidecar.state import origins
from sidecar.state.queue import Retiring, StoredProposal, Transition

ARCHIVE = ".archive"
"""Where retired notes go. It lies inside the bundle, and as a dot folder it is never indexed."""


@dataclass(frozen=True)
class _Kind(ABC):
    """What every kind of proposal can do. The methods that write need the bundle to be locked."""

    queue: Queue
    proposal: StoredProposal

    @property
    def bundle(self) -> Bundle:
        return self.queue.bundle_of(self.proposal)

    @property
    def ref(self) -> str:
        return self.bundle.ref(self.proposal.path)

    def before(self) -> bytes | None:
        return self.queue.blob(self.proposal.base_hash)

    def after(self) -> bytes | None:
        return self.queue.blob(self.proposal.content_hash)

    def bundles_to_lock(self) -> list[Bundle]:
        """Return the bundles that applying or reverting it may write to."""
        return [self.bundle]

    @abstractmethod
    def staleness(self) -> str | None:
        """Return what has changed since the proposal was made, or None if it is fresh."""

    @abstractmethod
    def apply(self, accepted: Transition, before: bytes | None, after: bytes | None) -> StoredProposal:
        """Change the files from `before` to `after`, store the decision, and return the proposal as stored.

        The caller passes the sides, since a reviewer may have edited what is to be written.
        """

    @abstractmethod
    def revert(self, reverted: Transition, library: Library) -> None:
        """Undo the change and store the decision. Refuse if that would undo a later change too."""

    @abstractmethod
    def check_writable(self) -> None:
        """Refuse if the file that it changes may not be written."""

    @abstractmethod
    def checked_edit(self, edited: str) -> bytes:
        """Return the bytes to write for a reviewer's version of the proposal, or refuse that version."""

    @abstractmethod
    def patch(self) -> str:
        """Return the change as a patch for `git apply`."""

    @abstractmethod
    def cues_in(self, side: bytes) -> list[str]:
        """Return the cues that one of its sides holds."""

    @abstractmethod
    def edited_note(self) -> Located | None:
        """Return the note whose own file the proposal changes, or None if it changes only the cue file."""

    @abstractmethod
    def is_as_before(self) -> bool:
        """Whether the file that it changes is as the proposal found it."""

    def is_lost(self) -> bool:
        """Whether it is accepted, and something outside the queue, such as `git clean`, has taken its change away."""
        if self.proposal.status != "accepted" or not self.is_as_before():
            return False
        return not any(self._is_undone_by(later) for later in self._later_changes())

    def _is_undone_by(self, later: StoredProposal) -> bool:
        return self._is_moved_away_by(later) or later.content_hash == self.proposal.base_hash

    def _is_moved_away_by(self, other: StoredProposal) -> bool:
        return origins.parse(other.origin) == origins.MoveOrigin(self.proposal.path)

    def _later_changes(self) -> list[StoredProposal]:
        """Return the proposals that were accepted after this one, and that changed or moved its note."""
        of_note = self.queue.find([self.bundle], statuses=["accepted"], paths=[self.proposal.path])
        all_moves = self.queue.find([self.bundle], statuses=["accepted"], generator=moves.GENERATOR)
        changes = [*of_note, *filter(self._is_moved_away_by, all_moves)]
        return [other for other in changes if _order_of_decision(other) > _order_of_decision(self.proposal)]

    def _changed_since_accept(self, what: str) -> Refusal:
        if self._later_changes():
            hint = "Revert the later change first."
        else:
            hint = f"No later proposal did that. See what this one wrote: sidecar proposal diff {short(self.proposal)}"
        return Refusal("target_changed", f"{what} changed after proposal {short(self.proposal)} was accepted.", hint)


class NoteChange(_Kind):
    """What the kinds that change the note's own file have in common."""

    def staleness(self) -> str | None:
        return self._staleness_of(self.proposal.path, self.proposal.base_hash)

    def apply(self, accepted: Transition, before: bytes | None, after: bytes | None) -> StoredProposal:
        change = Change(path=self.proposal.path, before=before, after=after)
        self.queue.writer.write(self.bundle, [change], accepted)
        return accepted.proposal

    def revert(self, reverted: Transition, library: Library) -> None:
        came_from_team = bool(self.proposal.author)
        if came_from_team:  # any machine may have written its path
            submissions.check_place(self.bundle, self.proposal.path)
        changes = self._reverting_changes()
        for change in changes:
            if self.bundle.read(change.path) != change.before:
                raise self._changed_since_accept(self.bundle.ref(change.path))
        self.queue.writer.write(self.bundle, [*changes, *self._accompanying_reverts()], reverted)

    def check_writable(self) -> None:
        self.queue.writer.check_writable(self.bundle, self.proposal.path)

    def checked_edit(self, edited: str) -> bytes:
        allowed_secrets = self.queue.settings.secrets.allow
        return submissions.checked_content(self.proposal.path, self.before(), edited, allowed_secrets).data

    def patch(self) -> str:
        return diff.unified(self.proposal.path, self.before(), self.after())

    def cues_in(self, side: bytes) -> list[str]:
        try:
            return list(note.parse(self.proposal.path, side).cues)
        except Refusal:  # such a text is never indexed, so no cue of it fires
            return []

    def edited_note(self) -> Located:
        return Located(self.bundle, self.proposal.path)

    def is_as_before(self) -> bool:
        return _hash_at(self.bundle, self.proposal.path) == self.proposal.base_hash

    def is_in_checkout(self) -> bool:
        """Whether the note in this checkout is already as the proposal would leave it."""
        return _hash_at(self.bundle, self.proposal.path) == self.proposal.content_hash

    def _reverting_changes(self) -> list[Change]:
        """Return the writes that undo the proposal. Each one's `before` is what its file must still hold."""
        return [Change(path=self.proposal.path, before=self.after(), after=self.before())]

    def _accompanying_reverts(self) -> list[Change]:
        """Return the writes that undo what the proposal did outside its bundle."""
        return []

    def _adding_cases(self, guard: bytes | None) -> list[Change]:
        """Return the write that puts a guard's cases into the workspace's tests."""
        if not self._is_tested():
            return []
        return guard_cases.adding(self.queue.config.root, self.ref, self._facts_in(guard))

    def _removing_cases(self, guard: bytes | None) -> list[Change]:
        """Return the write that takes a guard's cases out of the workspace's tests."""
        if not self._is_tested():
            return []
        return guard_cases.removing(self.queue.config.root, self.ref, self._facts_in(guard))

    def _is_tested(self) -> bool:
        return bool(self.queue.config.workspace) and self.bundle.root.is_relative_to(self.queue.config.root)

    def _facts_in(self, side: bytes | None) -> note.Facts:
        return note.parse(self.proposal.path, side or b"").facts

    def _staleness_of(self, path: str, expected_hash: str | None) -> str | None:
        """Return a message that the file has changed or is gone, or None if it still has the expected hash."""
        present_hash = _hash_at(self.bundle, path)
        if present_hash == expected_hash:
            return None
        happened = "changed" if present_hash else "went"
        return f"{self.bundle.ref(path)} {happened} after this proposal was made"


class NoteUpdate(NoteChange):
    """A new text for a note. It is fresh while the note is unchanged."""


class NoteCreation(NoteChange):
    """A new note. It is fresh while nothing has taken its path."""

    def staleness(self) -> str | None:
        if self.bundle.is_occupied(self.proposal.path):
            return f"{self.ref} was created after this proposal was made"
        return None


class GuardAdoption(NoteCreation):
    """A new guard from an instruction file. In a workspace's own bundle, its tests come and go with it."""

    def apply(self, accepted: Transition, before: bytes | None, after: bytes | None) -> StoredProposal:
        changes = [Change(path=self.proposal.path, before=before, after=after)]
        self.queue.writer.write(self.bundle, [*changes, *self._adding_cases(after)], accepted)
        return accepted.proposal

    def _accompanying_reverts(self) -> list[Change]:
        return self._removing_cases(self.after())


@dataclass(frozen=True)
class NoteRetirement(NoteChange):
    """A note's move into the archive. It is fresh while the note, and any that takes its place, are unchanged."""

    retiring: Retiring

    def staleness(self) -> str | None:
        if change := super().staleness():
            return change
        if self.retiring.successor_path:
            return self._staleness_of(self.retiring.successor_path, self.retiring.successor_hash)
        return None

    def apply(self, accepted: Transition, before: bytes | None, after: bytes | None) -> StoredProposal:
        mode = self._mode_of(self.proposal.path)
        changes = [Change(path=self.proposal.path, before=before, after=None, mode=mode)]
        if self.bundle.read(self._archive_path) != before:  # it is there if git brought a retired note back
            changes.insert(0, Change(path=self._archive_path, before=None, after=before, mode=mode))
        if guard_cases.is_adopted(before):
            changes += self._removing_cases(before)
        # The permissions are stored too, so that a revert can restore them without the archived file.
        retiring = replace(self.retiring, mode=mode)
        with_mode = replace(accepted.proposal, retirement=retiring)
        self.queue.writer.write(self.bundle, changes, replace(accepted, proposal=with_mode))
        return with_mode

    def checked_edit(self, edited: str) -> bytes:
        raise InvalidParams("A retirement has no content to edit.")

    def _reverting_changes(self) -> list[Change]:
        data = self.before()
        is_in_archive = _hash_at(self.bundle, self._archive_path) is not None
        if not is_in_archive:
            # The archive may be absent, as in a worktree where git ignores it. The stored bytes serve then.
            return [Change(path=self.proposal.path, before=None, after=data, mode=self.retiring.mode)]
        mode = self.retiring.mode or self._mode_of(self._archive_path)
        return [
            Change(path=self.proposal.path, before=None, after=data, mode=mode),
            Change(path=self._archive_path, before=data, after=None, mode=mode),
        ]

    def _accompanying_reverts(self) -> list[Change]:
        return self._adding_cases(self.before()) if guard_cases.is_adopted(self.before()) else []

    @property
    def _archive_path(self) -> str:
        return f"{ARCHIVE}/{short(self.proposal)}/{self.proposal.path}"

    def _mode_of(self, path: str) -> int:
        return (self.bundle.root / path).stat().st_mode & 0o777


@dataclass(frozen=True)
class NoteMove(NoteChange):
    """The record that a note was moved to another path. A move needs no review, so it is never pending.

    Reverting or redoing it restores no old text. It moves the note as it then stands, and rewrites the links to it.
    """

    old_path: str

    def bundles_to_lock(self) -> list[Bundle]:
        """Return every writable bundle, since a link to the note may stand in any of them."""
        return moves.writable_bundles(self.queue)

    def revert(self, reverted: Transition, library: Library) -> None:
        moves.repeat(library, self.queue, reverted, old_path=self.proposal.path, new_path=self.old_path)

    def redo(self, accepted: Transition, library: Library) -> None:
        """Make the move again, and store the decision."""
        if self.is_lost() and not self.bundle.is_occupied(self.old_path):
            # `git clean` took the note from its new path, and left the rest of the move.
            submissions.check_place(self.bundle, self.proposal.path)
            self.apply(accepted, None, self.after())
        else:
            moves.repeat(library, self.queue, accepted, old_path=self.old_path, new_path=self.proposal.path)

    def is_as_before(self) -> bool:
        return not self.bundle.is_occupied(self.proposal.path)

    def _is_undone_by(self, later: StoredProposal) -> bool:
        return self._is_moved_away_by(later) or later.kind == "retire"


class CueEntryUpdate(_Kind):
    """A new entry in the workspace's cue files, for a note that is itself read-only.

    The proposal belongs to the note, like any other, but its two sides are the text of that one entry. They are fitted
    into the file as it stands when the proposal is accepted or reverted. So proposals for different notes never make
    one another stale, and may be reverted in any order. It is fresh while its entry is unchanged and its note still
    resembles the fingerprint in the entry.
    """

    @property
    def file(self) -> Path:
        """The file that holds the note's entry, or is to hold it."""
        return filed_cues.file_for(self.queue.config.root / CUE_FILE_NAME, self.ref)

    @property
    def path_in_workspace(self) -> str:
        return self.file.relative_to(self.queue.config.root).as_posix()

    def staleness(self) -> str | None:
        entry = _entries_in(self.after() or b"").get(self.ref)
        if not self.bundle.cue_file or not entry:
            return f"{self.ref} is not a read-only note of a trusted workspace, as it was when this proposal was made"
        if not self.is_as_before():
            return f"The entry for {self.ref} in {self.file} changed after this proposal was made"
        if not self._fits_note(entry):
            return f"{self.ref} was rewritten or removed after this proposal was made"
        return None

    def apply(self, accepted: Transition, before: bytes | None, after: bytes | None) -> StoredProposal:
        present = cue_entries.editable(self.bundle, self.ref)
        cue_entries.write(self.queue, present, accepted, after)
        return accepted.proposal

    def revert(self, reverted: Transition, library: Library) -> None:
        present = cue_entries.editable(self.bundle, self.ref)
        if cue_entries.hash_in(present, self.ref) != self.proposal.content_hash:
            raise self._changed_since_accept(f"The entry for {self.ref} in {self.file}")
        cue_entries.write(self.queue, present, reverted, self.before())

    def check_writable(self) -> None:
        cue_entries.check_writable(self.queue, self.bundle, self.ref)

    def checked_edit(self, edited: str) -> bytes:
        parsed = cue_file.parse(edited.encode(), name="The content")
        if parsed.problems:
            raise Refusal("refused", parsed.problems[0])
        if list(parsed.entries) != [self.ref]:
            raise Refusal("refused", f"The content must be the one entry for {self.ref}.")
        written = parsed.entries[self.ref]
        checked = cues.checked(written.cues, written.genre, self.queue.settings.secrets.allow)
        entry = CueEntry(cues=checked.cues, genre=checked.genre, fingerprint=written.fingerprint)
        return cue_file.rendered(self.ref, entry).encode()

    def patch(self) -> str:
        """Return a patch for the cue file as it stands, or for the entry alone if the proposal is stale."""
        if self.staleness():
            return diff.unified(self.path_in_workspace, self.before(), self.after())
        present = cue_file.load(self.file)
        changed = present.with_entry(self.ref, text.decode(self.after() or b""))
        return diff.unified(self.path_in_workspace, present.data, changed)

    def cues_in(self, side: bytes) -> list[str]:
        return [cue for entry in _entries_in(side).values() for cue in entry.cues]

    def edited_note(self) -> None:
        return None

    def is_as_before(self) -> bool:
        return cue_entries.hash_in(cue_file.load(self.file), self.ref) == self.proposal.base_hash

    def _fits_note(self, entry: CueEntry) -> bool:
        """Whether the note still exists, and is much the same as the one that the entry was written for."""
        try:
            data = self.bundle.read(self.proposal.path)
            return data is not None and not entry.has_lapsed(note.parse(self.proposal.path, data))
        except (OSError, Refusal):
            return False


ProposalKind = NoteCreation | NoteUpdate | NoteRetirement | NoteMove | CueEntryUpdate


def of(queue: Queue, proposal: StoredProposal) -> ProposalKind:
    """Return a stored proposal wrapped in the class for its kind.

    Its `kind` field is not enough: cue entries, moves and adopted guards are told apart by their `origin`.
    """
    match origins.parse(proposal.origin):
        case origins.CueEntryOrigin():
            return CueEntryUpdate(queue, proposal)
        case _ if proposal.retirement:
            return NoteRetirement(queue, proposal, proposal.retirement)
        case origins.AdoptedOrigin() if proposal.kind == "create":
            return GuardAdoption(queue, proposal)
        case _ if proposal.kind == "create":
            return NoteCreation(queue, proposal)
        case origins.MoveOrigin(old_path=old_path):
            return NoteMove(queue, proposal, old_path)
        case _:
            return NoteUpdate(queue, proposal)


def _order_of_decision(proposal: StoredProposal) -> tuple[str, int]:
    decided_at = proposal.review.decided_at if proposal.review else ""
    return decided_at, proposal.seq or 0


def _entries_in(side: bytes) -> dict[str, CueEntry]:
    """Return the well-formed cue entries in one side of a proposal, by their notes' refs."""
    return cue_file.parse(side, name="").entries


def _hash_at(bundle: Bundle, path: str) -> str | None:
    """Return the hash of a file, or None if it is missing or cannot be read."""
    try:
        data = bundle.read(path)
    except OSError:
        return None
    return files.digest_or_none(data)
