"""Keeps one bundle's index equal to its files. Any number of processes may share it."""

import os
import shutil
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from sidecar import files
from sidecar.caller import NOBODY, Caller
from sidecar.errors import Refusal
from sidecar.files import Stamp
from sidecar.index import catalog, fulltext, reading
from sidecar.index.catalog import Catalog, Snapshot
from sidecar.index.fulltext import Damaged, Document, Reader, Writer, open_index
from sidecar.index.reading import ReadAhead
from sidecar.notes import cue_file
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import Filed

_BATCH_SECONDS = 2.5
"""Work is committed this often, so that it survives a kill and other processes get their turn."""
_FIRST_SCAN_TIMEOUT = 2.0


class Index:
    """One bundle's index on disk. The watcher and one-shot commands update it, and requests read `current()`.

    Writers in any process take turns under a file lock. Readers take no lock and always see a whole commit.
    A damaged index is rebuilt from the notes.
    """

    def __init__(self, bundle: Bundle, cache: Path) -> None:
        self.bundle = bundle
        self._scanned = threading.Event()
        self.fault: str | None = None
        """Why the watcher's last scan failed."""
        self._watched_since: float | None = None
        self._scan_problems: dict[str, str] = {}
        self._root, self._cache = f"{bundle.root}{os.sep}", cache
        self._use_folder(self._folder_for(has_filed_cues=False))
        self._filed: dict[str, Filed] = {}
        """The bundle's entries in the cue file, as the last scan found them."""
        self._snapshot = Snapshot(bundle)
        self._loaded: Stamp | None = None
        self._scanning = threading.RLock()
        self._loading = threading.Lock()

    @property
    def scanned(self) -> bool:
        return self._scanned.is_set()

    @property
    def version(self) -> Stamp | None:
        """Of the commit in hand, from the first scan on. Reading it touches no file."""
        return self._loaded if self.scanned else None

    def expect_watcher(self) -> None:
        """A background thread will scan. Readers wait only in its first moments, and then take what there is."""
        self._watched_since = time.monotonic()

    def current(self) -> Snapshot:
        """The newest commit of any process. Where no watcher runs, the first call scans it."""
        if not self.scanned and self._watched_since is not None:
            self._scanned.wait(self._watched_since + _FIRST_SCAN_TIMEOUT - time.monotonic())
        elif not self.scanned:
            self.refresh()
        elif self._catalog_stamp() != self._loaded:
            self._load()
        if self._was_overwritten():
            self.rebuild()
        return self._snapshot

    def problems(self) -> dict[str, str]:
        entries = self._snapshot.catalog.entries
        return self._scan_problems | {path: entry.problem for path, entry in entries.items() if entry.problem}

    def refresh(self, caller: Caller = NOBODY) -> None:
        """Bring in every change on disk."""
        with self._scanning:
            found = self.bundle.scan()
            stamps, self._scan_problems = found.stamps, found.problems
            filed = self._read_cue_file()
            self._move_to(self._folder_for(bool(filed)), copy=bool(filed))
            intact = self._load()
            known = self._snapshot.catalog.entries
            changed = [path for path, stamp in stamps.items() if path not in known or known[path].stamp != stamp]
            if filed:
                recued = (path for path in known if known[path].filed != reading.key_of(self._of(path, filed)))
                changed = list({*changed, *(path for path in recued if path in stamps)})
            if changed or len(known) != len(stamps) or not intact:
                self._apply(changed + list(known.keys() - stamps.keys()), stamps, caller)
            self._filed = filed
            self._scanned.set()

    def follow_cue_file(self, caller: Caller = NOBODY) -> None:
        """Scan again if the bundle's entries in the cue file have changed."""
        if self.scanned and self._read_cue_file() != self._filed:
            self.refresh(caller)

    def update(self, paths: Collection[str]) -> None:
        """Bring in these files, which are known to have been written. Their stamps may not show it."""
        self.follow_cue_file()
        known = self._snapshot.catalog.entries
        if not self.scanned or any(path in self._scan_problems for path in paths):
            self.refresh()
        elif wanted := [path for path in paths if path in known or self.bundle.admits(path)]:
            self._apply(wanted, {}, NOBODY)

    def rebuild(self) -> None:
        with self._locked():
            if self._catalog_stamp() == self._loaded:  # or else another process has seen to it
                self._discard()
        self.refresh()

    def _apply(self, paths: list[str], scanned: dict[str, Stamp], caller: Caller) -> None:
        title, total, failed = f"Indexing {self.bundle.name}", len(paths), False
        paths.sort(reverse=True)
        with reading.reading_ahead(self._root, [path for path in paths if path in scanned]) as ahead:
            while True:
                with self._locked():
                    if not self._load():
                        self._discard()
                        scanned = scanned or self.bundle.scan().stamps
                        paths, total = sorted({*scanned, *paths}, reverse=True), len(scanned)
                    try:
                        self._commit_batch(paths, scanned, ahead)
                    except Damaged as error:
                        self._discard()
                        if failed:
                            raise Refusal("refused", f"{self._segments} cannot be written: {error}") from None
                        failed = True
                        continue
                if total > 100:
                    caller.progress(title, max(total - len(paths), 0), total)
                if not paths:
                    return
                caller.checkpoint()

    def _commit_batch(self, paths: list[str], scanned: dict[str, Stamp], ahead: ReadAhead) -> None:
        """Take paths off the list until time is up.

        Each is looked at afresh under the lock, since the disk and the index may both have moved on.
        """
        before = self._snapshot.catalog
        entries, writer = dict(before.entries), None if before.seal else Writer(open_index(self._segments))
        deadline = time.monotonic() + _BATCH_SECONDS
        # The index that workspaces share never takes cues from a file, even one that appeared after the scan.
        cues = {} if self._folder == self._folder_for(has_filed_cues=False) else self._read_cue_file()
        while paths and time.monotonic() < deadline:
            path = paths.pop()
            old, stamp, filed = entries.get(path), files.stamp_at(self._root + path), self._of(path, cues)
            if old and path in scanned and old.stamp == stamp and old.filed == reading.key_of(filed):
                continue
            entry, documents = None, list[Document]()
            if stamp and (path in scanned or self.bundle.admits(path)):
                entry, documents = ahead.read(self._root, path, stamp, filed)
            if entry:
                entries[path] = entry
            else:
                entries.pop(path, None)
            if (entry and (entry.hash, entry.filed)) != (old and (old.hash, old.filed)):
                writer = writer or Writer(open_index(self._segments))
                if old:
                    writer.remove(path)
                for document in documents:
                    writer.add(document)
        if writer:
            writer.commit()
        elif entries == before.entries:
            return
        updated = Catalog(entries, fulltext.seal_of(self._segments))
        catalog.save_catalog(self._catalog_file, updated)
        with self._loading:
            self._snapshot = Snapshot(self.bundle, updated, Reader(open_index(self._segments)))
            self._loaded = self._catalog_stamp()
        fulltext.release_memory()

    def _read_cue_file(self) -> dict[str, Filed]:
        """This bundle's entries, by ref."""
        prefix = f"{self.bundle.name}//"
        return {
            ref: each for ref, each in cue_file.load(self.bundle.cue_file).entries.items() if ref.startswith(prefix)
        }

    def _of(self, path: str, filed: dict[str, Filed]) -> Filed | None:
        return filed.get(self.bundle.ref(path)) if filed else None

    def _folder_for(self, has_filed_cues: bool) -> Path:
        """Workspaces share the index of a folder of notes, but one that files cues for them has its own."""
        own = [str(self.bundle.cue_file), self.bundle.name] if has_filed_cues else []
        name = files.folder_name("\0".join([str(self.bundle.root), *self.bundle.exclude, *own]))
        return self._cache / f"index-{catalog.FORMAT}" / name

    def _use_folder(self, folder: Path) -> None:
        self._folder, self._catalog_file, self._segments = folder, folder / "catalog", folder / "tantivy"
        self._segment_prefix = f"{self._segments}{os.sep}"

    def _move_to(self, folder: Path, copy: bool) -> None:
        """Go on in another folder. Starting it as a copy spares reading every note again."""
        if folder == self._folder:
            return
        if copy and not folder.exists():
            # A copy that fails halfway has a broken seal, and is rebuilt.
            with self._locked(), files.lock(folder.with_suffix(".lock")), suppress(OSError):
                folder.mkdir(0o700)
                shutil.copytree(self._folder, folder, dirs_exist_ok=True)
        # Before the first scan nothing else writes, and a one-shot command must not wait for another's batch.
        with self._locked() if self.scanned else nullcontext(), self._loading:
            self._use_folder(folder)
            self._snapshot, self._loaded = Snapshot(self.bundle), None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the folder against other writers. While this one waits, a scan may move the index to another."""
        while True:
            folder = self._folder
            with files.lock(folder.with_suffix(".lock")):
                if folder == self._folder:
                    yield
                    return

    def _load(self) -> bool:
        """Take up the saved commit. False if it is missing or damaged, or another process is in mid-commit."""
        with self._loading, suppress(OSError, Damaged):
            stamp = self._catalog_stamp()
            saved = (
                self._snapshot.catalog if stamp and stamp == self._loaded else catalog.load_catalog(self._catalog_file)
            )
            if saved is None or not self._is_sealed(saved):
                return False
            if saved is not self._snapshot.catalog:
                reader = Reader(open_index(self._segments))
                if not self._is_sealed(saved):
                    return False
                self._snapshot, self._loaded = Snapshot(self.bundle, saved, reader), stamp
            return True
        return False

    def _is_sealed(self, saved: Catalog) -> bool:
        return saved.seal.items() <= fulltext.seal_of(self._segments).items()

    def _was_overwritten(self) -> bool:
        """Segments are mapped into memory, where reading one that was cut short would kill the process."""
        for name, sealed in self._snapshot.catalog.seal.items():
            try:
                status = os.stat(self._segment_prefix + name)
            except OSError:
                continue  # a file that is deleted stays mapped
            if (status.st_size, status.st_mtime_ns) != sealed and name != "meta.json":
                return True
        return False

    def _discard(self) -> None:
        shutil.rmtree(self._catalog_file.parent, ignore_errors=True)
        self._catalog_file.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds the notes' text
        self._segments.mkdir(exist_ok=True)
        with self._loading:
            self._snapshot, self._loaded = Snapshot(self.bundle), None

    def _catalog_stamp(self) -> Stamp | None:
        return files.stamp_at(self._catalog_file)
