"""A long-lived service: it follows its settings and its files for as long as a door keeps it."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sidecar.api.method import Method
from sidecar.api.proposals import QueueChanged
from sidecar.api.service import Service
from sidecar.background import Chore, Chores, stamps
from sidecar.caller import Caller
from sidecar.config import load
from sidecar.errors import Cancelled
from sidecar.index import watcher
from sidecar.record import Record
from sidecar.state import events, proposals


class Listener(Caller):
    """The client, as background work sees it. Any thread may call it."""

    def notify(self, method: str, params: Record) -> None:
        """Send a notification."""

    def warn(self, message: str) -> None:
        """Show the person a warning."""


class _Background(Caller):
    def __init__(self, listener: Listener, stopped: threading.Event) -> None:
        self._listener, self._stopped = listener, stopped

    def progress(self, title: str, done: int, total: int) -> None:
        self._listener.progress(title, done, total)

    def checkpoint(self) -> None:
        if self._stopped.is_set():
            raise Cancelled


class Host:
    def __init__(self, root: Path, options: object, listener: Listener) -> None:
        self._root, self._options, self._listener = root, options, listener
        self._sources = load.fingerprint(root, os.environ)
        self.has_unsaved_edits: Callable[[Path], bool] = lambda file: False
        """A door that knows an editor's buffers replaces this."""
        self.service = self._load()
        self._chores = Chores()
        self._closed = threading.Event()
        self._retired = threading.Event()
        self._watcher: Chore | None = None

    def start(self) -> None:
        self.tend()
        self.chore("settings", self._follow_settings, lambda: stamps(self._settings_files))

    def close(self) -> None:
        self._closed.set()
        self._retired.set()
        if self._watcher:
            self._watcher.thread.join(0.3)
        self.service.database.close()

    def call(self, method: Method, params: Record, caller: Caller) -> Record:
        return self.service.call(method, params, caller)

    def chore(self, name: str, work: Callable[[], None], signs: Callable[[], object]) -> Chore:
        """Background work that outlives a change of settings."""
        return self._chores.add(name, work, signs, self._closed)

    def tend(self) -> None:
        """Start the current service's background work, which runs until that service is retired."""
        service, library = self.service, self.service.library
        caller = _Background(self._listener, self._retired)
        for warning in service.warnings():
            self._listener.warn(warning)
        if not library.indexes:
            return

        def watch() -> None:
            watcher.follow(list(library.indexes.values()), caller, retired)

        def embed() -> None:
            library.load_weights()
            if all(index.scanned for index in library.indexes.values()):
                library.embed(caller)

        def follow_cues() -> None:
            for index in library.indexes.values():
                index.follow_cue_file(caller)

        def announce() -> None:
            if change := queue_watch.poll():
                self._listener.notify("proposal/didChange", change)

        retired, queue_watch = self._retired, QueueWatch(service)
        self._chores.add("queue watch", announce, lambda: stamps(service.database.files), retired)
        # The watcher returns only where it cannot watch, and the clock as its sign makes it poll there.
        self._watcher = self._chores.add("watcher", watch, time.monotonic, retired)
        if cue_files := {bundle.cue_file for bundle in service.bundles if bundle.cue_file}:
            self._chores.add("cue file watch", follow_cues, lambda: stamps(cue_files), retired)
        self._chores.add("embedder", embed, lambda: (library.versions(), stamps(library.vector_files())), retired)

    def _load(self) -> Service:
        config = load.load(self._root, os.environ, self._options)
        self._settings_files = load.files_read(config)
        service = Service(config, has_unsaved_edits=lambda file: self.has_unsaved_edits(file))
        _ = service.queue, service.pipeline  # now, before threads could each make their own
        for index in service.library.indexes.values():
            index.expect_follower()
        return service

    def _follow_settings(self) -> None:
        if (sources := load.fingerprint(self._root, os.environ)) != self._sources:
            self._sources = sources
            self._retired.set()
            self._retired = threading.Event()
            self.service = self._load()
            self.tend()


class QueueWatch:
    def __init__(self, service: Service) -> None:
        self._service, self._since = service, service.timestamp()
        self._seen: int | None = None

    def poll(self) -> QueueChanged | None:
        database, keys = self._service.database, self._service.bundles.by_key
        if not database.exists():
            return None
        with database.read() as db:
            if (newest := events.newest(db)) == self._seen:
                return None
            news = events.find(db, keys, after=self._seen or 0, since=None if self._seen else self._since)
            self._seen = newest
            if any(event.type.startswith(("proposal_", "bundle_")) for event in news):
                return QueueChanged(proposals.count_pending(db, keys))
        return None
