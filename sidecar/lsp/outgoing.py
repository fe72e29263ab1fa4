"""Everything sent to the client: replies, notifications, questions and progress bars."""

import itertools
import json
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET

from sidecar.errors import Refusal
from sidecar.lsp.messages import Envelope, Id, error_object
from sidecar.lsp.transport import FrameWriter
from sidecar.text import whole

MOST_OPEN_REQUESTS = 10_000
MOST_OPEN_BYTES = 64 * 1024 * 1024
_WAIT_FOR_ROOM = 1.0


class Declined(Exception):
    """The client answered with an error."""


class Questions:
    """Requests from the server to the client that still await their answers."""

    def __init__(self, send: Callable[[dict[str, object]], None]) -> None:
        self._send = send
        self._numbers = itertools.count(1)
        self._open: dict[object, Future[Any]] = {}

    def ask(self, method: str, params: object) -> Future[Any]:
        """Send a request, and return the future of its result. Cancelling the future withdraws the question."""
        question_id = f"sidecar-{next(self._numbers)}"
        answer: Future[Any] = Future()
        self._open[question_id] = answer
        answer.add_done_callback(partial(self._forget, question_id))
        self._send({"id": question_id, "method": method, "params": params})
        return answer

    def settle(self, message: Envelope) -> bool:
        """Take `message` if it is a response, even a late one, and return whether it was."""
        if message.method is not UNSET:
            return False
        answer = self._open.get(message.reply_id)
        if answer is None:
            return message.result is not UNSET or message.error is not UNSET
        with suppress(InvalidStateError):  # withdrawn meanwhile
            if message.error:
                answer.set_exception(Declined(message.error))
            else:  # Lua leaves out a result that is nil
                answer.set_result(None if message.result is UNSET else message.result)
        return True

    def _forget(self, question_id: str, answer: Future[Any]) -> None:
        del self._open[question_id]
        if answer.cancelled():
            self._send({"method": "$/cancelRequest", "params": {"id": question_id}})


class Outgoing:
    """Sends from any thread, and counts the requests that are still owed a reply."""

    def __init__(self, frames: FrameWriter) -> None:
        self.questions = Questions(self.send)
        self._frames = frames
        self._owed = 0
        self._open_bytes = 0
        self._sizes: dict[Id, int] = {}
        self._is_stuck = False
        self._settled = threading.Condition()

    def send(self, message: dict[str, object]) -> None:
        self._frames.send(_encode({"jsonrpc": "2.0", **message}))

    def notify(self, method: str, params: object) -> None:
        """Send a notification, unless the client is not reading."""
        if self._frames.has_room.is_set():
            self.send({"method": method, "params": params})

    def reject(self, request_id: Id | None, error: BaseException) -> None:
        """Answer a message that was never taken on."""
        self.send({"id": request_id, "error": error_object(error)})

    def expect_reply(self, request_id: Id, size: int) -> None:
        """Take on a request. Exactly one `reply` must follow.

        With too many open, it waits for one to end, which stops the reading of more. If none does, it refuses, so
        that a cancellation further on can still be read.
        """
        with self._settled:
            if not self._settled.wait_for(self._has_room, 0 if self._is_stuck else _WAIT_FOR_ROOM):
                self._is_stuck = True
                limits = f"{MOST_OPEN_REQUESTS:,} requests or {MOST_OPEN_BYTES >> 20} MiB"
                raise Refusal("too_large", f"The server already holds its limit of {limits}.", "Wait for replies.")
            self._is_stuck = False
            self._owed += 1
            self._open_bytes += size
            self._sizes[request_id] = self._sizes.get(request_id, 0) + size

    def wait_for_reader(self) -> None:
        """Block while the client leaves too much unread."""
        self._frames.has_room.wait()

    def _has_room(self) -> bool:
        return self._owed < MOST_OPEN_REQUESTS and self._open_bytes < MOST_OPEN_BYTES

    def reply(self, request_id: Id, outcome: object) -> None:
        """Answer with a result, or with the error that an exception stands for."""
        try:
            if isinstance(outcome, BaseException):
                self.reject(request_id, outcome)
            else:
                self.send({"id": request_id, "result": outcome})
        except Exception as unencodable:
            self.reject(request_id, unencodable)
        with self._settled:
            self._owed -= 1
            self._open_bytes -= self._sizes.pop(request_id, 0)
            self._settled.notify_all()

    def await_replies(self, timeout: float) -> None:
        with self._settled:
            self._settled.wait_for(lambda: not self._owed, timeout)

    def flush(self, timeout: float) -> None:
        self._frames.flush(timeout)


def _from_numpy(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


_encoder = msgspec.json.Encoder(enc_hook=_from_numpy)  # writes NaN and infinity as null


def _encode(message: object) -> bytes:
    try:
        return _encoder.encode(message)
    except UnicodeEncodeError:  # Python reads a file name that is not UTF-8 as lone surrogates
        as_text = json.dumps(msgspec.to_builtins(message, enc_hook=_from_numpy), ensure_ascii=False)
        return _encoder.encode(json.loads(whole(as_text)))


class ProgressBar:
    """Sends one `begin`, a `report` for each new percentage and one `end`, once its token may be used."""

    def __init__(self, outgoing: Outgoing, token: int | str, *, granted: bool) -> None:
        self._outgoing = outgoing
        self._token = token
        self._granted = granted
        self._lock = threading.Lock()
        self._step: tuple[str, int, int] | None = None
        self._shown: tuple[str, int] | None = None
        self._ended = False

    @classmethod
    def create(cls, outgoing: Outgoing) -> "ProgressBar":
        """Return a bar with a token of the server's own, and ask the client to agree to that token."""
        bar = cls(outgoing, str(uuid.uuid4()), granted=False)

        def on_answer(answer: Future[Any]) -> None:
            if not answer.cancelled() and not answer.exception():
                bar.grant()

        outgoing.questions.ask("window/workDoneProgress/create", {"token": bar._token}).add_done_callback(on_answer)
        return bar

    def grant(self) -> None:
        """Show what has happened so far, now that the client has agreed to the token."""
        with self._lock:
            self._granted = True
            self._show()
            if self._ended and self._shown:
                self._send(kind="end")

    def step(self, title: str, done: int, total: int) -> None:
        with self._lock:
            self._step = (title, done, total)
            if self._granted and not self._ended:
                self._show()

    def end(self) -> None:
        with self._lock:
            if self._shown and not self._ended:
                self._send(kind="end")
            self._ended = True

    def _show(self) -> None:
        if self._step is None:
            return
        title, done, total = self._step
        percentage = 100 * done // total if done < total else 100
        if not total:  # work of unknown length
            if self._shown is None:
                self._send(kind="begin", title=title)
        elif self._shown is None:
            self._send(kind="begin", title=title, message=f"{done}/{total}", percentage=percentage)
        elif self._shown != (title, percentage):
            self._send(kind="report", message=f"{title}: {done}/{total}", percentage=percentage)
        self._shown = (title, percentage)

    def _send(self, **value: object) -> None:
        self._outgoing.notify("$/progress", {"token": self._token, "value": value})
