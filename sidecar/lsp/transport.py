"""Bytes to and from the client: the process's own ends of the connection, and LSP framing."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedReader, BufferedWriter
from queue import SimpleQueue

MAX_FRAME = 16 * 1024 * 1024
MOST_UNREAD = 32 * 1024 * 1024
MAX_SKIPPED = 1024 * 1024 * 1024  # a longer length is garbage, and skipping it would swallow every request
_MAX_HEADERS = 32
_MAX_HEADER_LINE = 4096
_CHUNK = 64 * 1024
_HEADER = re.compile(rb"([A-Za-z][\w-]*)[ \t]*:([^\n]*)\n")


def claim_stdio() -> tuple[BufferedReader, BufferedWriter]:
    """Take private copies of fds 0 and 1, so that no `print`, library or child can touch the protocol."""
    null = os.open(os.devnull, os.O_RDWR)  # opened first: if stderr is closed, a copy must not become fd 2
    incoming = os.dup(0)
    outgoing = os.dup(1)
    os.dup2(null, 0)
    os.dup2(null, 1)
    if sys.platform != "win32":
        os.set_blocking(incoming, True)
        os.set_blocking(outgoing, True)
    return open(incoming, "rb"), open(outgoing, "wb")


class FrameWriter:
    """Writes frames in order from a thread of its own, so that sending never blocks."""

    def __init__(self, stream: BufferedWriter, on_closed: Callable[[], None]) -> None:
        self._stream = stream
        self._on_closed = on_closed
        self._queue: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        self._unread = 0
        self._counting = threading.Lock()
        self.has_room = threading.Event()
        """Clear while more than `MOST_UNREAD` bytes wait. Whoever would add more waits for it first."""
        self.has_room.set()
        threading.Thread(target=self._write, name="frame writer", daemon=True).start()

    def send(self, body: bytes) -> None:
        framed = frame(body)
        self._count(len(framed))
        self._queue.put(framed)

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
            self._count(-len(item))

    def _count(self, change: int) -> None:
        with self._counting:
            self._unread += change
            if self._unread > MOST_UNREAD:
                self.has_room.clear()
            elif not self.has_room.is_set():
                self.has_room.set()


class LostFraming(Exception):
    """Nothing says where the next message starts, so no more can be read."""


@dataclass(frozen=True)
class Oversized:
    """A frame that is too long to hold. Whatever is not taken from `chunks` is thrown away."""

    length: int
    chunks: Iterator[bytes]


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def read_frames(stream: BufferedReader) -> Iterator[bytes | Oversized]:
    """Yield each body in turn, until the input ends between two frames."""
    while _reach_headers(stream):
        length = _read_length(stream)
        chunks = _read_body(stream, length)
        if length <= MAX_FRAME:
            yield b"".join(chunks)
        else:
            yield Oversized(length, chunks)
            for _ in chunks:
                pass


def _reach_headers(stream: BufferedReader) -> bool:
    """Skip white space, and return whether a message follows."""
    while stream.peek(1)[:1].isspace():
        stream.read(1)
    first = stream.peek(1)[:1]
    # Bare JSON may never be followed by a line end, so it is judged by its first byte.
    if first and not first.isalpha():
        raise LostFraming("a message must start with a Content-Length header")
    return bool(first)


def _read_length(stream: BufferedReader) -> int:
    lengths = set()
    for _ in range(_MAX_HEADERS):
        line = stream.readline(_MAX_HEADER_LINE)
        if line in (b"\r\n", b"\n"):
            break
        header = _HEADER.fullmatch(line)
        if not header:
            raise LostFraming("a header is malformed or cut short")
        if header[1].lower() == b"content-length":
            lengths.add(header[2].strip())
    else:
        raise LostFraming("a message has too many headers")
    if len(lengths) != 1:
        raise LostFraming("a message needs one Content-Length header")
    digits = lengths.pop()
    if not digits.isdigit() or int(digits) > MAX_SKIPPED:
        raise LostFraming(f"Content-Length must be a number of bytes up to {MAX_FRAME}")
    return int(digits)


def _read_body(stream: BufferedReader, length: int) -> Iterator[bytes]:
    while length:
        chunk = stream.read1(min(length, _CHUNK))
        if not chunk:
            raise LostFraming("the input ended inside a message")
        length -= len(chunk)
        yield chunk
