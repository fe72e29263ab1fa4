"""Requests for the method table: their order, their threads and their cancellation."""

import threading
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from anyio.from_thread import BlockingPortal

from sidecar.api.host import Host
from sidecar.api.method import Method
from sidecar.errors import Cancelled
from sidecar.lsp.callers import RequestCaller
from sidecar.lsp.envelope import Envelope, Id
from sidecar.lsp.outgoing import Outgoing
from sidecar.lsp.params import decode_params
from sidecar.lsp.workers import Workers
from sidecar.record import Record

QUICK_THREADS = 16  # more than there are cores, since a call may wait for a lock or for a person
SLOW_THREADS = 4


class _Progress(Record):
    work_done_token: int | str | None = None


@dataclass(slots=True)
class _Call:
    id: Id
    method: Method
    params: Record
    caller: RequestCaller
    session: str | None
    _claim: threading.Lock = field(default_factory=threading.Lock)

    def claim(self) -> bool:
        """True once: for the thread that runs the call, or for a cancellation that comes sooner."""
        return self._claim.acquire(blocking=False)


class Calls:
    """Calls of one session run one at a time, in order of arrival. All others run side by side."""

    def __init__(self, host: Host, outgoing: Outgoing, portal: BlockingPortal) -> None:
        self._host = host
        self._outgoing = outgoing
        self._quick = Workers(portal, QUICK_THREADS)
        self._slow = Workers(portal, SLOW_THREADS)
        self._lock = threading.Lock()
        self._open: dict[Id, _Call] = {}
        self._waiting: dict[str, deque[_Call]] = {}  # has a key only while that session has a call under way

    def submit(self, method: Method, request: Envelope) -> None:
        params = decode_params(request.params, method.params)
        caller = RequestCaller(self._outgoing, decode_params(request.params, _Progress).work_done_token)
        call = _Call(request.id, method, params, caller, getattr(params, "session_id", None))
        self._outgoing.owe()
        with self._lock:
            self._open[call.id] = call
            if call.session is not None:
                if call.session in self._waiting:
                    self._waiting[call.session].append(call)
                    return
                self._waiting[call.session] = deque()
        self._start(call)

    def cancel(self, request_id: Id) -> None:
        if call := self._open.get(request_id):
            call.caller.cancel()
            if call.claim():
                self._answer(call, Cancelled())

    def cancel_all(self) -> None:
        with self._lock:
            newest_first = list(reversed(self._open))  # so that stopping one does not start the next
        for request_id in newest_first:
            self.cancel(request_id)

    def _start(self, call: _Call) -> None:
        (self._slow if call.method.slow else self._quick).submit(partial(self._run, call))

    def _run(self, call: _Call) -> None:
        if call.claim():
            try:
                self._answer(call, self._host.call(call.method, call.params, call.caller))
            except BaseException as error:  # a panic in a Rust extension is no Exception
                self._answer(call, error)
        if call.session is not None and (successor := self._next_in(call.session)):
            self._start(successor)

    def _answer(self, call: _Call, outcome: object) -> None:
        with self._lock:
            self._open.pop(call.id, None)
        call.caller.finish()
        self._outgoing.reply(call.id, outcome)

    def _next_in(self, session: str) -> _Call | None:
        with self._lock:
            if self._waiting[session]:
                return self._waiting[session].popleft()
            del self._waiting[session]
            return None
