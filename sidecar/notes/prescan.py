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


class _Pipe:
    """Carries two messages, each with something for every bundle."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._messages = stream, list[dict[str, msgspec.Raw]]()

    def take(self, message: int, bundle: Bundle) -> msgspec.Raw | None:
        """Each is given once. None if the other process failed."""
        with suppress(msgspec.DecodeError):
            while len(self._messages) <= message:
                data = self._stream.read(int.from_bytes(self._stream.read(8)))
                self._messages.append(msgspec.msgpack.decode(data, type=dict[str, msgspec.Raw]))
            return self._messages[message].pop(_key(bundle), None)
        return None


_pipe: _Pipe | None = None


def start_prescan(config: Config) -> None:
    """Call it before starting any thread that takes a lock."""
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
            scans = {_key(each): each.scan() for each in Bundles(config)}
            with open(writing, "wb") as stream:
                for message in ({key: (checksum_of(each.stamps), each.problems) for key, each in scans.items()}, scans):
                    data = msgspec.msgpack.encode(message)
                    stream.write(len(data).to_bytes(8) + data)
                    stream.flush()
        finally:
            os._exit(0)


def scan_unless(bundle: Bundle, checksum: int | None) -> Scan | dict[str, str]:
    """A scan, or only its problems if it is known that its stamps have this checksum."""
    if _pipe and (first := _pipe.take(0, bundle)):
        found, problems = msgspec.msgpack.decode(first, type=tuple[int, dict[str, str]])
        if found == checksum:
            return problems
        if whole := _pipe.take(1, bundle):
            return msgspec.msgpack.decode(whole, type=Scan)
    return bundle.scan()


def _key(bundle: Bundle) -> str:
    return repr((bundle.root, bundle.exclude))
