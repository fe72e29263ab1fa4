"""Requests for the method table: their order, their threads, their cancellation, and how they reach the client."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from sidecar.api.host import Host, Listener
from sidecar.api.params import unknown_argument_warnings
from sidecar.api.table import Method
from sidecar.background import BackgroundJobs
from sidecar.caller import Caller
from sidecar.errors import Cancelled
from sidecar.lsp.folders import Folders
from sidecar.lsp.handshake import Handshake
from sidecar.lsp.messages import Envelope, Id, decode_params, plain_params
from sidecar.lsp.outgoing import Declined, Outgoing, ProgressBar
from sidecar.record import Record

QUICK_THREADS = 16  # more than there are cores, since a call may wait for a person
SLOW_THREADS = 4
WRITE_THREADS = 8


_WARNING = 2  # a MessageType
_ACTIONS = [{"title": "Allow"}, {"title": "Deny"}]


_SLOW = 1.0
"""Seconds after which a call shows progress, though its client did not ask for it."""


class _Common(Record):
    """What any call may have among its params."""

    work_done_token: int | str | None = None
    workspace_folder: str | None = None


@cache
def _known_keys(shape: type[Record]) -> type[_Common]:
    """Return a record that reads the common params, skips those of `shape`, and fails at any other key."""
    skipped = [(name, msgspec.Raw, msgspec.Raw()) for name in shape.__struct_fields__]
    keys = dict(zip(shape.__struct_fields__, shape.__struct_encode_fields__, strict=True))
    keys |= zip(_Common.__struct_fields__, _Common.__struct_encode_fields__, strict=True)
    record = msgspec.defstruct("KnownKeys", skipped, bases=(_Common,), rename=keys, forbid_unknown_fields=True)
    return cast(type[_Common], record)


def _common_params(raw: msgspec.Raw, method: Method) -> tuple[_Common, list[str]]:
    """Return what any call may have among its params, and warnings of the keys that its method does not know."""
    known = _known_keys(method.params)
    try:
        return msgspec.json.decode(raw or b"{}", type=known), []
    except msgspec.ValidationError:
        warnings = unknown_argument_warnings(plain_params(raw), known.__struct_encode_fields__)
        return decode_params(raw, _Common), warnings


def _with_warnings(result: Any, warnings: list[str]) -> object:
    """Return a method's result with these warnings before its own, if it is of a kind that carries warnings."""
    if warnings and hasattr(result, "warnings"):
        return replace(result, warnings=[*warnings, *result.warnings])
    return result


class RequestCaller(Caller):
    """How a running method reaches the client that sent its request."""

    def __init__(self, outgoing: Outgoing, progress_token: int | str | None) -> None:
        self._outgoing = outgoing
        self._cancelled = False
        self._question: Future[Any] | None = None
        self._bar = None
        self._is_over = False
        self._finishing = threading.Lock()
        if progress_token is not None:
            self._bar = ProgressBar(outgoing, progress_token, granted=True)

    def progress(self, title: str, done: int, total: int) -> None:
        # A token serves once, so the bar stays open for the request's next piece of work.
        if self._bar:
            self._bar.step(title, done, total)

    def waiting(self, message: str) -> None:
        self._outgoing.notify("window/showMessage", {"type": _WARNING, "message": message})

    def checkpoint(self) -> None:
        if self._cancelled:
            raise Cancelled

    def confirm(self, question: str, timeout: float) -> bool | None:
        params = {"type": _WARNING, "message": question, "actions": _ACTIONS}
        asked = self._outgoing.questions.ask("window/showMessageRequest", params)
        self._question = asked
        try:
            match asked.result(0 if self._cancelled else timeout):
                case {"title": "Allow" | "Deny" as choice}:
                    return bool(choice == "Allow")
        except (TimeoutError, CancelledError, Declined):
            asked.cancel()
        return None

    def cancel(self) -> None:
        self._cancelled = True
        if self._question:
            self._question.cancel()

    def show_as_slow(self, title: str) -> None:
        with self._finishing:
            if not (self._bar or self._is_over):
                self._bar = ProgressBar.create(self._outgoing)
                self._bar.step(title, 0, 0)

    def finish(self) -> None:
        with self._finishing:
            self._is_over = True
            if self._bar:
                self._bar.end()


@dataclass(slots=True)
class _Call:
    """A request for a method, from its arrival until its reply."""

    id: Id
    method: Method
    params: Record
    caller: RequestCaller
    session: str | None
    host: Host
    warnings: list[str]
    started: float = field(default_factory=time.monotonic)
    _claim: threading.Lock = field(default_factory=threading.Lock)

    def claim(self) -> bool:
        """Return True to the first who asks: the thread that runs the call, or a cancellation that comes sooner."""
        return self._claim.acquire(blocking=False)


