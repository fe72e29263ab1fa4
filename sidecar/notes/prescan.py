"""Checks the bundles for changes in a forked process, while a one-shot command is still importing.

At 10,000 notes the two take about as long. Only a checksum comes back, since mostly nothing has changed.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from sidecar.config.load import Config
from sidecar.notes.bundles import Bundles
from sidecar.notes.scan import checksum_of

Prescan = tuple[int, dict[str, str]]
"""The checksum of a scan's stamps, and its problems."""

_pipes: list[int] = []
_results: dict[str, Prescan] = {}


def start_prescan(config: Config) -> None:
    """Call it before starting any thread that takes a lock."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2 or not config.settings.bundles:
        return
    with suppress(OSError):
        reading, writing = os.pipe()
        if os.fork():
            os.close(writing)
            _pipes.append(reading)
            return
        try:
            os.closerange(0, writing)  # whoever reads the command's output must not wait for this process
            scans = {repr((each.root, each.exclude)): each.scan() for each in Bundles(config)}
            with open(writing, "wb") as stream:
                stream.write(msgspec.msgpack.encode({k: (checksum_of(v.stamps), v.problems) for k, v in scans.items()}))
        finally:
            os._exit(0)


def take_prescan(root: Path, exclude: tuple[str, ...]) -> Prescan | None:
    """Each is given once. None if there is none, or the other process failed."""
    if _pipes:
        with open(_pipes.pop(), "rb") as stream, suppress(msgspec.DecodeError):
            _results.update(msgspec.msgpack.decode(stream.read(), type=dict[str, Prescan]))
    return _results.pop(repr((root, exclude)), None)
