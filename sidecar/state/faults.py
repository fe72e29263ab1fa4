"""Failures that nobody was there to see: of an agent's hook, a plugin or a watcher.

Each goes to the log with its traceback, and to a short list that `status` and `doctor` show until it is mended.
"""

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
    """`source` names what failed, so that `clear` can take it off the list."""
    line = f"{clock.timestamp(time.time())} {secrets.redact(' '.join(cause.split())[:1_000])}"
    _append(list_of(places), f"{line}\t{files.folder_name(source)}\n", _MOST_BYTES)
    import traceback

    trace = secrets.redact("".join(traceback.format_exception(error))) if error else ""
    _append(places.log, f"{line}\n{trace}", _MOST_LOG_BYTES)


def clear(places: Places, *sources: str) -> None:
    """These have just worked."""
    with suppress(OSError):
        lines = list_of(places).read_bytes().splitlines(keepends=True)
        ends = tuple(f"\t{files.folder_name(source)}\n".encode() for source in sources)
        if len(kept := [line for line in lines if not line.endswith(ends)]) < len(lines):
            files.replace(list_of(places), b"".join(kept))


def recent(places: Places, now: float) -> dict[str, str]:
    """Each distinct cause with the last time that it struck, newest first."""
    first, last, found = clock.timestamp(now - _RECENT), clock.timestamp(now + clock.DAY), {}
    with suppress(OSError):
        for line in list_of(places).read_text("utf-8", "replace").splitlines():
            at, _, cause = line.partition("\t")[0].partition(" ")
            if first <= at <= last:
                found[cause] = at
    return dict(sorted(found.items(), key=lambda item: item[1], reverse=True))


def list_of(places: Places) -> Path:
    return places.log.with_name("hook.log")


def _append(path: Path, text: str, most_bytes: int) -> None:
    """A full file keeps its newer half. It is cut in place, since servers hold the log open."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        with open(path, "a+b") as stream:
            stream.write(text.encode(errors="replace"))
            if stream.tell() > most_bytes:
                stream.seek(-most_bytes // 2, 2)
                newer = stream.read().partition(b"\n")[2]
                stream.truncate(0)
                stream.write(newer)