class Calls:
    """The calls under way. Those of one session run one at a time, in order of arrival, and others side by side."""

    def __init__(self, folders: Folders, outgoing: Outgoing) -> None:
        self._folders = folders
        self._outgoing = outgoing
        self._urgent = Workers(QUICK_THREADS)
        self._quick = Workers(QUICK_THREADS)
        self._slow = Workers(SLOW_THREADS)
        self._writes = Workers(WRITE_THREADS)
        self._lock = threading.Lock()
        self._open: dict[Id, _Call] = {}
        self._waiting: dict[str, deque[_Call]] = {}  # has a key only while that session has a call under way

    def submit(self, method: Method, request: Envelope) -> None:
        """Start a call, or queue it behind the earlier calls of its session."""
        params = decode_params(request.params, method.params)
        common, warnings = _common_params(request.params, method)
        call = _Call(
            id=request.id,
            method=method,
            params=params,
            caller=RequestCaller(self._outgoing, common.work_done_token),
            session=getattr(params, "session_id", None),
            host=self._folders.named(common.workspace_folder),
            warnings=warnings,
        )
        self._outgoing.expect_reply(call.id, len(request.params))
        with self._lock:
            self._open[call.id] = call
            if call.session is not None:
                if call.session in self._waiting:
                    self._waiting[call.session].append(call)
                    return
                self._waiting[call.session] = deque()
        self._start(call)

    def show_slow_ones(self) -> None:
        """Show a progress bar, from now on, for each call that takes more than a second."""

        def slow_ones() -> list[_Call]:
            with self._lock:
                oldest = islice(self._open.values(), QUICK_THREADS)
                return [call for call in oldest if call.started < time.monotonic() - _SLOW]

        def show() -> None:
            for call in slow_ones():
                call.caller.show_as_slow(f"Sidecar: {call.method.name}")

        BackgroundJobs().add("slow calls", show, lambda: [call.id for call in slow_ones()], threading.Event())

    def cancel(self, request_id: Id) -> None:
        if call := self._open.get(request_id):
            call.caller.cancel()
            if call.claim():
                call.params = Record()  # it stays in a queue until its turn, and may be large
                self._answer(call, Cancelled())

    def cancel_all(self) -> None:
        with self._lock:
            newest_first = list(reversed(self._open))  # so that stopping one does not start the next
        for request_id in newest_first:
            self.cancel(request_id)

    def _start(self, call: _Call) -> None:
        if call.method.urgent:
            workers = self._urgent
        elif call.method.slow:
            workers = self._slow
        elif call.method.writes:
            workers = self._writes
        else:
            workers = self._quick
        workers.submit(partial(self._run, call))

    def _run(self, call: _Call) -> None:
        self._outgoing.wait_for_reader()
        if call.claim():
            try:
                result = call.host.call(call.method, call.params, call.caller)
                self._answer(call, _with_warnings(result, call.warnings))
            except BaseException as error:  # a panic in a Rust extension is no Exception
                self._answer(call, error)
        if call.session is None:
            return
        if successor := self._next_in(call.session):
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


class Workers:
    """Up to `most` threads, started as needed, that take jobs from one queue.

    They do without the event loop, because going through it for each job would cost more than all the rest of a
    request's overhead.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def submit(self, job: Callable[[], None]) -> None:
        """Run `job`, which must not raise."""
        with self._lock:
            self._unfinished += 1
            needs_thread = self._threads < min(self._unfinished, self._most)
            if needs_thread:
                self._threads += 1
        self._jobs.put(job)
        if needs_thread:
            threading.Thread(target=self._work, name="worker", daemon=True).start()

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            job()
            with self._lock:
                self._unfinished -= 1


class ClientListener(Listener):
    """How background work reaches the client."""

    def __init__(self, outgoing: Outgoing, handshake: Handshake, folder: str | None) -> None:
        self.has_views = handshake.has_views
        self._outgoing = outgoing
        self._folder = folder
        self._refreshes_lenses = handshake.refreshes_lenses
        self._shows_progress = handshake.shows_progress
        self._bars: dict[str, ProgressBar] = {}
        self._lock = threading.Lock()

    def progress(self, title: str, done: int, total: int) -> None:
        if not self._shows_progress:
            return
        with self._lock:
            if done < total:
                if title not in self._bars:
                    self._bars[title] = ProgressBar.create(self._outgoing)
                self._bars[title].step(title, done, total)
            elif bar := self._bars.pop(title, None):
                bar.end()

    def notify(self, method: str, params: Record) -> None:
        if self._folder:
            params = replace(params, workspace_folder=self._folder)
        self._outgoing.notify(method, params)
        if self._refreshes_lenses and method == "proposal/didChange":
            self._outgoing.questions.ask("workspace/codeLens/refresh", None)

    def warn(self, message: str) -> None:
        self._outgoing.notify("window/showMessage", {"type": _WARNING, "message": message})
