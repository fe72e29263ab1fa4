"""What waits to be shared through git: the files that accepted changes wrote, and disputes that are in no note yet.

The writer records each file that it changes. git says which of those are uncommitted, and what it has of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import files
from sidecar.config import git, load
from sidecar.config.load import BadSettings
from sidecar.config.working_tree import Status, Uncommitted, WorkingTree
from sidecar.config.workspace import FILE_NAME
from sidecar.errors import Refusal
from sidecar.notes import disputes, refs
from sidecar.notes.bundles import Bundle, Located, read_file
from sidecar.notes.disputes import Mark
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review.kinds import ARCHIVE
from sidecar.state.stores import State
from sidecar.state.writes import Write

_Hashes = set[str | None]
"""The hashes that one version of a file may have on the disk. None stands for no file."""


class WaitingFile(Record):
    """An uncommitted file that accepted changes wrote."""

    in_git: Uncommitted
    writes: list[Write]
    is_edited: bool
    """Whether it also holds edits that were made by hand."""


class Marking(Record):
    """A note whose mark lags behind the feedback on it, with the mark that it should have."""

    note: Located
    hash: str
    """The note's hash as it was read."""
    mark: Mark
    reasons: list[str]
    """Those of the complaints that are new to the note. There are none if complaints were only settled."""
    is_edited: bool
    """Whether the note holds uncommitted edits that were made by hand."""

    @property
    def summary(self) -> str:
        return f"{'Dispute' if self.reasons else 'Settle'} {refs.name_of(self.note.path)}"


class Upstream(Record):
    """A dispute of a read-only note, which only those who keep that note can mark or correct."""

    ref: str
    reasons: list[str]


class LeftOut(Record):
    """A changed file that is not shared."""

    path: str
    why: str


class Unshared(Record):
    files: dict[str, WaitingFile]
    """By their paths from the top of the checkout."""
    markings: list[Marking]
    upstream: list[Upstream]
    left_out: list[LeftOut]
    are_settings_committed: bool

    @property
    def changes(self) -> list[str]:
        """The summary of each change that would be committed, oldest first."""
        writes = sorted((write for file in self.files.values() for write in file.writes), key=lambda write: write.seq)
        summaries = [write.summary for write in writes] + [marking.summary for marking in self.markings]
        return list(dict.fromkeys(summaries))


def working_tree_of(library: Library) -> WorkingTree:
    """Return the checkout that holds the workspace. Refuse if there is none, or if the workspace is not trusted."""
    config = library.config
    if not config.workspace:
        raise Refusal("not_found", f"There is no {FILE_NAME} here, so no bundle is shared.", "Run: sidecar init")
    if not config.trusted:
        raise Refusal("read_only", f"{config.workspace.file} is not trusted.", "Review it with: sidecar trust")
    top = git.checkout_of(config.root)
    if not top:
        raise Refusal("refused", f"{config.root} is in no git repository.", "Make one with: git init")
    return WorkingTree(top, config.environ)


def find(library: Library, state: State) -> Unshared:
    """Return all that waits to be shared."""
    return _Search(library, state).run()


def reminder(library: Library, state: State) -> str | None:
    """Return words that say how much waits to be shared, or None if nothing does or nothing can be shared here.

    git runs only while there is a write or a dispute that it has not been seen to have.
    """
    with suppress(Refusal, OSError):
        search = _Search(library, state)
        count = len(search.run().changes) if search.may_find_changes else 0
        if count:
            return f"{count:,} {'change waits' if count == 1 else 'changes wait'} to be shared"
    return None


