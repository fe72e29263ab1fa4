"""One server process and the JSON-RPC conversation with it."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from sidecar_client.errors import ServerGone, from_wire

Message = dict[str, Any]

_EXIT_WAIT = 3  # seconds; the server promises 2
_STDERR_BYTES = 2000  # how much to quote when the server ends


class ServerProcess:
    """A running server. Threads do all reading and writing, so a server that has stopped reading blocks no caller."""

    def __init__(
        self,
        command: Sequence[str],
        cwd: Path,
        env: Mapping[str, str] | None,
        on_call: Callable[[ServerProcess, Message], None],
    ) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed when the process ends
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr, cwd=cwd, env=env
            )
        except OSError as error:
            self._stderr.close()
            raise ServerGone(
                f"Could not start {command[0]}: {error}. Install knowledge-sidecar, or pass `command`."
            ) from error
        self.pid = self._process.pid
        self._on_call = on_call
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._pending: dict[int, Future[Any]] = {}
        self._why_ended: str | None = None
        self._to_write: SimpleQueue[tuple[bytes, Future[Any] | None] | None] = SimpleQueue()
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()
        threading.Thread(target=self._write, args=(self._process.stdin,), daemon=True).start()

    @property
    def running(self) -> bool:
        return self._why_ended is None and self._process.poll() is None

    def request(self, method: str, params: object) -> tuple[int, Future[Any]]:
        """Queue a request, and return its id and its future answer."""
        request_id = next(self._ids)
        data = _frame({"id": request_id, "method": method, "params": params})
        answer: Future[Any] = Future()
        with self._lock:
            if self._why_ended:
                raise ServerGone(self._why_ended)
            self._pending[request_id] = answer
        self._to_write.put((data, answer))
        return request_id, answer

    def withdraw(self, request_id: int) -> None:
        """Give up on a request. One that has not been written yet never will be."""
        with self._lock:
            answer = self._pending.pop(request_id, None)
        if answer and not answer.cancel():
            self.send({"method": "$/cancelRequest", "params": {"id": request_id}})

    def send(self, message: Message) -> None:
        """Queue a message that gets no answer."""
        self._to_write.put((_frame(message), None))

    def stop(self) -> None:
        """Ask the server to exit, and kill it if it does not."""
        with suppress(ServerGone):
            self.request("shutdown", None)
            self.send({"method": "exit"})
        self._wait_or_kill()

    def _wait_or_kill(self) -> int:
        """Close the server's input once all is written, and return its exit status."""
        self._to_write.put(None)
        try:
            return self._process.wait(_EXIT_WAIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def _write(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:  # the reader reports the server's end
            for data, answer in iter(self._to_write.get, None):
                with self._lock:
                    wanted = answer is None or (not answer.done() and answer.set_running_or_notify_cancel())
                if wanted:
                    stream.write(data)
                    stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        fault = ""
        try:
            with stream:
                for message in iter(lambda: _read_message(stream), None):
                    self._take(message)
        except (OSError, ValueError, LookupError, TypeError) as error:
            fault = f" Its output was not JSON-RPC: {error}"
        status = self._wait_or_kill()
        self._fail_pending(f"The server exited with status {status}.{fault}\n{self._end_of_stderr()}".strip())

    def _take(self, message: Message) -> None:
        """Pass on a call from the server, or settle the request that the message answers."""
        if "method" in message:
            self._on_call(self, message)
            return
        error = from_wire(message["error"]) if "error" in message else None
        with self._lock:
            answer = self._pending.pop(message["id"], None)
        if answer and error:
            answer.set_exception(error)
        elif answer:
            answer.set_result(message.get("result"))

    def _fail_pending(self, why_ended: str) -> None:
        with self._lock:
            self._why_ended = why_ended
            while self._pending:
                _, answer = self._pending.popitem()
                answer.set_exception(ServerGone(why_ended))

    def _end_of_stderr(self) -> str:
        with self._stderr as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(0, size - _STDERR_BYTES))
            return stream.read().decode(errors="replace")


def _frame(message: Message) -> bytes:
    body = json.dumps({"jsonrpc": "2.0", **message}, allow_nan=False, default=os.fspath).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _read_message(stream: IO[bytes]) -> Message | None:
    """Return the next message, or None at the end of the stream."""
    length = 0
    while line := stream.readline():
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
        elif not line.strip():
            body = stream.read(length)
            return json.loads(body) if len(body) == length else None
    return None
