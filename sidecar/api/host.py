"""A long-lived service: it follows its settings and its files for as long as a door keeps it."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

from sidecar.api.method import Method
from sidecar.api.queue_watch import QueueWatch
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import load
from sidecar.errors import Cancelled
from sidecar.index import watcher
from sidecar.record import Record

_log = logging.getLogger(__name__)
_PULSE = 0.5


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
        self._closed = threading.Event()
        self._retired = threading.Event()
        self._watcher: threading.Thread | None = None

    def start(self) -> None:
        self.tend()
        self._every_pulse("settings", self._follow_settings, self._closed)

    def close(self) -> None:
        self._closed.set()
        self._retired.set()
        if self._watcher:
            self._watcher.join(0.3)
        self.service.database.close()

    def call(self, method: Method, params: Record, caller: Caller) -> Record:
        return self.service.call(method, params, caller)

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

        def announce() -> None:
            if change := queue_watch.poll():
                self._listener.notify("proposal/didChange", change)

        retired, queue_watch = self._retired, QueueWatch(service)
        self._every_pulse("queue watch", announce, retired)
        self._watcher = self._every_pulse("watcher", watch, retired)
        self._every_pulse("embedder", embed, retired)

    def _load(self) -> Service:
        config = load.load(self._root, os.environ, self._options)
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

    @staticmethod
    def _every_pulse(name: str, work: Callable[[], None], stopped: threading.Event) -> threading.Thread:
        def loop() -> None:
            pause = 0.0
            while not stopped.wait(pause):
                try:
                    work()
                    pause = _PULSE
                except Cancelled:
                    return
                except Exception:
                    _log.exception("The %s failed, and will try again", name)
                    pause = min(2 * pause + _PULSE, 30)

        thread = threading.Thread(target=loop, name=name, daemon=True)
        thread.start()
        return thread
