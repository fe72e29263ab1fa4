"""Threads for work that blocks."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from anyio import CapacityLimiter, to_thread
from anyio.from_thread import BlockingPortal


class Workers:
    """Up to `most` anyio worker threads, started as needed, that take jobs from one queue.

    A thread stays on the queue between jobs, because going through the event loop for each would
    cost more than all the rest of a request's overhead.
    """

    def __init__(self, portal: BlockingPortal, most: int) -> None:
        self._portal = portal
        self._most = most
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def submit(self, job: Callable[[], None]) -> None:
        """Run `job`, which must not raise. Not for use on the event loop."""
        with self._lock:
            self._unfinished += 1
            short_handed = self._threads < min(self._unfinished, self._most)
            self._threads += short_handed
        self._jobs.put(job)
        if short_handed:
            self._portal.start_task_soon(self._add_thread)

    async def _add_thread(self) -> None:
        await to_thread.run_sync(self._work, limiter=CapacityLimiter(1))

    def _work(self) -> None:
        while True:
            self._jobs.get()()
            with self._lock:
                self._unfinished -= 1
