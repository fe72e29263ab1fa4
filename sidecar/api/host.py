"""A long-lived service: it follows its settings and its files for as long as a door keeps it."""

import gc
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from sidecar import pruning
from sidecar.api.service import Service
from sidecar.api.table import Method
from sidecar.api.watches import QueueWatch, StalenessWatch, StateWatch
from sidecar.background import BackgroundJob, BackgroundJobs, stamps
from sidecar.caller import Caller
from sidecar.config import load
from sidecar.errors import Cancelled
from sidecar.index import watcher
from sidecar.record import Record
from sidecar.state import faults

_FIRST_SCAN_TIMEOUT = 2.0


class Listener(Caller):
    """The client, as background work sees it. Any thread may call it."""

    has_views = False
    """It shows the state of things in views of its own, and wants to hear when that changes."""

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
    """Keeps a `Service` for a server: it indexes in the background, and swaps the service when the settings change.

    A request that is under way finishes on the service that it began with.
    """

    def __init__(self, root: Path, options: object, listener: Listener) -> None:
        self._root, self._options, self._listener = root, options, listener
        self._sources = load.fingerprint(root, os.environ)
        self.has_unsaved_edits: Callable[[Path], bool] = lambda file: False
        """A door that knows an editor's buffers replaces this."""
        self.service = self._load()
        self._jobs = BackgroundJobs()
        self._closed = threading.Event()
        self._retired = threading.Event()
        self._watcher: BackgroundJob | None = None

    def start(self) -> None:
        self.start_background()
        self._jobs.add("settings", self._follow_settings, lambda: stamps(self._settings_files), self._closed)

    def close(self) -> None:
        self._closed.set()
        self._retired.set()
        if self._watcher:
            self._watcher.thread.join(0.3)
        self.service.state.close()
        for index in self.service.library.indexes.values():
            index.close()

    def call(self, method: Method, params: Record, caller: Caller) -> Record:
        return method.call(self.service, params, caller)

    def start_background(self) -> None:
        """Start the current service's background work, which runs until that service is retired."""
        service, library = self.service, self.service.library
        caller = _Background(self._listener, self._retired)
        has_views = self._listener.has_views
        for problem in service.problems():
            is_shown_in_a_view = has_views and problem.awaits_trust
            if not is_shown_in_a_view:
                self._listener.warn(problem.text)
        if has_views:
            self._announce(
                "sidecar/didChange", StateWatch(service), lambda: (library.versions(), service.state.signal())
            )
        if not library.indexes:
            return

        def watch() -> None:
            watcher.follow(list(library.indexes.values()), caller, retired, report)

        def report(source: str, cause: str | None, error: BaseException | None) -> None:
            """A fault that lasts is recorded once."""
            if reported.get(source, "") != cause:
                reported[source] = cause
                if cause:
                    faults.record(service.config.places, source, cause, error)
                else:
                    faults.clear(service.config.places, source)

        def prune() -> None:
            if all(index.scanned for index in library.indexes.values()):
                pruning.prune_if_due(service.config.places, service.state)

        def embed() -> None:
            _ = service.pipeline  # so that the first prompt need not import it
            library.load_weights()
            if all(index.scanned for index in library.indexes.values()):
                library.semantic.embed(library.snapshots(), caller)

        def follow_cues() -> None:
            for index in library.indexes.values():
                index.follow_cue_file(caller)

        reported: dict[str, str | None] = {}
        self._jobs.add("pruning", prune, lambda: [index.scanned for index in library.indexes.values()], self._retired)
        retired = self._retired
        self._jobs.add("action list", service.publish_actions, library.versions, retired)
        self._announce("proposal/didChange", QueueWatch(service), service.state.signal)
        self._announce("proposal/didChange", StalenessWatch(service), library.versions)
        for listen in service.state.queue.listeners(until=retired):
            self._jobs.add("queue listener", listen, lambda: time.monotonic() // 2, retired)
        # The watcher returns only where it cannot watch, and is then started again at each poll.
        self._watcher = self._jobs.add("watcher", watch, time.monotonic, retired)
        if cue_files := {bundle.cue_file for bundle in service.bundles if bundle.cue_file}:
            self._jobs.add("cue file watch", follow_cues, lambda: stamps(cue_files), retired)
        self._jobs.add(
            "embedder", embed, lambda: (library.versions(), stamps(library.semantic.vector_files())), retired
        )

    def _announce(
        self, method: str, watch: QueueWatch | StalenessWatch | StateWatch, signal: Callable[[], object]
    ) -> None:
        def work() -> None:
            if news := watch.poll():
                self._listener.notify(method, news)

        self._jobs.add(type(watch).__name__, work, signal, self._retired)

    def _load(self) -> Service:
        config = load.load(self._root, os.environ, self._options)
        self._settings_files = load.files_read(config)
        service = Service(config, has_unsaved_edits=lambda file: self.has_unsaved_edits(file))
        for index in service.library.indexes.values():
            index.expect_scan(by=time.monotonic() + _FIRST_SCAN_TIMEOUT)
        return service

    def _follow_settings(self) -> None:
        if (sources := load.fingerprint(self._root, os.environ)) != self._sources:
            self._sources = sources
            self._retired.set()
            self._retired = threading.Event()
            self.service = self._load()
            self.start_background()
            gc.collect()  # earlier services, whose indexes and vectors hang in reference cycles
