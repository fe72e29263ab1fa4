"""Keeps history current, off the prompt's path: in a server's background, or else in a detached process.

`python -m` with a folder and a number of seconds is that process. It waits so long, and syncs once.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from sidecar.caller import NOBODY, Caller
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.history import consent
from sidecar.history.archive import Archive
from sidecar.state import faults
from sidecar.state.stores import State

_SHORTEST_PAUSE = 5.0
_LONGEST_PAUSE = 60.0
_REST_FOR_WORK = 100
"""A server rests this many times as long as its last sync took, within those bounds."""
_DETACHED_PAUSE = 10.0
"""Seconds from one detached sync to the next, at least."""
_DETACHED_WAIT = 30.0
"""Seconds that a detached sync waits for another, which may have looked before the session ended."""


class Follower:
    """A server's job that syncs every little while, as long as history is on."""

    def __init__(self, config: Config, state: State, caller: Caller) -> None:
        self._config = config
        self._state = state
        self._caller = caller
        self._archive = Archive.of(config)
        self._due = time.monotonic() + _SHORTEST_PAUSE

    def signal(self) -> float | None:
        """Return a value that keeps changing while a sync is due."""
        now = time.monotonic()
        return now if now >= self._due and self._archive.exists() else None

    def work(self) -> None:
        if self.signal() is None:
            return
        started = time.monotonic()
        try:
            _sync(self._config, self._state, self._caller, wait=0)
        finally:
            pause = _REST_FOR_WORK * (time.monotonic() - started)
            self._due = time.monotonic() + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)


def start_detached(config: Config) -> None:
    """Start a process that syncs history, if that is on and no such process is waiting its turn."""
    archive = Archive.of(config)
    if not archive.exists():
        return
    import subprocess

    now = time.time()
    schedule = archive.folder / "scheduled"  # its time is when the latest detached sync is to begin
    last = 0.0
    with suppress(OSError):
        last = schedule.stat().st_mtime
    if now < last <= now + _DETACHED_PAUSE:
        return
    begins = max(now, last + _DETACHED_PAUSE) if last <= now else now  # the clock may once have been ahead
    with suppress(OSError):  # in a sandbox that cannot write history, there is nothing to do
        schedule.touch(0o600)
        os.utime(schedule, (begins, begins))
        # Without -P, Python would import from the repository.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, config.start, str(begins - now)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _sync(config: Config, state: State, caller: Caller, wait: float) -> None:
    """Sync if history is on, and keep what goes wrong for `sidecar doctor`."""
    from sidecar.history import opened_leads
    from sidecar.history.sync import sync_if_on

    if config.error:  # the default of `history.keepDays` could expire what the person wants kept
        return
    source = f"history in {config.root}"
    started = time.time()
    try:
        sync_if_on(config, consent.of(config, state), caller, wait)
        opened_leads.mark(config, state, kept_since=started)
    except (OSError, Refusal) as error:
        is_another_at_it = isinstance(error, Refusal) and error.kind == "locked"
        if not is_another_at_it:
            faults.record(config.places, source, f"It could not be brought up to date: {error}")
    else:
        faults.clear(config.places, source)


def _main(folder: str, delay: str) -> None:
    time.sleep(float(delay))
    config = load.load(Path(folder), os.environ)
    _sync(config, State(config, time.time), NOBODY, _DETACHED_WAIT)


if __name__ == "__main__":
    _main(*sys.argv[1:])
