"""Runs a function for no longer than its caller will wait."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from sidecar.caller import NOBODY, Caller

_GLANCE = 0.1
T = TypeVar("T")

Inbox = queue.SimpleQueue[Callable[[], None]]
_idle: list[Inbox] = []


def within(seconds: float, work: Callable[[], T], caller: Caller = NOBODY) -> T:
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
            result = outcome.get(timeout=max(min(end - time.monotonic(), _GLANCE), 0))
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
