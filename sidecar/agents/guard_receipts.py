"""The detached process that records a guard's delivery, after the hook has answered and gone.

It imports next to nothing until it has its turn, so that many at once leave the processor to the hooks.
"""

import os
import sys
import time

_PATIENCE = 60.0
"""Seconds to wait for a busy database."""


def main() -> None:
    """Record a stopped call. The arguments are the folder on which to take turns, and the call as JSON."""
    folder, stopped = sys.argv[1:]
    if sys.platform != "win32":
        import fcntl

        try:  # noqa: SIM105, since `contextlib` is slow to import
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
        except OSError:
            pass  # where there are no locks nobody takes turns
    _record(stopped)


def _record(encoded: str) -> None:
    """Mark the notes as given to their session, and write their receipt. A failure is kept for `sidecar doctor`."""
    import json
    from pathlib import Path

    from sidecar import clock
    from sidecar.config import load
    from sidecar.errors import Refusal
    from sidecar.state import faults
    from sidecar.state.deliveries import Delivery
    from sidecar.state.stores import State

    stopped = json.loads(encoded)
    config = load.load(Path(stopped["cwd"]), os.environ)
    session = stopped["session"]
    keeps_receipts = config.settings.receipts.enabled
    if config.error or not (session or keeps_receipts):
        return
    receipt_id = os.urandom(8).hex()
    at = clock.timestamp(stopped["at"])
    rows = [Delivery(receipt=receipt_id, at=at, session=session, terms="", **row) for row in stopped["rows"]]
    state = State(config, time.time)
    try:
        with state.deliveries.transaction(writes=True, timeout=_PATIENCE) as transaction:
            if session:
                transaction.mark_delivered(session, stopped["keys"])
            if keeps_receipts:
                transaction.add_receipts(rows)
    except (Refusal, OSError) as error:
        is_read_only = isinstance(error, Refusal) and error.kind == "read_only"
        if not is_read_only:
            faults.record(config.places, "hook", f"A guard's receipt was not written: {error}")
    finally:
        state.close()
