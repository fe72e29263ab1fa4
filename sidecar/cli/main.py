"""The `sidecar` command, from start to exit."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress

_SCANNING = ("search", "inject", "explain")


def main() -> None:
    gc.set_threshold(500_000)  # most objects of a short run last to its end, so looking for cycles often is waste
    status: list[object] = []
    atexit.register(_exit_at_once, status)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.argv[1:] and sys.argv[1] in _SCANNING:
        _scan_ahead()
    from sidecar.cli.root import root

    try:
        root().main(prog_name="sidecar")
    except SystemExit as ending:
        status.append(ending.code)
        raise


def _exit_at_once(status: list[object]) -> None:
    """The last thing to run. Freeing every object one by one would take a twentieth of a search."""
    if status == [0]:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)


def _scan_ahead() -> None:
    """Scanning 10,000 notes takes about as long as the remaining imports, so the two run side by side."""
    from pathlib import Path

    from sidecar.config import load
    from sidecar.notes.prescan import start_prescan

    with suppress(OSError):  # the command will meet the fault and report it
        start_prescan(load.load(Path.cwd(), os.environ))
