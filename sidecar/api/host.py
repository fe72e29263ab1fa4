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
from sidecar.history.upkeep import Follower
from sidecar.index import watcher
from sidecar.notes import filed_cues
from sidecar.record import Record
from sidecar.state import faults

_FIRST_SCAN_TIMEOUT = 2.0


class Listener(Caller):
    """The client, as background work sees it. Any thread may call it."""

    has_views = False
    """Whether it shows the state of things in views of its own, and wants to hear when that changes."""

    def notify(self, method: str, params: Record) -> None:
        """Send a notification."""

    def warn(self, message: str) -> None:
        """Show the person a warning."""


class _BackgroundCaller(Caller):
    """The caller of background work. It passes progress on to the client, and cancels once `stopped` is set."""

    def __init__(self, listener: Listener, stopped: threading.Event) -> None:
        self._listener = listener
        self._stopped = stopped

    def progress(self, title: str, done: int, total: int) -> None:
        self._listener.progress(title, done, total)

    def checkpoint(self) -> None:
        if self._stopped.is_set():
            raise Cancelled


class _Upkeep:
    """The work that keeps one service up to date. Each public method is run by a background job of its own."""

    def __init__(self, service: Service, listener: Listener, retired: threading.Event) -> None:
        self._service = service
        self._library = service.library
        self._caller = _BackgroundCaller(listener, retired)
        self._retired = retired
        self._reported: dict[str, str | None] = {}

    def watch_notes(self) -> None:
        watcher.follow(list(self._library.indexes.values()), self._caller, self._retired, self._report)

    def follow_cue_files(self) -> None:
        for index in self._library.indexes.values():
            index.follow_cue_file(self._caller)

    def embed(self) -> None:
        _ = self._service.pipeline  # so that the first prompt need not import it
        self._library.load_weights().decode_all()
        if self._is_scanned():
            self._library.semantic.embed(self._library.snapshots(), self._caller)

    def prune(self) -> None:
        if self._is_scanned():
            pruning.prune_if_due(self._service.config, self._service.state)

    def _is_scanned(self) -> bool:
        return all(index.scanned for index in self._library.indexes.values())

    def _report(self, source: str, cause: str | None, error: BaseException | None) -> None:
        """Record a fault of the watcher, or clear it if `cause` is None. A fault that lasts is recorded once."""
        is_already_reported = source in self._reported and self._reported[source] == cause
        if is_already_reported:
            return
        self._reported[source] = cause
        if cause:
            faults.record(self._service.config.places, source, cause, error)
        else:
            faults.clear(self._service.config.places, source)


class Host:
    """Keeps a `Service` for a server: it indexes in the background, and swaps the service when the settings change.

    A request that is under way finishes on the service that it began with.
    """

    def __init__(self, root: Path, options: object, listener: Listener) -> None:
        self._root = root
        self._options = options
        self._listener = listener
        self._fingerprint = load.fingerprint(root, os.environ)
        self.has_unsaved_edits: Callable[[Path], bool] = lambda file: False
        """A door that knows an editor's buffers replaces this."""
        self.service = self._load()
        self._jobs = BackgroundJobs()
        self._closed = threading.Event()
        self._retired = threading.Event()
        self._watcher: BackgroundJob | None = None

    def start(self) -> None:
        """Start the background work, and follow the settings from here on."""
        self.start_background()
        self._jobs.add("settings", self._follow_settings, lambda: stamps(self._settings_files), self._closed)

    def close(self) -> None:
        """Stop the background work, and close the state and the indexes."""
        self._closed.set()
        self._retired.set()
        if self._watcher:
            self._watcher.thread.join(0.3)
        self.service.close()

    def call(self, method: Method, params: Record, caller: Caller) -> Record:
        return method.call(self.service, params, caller)

    def start_background(self) -> None:
        """Start the current service's background work, which runs until that service is retired."""
        service = self.service
        library = service.library
        has_views = self._listener.has_views
        for problem in service.problems():
            is_shown_in_a_view = has_views and problem.awaits_trust
            if not is_shown_in_a_view:
                self._listener.warn(problem.text)
        if has_views:
            watch = StateWatch(service)
            self._announce("sidecar/didChange", watch, watch.signal)
        follower = Follower(service.config, service.state, _BackgroundCaller(Listener(), self._retired))
        self._jobs.add("history sync", follower.work, follower.signal, self._retired)
        if library.indexes:
            self._start_upkeep(service)

    def _start_upkeep(self, service: Service) -> None:
        """Start the jobs that keep a service's indexes, vectors and queue up to date."""
        library = service.library
        retired = self._retired
        upkeep = _Upkeep(service, self._listener, retired)
        self._jobs.add("pruning", upkeep.prune, lambda: [index.scanned for index in library.indexes.values()], retired)
        self._jobs.add("settling", service.settle_writes, lambda: stamps(service.write_marks()), retired)
        self._jobs.add("action list", service.publish_actions, library.versions, retired)
        self._announce("proposal/didChange", QueueWatch(service), service.state.signal)
        self._announce("proposal/didChange", StalenessWatch(service), library.versions)
        for listen in service.state.queue.listeners(until=retired):
            self._jobs.add("queue listener", listen, lambda: time.monotonic() // 2, retired)
        # The watcher returns only where it cannot watch, and is then started again at each poll.
        self._watcher = self._jobs.add("watcher", upkeep.watch_notes, time.monotonic, retired)
        if common_file := next((bundle.cue_file for bundle in service.bundles if bundle.cue_file), None):
            self._jobs.add(
                "cue file watch", upkeep.follow_cue_files, lambda: stamps(filed_cues.all_files(common_file)), retired
            )
        self._jobs.add(
            "embedder", upkeep.embed, lambda: (library.versions(), stamps(library.semantic.vector_files())), retired
        )

    def _announce(
        self, method: str, watch: QueueWatch | StalenessWatch | StateWatch, signal: Callable[[], object]
    ) -> None:
        """Start a job that polls `watch` whenever `signal` changes, and sends its news as the notification `method`."""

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
        """Replace the service if a file of settings, or the trust in one, has changed."""
        fingerprint = load.fingerprint(self._root, os.environ)
        if fingerprint != self._fingerprint:
            self._fingerprint = fingerprint
            self._retired.set()
            self._retired = threading.Event()
            self.service = self._load()
            self.start_background()
            gc.collect()  # earlier services, whose indexes and vectors hang in reference cycles
