"""Everything that ends the process, gathered in one place for the main thread to wait on."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

TICK = 0.5  # seconds between looks at the parent


class Ending(NamedTuple):
    """How the process is to exit."""

    status: int
    awaits_replies: bool  # whether the client may still want the replies that it is owed


class Lifetime:
    """Tells a server's main thread when to exit: on a signal, on its parent's death, or when a door says so."""

    def __init__(self) -> None:
        self._endings: SimpleQueue[Ending] = SimpleQueue()  # unlike a lock, safe in a signal handler
        self._parent = os.getppid()
        self._watched: list[int] = []
        self.watch(self._parent)  # Windows does not give an orphan a new parent
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if number := getattr(signal, name, None):
                signal.signal(number, lambda number, _: self.end(128 + number))

    def watch(self, pid: int) -> None:
        """End when the process `pid` does. One that cannot be seen is in another pid namespace, and is not watched."""
        is_valid = 0 < pid < 2**31
        if is_valid and _is_running(pid):
            self._watched.append(pid)

    def end(self, status: int = 0, *, awaits_replies: bool = False) -> None:
        """Tell the main thread to exit. Any thread or signal handler may call this."""
        self._endings.put(Ending(status=status, awaits_replies=awaits_replies))

    def wait(self, each_tick: Callable[[], None]) -> Ending:
        """Block until the process should exit, and return how. Meanwhile `each_tick` is called every `TICK`."""
        while self._are_watched_processes_running():
            with suppress(Empty):
                return self._endings.get(timeout=TICK)
            each_tick()
        return Ending(status=0, awaits_replies=False)

    def _are_watched_processes_running(self) -> bool:
        is_orphan = os.getppid() != self._parent
        return not is_orphan and all(_is_running(pid) for pid in self._watched)


if sys.platform == "win32":
    import _winapi

    def _is_running(pid: int) -> bool:
        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError as error:
            return isinstance(error, PermissionError)
        try:
            return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(process)

else:

    def _is_running(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return True
