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
from sidecar.index.catalog import Snapshot
from sidecar.index.fulltext import Damaged, Document
from sidecar.index.reading import ReadAhead
from sidecar.index.store import FolderStore, MemoryStore
from sidecar.notes import cue_file, note
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry
from sidecar.notes.prescan import scan_unless

_BATCH_SECONDS = 2.5
"""Work is committed this often, so that it survives a kill and other processes get their turn."""
_SHORTEST_BATCH = 0.2
"""Even when time is up, so that every run makes progress."""
_STUCK_SECONDS = 2 * _BATCH_SECONDS
"""A process that holds the lock this long without a commit is not waited for."""


class Index:
    """One bundle's index. The watcher and one-shot commands update it, and requests read `current()`.

    Writers in any process take turns under a file lock. Readers take no lock and always see a whole commit.
    A damaged index is rebuilt from the notes. If the shared one cannot be written, or its holder is stuck, this
    process goes on with a private one.
    """

    def __init__(self, bundle: Bundle, cache: Path) -> None:
        self.bundle = bundle
        self.fault: str | None = None
        """Why the last scan in the background failed."""
        self.is_whole = False
        """Whether the last scan brought in every note."""
        self._root, self._cache = f"{bundle.root}{os.sep}", cache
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

    @property
    def scanned(self) -> bool:
        return self._scanned.is_set()

    @property
    def version(self) -> object:
        """Of the commit in hand, from the first scan on. Reading it touches no file."""
        return self._store.version if self.scanned else None

    def expect_scan(self, by: float) -> None:
        """Another thread will scan. Readers wait for it until this monotonic time, and then take what there is."""
        self._scan_due = by

    def fail(self, cause: str) -> None:
        """That thread's scan has failed, so readers need not wait."""
        self.fault = cause
        self._scanned.set()

    def current(self) -> Snapshot:
        """The newest commit of any process. Where no other thread scans, the first call does."""
        if not self.scanned and self._scan_due is not None:
            self._scanned.wait(self._scan_due - time.monotonic())
        elif not self.scanned:
            self.refresh()
        elif self._store.saved_version() != self._store.version:
            self._store.load()
        if self._store.was_overwritten():
            self.rebuild()
        return self._store.snapshot

    def problems(self) -> dict[str, str]:
        entries = self._store.snapshot.entries
        return self._scan_problems | {path: entry.problem for path, entry in entries.items() if entry.problem}

    def has_files_under(self, folder: str) -> bool:
        """Whether the last scan met a note or a problem there."""
        has_problem = any(f"{path}/".startswith(f"{folder}/") for path in self._scan_problems)
        return has_problem or folder in self._store.snapshot.folders

    def refresh(self, caller: Caller = NOBODY, until: float = math.inf) -> None:
        """Bring in every change on disk, or as many as fit `until` that monotonic time."""
        with self._updating:
            self._cue_entries = self._read_cue_file()
            self._choose_folder()
            intact = self._store.load()
            _ = self._store.snapshot.notes  # while the other process is still scanning
            found = scan_unless(
                self.bundle, self._store.snapshot.catalog.checksum if intact and not self._cue_entries else None
            )
            if isinstance(found, dict):
                self._scan_problems, self.is_whole = found, True
                self._scanned.set()
                return
            known = self._store.snapshot.entries
            stamps, self._scan_problems = found.stamps, found.problems
            indexed = {path: entry.stamp for path, entry in known.items() if not entry.next_slice}
            changed = [] if stamps == indexed else [path for path in stamps if indexed.get(path) != stamps[path]]
            if self._cue_entries or self.private_because:
                recued = (
                    path for path in known if known[path].cue_entry_key != reading.key_of(self._cue_entry_for(path))
                )
                changed = list({*changed, *(path for path in recued if path in stamps)})
            is_behind = changed or len(known) != len(stamps) or not intact
            self.is_whole = not is_behind or self._apply([*changed, *known.keys() - stamps], stamps, caller, until)
            self._scanned.set()

    def adopt(self) -> bool:
        """Take the saved commit without a scan, since another process has just made one. False if there is none."""
        with self._updating:
            self._cue_entries = self._read_cue_file()
            self._choose_folder()
            if is_there := self._store.load():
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
        """A private copy in `scratch`, in which one note is read from the folder `notes` there. It is never scanned."""
        copy = Index(bundle, scratch)
        with self._updating:
            self.current()
            store = copy._store = FolderStore(bundle, scratch / "index")
            if isinstance(self._store, FolderStore):
                self._store.copy_to(store.folder)
        if not store.load():  # another process was committing, or this index is in memory
            copy.refresh()
            store = copy._store if isinstance(copy._store, FolderStore) else store
        entries, writer = dict(store.snapshot.entries), store.writer()
        entry, documents = reading.read(f"{scratch}/notes/", path, (0, 0, 0), cue_entry or self._cue_entry_for(path))
        entries.pop(path, None)
        writer.remove(path)
        for document in documents:
            writer.add(document)
        writer.commit()
        store.save(entries | ({path: entry} if entry else {}))
        copy.is_whole = True
        copy._scanned.set()
        return copy

    def rebuild(self) -> None:
        with self._updating:
            with self._locked(math.inf):
                if self._store.saved_version() == self._store.version:  # or else another process has seen to it
                    self._store.discard()
            self.refresh()

    def close(self) -> None:
        """Delete a private copy now. An orderly exit does so by itself."""
        self._cleanup.close()

    def _apply(self, paths: list[str], scanned: dict[str, Stamp], caller: Caller, until: float) -> bool:
        """Whether all of it was done in time."""

        def last_first(paths: Collection[str]) -> list[str]:
            """Huge notes wait for the others."""
            return sorted(paths, key=lambda path: (scanned.get(path, (0,))[0] > note.SLICE_CHARS, path), reverse=True)

        title, total, failed, paths = f"Indexing {self.bundle.name}", len(paths), False, last_first(paths)
        small = [path for path in paths if path in scanned and scanned[path][0] <= note.SLICE_CHARS]
        with reading.reading_ahead(self._root, small) as ahead:
            while True:
                with self._locked(until) as is_held:
                    if not is_held:
                        return False
                    try:
                        if not self._store.load():
                            self._store.discard()
                        if not self._store.snapshot.entries:
                            scanned = scanned or self.bundle.scan().stamps
                            paths, total = last_first({*scanned, *paths}), len(scanned)
                        self._commit_batch(paths, scanned, ahead, until)
                    except Damaged as error:
                        if failed:
                            raise Refusal("refused", f"{self._shared_folder} cannot be written: {error}") from None
                        failed = True
                        with suppress(Damaged):
                            self._store.discard()
                        continue
                if total > 100:
                    caller.progress(title, max(total - len(paths), 0), total)
                if not paths or time.monotonic() >= until:
                    return not paths
                caller.checkpoint()

    def _commit_batch(self, paths: list[str], scanned: dict[str, Stamp], ahead: ReadAhead, until: float) -> None:
        """Take paths off the end of the list until time is up.

        Each is looked at afresh under the lock, since the disk and the index may both have moved on.
        """
        before, writer = self._store.snapshot.entries, None
        entries, now = dict(before), time.monotonic()
        deadline = min(now + _BATCH_SECONDS, max(until, now + _SHORTEST_BATCH))
        while paths and time.monotonic() < deadline:
            path = paths.pop()
            old, stamp, cue_entry = entries.get(path), files.stamp_at(self._root + path), self._cue_entry_for(path)
            is_same = old and path in scanned and old.stamp == stamp and old.cue_entry_key == reading.key_of(cue_entry)
            if old and is_same and not old.next_slice:
                continue
            entry, documents = None, list[Document]()
            if stamp and (path in scanned or self.bundle.admits(path)):
                entry, documents = ahead.read(self._root, path, stamp, cue_entry, old if is_same else None, deadline)
            if entry:
                entries[path] = entry
            else:
                entries.pop(path, None)
            if (entry and entry.content) != (old and old.content):
                writer = writer or self._store.writer()
                if old and not (documents and documents[0].number):  # or else these go on from the old ones
                    writer.remove(path)
                for document in documents:
                    writer.add(document)
            if entry and entry.next_slice:
                paths.append(path)
        if writer:
            writer.commit()
        if writer or entries != before:
            self._store.save(entries)
            fulltext.release_memory()

    @contextmanager
    def _locked(self, until: float) -> Iterator[bool]:
        """Hold the store against other writers. False if time ran out first, and there is an index to serve."""
        with ExitStack() as held:
            while True:
                version, left = self._store.saved_version(), max(until - time.monotonic(), _SHORTEST_BATCH)
                try:
                    held.enter_context(self._store.locked(min(left, _STUCK_SECONDS)))
                    break
                except Refusal as refusal:
                    if time.monotonic() >= until and self._store.load() and self._store.snapshot.notes:
                        yield False
                        return
                    if time.monotonic() >= until or self._store.saved_version() == version:
                        self._go_private(refusal.message)
                except OSError as error:
                    self._go_private(f"{self._cache} cannot be written: {error.strerror}.")
            yield True

    def _go_private(self, cause: str) -> None:
        """Go on with a copy in a temporary folder, or failing that in memory."""
        import tempfile

        shared, was_private, self.private_because = self._store, self.private_because, self.private_because or cause
        if isinstance(shared, FolderStore) and not was_private:
            with suppress(OSError):
                folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sidecar-")), "index")
                shared.copy_to(folder)
                (copy := FolderStore(self.bundle, folder)).load()
                self._store = copy
                return
        self._store = MemoryStore(self.bundle)

    def _read_cue_file(self) -> dict[str, CueEntry]:
        """This bundle's entries, by ref."""
        prefix, entries = f"{self.bundle.name}//", cue_file.load(self.bundle.cue_file).entries
        return {ref: each for ref, each in entries.items() if ref.startswith(prefix)}

    def _cue_entry_for(self, path: str) -> CueEntry | None:
        return self._cue_entries.get(self.bundle.ref(path)) if self._cue_entries else None

    def _folder_for(self, has_cue_entries: bool) -> Path:
        """Workspaces share the index of a folder of notes, but one that files cues for them has its own."""
        own = [str(self.bundle.cue_file), self.bundle.name] if has_cue_entries else []
        name = files.folder_name("\0".join([str(self.bundle.root), *self.bundle.exclude, *own]))
        return self._cache / f"index-{catalog.FORMAT}" / name

    def _choose_folder(self) -> None:
        folder, old = self._folder_for(bool(self._cue_entries)), self._store
        if folder != self._shared_folder and isinstance(old, FolderStore) and not self.private_because:
            self._shared_folder, new = folder, FolderStore(self.bundle, folder)
            if self._cue_entries and not folder.exists():
                with suppress(OSError, Refusal), new.locked(_SHORTEST_BATCH):
                    old.copy_to(folder)
            new.load()
            self._store = new
