"""Failures that nobody was there to see: of an agent's hook, a plugin or a watcher.

Each goes to the log with its traceback, and to a short list that `status` and `doctor` show until it is mended.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from sidecar import clock, files
from sidecar.config.settings import Places
from sidecar.notes import secrets

_MOST_BYTES = 64 * 1024
_MOST_LOG_BYTES = 1024 * 1024
_RECENT = 3 * clock.DAY


def record(places: Places, source: str, cause: str, error: BaseException | None = None) -> None:
    """Add a fault to the list and the log. `source` names what failed, so that `clear` can take it off the list."""
    cause_on_one_line = " ".join(cause.split())[:1_000]
    line = f"{clock.timestamp(time.time())} {secrets.redact(cause_on_one_line)}"
    _append(list_of(places), line + _line_ending(source), _MOST_BYTES)
    import traceback

    trace = secrets.redact("".join(traceback.format_exception(error))) if error else ""
    _append(places.log, f"{line}\n{trace}", _MOST_LOG_BYTES)


def clear(places: Places, *sources: str) -> None:
    """Take the faults of these sources off the list, since they have just worked."""
    with suppress(OSError):
        lines = list_of(places).read_bytes().splitlines(keepends=True)
        endings = tuple(_line_ending(source).encode() for source in sources)
        kept = [line for line in lines if not line.endswith(endings)]
        if len(kept) < len(lines):
            files.replace(list_of(places), b"".join(kept))


def recent(places: Places, now: float) -> dict[str, str]:
    """Return each distinct cause of the last few days with the last time that it occurred, newest first."""
    earliest = clock.timestamp(now - _RECENT)
    latest = clock.timestamp(now + clock.DAY)
    last_seen = {}
    with suppress(OSError):
        for line in list_of(places).read_text("utf-8", "replace").splitlines():
            without_source = line.partition("\t")[0]
            at, _, cause = without_source.partition(" ")
            if earliest <= at <= latest:
                last_seen[cause] = at
    return dict(sorted(last_seen.items(), key=lambda item: item[1], reverse=True))


def list_of(places: Places) -> Path:
    """Return the file that holds the short list of faults."""
    return places.log.with_name("hook.log")


def _line_ending(source: str) -> str:
    return f"\t{files.folder_name(source)}\n"


def _append(path: Path, text: str, most_bytes: int) -> None:
    """Append to a file, which keeps its newer half when full. It is cut in place, since servers hold the log open."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        with open(path, "a+b") as stream:
            stream.write(text.encode(errors="replace"))
            if stream.tell() > most_bytes:
                stream.seek(-most_bytes // 2, os.SEEK_END)
                newer = stream.read().partition(b"\n")[2]
                stream.truncate(0)
                stream.write(newer)
