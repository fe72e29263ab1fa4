"""Locks between processes. A wait for one says whom it waits for, can be cancelled, and ends."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar.caller import current_caller
from sidecar.errors import Refusal

LONGEST_WAIT = 120.0
STEP = 0.1
"""Seconds between looks at whether the caller has cancelled."""
_SILENT_WAIT = 1.0
"""Seconds after which the caller is told what it waits for."""
_PID_OFFSET = 1 if sys.platform == "win32" else 0
"""Where a lock's file has its holder's id. Windows lets no other process read the first byte, which is locked."""


class Wait:
    """One wait for a file that another process holds. Call `check` after each try that fails."""

    def __init__(self, file: Path, timeout: float, holder: Callable[[], int | None]) -> None:
        self._file = file
        self._timeout = timeout
        self._find_holder = holder
        self._started = time.monotonic()
        self._has_told_caller = False

    def check(self) -> None:
        """Raise `Cancelled` if the caller has given up, or a `locked` refusal once time is up."""
        waited = time.monotonic() - self._started
        caller = current_caller.get()
        if waited >= self._timeout:
            raise Refusal(
                "locked", f"{self._file} is held by {self._describe_holder()}.", "Try again when it has finished."
            )
        caller.checkpoint()
        if waited >= _SILENT_WAIT and not self._has_told_caller:
            self._has_told_caller = True
            caller.waiting(f"Waiting for {self._describe_holder()}, which holds {self._file}.")

    def _describe_holder(self) -> str:
        pid = self._find_holder()
        if not pid:
            return "another process"
        try:
            status = Path(f"/proc/{pid}/stat").read_text()  # such as: 4021 (name) S ...
        except OSError:
            return f"process {pid}"
        after_pid = status.partition("(")[2]
        name, _, after_name = after_pid.rpartition(") ")
        is_stopped = after_name[:1] in "Tt"
        return f"process {pid} ({name}, stopped)" if is_stopped else f"process {pid} ({name})"


@contextmanager
def lock(path: Path, timeout: float = LONGEST_WAIT) -> Iterator[None]:
    """Exclude other processes and threads. The system frees the lock if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _try_lock(descriptor):
            wait = Wait(path, timeout, lambda: holder_of(path) or _pid_written_in(path))
            wait.check()
            _wait_for_lock(descriptor, wait)
        with suppress(OSError):  # a full disk costs only the name
            os.write(descriptor, b" " * _PID_OFFSET + b"%-10d" % os.getpid())
        yield
    finally:
        os.close(descriptor)


def holder_of(path: Path) -> int | None:
    """Return the process that has a write lock on a file, on a system that lists its locks as Linux does."""
    if sys.platform != "linux":
        return None
    with suppress(OSError):
        write_lock = rf"(?m)^\d+: \w+ +\w+ +WRITE +(\d+) +\w+:\w+:{path.stat().st_ino} "
        if found := re.search(write_lock, Path("/proc/locks").read_text()):
            return int(found[1])
    return None


def _pid_written_in(path: Path) -> int | None:
    """Return the process that last took the lock, which wrote its id into the file."""
    with suppress(OSError, ValueError), open(path, "rb", buffering=0) as stream:
        stream.seek(_PID_OFFSET)
        return int(stream.read())
    return None


if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> bool:
        with suppress(PermissionError):
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        return False

    def _wait_for_lock(descriptor: int, wait: Wait) -> None:
        while not _try_lock(descriptor):
            wait.check()
            time.sleep(0.01)

else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _wait_for_lock(descriptor: int, wait: Wait) -> None:
        """Wait for the lock in the kernel, since polling can starve a writer for seconds.

        Another thread does the blocking, on a copy of the descriptor. If the wait is given up, that copy is the last,
        and closing it frees the lock as soon as it is won.
        """
        copy = os.dup(descriptor)
        won = threading.Event()

        def block() -> None:
            try:
                fcntl.flock(copy, fcntl.LOCK_EX)
            finally:
                os.close(copy)
            won.set()

        threading.Thread(target=block, name="lock", daemon=True).start()
        while not won.wait(STEP):
            wait.check()