class _Search:
    """One comparison of the recorded writes and the feedback with what git has."""

    def __init__(self, library: Library, state: State) -> None:
        self._library = library
        self._state = state
        self._tree = working_tree_of(library)
        self._bundles = _workspace_bundles(library)
        self._left_out: dict[str, str] = {}
        self._writes = self._writes_by_path()
        self._marks = {note: mark for bundle in self._bundles for note, mark in _lagging_marks(library, bundle)}

    @property
    def may_find_changes(self) -> bool:
        return bool(self._writes or self._marks)

    def run(self) -> Unshared:
        settings = self._path_of(self._library.config.root / FILE_NAME)
        folders = [self._path_of(bundle.root) for bundle in self._bundles if self._is_in_checkout(bundle.root)]
        outside = {path for path in self._writes if not any(map(Path(path).is_relative_to, folders))}
        status = self._tree.status([settings, *folders, *outside])
        waiting = self._waiting_files(status)
        markings = list(self._markings(status, waiting))
        shared = {*waiting, *(self._path_of(_file_of(marking.note)) for marking in markings)}
        for path in status.uncommitted.keys() - shared:
            if self._library.bundles.holding(str(self._tree.top / path)):
                self._left_out.setdefault(path, "no accepted change wrote it")
        return Unshared(
            files=waiting,
            markings=markings,
            upstream=list(_disputes_of_read_only_notes(self._library)),
            left_out=[LeftOut(path=path, why=why) for path, why in sorted(self._left_out.items())],
            are_settings_committed=settings not in status.uncommitted and not status.ignores(settings),
        )

    def _path_of(self, file: Path) -> str:
        return file.relative_to(self._tree.top).as_posix()

    def _is_in_checkout(self, place: Path) -> bool:
        """Whether git would commit it here, and not in a submodule, another worktree or another repository."""
        return git.checkout_of(place) == self._tree.top

    def _writes_by_path(self) -> dict[str, list[Write]]:
        """Return the writes in this checkout to the workspace's bundles, and to the cues of any read-only bundle."""
        with_filed_cues = [bundle for bundle in self._library.bundles if bundle.cue_file]
        by_path = defaultdict(list)
        for write in self._state.writes.of({bundle.key for bundle in [*self._bundles, *with_filed_cues]}):
            if self._is_in_checkout(Path(write.file)):
                by_path[self._path_of(Path(write.file))].append(write)
        for bundle in self._bundles:
            if not self._is_in_checkout(bundle.root):
                self._left_out[str(bundle.root)] = "this bundle is not in the workspace's repository"
        return by_path

    def _waiting_files(self, status: Status) -> dict[str, WaitingFile]:
        """Return the files to commit, and forget the writes that git is found to have."""
        uncommitted = {path: file for path, file in status.uncommitted.items() if path in self._writes}
        ids = {id for file in uncommitted.values() for id in (file.committed_id, file.staged_id) if id}
        hashes: dict[str, _Hashes] = {"": {None}}
        if ids:
            hashes |= {id: _hashes_when_checked_out(blob) for id, blob in self._tree.blobs(ids)}
        waiting = {}
        over = []
        for path, writes in self._writes.items():
            in_git = uncommitted.get(path)
            on_disk = _hash_at(self._tree.top / path)
            if not in_git and status.ignores(path) and on_disk and not _is_archived(path):
                self._left_out[path] = "git ignores it"
                continue
            committed = hashes[in_git.committed_id] if in_git else {on_disk}
            missing = _missing_from(committed, writes, on_disk)
            over += writes[: len(writes) - len(missing)]
            if not in_git or not missing:
                continue  # a change that was stashed, or is on another branch, may come back
            written = {hash for write in missing for hash in (write.before, write.after)}
            if in_git.is_partly_staged and written.isdisjoint(hashes[in_git.staged_id]):
                self._left_out[path] = "another version of it is staged"
                continue
            is_edited = not _explain(missing, committed, on_disk)
            waiting[path] = WaitingFile(in_git=in_git, writes=missing, is_edited=is_edited)
        for path in _archives_of_unshared_notes(waiting):
            over += waiting.pop(path).writes
        self._state.writes.forget(over)
        return waiting

    def _markings(self, status: Status, waiting: Collection[str]) -> Iterator[Marking]:
        for note, mark in self._marks.items():
            if not self._is_in_checkout(_file_of(note)):
                continue
            path = self._path_of(_file_of(note))
            is_edited = path in status.uncommitted and path not in waiting
            if status.ignores(path):
                self._left_out[path] = "git ignores it"
            elif is_edited and status.uncommitted[path].is_partly_staged:
                self._left_out[path] = "another version of it is staged"
            else:
                marked = _mark_in(self._library, note).complaints
                reasons = [complaint.reason for complaint in mark.complaints if complaint not in marked]
                hash = self._library.snapshot(note.bundle).notes[note.path].hash
                yield Marking(note=note, hash=hash, mark=mark, reasons=reasons, is_edited=is_edited)


