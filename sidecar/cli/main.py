"""The `sidecar` command, from start to exit."""

import atexit
import gc
import io
import os
import sys

from sidecar.cli import relay

_COMMANDS_THAT_SCAN = ("search", "inject", "explain", "index")


def main() -> None:
    """Run the command that the arguments name."""
    gc.set_threshold(500_000)  # most objects of a short run last to its end, so looking for cycles often is waste
    status = relay.run(sys.argv[1:])
    if status is not None:
        os._exit(status)
    exit_codes: list[object] = []
    atexit.register(_exit_at_once, exit_codes)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.argv[1:] and sys.argv[1] in _COMMANDS_THAT_SCAN:
        _scan_ahead()
    from sidecar.cli.root import root

    try:
        root().main(prog_name="sidecar")
    except SystemExit as ending:
        exit_codes.append(ending.code)
        raise


def _exit_at_once(exit_codes: list[object]) -> None:
    """End a successful run without freeing its objects one by one, which would take a twentieth of a search.

    It is registered first, and so it is the last thing to run at exit.
    """
    from contextlib import suppress

    if exit_codes == [0]:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)


def _scan_ahead() -> None:
    """Start to scan the bundles during the remaining imports, which take about as long as 10,000 notes do."""
    from contextlib import suppress
    from pathlib import Path

    from sidecar.config import load
    from sidecar.notes.prescan import start_prescan

    with suppress(OSError):  # the command will meet the fault and report it
        start_prescan(load.load(Path.cwd(), os.environ))
