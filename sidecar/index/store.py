"""Where one index is kept: tantivy's files with a catalog that seals them, in a folder or else in memory."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import tantivy

from sidecar import files, locks
from sidecar.errors import Refusal
from sidecar.files import Stamp
from sidecar.index import catalog, fulltext
from sidecar.index.catalog import Catalog, IndexedFile, Snapshot
from sidecar.index.fulltext import Damaged, SectionReader, SectionWriter, open_index
from sidecar.notes.bundles import Bundle

_META_LOCK_SECONDS = 0.8
ROOT_FILE = "root"
"""Names the bundle's folder, so that the index can be pruned once that is gone."""


class MemoryStore:
    """An index that no other process sees, for where nothing can be written. `FolderStore` documents the methods."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._index = open_index(None)
        self.snapshot = Snapshot(bundle)
        self.version: object = None

    def locked(self, timeout: float) -> AbstractContextManager[None]:
        return nullcontext()

    def load(self) -> bool:
        return True

    def saved_version(self) -> object:
        return self.version

    def was_overwritten(self) -> bool:
        return False

    def writer(self) -> SectionWriter:
        return SectionWriter(self._index)

    def save(self, entries: dict[str, IndexedFile]) -> None:
        updated = catalog.catalog_of(entries, {})
        self.snapshot = Snapshot(bundle=self._bundle, catalog=updated, reader=SectionReader(self._index))
        self.version = object()

    def discard(self) -> None:
        self._index = open_index(None)
        self.snapshot = Snapshot(self._bundle)


class FolderStore:
    """An index that any number of processes may share. Only `Index` uses it, and changes it only while `locked`."""

    def __init__(self, bundle: Bundle, folder: Path) -> None:
        self._bundle = bundle
        self.folder = folder
        self._catalog_file = folder / "catalog"
        self._segments = folder / "tantivy"
        self._segment_prefix = f"{self._segments}{os.sep}"
        self._loading = threading.Lock()
        self.snapshot = Snapshot(bundle)
        self.version: object = None
        """The version of the commit that `snapshot` shows."""

    def fork(self) -> "FolderStore":
        """Return another store of the same folder, which begins with the commit that this one has loaded."""
        fork = FolderStore(self._bundle, self.folder)
        with self._loading:
            fork.snapshot = self.snapshot
            fork.version = self.version
        return fork

    def locked(self, timeout: float) -> AbstractContextManager[None]:
        """Return the lock that keeps other writers out."""
        return locks.lock(self.folder.with_suffix(".lock"), timeout)

    def load(self) -> bool:
        """Take up the saved commit, and return whether that worked.

        It does not if the commit is missing or damaged, or another process is in the middle of one.
        """
        with self._loading, suppress(OSError, Damaged):
            stamp = self.saved_version()
            is_in_hand = stamp and stamp == self.version
            saved = self.snapshot.catalog if is_in_hand else catalog.load_catalog(self._catalog_file)
            if saved is None or not self._is_sealed(saved):
                return False
            if not is_in_hand:
                reader = SectionReader(self._open())
                if not self._is_sealed(saved):  # another process committed while it was being opened
                    return False
                self.snapshot = Snapshot(bundle=self._bundle, catalog=saved, reader=reader)
                self.version = stamp
            return True
        return False

    def saved_version(self) -> Stamp | None:
        """Return the version of the newest commit of any process."""
        return files.stamp_at(self._catalog_file)

    def was_overwritten(self) -> bool:
        """Whether a file of the loaded commit was changed in place.

        Segments are mapped into memory, where reading one that was cut short would kill the process.
        """
        for name, sealed in self.snapshot.catalog.seal.items():
            try:
                status = os.stat(self._segment_prefix + name)
            except OSError:
                continue  # a file that is deleted stays mapped
            if (status.st_size, status.st_mtime_ns) != sealed and name != "meta.json":
                return True
        return False

    def writer(self) -> SectionWriter:
        return SectionWriter(self._open())

    def save(self, entries: dict[str, IndexedFile]) -> None:
        """Save the catalog and show it in `snapshot`. Call this after the writer's commit.

        It raises `Damaged` if the cache was deleted during the write. tantivy then starts an empty index without a
        word, and a catalog that sealed it would list notes that no search finds.
        """
        try:
            seal = fulltext.seal_of(self._segments)
        except FileNotFoundError as error:
            raise Damaged(str(error)) from error
        reader = SectionReader(self._open())
        if reader.size != sum(len(entry.sections) for entry in entries.values()):
            raise Damaged("it does not hold the sections that were written to it")
        updated = catalog.catalog_of(entries, seal)
        catalog.save_catalog(self._catalog_file, updated)
        with self._loading:
            self.snapshot = Snapshot(bundle=self._bundle, catalog=updated, reader=reader, decoded=entries)
            self.version = self.saved_version()

    def discard(self) -> None:
        """Delete the index, and start again with an empty one."""
        import shutil

        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds the notes' text
        self._segments.mkdir(exist_ok=True)
        (self.folder / ROOT_FILE).write_bytes(os.fsencode(self._bundle.root))
        self.writer().commit()
        self.save({})

    def copy_to(self, folder: Path) -> None:
        """Copy the index, which spares another store reading every note.

        A copy that goes wrong has a broken seal, and is rebuilt.
        """
        import shutil

        with suppress(OSError):
            folder.mkdir(0o700)
            (folder / "tantivy").mkdir()
            for file in [self._catalog_file, self.folder / ROOT_FILE, *self._segments.iterdir()]:
                copy = folder / file.relative_to(self.folder)
                shutil.copy2(file, copy)
                copy.chmod(0o600)

    def _open(self) -> tantivy.Index:
        """Open tantivy's files, or raise `Damaged` if tantivy's own lock is stuck.

        Readers take that lock for a moment and would wait for it without end, so it is tried here first.
        """
        try:
            with suppress(OSError), locks.lock(self._segments / ".tantivy-meta.lock", _META_LOCK_SECONDS):
                pass
        except Refusal as refusal:
            raise Damaged(refusal.message) from None
        return open_index(self._segments)

    def _is_sealed(self, saved: Catalog) -> bool:
        """Whether tantivy's files are as they were when the catalog was saved."""
        return saved.seal.items() <= fulltext.seal_of(self._segments).items()
