"""Keeps one bundle's index equal to its files."""

import math
import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sidecar import files
from sidecar.caller import NOBODY, Caller
from sidecar.errors import Refusal
from sidecar.files import Stamp
from sidecar.index import catalog, fulltext, reading
from sidecar.index.catalog import IndexedFile, Snapshot
from sidecar.index.fulltext import Damaged, Document, SectionWriter
from sidecar.index.reading import ReadAhead, Reading
from sidecar.index.store import FolderStore, MemoryStore
from sidecar.notes import filed_cues, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry
from sidecar.notes.prescan import scan_unless

_BATCH_SECONDS = 2.5
"""Work is committed this often, so that it survives a kill and other processes get their turn."""
_SHORTEST_BATCH = 0.2
"""Even when time is up, so that every run makes progress."""
_STUCK_SECONDS = 2 * _BATCH_SECONDS
"""A process that holds the lock this long without a commit is not waited for."""
_MOST_FILES_WITHOUT_PROGRESS = 100
"""A job of more files reports its progress."""


class Index:
    """One bundle's index. The watcher and one-shot commands update it, and requests read `current()`.

    Writers in any process take turns under a file lock. Readers do without, and always see a whole commit.
    A damaged index is rebuilt from the notes. If the shared one cannot be written, or its holder is stuck, this
    process goes on with a private one.
    """

    def __init__(self, bundle: Bundle, cache: Path) -> None:
        self.bundle = bundle
        self.fault: str | None = None
        """Why the last scan in the background failed."""
        self.is_whole = False
        """Whether the last scan brought in every note."""
        self._root = f"{bundle.root}{os.sep}"
        self._cache = cache
        self._scanned = threading.Event()
        self._scan_due: float | None = None
        self._scan_problems: dict[str, str] = {}
        self._cue_entries: dict[str, CueEntry] = {}
        """The bundle's entries in the cue file, as the last scan found them."""
        self._shared_folder = self._folder_for(has_cue_entries=False)
        self._store: FolderStore | MemoryStore = FolderStore(bundle, self._shared_folder)
        self.private_because: str | None = None
        """Why this process keeps an index of its own."""
        self._cleanup = ExitStack()
        self._updating = threading.RLock()
        self._rebuilding = threading.RLock()
        """Held, always within `_updating`, while the loaded commit may be damaged or only partly made again."""

    @property
    def scanned(self) -> bool:
        """Whether the first scan has ended, well or badly."""
        return self._scanned.is_set()

    @property
    def version(self) -> object:
        """The version of the loaded commit, or None before the first scan. Reading it touches no file."""
        return self._store.version if self.scanned else None

    def start_from(self, other: "Index") -> None:
        """Take over the commit that another index of this bundle has loaded, so as not to load it again."""
        store = other._store
        if isinstance(store, FolderStore) and not other.private_because:
            self._store = store.fork()
            self._shared_folder = store.folder

    def expect_scan(self, by: float) -> None:
        """Note that another thread will scan. Readers wait until this monotonic time, and then take what there is."""
        self._scan_due = by

    def fail(self, cause: str) -> None:
        """Note that the other thread's scan has failed, so that readers need not wait."""
        self.fault = cause
        self._scanned.set()

    def current(self) -> Snapshot:
        """Return the newest commit of any process. Where no other thread scans, the first call does."""
        if not self.scanned and self._scan_due is not None:
            self._scanned.wait(self._scan_due - time.monotonic())
        elif not self.scanned:
            self.refresh()
        elif self._store.saved_version() != self._store.version:
            self._store.load()
        if self._store.was_overwritten():
            self.rebuild()
        with self._rebuilding:  # once another thread has deleted the damaged files, nothing shows that they were
            return self._store.snapshot

    def problems(self) -> dict[str, str]:
        """Return what is wrong with each file or folder that has a problem, by path."""
        return self._scan_problems | self._store.snapshot.catalog.problems

    def has_files_under(self, folder: str) -> bool:
        """Whether the last scan met a note or a problem there."""
        has_problem = any(f"{path}/".startswith(f"{folder}/") for path in self._scan_problems)
        return has_problem or folder in self._store.snapshot.folders

    def refresh(self, caller: Caller = NOBODY, until: float = math.inf) -> None:
        """Bring in every change on disk, or as many as fit `until` that monotonic time."""
        with self._updating:
            is_intact = self._load()
            _ = self._store.snapshot.notes  # decoded now, while the process that scans ahead is still at work
            can_trust_checksum = is_intact and not self._cue_entries
            checksum = self._store.snapshot.catalog.checksum if can_trust_checksum else None
            found = scan_unless(self.bundle, checksum)
            if isinstance(found, dict):  # nothing has changed, so the scan gives only its problems
                self._scan_problems = found
                self.is_whole = True
            else:
                self._scan_problems = found.problems
                outdated = self._outdated(found.stamps)
                is_behind = bool(outdated) or not is_intact
                self.is_whole = not is_behind or self._apply(outdated, found.stamps, caller, until)
            self._scanned.set()

    def adopt(self) -> bool:
        """Take the saved commit without a scan, as another process has just made it. Return whether there is one."""
        with self._updating:
            is_there = self._load()
            if is_there:
                self.is_whole = True
                self._scanned.set()
            return is_there

    def follow_cue_file(self, caller: Caller = NOBODY) -> None:
        """Scan again if the bundle's entries in the cue file have changed."""
        if self.scanned and self._read_cue_file() != self._cue_entries:
            self.refresh(caller)

    def update(self, paths: Collection[str]) -> None:
        """Bring in these files, which are known to have been written. Their stamps may not show it."""
        with self._updating:
            self.follow_cue_file()
            known = self._store.snapshot.entries
            if not self.is_whole or any(path in self._scan_problems for path in paths):
                self.refresh()
            elif wanted := [path for path in paths if path in known or self.bundle.admits(path)]:
                self._apply(wanted, {}, NOBODY, math.inf)

    def variant(self, bundle: Bundle, scratch: Path, path: str, cue_entry: CueEntry | None) -> "Index":
        """Return a private copy in `scratch`, in which one note is read from the folder `notes` there.

        The copy is never scanned.
        """
        copy = Index(bundle, scratch)
        store = FolderStore(bundle, scratch / "index")
        copy._store = store
        with self._updating:
            self.current()
            if isinstance(self._store, FolderStore):
                self._store.copy_to(store.folder)
        if not store.load():  # another process was committing, or this index is in memory
            copy.refresh()
            if isinstance(copy._store, FolderStore):
                store = copy._store
        entries = dict(store.snapshot.entries)
        writer = store.writer()
        entry, documents = reading.read(f"{scratch}/notes/", path, (0, 0, 0), cue_entry or self._cue_entry_for(path))
        entries.pop(path, None)
        if entry:
            entries[path] = entry
        _write_documents(writer, path, documents, was_indexed=True)
        writer.commit()
        store.save(entries)
        copy.is_whole = True
        copy._scanned.set()
        return copy

    def rebuild(self) -> None:
        """Discard a damaged index, and make it again from the notes."""
        with self._updating, self._rebuilding:
            with self._locked(math.inf):
                if self._store.saved_version() == self._store.version:  # or else another process has seen to it
                    self._store.discard()
            self.refresh()

    def close(self) -> None:
        """Delete a private copy now. An orderly exit does so by itself."""
        self._cleanup.close()

    def _load(self) -> bool:
        """Read the cue file, and take up the saved commit that goes with it. Return whether that commit is intact."""
        self._cue_entries = self._read_cue_file()
        self._choose_folder()
        return self._store.load()

    def _outdated(self, stamps: dict[str, Stamp]) -> list[str]:
        """Return the paths that are new, changed or gone, or whose entry in the cue file has changed."""
        known = self._store.snapshot.entries
        indexed = {path: entry.stamp for path, entry in known.items() if not entry.next_slice}
        outdated: set[str] = set()
        if stamps != indexed or len(known) != len(stamps):
            outdated.update(path for path in stamps if indexed.get(path) != stamps[path])
            outdated.update(known.keys() - stamps)
        if self._cue_entries or self.private_because:
            for path, entry in known.items():
                if entry.cue_entry_key != reading.key_of(self._cue_entry_for(path)):
                    outdated.add(path)
        return list(outdated)

    def _apply(self, paths: list[str], scanned: dict[str, Stamp], caller: Caller, until: float) -> bool:
        """Index these paths, a batch at a time, and return whether all were done in time.

        `scanned` holds the stamps from the scan that found them, and is empty if there was none.
        """
        total = len(paths)
        pending = _last_first(paths, scanned)
        small = [path for path in pending if path in scanned and not _is_huge(path, scanned)]
        has_failed = False
        with reading.reading_ahead(self._root, small) as ahead:
            while True:
                with self._locked(until) as is_held:
                    if not is_held:
                        return False
                    try:
                        if not self._store.load():
                            self._store.discard()
                        if not self._store.snapshot.entries:  # an empty index needs every note
                            scanned = scanned or self.bundle.scan().stamps
                            pending = _last_first({*scanned, *pending}, scanned)
                            total = len(scanned)
                        self._commit_batch(pending, scanned, ahead, until)
                    except Damaged as error:
                        if has_failed:
                            raise Refusal("refused", f"{self._shared_folder} cannot be written: {error}") from None
                        has_failed = True
                        with suppress(Damaged):
                            self._store.discard()
                        continue
                if total > _MOST_FILES_WITHOUT_PROGRESS:
                    caller.progress(f"Indexing {self.bundle.name}", max(total - len(pending), 0), total)
                if not pending or time.monotonic() >= until:
                    return not pending
                caller.checkpoint()

    def _commit_batch(self, pending: list[str], scanned: dict[str, Stamp], ahead: ReadAhead, until: float) -> None:
        """Index paths off the end of `pending` until the batch's time is up, and commit them."""
        before = self._store.snapshot.entries
        entries = dict(before)
        writer = None
        now = time.monotonic()
        deadline = min(now + _BATCH_SECONDS, max(until, now + _SHORTEST_BATCH))
        while pending and time.monotonic() < deadline:
            path = pending.pop()
            old = entries.get(path)
            entry, documents = self._read_afresh(path, old, path in scanned, ahead, deadline)
            if entry:
                entries[path] = entry
            else:
                entries.pop(path, None)
            has_other_documents = (entry and entry.content) != (old and old.content)
            if has_other_documents:
                writer = writer or self._store.writer()
                _write_documents(writer, path, documents, was_indexed=old is not None)
            if entry and entry.next_slice:
                pending.append(path)
        if writer:
            writer.commit()
        if writer or entries != before:
            self._store.save(entries)
            fulltext.release_memory()

    def _read_afresh(
        self, path: str, old: IndexedFile | None, was_scanned: bool, ahead: ReadAhead, until: float
    ) -> Reading:
        """Return a file's entry and its new documents, or the `old` entry alone if that is still right.

        The file is looked at again under the lock, since the disk and the index may both have moved on.
        """
        stamp = files.stamp_at(self._root + path)
        if not stamp or not (was_scanned or self.bundle.admits(path)):
            return None, []
        cue_entry = self._cue_entry_for(path)
        is_unchanged = old and was_scanned and old.stamp == stamp and old.cue_entry_key == reading.key_of(cue_entry)
        if old and is_unchanged and not old.next_slice:
            return old, []
        begun = old if is_unchanged else None
        return ahead.read(self._root, path, stamp, cue_entry, begun, until)

    @contextmanager
    def _locked(self, until: float) -> Iterator[bool]:
        """Hold the store against other writers. Yield False if time ran out first and there is an index to serve."""
        with ExitStack() as held:
            while True:
                version = self._store.saved_version()
                seconds_left = max(until - time.monotonic(), _SHORTEST_BATCH)
                try:
                    held.enter_context(self._store.locked(min(seconds_left, _STUCK_SECONDS)))
                    break
                except Refusal as refusal:
                    if time.monotonic() >= until and self._store.load() and self._store.snapshot.notes:
                        yield False
                        return
                    is_holder_stuck = self._store.saved_version() == version
                    if time.monotonic() >= until or is_holder_stuck:
                        self._go_private(refusal.message)
                except OSError as error:
                    self._go_private(f"{self._cache} cannot be written: {error.strerror}.")
            yield True

    def _go_private(self, cause: str) -> None:
        """Go on with a copy in a temporary folder, or failing that in memory."""
        import tempfile

        shared = self._store
        was_private = bool(self.private_because)
        if not was_private:
            self.private_because = cause
        if isinstance(shared, FolderStore) and not was_private:
            with suppress(OSError):
                folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sidecar-")), "index")
                shared.copy_to(folder)
                copy = FolderStore(self.bundle, folder)
                copy.load()
                self._store = copy
                return
        self._store = MemoryStore(self.bundle)

    def _read_cue_file(self) -> dict[str, CueEntry]:
        """Return this bundle's entries in the cue file, by ref."""
        prefix = f"{self.bundle.name}//"
        entries = filed_cues.load(self.bundle.cue_file).entries
        return {ref: entry for ref, entry in entries.items() if ref.startswith(prefix)}

    def _cue_entry_for(self, path: str) -> CueEntry | None:
        return self._cue_entries.get(self.bundle.ref(path)) if self._cue_entries else None

    def _folder_for(self, has_cue_entries: bool) -> Path:
        """Return the folder of the bundle's index in the cache.

        Workspaces share the index of a folder of notes, but one whose cue file has entries for them has its own.
        """
        own = [str(self.bundle.cue_file), self.bundle.name] if has_cue_entries else []
        name = files.folder_name("\0".join([str(self.bundle.location), *self.bundle.exclude, *own]))
        return self._cache / f"index-{catalog.FORMAT}" / name

    def _choose_folder(self) -> None:
        """Move to another folder if the cue file has gained its first entry for the bundle, or lost its last."""
        folder = self._folder_for(bool(self._cue_entries))
        old = self._store
        if folder == self._shared_folder or not isinstance(old, FolderStore) or self.private_because:
            return
        self._shared_folder = folder
        new = FolderStore(self.bundle, folder)
        if self._cue_entries and not folder.exists():
            with suppress(OSError, Refusal), new.locked(_SHORTEST_BATCH):
                old.copy_to(folder)
        new.load()
        self._store = new


def _is_huge(path: str, scanned: dict[str, Stamp]) -> bool:
    """Whether the scan found a file so large that it may be read in slices."""
    size = scanned[path][0] if path in scanned else 0
    return size > note.SLICE_CHARS


def _last_first(paths: Collection[str], scanned: dict[str, Stamp]) -> list[str]:
    """Return the paths in the reverse of the order in which to index them. Huge notes wait for the others."""
    return sorted(paths, key=lambda path: (_is_huge(path, scanned), path), reverse=True)


def _write_documents(writer: SectionWriter, path: str, documents: list[Document], was_indexed: bool) -> None:
    """Put a note's documents in place of its old ones, or after them if they are a later slice of a huge note."""
    is_later_slice = bool(documents) and documents[0].number > 0
    if was_indexed and not is_later_slice:
        writer.remove(path)
    for document in documents:
        writer.add(document)
