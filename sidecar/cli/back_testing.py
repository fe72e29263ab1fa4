"""Runs the back-tests of a review on another thread, so that the person waits for none."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from sidecar.api import brief, impact
from sidecar.api.brief import Fact
from sidecar.api.proposals import Proposal
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.caller import Caller
from sidecar.errors import Cancelled
from sidecar.learn.back_tests import Verdict

_GIVING_WAY_SECONDS = 0.05
T = TypeVar("T")


class BackTester(Caller):
    """Back-tests the proposal on the screen, and then those that are still to come."""

    def __init__(self, service: Service, pending: list[Proposal]) -> None:
        self._service = service
        self._pool = ThreadPoolExecutor(1)
        self._queued: list[Future[list[Fact]] | Future[None]] = []
        self._verdicts: dict[str, Verdict | None] = {proposal.id: proposal.verdict for proposal in pending}
        self._tested: set[str] = set()
        self._is_closed = False
        self._person_is_reading = threading.Event()

    def start(self, shown: Proposal, upcoming: list[Proposal]) -> Future[list[Fact]]:
        """Return the facts of the shown proposal's back-test, which goes before any other that has not begun."""
        for future in self._queued:
            future.cancel()
        facts = self._submit(partial(self._facts, shown.id))
        untested = [proposal.id for proposal in upcoming if proposal.id not in self._tested]
        self._queued = [facts, *(self._submit(partial(self._find_verdict, id)) for id in untested)]
        return facts

    def is_too_broad(self, proposal: Proposal) -> bool:
        """Whether a proposal is known to be too broad."""
        return self._verdicts[proposal.id] == "too broad"

    @contextmanager
    def at_full_speed(self) -> Iterator[None]:
        """Let the work run freely. At other times it gives way, since Python runs one thread at a time."""
        self._person_is_reading.set()
        try:
            yield
        finally:
            self._person_is_reading.clear()

    def close(self) -> None:
        self._is_closed = True
        self._person_is_reading.set()
        self._pool.shutdown(cancel_futures=True)

    def checkpoint(self) -> None:
        self._person_is_reading.wait(_GIVING_WAY_SECONDS)
        if self._is_closed:
            raise Cancelled

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        return self._pool.submit(METHODS["proposal/brief"].perform, self._service, work, self)

    def _facts(self, id: str) -> list[Fact]:
        return brief.replay_facts(self._service, self._service.queue.pick(id), self)

    def _find_verdict(self, id: str) -> None:
        self._tested.add(id)
        result = impact.recent_back_test(self._service, self._service.queue.pick(id), self)
        self._verdicts[id] = result.verdict if result else None
