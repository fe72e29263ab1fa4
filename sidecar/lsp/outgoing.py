"""Messages to the client, always as valid JSON in UTF-8."""

import threading
from typing import Any

import msgspec

from sidecar.lsp.envelope import Id
from sidecar.lsp.failures import error_object
from sidecar.lsp.questions import Questions
from sidecar.lsp.stdio import Outbox
from sidecar.text import whole


class Outgoing:
    """Sends from any thread, and counts the requests that are still owed a reply."""

    def __init__(self, outbox: Outbox) -> None:
        self.questions = Questions(self.send)
        self._outbox = outbox
        self._owed = 0
        self._settled = threading.Condition()

    def send(self, message: dict[str, object]) -> None:
        self._outbox.send(_encode({"jsonrpc": "2.0", **message}))

    def notify(self, method: str, params: object) -> None:
        self.send({"method": method, "params": params})

    def reject(self, request_id: Id | None, error: BaseException) -> None:
        """Answer a message that was never taken on."""
        self.send({"id": request_id, "error": error_object(error)})

    def owe(self) -> None:
        """Take on a request. Exactly one `reply` must follow."""
        with self._settled:
            self._owed += 1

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
            self._settled.notify_all()

    def await_replies(self, timeout: float) -> None:
        with self._settled:
            self._settled.wait_for(lambda: not self._owed, timeout)

    def flush(self, timeout: float) -> None:
        self._outbox.flush(timeout)


def _from_numpy(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


_encoder = msgspec.json.Encoder(enc_hook=_from_numpy)  # writes NaN and infinity as null


def _encode(message: object) -> bytes:
    try:
        return _encoder.encode(message)
    except UnicodeEncodeError:  # Python reads a file name that is not UTF-8 as lone surrogates
        return _encoder.encode(_without_surrogates(msgspec.to_builtins(message, enc_hook=_from_numpy)))


def _without_surrogates(value: object) -> object:
    match value:
        case str():
            return whole(value)
        case list() | tuple():
            return [_without_surrogates(item) for item in value]
        case dict():
            return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return value
