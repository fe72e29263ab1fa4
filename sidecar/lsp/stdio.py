"""The process's own ends of the connection."""

import os
import sys
import threading
from collections.abc import Callable
from io import BufferedReader, BufferedWriter
from queue import SimpleQueue

from sidecar.lsp.framing import frame


def claim_stdio() -> tuple[BufferedReader, BufferedWriter]:
    """Take private copies of fds 0 and 1, so that no `print`, library or child can touch the protocol."""
    null = os.open(os.devnull, os.O_RDWR)  # opened first: if stderr is closed, a copy must not become fd 2
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(null, 0)
    os.dup2(null, 1)
    if sys.platform != "win32":
        os.set_blocking(incoming, True)
        os.set_blocking(outgoing, True)
    return open(incoming, "rb"), open(outgoing, "wb")


class Outbox:
    """Writes frames in order from a thread of its own, so that a client that is not reading stalls nobody."""

    def __init__(self, stream: BufferedWriter, on_closed: Callable[[], None]) -> None:
        self._stream = stream
        self._on_closed = on_closed
        self._queue: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        threading.Thread(target=self._write, name="outbox", daemon=True).start()

    def send(self, body: bytes) -> None:
        self._queue.put(frame(body))

    def flush(self, timeout: float) -> None:
        """Wait until everything sent so far has been written."""
        written = threading.Event()
        self._queue.put(written)
        written.wait(timeout)

    def _write(self) -> None:
        while True:
            item = self._queue.get()
            if isinstance(item, threading.Event):
                item.set()
                continue
            try:
                self._stream.write(item)
                self._stream.flush()
            except OSError:
                self._on_closed()
