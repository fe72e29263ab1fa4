"""Background work that costs next to nothing until there is some to do.

Each chore sleeps in a thread of its own. One more thread looks at their signs, which are cheap to read, and wakes
a chore when its signs change.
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

_PULSE = 0.5
_AFTERGLOW = 2.0
"""Seconds for which a change goes on waking its chore: a file's time can show a write before a reader can see it."""
_LONGEST_SLEEP = 60.0
"""In case the signs miss something."""
_LONGEST_BACKOFF = 30.0


def stamps(paths: Iterable[Path]) -> list[Stamp | None]:
    """Signs that change when any of these files is made, written or removed."""
    found: list[Stamp | None] = []
    for path in paths:
        try:
            found.append(stamp_of(os.stat(path)))
        except (OSError, ValueError):
            found.append(None)
    return found


class Chore:
    def __init__(
        self, name: str, work: Callable[[], None], signs: Callable[[], object], until: threading.Event
    ) -> None:
        self._work, self._signs, self._until = work, signs, until
        self._seen: object = None
        self._changed_at = self._woken_at = -math.inf
        self._due = threading.Event()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def wake(self) -> None:
        self._due.set()

    def glance(self, now: float) -> bool:
        """Wake the chore if it may have work. False once it is over."""
        if self._until.is_set():
            self.wake()
            return False
        if (signs := self._signs()) != self._seen:
            self._seen, self._changed_at = signs, now
        if now < self._changed_at + _AFTERGLOW or now > self._woken_at + _LONGEST_SLEEP:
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
                backoff = min(2 * backoff + _PULSE, _LONGEST_BACKOFF)
                continue
            backoff = 0
            if not self._until.is_set():
                self._due.wait()


class Chores:
    def __init__(self) -> None:
        self._chores: list[Chore] = []
        self._guard = threading.Lock()

    def add(self, name: str, work: Callable[[], None], signs: Callable[[], object], until: threading.Event) -> Chore:
        """Do `work` now, and again whenever `signs` gives something new. `signs` must neither block nor raise."""
        chore = Chore(name, work, signs, until)
        with self._guard:
            if not self._chores:
                threading.Thread(target=self._pulse, name="pulse", daemon=True).start()
            self._chores.append(chore)
        chore.thread.start()
        return chore

    def _pulse(self) -> None:
        while True:
            time.sleep(_PULSE)
            with self._guard:
                now = time.monotonic()
                self._chores = [chore for chore in self._chores if chore.glance(now)]
                if not self._chores:
                    return
