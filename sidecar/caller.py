"""Long-running work and whoever started it: progress, cancellation, questions and time limits."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

_CANCEL_CHECK_INTERVAL = 0.1
T = TypeVar("T")

Inbox = queue.SimpleQueue[Callable[[], None]]
_idle: list[Inbox] = []


class Caller:
    """A caller that shows nothing, never cancels and cannot be asked. Doors override what they support."""

    def progress(self, title: str, done: int, total: int) -> None:
        """Report a step of the work named `title`. It is over when `done` reaches `total`."""

    def checkpoint(self) -> None:
        """Raise `Cancelled` if the caller has given up. Call it only where stopping loses nothing."""

    def waiting(self, message: str) -> None:
        """Tell the person why nothing seems to happen."""

    def confirm(self, question: str, timeout: float) -> bool | None:
        """Ask the person yes or no. None means that no answer came within `timeout` seconds."""
        return None


NOBODY = Caller()
current_caller = ContextVar("current_caller", default=NOBODY)
"""Whom this thread works for. A wait for a lock can begin anywhere, and reports to this caller."""


@contextmanager
def working_for(caller: Caller) -> Iterator[None]:
    token = current_caller.set(caller)
    try:
        yield
    finally:
        current_caller.reset(token)


def run_with_timeout(seconds: float, work: Callable[[], T], caller: Caller = NOBODY) -> T:
    """Raises TimeoutError when time is up. Python cannot stop the thread, so its late result is dropped."""
    outcome: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((work(),))
        except BaseException as error:
            outcome.put(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    _idle_thread().put(run)
    end = time.monotonic() + seconds
    while True:
        try:
            result = outcome.get(timeout=max(min(end - time.monotonic(), _CANCEL_CHECK_INTERVAL), 0))
            break
        except queue.Empty:
            caller.checkpoint()
            if time.monotonic() >= end:
                raise TimeoutError(f"it gave no answer within {seconds:g} s") from None
    if isinstance(result, BaseException):
        raise result
    return result[0]


def _idle_thread() -> Inbox:
    """Threads are kept, or each prompt would pay to start one. Unlike an executor's, a stuck one delays no exit."""
    with suppress(IndexError):
        return _idle.pop()
    inbox = Inbox()

    def serve() -> None:
        while True:
            inbox.get()()
            _idle.append(inbox)

    threading.Thread(target=serve, name="deadline", daemon=True).start()
    return inbox
