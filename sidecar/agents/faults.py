"""Why the hook stayed silent. It may not say so to the agent, so it says so here, for `sidecar doctor`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sidecar import clock, files
from sidecar.config.settings import Places
from sidecar.notes import secrets

_MOST_BYTES = 64 * 1024
_RECENT = 3 * clock.DAY


def record(environ: Mapping[str, str], cause: str) -> None:
    line = f"{clock.timestamp(time.time())} {secrets.redact(' '.join(cause.split())[:1_000])}\n"
    with suppress(OSError):
        path = log_of(Places.of(environ))
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a", encoding="utf-8", errors="replace") as stream:
            stream.write(line)
        if path.stat().st_size > _MOST_BYTES:
            files.replace(path, path.read_bytes()[-_MOST_BYTES // 2 :].partition(b"\n")[2])


def recent(places: Places, now: float) -> dict[str, str]:
    """Each distinct cause with the last time that it struck, newest first."""
    lines = (files.read_if_present(log_of(places)) or b"").decode(errors="replace").splitlines()
    last = {
        cause: at for at, _, cause in (line.partition(" ") for line in lines) if at >= clock.timestamp(now - _RECENT)
    }
    return dict(sorted(last.items(), key=lambda item: item[1], reverse=True))


def log_of(places: Places) -> Path:
    return places.log.with_name("hook.log")
