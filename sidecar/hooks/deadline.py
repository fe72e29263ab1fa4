"""Runs a function for no longer than its caller will wait."""

import queue
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """Raises TimeoutError when time is up. Python cannot stop the thread, so its late result is dropped."""
    outcome: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((work(),))
        except BaseException as error:
            outcome.put(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    threading.Thread(target=run, name="hook", daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError(f"it gave no answer within {seconds:g} s") from None
    if isinstance(result, BaseException):
        raise result
    return result[0]
