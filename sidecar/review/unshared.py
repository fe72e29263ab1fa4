"""What waits to be shared through git: the files that accepted changes wrote, and disputes that are in no note yet."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.config import git, load
from sidecar.config.load import BadSettings
from sidecar.config.working_tree import Status, WorkingTree
from sidecar.config.workspace import FILE_NAME
from sidecar.errors import Refusal
from sidecar.notes import disputes, refs
from sidecar.notes.bundles import Bundle, Located
from sidecar.notes.disputes import Mark
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import waiting_files
from sidecar.review.waiting_files import IGNORED, OTHERWISE_STAGED, WaitingFile
from sidecar.state.stores import State
from sidecar.state.writes import Write


class Marking(Record):
    """A note whose mark lags behind the feedback on it, with the mark that it should have."""

    note: Located
    path: str
    """The note's path from the top of the checkout."""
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
    """All that waits to be shared, and what cannot be."""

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
            return f"{text.count(count, 'change')} {'waits' if count == 1 else 'wait'} to be shared"
    return None


class _Search:
    """One comparison of the recorded writes and the feedback with what git has."""

    def __init__(self, library: Library, state: State) -> None:
        self._library = library
        self._state = state
        self._tree = working_tree_of(library)
        self._bundles = _workspace_bundles(library)
        self._writes = self._writes_by_path()
        self._marks = {note: mark for bundle in self._bundles for note, mark in _lagging_marks(library, bundle)}

    @property
    def may_find_changes(self) -> bool:
        return bool(self._writes or self._marks)

    def run(self) -> Unshared:
        """Return what waits, and forget the writes that git is found to have."""
        settings = self._path_of(self._library.config.root / FILE_NAME)
        status = self._tree.status([settings, *self._places()])
        compared = waiting_files.compare(self._tree, status, self._writes)
        self._state.writes.forget(compared.finished)
        left_out = self._bundles_elsewhere() | compared.left_out
        markings = {}
        for note in self._marks:
            if not self._is_in_checkout(_file_of(note)):
                continue
            path = self._path_of(_file_of(note))
            is_edited = path in status.uncommitted and path not in compared.waiting
            if status.ignores(path):
                left_out[path] = IGNORED
            elif is_edited and status.uncommitted[path].is_partly_staged:
                left_out[path] = OTHERWISE_STAGED
            elif path not in left_out:
                markings[path] = self._marking(note, is_edited=is_edited)
        for path in self._uncommitted_notes(status) - {*compared.waiting, *markings, *left_out}:
            left_out[path] = "no accepted change wrote it"
        return Unshared(
            files=compared.waiting,
            markings=list(markings.values()),
            upstream=list(_disputes_of_read_only_notes(self._library)),
            left_out=[LeftOut(path=path, why=why) for path, why in sorted(left_out.items())],
            are_settings_committed=settings not in status.uncommitted and not status.ignores(settings),
        )

    def _path_of(self, file: Path) -> str:
        return file.relative_to(self._tree.top).as_posix()

    def _is_in_checkout(self, place: Path) -> bool:
        """Whether git would commit it here, and not in a submodule, another worktree or another repository."""
        return git.checkout_of(place) == self._tree.top

    def _writes_by_path(self) -> dict[str, list[Write]]:
        """Return the writes in this checkout to the workspace's bundles, and to the cues of its read-only ones."""
        declared = self._library.config.workspace_bundles
        read_only = [bundle for bundle in self._library.bundles if bundle.cue_file and bundle.name in declared]
        by_path = defaultdict(list)
        for write in self._state.writes.of({bundle.key for bundle in [*self._bundles, *read_only]}):
            if self._is_in_checkout(Path(write.file)):
                by_path[self._path_of(Path(write.file))].append(write)
        return by_path

    def _places(self) -> list[str]:
        """Return the bundles' folders, and the written files outside those, such as cues and tests."""
        folders = [self._path_of(bundle.root) for bundle in self._bundles if self._is_in_checkout(bundle.root)]
        outside = [path for path in self._writes if not any(Path(path).is_relative_to(folder) for folder in folders)]
        return folders + outside

    def _bundles_elsewhere(self) -> dict[str, str]:
        """Return the folder of each bundle that this repository cannot commit, with words that say so."""
        elsewhere = [bundle for bundle in self._bundles if not self._is_in_checkout(bundle.root)]
        return {str(bundle.root): "this bundle is not in the workspace's repository" for bundle in elsewhere}

    def _uncommitted_notes(self, status: Status) -> set[str]:
        return {path for path in status.uncommitted if self._library.bundles.holding(str(self._tree.top / path))}

    def _marking(self, note: Located, *, is_edited: bool) -> Marking:
        mark = self._marks[note]
        marked = _mark_in(self._library, note).complaints
        return Marking(
            note=note,
            path=self._path_of(_file_of(note)),
            hash=self._library.snapshot(note.bundle).notes[note.path].hash,
            mark=mark,
            reasons=[complaint.reason for complaint in mark.complaints if complaint not in marked],
            is_edited=is_edited,
        )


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
    """Yield the complaints about read-only notes that their keepers have not marked."""
    for snapshot in library.snapshots():
        if snapshot.bundle.writable:
            continue
        for path, complaints in library.ratings.of(snapshot).complaints.items():
            marked = _mark_in(library, Located(snapshot.bundle, path)).complaints
            reasons = [complaint.reason for complaint in complaints if complaint not in marked]
            if reasons:
                yield Upstream(ref=snapshot.bundle.ref(path), reasons=reasons)


def _mark_in(library: Library, note: Located) -> Mark:
    facts = library.snapshot(note.bundle).facts.get(note.path)
    return facts.mark if facts else Mark()


def _file_of(note: Located) -> Path:
    return note.bundle.root / note.path
