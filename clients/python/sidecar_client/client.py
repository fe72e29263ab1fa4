"""The client: starts a server when one is needed, and calls it."""

from __future__ import annotations

import logging
import os
import shutil
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sidecar_client.errors import CallTimeout, ServerGone
from sidecar_client.methods import Methods
from sidecar_client.process import Message, ServerProcess

logger = logging.getLogger(__name__)


class _Started(NamedTuple):
    """A server process, and its answer to `initialize`, which may still be to come."""

    server: ServerProcess
    initialized: futures.Future[Any]


class Client(Methods):
    """A connection to `sidecar serve` that any number of threads may share.

    The server starts on entering a `with` block or at the first call, and again at the first call after
    a crash. A call that a crash cuts off raises `ServerGone` and is never sent again, as it may have written.

    `root` is the workspace and `options` are settings that override the files. `timeout` is in seconds,
    for calls that name none. `on_notification` gets each notification's method and params, and `confirm`
    answers the server's questions for a person. Both run on one thread of their own and may use the client.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        options: Mapping[str, Any] | None = None,
        command: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = 30,
        on_notification: Callable[[str, Any], None] | None = None,
        confirm: Callable[[str], bool | None] | None = None,
    ) -> None:
        self._root = Path(root).resolve()
        self._options = None if options is None else dict(options)
        self._command = command or [_installed_program(), "serve", "--stdio"]
        self._env = env
        self._timeout = timeout
        self._on_notification = on_notification
        self._confirm = confirm
        self._callbacks = futures.ThreadPoolExecutor(1, "sidecar-callbacks")
        self._lock = threading.Lock()
        self._current: _Started | None = None
        self._closed = False

    def __enter__(self) -> Client:
        try:
            self._ready_server(time.monotonic() + self._timeout)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        """The server's process id, while one is running."""
        current = self._current
        return current.server.pid if current and current.server.running else None

    def call(self, method: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None) -> Any:
        """Call any method by its name on the wire. The timeout includes starting the server."""
        deadline = time.monotonic() + (self._timeout if timeout is None else timeout)
        server = self._ready_server(deadline)
        request_id, answer = server.request(method, dict(params or {}))
        try:
            return _await(answer, deadline, method)
        finally:
            server.withdraw(request_id)

    def restart(self) -> None:
        """Stop the server, by force if it hangs. The next call starts another."""
        with self._lock:
            current = self._current
            self._current = None
        if current:
            current.server.stop()

    def close(self) -> None:
        """Stop the server for good. Any later call raises `ServerGone`."""
        self._closed = True
        self.restart()
        self._callbacks.shutdown(wait=False)

    def _ready_server(self, deadline: float) -> ServerProcess:
        """Return a server that has answered `initialize`, starting one if none is running."""
        with self._lock:
            if self._closed:
                raise ServerGone("The client is closed.")
            if self._current is None or not self._current.server.running:
                self._current = self._start()
            server, initialized = self._current
        _await(initialized, deadline, "initialize")
        return server

    def _start(self) -> _Started:
        server = ServerProcess(self._command, self._root, self._env, self._queue_callback)
        params = {
            "processId": os.getpid(),
            "rootUri": self._root.as_uri(),
            "capabilities": {"window": {"workDoneProgress": self._on_notification is not None}},
            "initializationOptions": self._options,
        }
        try:
            _, initialized = server.request("initialize", params)
        except (TypeError, ValueError):  # the options are not JSON
            server.stop()
            raise
        initialized.add_done_callback(lambda _: server.send({"method": "initialized", "params": {}}))
        return _Started(server=server, initialized=initialized)

    def _queue_callback(self, server: ServerProcess, message: Message) -> None:
        with suppress(RuntimeError):  # closed, or the interpreter is exiting
            self._callbacks.submit(self._run_callback, server, message)

    def _run_callback(self, server: ServerProcess, message: Message) -> None:
        """Hand a server's notification or request to the caller's function, and answer it if it is a request."""
        method = message["method"]
        result = None
        try:
            if "id" not in message and self._on_notification:
                self._on_notification(method, message.get("params"))
            elif method == "window/showMessageRequest" and self._confirm:
                allowed = self._confirm(message["params"]["message"])
                if allowed is not None:
                    result = {"title": "Allow" if allowed else "Deny"}
        except Exception:
            logger.exception("The callback for %s failed", method)
        if "id" in message:
            server.send({"id": message["id"], "result": result})


def _installed_program() -> str:
    """Return the `sidecar` of this Python environment, which need not be activated, else the one on PATH."""
    return shutil.which("sidecar", path=sysconfig.get_path("scripts")) or "sidecar"


def _await(answer: futures.Future[Any], deadline: float, method: str) -> Any:
    """Return the answer's result, or raise `CallTimeout` at the deadline."""
    seconds_left = max(deadline - time.monotonic(), 0)
    try:
        return answer.result(min(seconds_left, threading.TIMEOUT_MAX))
    except futures.TimeoutError:
        raise CallTimeout(f"The server did not answer {method} in time.") from None
