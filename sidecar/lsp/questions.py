"""Requests from the server to the client."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import UNSET

from sidecar.lsp.envelope import Envelope


class Declined(Exception):
    """The client answered with an error."""


class Questions:
    def __init__(self, send: Callable[[dict[str, object]], None]) -> None:
        self._send = send
        self._numbers = itertools.count(1)
        self._open: dict[object, Future[Any]] = {}

    def ask(self, method: str, params: object) -> Future[Any]:
        """The client's result, as builtins. Cancelling the future withdraws the question."""
        question_id = f"sidecar-{next(self._numbers)}"
        answer = self._open[question_id] = Future()
        answer.add_done_callback(partial(self._forget, question_id))
        self._send({"id": question_id, "method": method, "params": params})
        return answer

    def settle(self, message: Envelope) -> bool:
        """Take `message` if it is a response, even a late one."""
        if message.method is not UNSET:
            return False
        if (answer := self._open.get(message.reply_id)) is None:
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
