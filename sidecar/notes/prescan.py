"""Scans the bundles in a forked process, while a one-shot command is still importing.

At 10,000 notes the two take about as long. Mostly nothing has changed, so a checksum comes first, and the scan itself
is read only if that differs.
"""

import os
import sys
from contextlib import suppress
from typing import BinaryIO

import msgspec

from sidecar.config.load import Config
from sidecar.notes.bundles import Bundle, Bundles
from sidecar.notes.scan import Scan, checksum_of

_CHECKSUMS = 0
"""The number of the first message, which has each bundle's checksum and problems."""
_SCANS = 1
"""The number of the second, which has each bundle's whole scan."""
_LENGTH_BYTES = 8


class _Pipe:
    """The reading end of the pipe from the scanning process. Each message has something for every bundle."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._messages: list[dict[str, msgspec.Raw]] = []

    def take(self, message: int, bundle: Bundle) -> msgspec.Raw | None:
        """Return a bundle's part of a message. It is None the second time, and if the other process failed."""
        with suppress(msgspec.DecodeError):
            while len(self._messages) <= message:
                length = int.from_bytes(self._stream.read(_LENGTH_BYTES))
                data = self._stream.read(length)
                self._messages.append(msgspec.msgpack.decode(data, type=dict[str, msgspec.Raw]))
            return self._messages[message].pop(_key(bundle), None)
        return None


_pipe: _Pipe | None = None


def start_prescan(config: Config) -> None:
    """Fork the scanning process, on Linux with a core to spare. Call it before any thread that takes a lock starts."""
    global _pipe
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2 or not config.settings.bundles:
        return
    with suppress(OSError):
        reading, writing = os.pipe()
        if os.fork():
            os.close(writing)
            _pipe = _Pipe(open(reading, "rb"))  # noqa: SIM115  # the other process ends when ours does
            return
        try:
            os.closerange(0, writing)  # whoever reads the command's output must not wait for this process
            _send_scans(config, writing)
        finally:
            os._exit(0)


def _send_scans(config: Config, descriptor: int) -> None:
    """Scan every bundle, and write the two messages to the pipe."""
    scans = {_key(bundle): bundle.scan() for bundle in Bundles(config)}
    checksums = {key: (checksum_of(scan.stamps), scan.problems) for key, scan in scans.items()}
    with open(descriptor, "wb") as stream:
        for message in (checksums, scans):
            data = msgspec.msgpack.encode(message)
            stream.write(len(data).to_bytes(_LENGTH_BYTES) + data)
            stream.flush()


def scan_unless(bundle: Bundle, checksum: int | None) -> Scan | dict[str, str]:
    """Return the bundle's scan, or only its problems if it is known that its stamps have this checksum."""
    if _pipe is None:
        return bundle.scan()
    if summary := _pipe.take(_CHECKSUMS, bundle):
        scanned_checksum, problems = msgspec.msgpack.decode(summary, type=tuple[int, dict[str, str]])
        if scanned_checksum == checksum:
            return problems
        if scan := _pipe.take(_SCANS, bundle):
            return msgspec.msgpack.decode(scan, type=Scan)
    return bundle.scan()


def _key(bundle: Bundle) -> str:
    return repr((bundle.location, bundle.exclude))
