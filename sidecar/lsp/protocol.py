"""pygls's dispatch of LSP messages, with its faults corrected. No other module may use pygls's private names."""

import logging
import re
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any

import cattrs
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol
from pygls.workspace import TextDocument

from sidecar.errors import Cancelled, InvalidParams
from sidecar.lsp.messages import INTERNAL_ERROR, Id, RpcError
from sidecar.lsp.outgoing import Outgoing

logger = logging.getLogger(__name__)

# pygls also ends a line at a form feed or U+2028. LSP does not, so every later edit would land on the wrong line.
TextDocument.lines = property(  # type: ignore[method-assign, assignment]
    lambda document: tuple(re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", document.source))
)


class SidecarProtocol(LanguageServerProtocol):
    """Runs the editor features for messages that `Connection` has read, and sends through `Outgoing`.

    The `run_` methods and `cancel` belong on the event loop. The rest may be called from any thread.
    """

    outgoing: Outgoing

    def handles(self, method: str) -> bool:
        return method in self.fm.builtin_features or method in self.fm.features

    def structure(self, value: object, shape: Any) -> Any:
        try:
            return self._converter.structure(value, shape)
        except Exception as error:
            raise InvalidParams("; ".join(cattrs.transform_error(error))) from None

    def structure_params(self, method: str, params: dict[str, Any]) -> Any:
        shape = types.METHOD_TO_TYPES.get(method, (None, None, None))[2]
        return self.structure(params, shape) if shape else params

    def run_request(self, request_id: Id, method: str, params: object) -> None:
        self._ctx_msg_id.set(request_id)
        try:
            self._execute_handler(request_id, self._get_handler(method), partial(self._reply, request_id), (params,))
        except Exception as error:
            self.outgoing.reply(request_id, error)

    def run_notification(self, method: str, params: object) -> None:
        self._handle_notification(method, params)

    def cancel(self, request_id: Id) -> None:
        if future := self._request_futures.get(request_id):
            future.cancel()

    def send_request(
        self,
        method: str,
        params: Any | None = None,
        callback: Callable[[Any], None] | None = None,
        msg_id: Id | None = None,
    ) -> Future[Any]:
        """Send a request as pygls does, except that the id is ours and that cancelling withdraws the request."""
        typed: Future[Any] = Future()

        def on_answer(answer: Future[Any]) -> None:
            with suppress(InvalidStateError):  # withdrawn
                try:
                    result = answer.result()
                    if shape := self.get_result_type(method):
                        result = self.structure({"id": 0, "result": result}, shape).result
                except Exception as error:
                    typed.set_exception(error)
                else:
                    typed.set_result(result)
                    if callback:
                        callback(result)

        answer = self.outgoing.questions.ask(method, self._converter.unstructure(params))
        answer.add_done_callback(on_answer)
        typed.add_done_callback(lambda _: answer.cancel())
        return typed

    def _reply(self, request_id: Id, future: Future[Any]) -> None:
        try:
            outcome = Cancelled() if future.cancelled() else self._converter.unstructure(future.result())
        except JsonRpcException as error:
            outcome = error if error.code == INTERNAL_ERROR else RpcError(error.code, error.message)
        except BaseException as error:
            outcome = error
        self.outgoing.reply(request_id, outcome)

    def _execute_handler(
        self,
        msg_id: Id,
        handler: Callable[..., Any],
        callback: Callable[[Future[Any]], None],
        args: tuple[Any, ...] | None = None,
        kwargs: dict[str, Any] | None = None,
    ) -> None:
        def finish(future: Future[Any]) -> None:
            self._request_futures.pop(msg_id, None)  # pygls keeps a notification's future for ever
            callback(future)

        super()._execute_handler(msg_id, handler, finish, args, kwargs)

    def _run_generator(
        self, future: Future[Any] | None, *, gen: Generator[Any, Any, Any], result_future: Future[Any]
    ) -> None:
        if future is None:
            # Left pending, a command could be reported as cancelled while its thread goes on to commit.
            result_future.set_running_or_notify_cancel()
        super()._run_generator(future, gen=gen, result_future=result_future)

    def _check_handler_result(self, future: Future[Any]) -> None:
        if future.cancelled():
            return
        if error := future.exception():
            logger.error("A notification failed", exc_info=error)

    def _send_data(self, data: Any) -> None:
        self.outgoing.send(self._converter.unstructure(data))
