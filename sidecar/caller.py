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
"""Where one worker thread gets its next piece of work."""
_idle_inboxes: list[Inbox] = []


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
    """Make `caller` the current caller of this thread while the block runs."""
    token = current_caller.set(caller)
    try:
        yield
    finally:
        current_caller.reset(token)


def run_with_timeout(seconds: float, work: Callable[[], T], caller: Caller = NOBODY) -> T:
    """Return what `work` returns, or raise TimeoutError when time is up.

    Python cannot stop the thread that does the work, so a late result is dropped.
    """
    outcome: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((work(),))  # in a tuple, to tell a result from an exception that was raised
        except Exception as error:
            outcome.put(error)
        except BaseException as error:  # such as SystemExit, which must not end the waiting thread
            outcome.put(RuntimeError(repr(error)))

    _idle_inbox().put(run)
    deadline = time.monotonic() + seconds
    while True:
        seconds_left = max(deadline - time.monotonic(), 0)
        try:
            result = outcome.get(timeout=min(seconds_left, _CANCEL_CHECK_INTERVAL))
            break
        except queue.Empty:
            caller.checkpoint()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"it gave no answer within {seconds:g} s") from None
    if isinstance(result, BaseException):
        raise result
    return result[0]


def _idle_inbox() -> Inbox:
    """Return the inbox of a worker thread that has nothing to do, starting one if need be.

    Threads are kept, or each prompt would pay to start one. Unlike an executor's, a stuck one delays no exit.
    """
    with suppress(IndexError):
        return _idle_inboxes.pop()
    inbox = Inbox()

    def serve() -> None:
        while True:
            work = inbox.get()
            work()
            _idle_inboxes.append(inbox)

    threading.Thread(target=serve, name="deadline", daemon=True).start()
    return inbox
