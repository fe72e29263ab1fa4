"""Background work that costs next to nothing until there is some to do.

Each job sleeps in a thread of its own, and has a signal: a value that is cheap to read, such as a file's time.
One more thread polls the signals, and wakes a job when its signal changes.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from sidecar.errors import Cancelled
from sidecar.files import Stamp, stamp_of

_log = logging.getLogger(__name__)

_POLL_INTERVAL = 0.5
_SETTLING_TIME = 2.0
"""Seconds for which a change goes on waking its job: a file's time can show a write before a reader can see it."""
_LONGEST_SLEEP = 60.0
"""Seconds after which a job is woken anyway, in case its signal misses something."""
_LONGEST_BACKOFF = 30.0


def stamps(paths: Iterable[Path]) -> list[Stamp | None]:
    """Return a signal that changes when any of these files is made, written or removed."""
    found: list[Stamp | None] = []
    for path in paths:
        try:
            found.append(stamp_of(os.stat(path)))
        except (OSError, ValueError):
            found.append(None)
    return found


class BackgroundJob:
    """One piece of background work with its own thread. A failure is logged and tried again, with a growing pause."""

    def __init__(
        self, name: str, work: Callable[[], None], signal: Callable[[], object], until: threading.Event
    ) -> None:
        self._work = work
        self._signal = signal
        self._until = until
        self._last_signal: object = None
        self._changed_at = -math.inf
        self._woken_at = -math.inf
        self._due = threading.Event()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def wake(self) -> None:
        self._due.set()

    def poll(self, now: float) -> bool:
        """Wake the job if it may have work, and return whether it is still running."""
        if self._until.is_set():
            self.wake()
            return False
        signal = self._signal()
        if signal != self._last_signal:
            self._last_signal = signal
            self._changed_at = now
        has_just_changed = now < self._changed_at + _SETTLING_TIME
        has_slept_too_long = now > self._woken_at + _LONGEST_SLEEP
        if has_just_changed or has_slept_too_long:
            self._woken_at = now
            self.wake()
        return True

    def _run(self) -> None:
        backoff = 0.0
        while not self._until.wait(backoff):
            self._due.clear()
            try:
                self._work()
            except Cancelled:
                return
            except Exception:
                _log.exception("The %s failed, and will try again", self.thread.name)
                backoff = min(2 * backoff + _POLL_INTERVAL, _LONGEST_BACKOFF)
                continue
            backoff = 0
            if not self._until.is_set():
                self._due.wait()


class BackgroundJobs:
    """A host's background jobs, and the one thread that polls their signals. That thread ends with the last job."""

    def __init__(self) -> None:
        self._jobs: list[BackgroundJob] = []
        self._lock = threading.Lock()

    def add(
        self, name: str, work: Callable[[], None], signal: Callable[[], object], until: threading.Event
    ) -> BackgroundJob:
        """Do `work` now, and again whenever `signal` gives something new. `signal` must neither block nor raise."""
        job = BackgroundJob(name, work, signal, until)
        with self._lock:
            if not self._jobs:
                threading.Thread(target=self._poll_all, name="pulse", daemon=True).start()
            self._jobs.append(job)
        job.thread.start()
        return job

    def _poll_all(self) -> None:
        while True:
            time.sleep(_POLL_INTERVAL)
            with self._lock:
                now = time.monotonic()
                self._jobs = [job for job in self._jobs if job.poll(now)]
                if not self._jobs:
                    return