def _workspace_bundles(library: Library) -> list[Bundle]:
    """Return the writable bundles that the workspace's file names. A person's own are never shared."""
    assert library.config.workspace
    try:
        declared = load.as_asked(library.config, library.config.workspace).bundles.values()
    except BadSettings as error:
        raise Refusal("refused", str(error), "Mend the settings and try again.") from None
    folders = {Path(bundle.path) for bundle in declared}
    return [bundle for bundle in library.bundles if bundle.writable and bundle.root in folders]


def _lagging_marks(library: Library, bundle: Bundle) -> Iterator[tuple[Located, Mark]]:
    """Yield each note whose mark lacks a complaint or holds a settled one, with the mark that it should have."""
    snapshot = library.snapshot(bundle)
    complaints = library.ratings.of(snapshot).complaints
    marked_paths = [path for path, facts in snapshot.facts.items() if facts.mark.complaints]
    for path in sorted({*complaints, *marked_paths}):
        note = Located(bundle, path)
        old = _mark_in(library, note)
        standing = tuple(map(disputes.as_written, complaints.get(path, ())))
        old_ids = [complaint.id for complaint in old.complaints]
        standing_ids = [complaint.id for complaint in standing]
        if standing_ids != old_ids:
            settled = [id for id in old_ids if id not in standing_ids]
            yield note, Mark(complaints=standing, settled=(*old.settled, *settled))


def _disputes_of_read_only_notes(library: Library) -> Iterator[Upstream]:
    for snapshot in library.snapshots():
        if snapshot.bundle.writable:
            continue
        for path, complaints in library.ratings.of(snapshot).complaints.items():
            marked = _mark_in(library, Located(snapshot.bundle, path)).complaints
            if reasons := [complaint.reason for complaint in complaints if complaint not in marked]:
                yield Upstream(ref=snapshot.bundle.ref(path), reasons=reasons)


def _mark_in(library: Library, note: Located) -> Mark:
    facts = library.snapshot(note.bundle).facts.get(note.path)
    return facts.mark if facts else Mark()


def _missing_from(committed: _Hashes, writes: list[Write], on_disk: str | None) -> list[Write]:
    """Return those of a file's writes that its committed version lacks."""
    for position, write in reversed(list(enumerate(writes))):
        if write.after in committed:
            return writes[position + 1 :]
        if write.before in committed:
            return writes[position:]
    # The file was edited by hand too. If that came after the writes, the person has since committed it themselves.
    return writes if writes[-1].after == on_disk else []


def _explain(writes: list[Write], committed: _Hashes, on_disk: str | None) -> bool:
    """Return whether these writes alone lead from a file's committed version to the one on the disk."""
    later_versions = [write.before for write in writes[1:]] + [on_disk]
    return writes[0].before in committed and [write.after for write in writes] == later_versions


def _archives_of_unshared_notes(waiting: dict[str, WaitingFile]) -> list[str]:
    """Return the archived copies whose notes do not go with them. A note that git never had stays out of it."""
    of_notes = {write.summary for path, file in waiting.items() if not _is_archived(path) for write in file.writes}
    return [path for path, file in waiting.items() if _is_archived(path) and file.writes[-1].summary not in of_notes]


def _is_archived(path: str) -> bool:
    return ARCHIVE in path.split("/")


def _hashes_when_checked_out(blob: bytes) -> _Hashes:
    return {files.digest(blob), files.digest(blob.replace(b"\n", b"\r\n"))}


def _hash_at(file: Path) -> str | None:
    data = read_file(file)
    return None if data is None else files.digest(data)


def _file_of(note: Located) -> Path:
    return note.bundle.root / note.path
