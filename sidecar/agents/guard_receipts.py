"""The detached process that records a guard's delivery, after the hook has answered and gone."""

import json
import os
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sidecar import locks
from sidecar.actions import action_list
from sidecar.errors import Refusal

_PATIENCE = 60.0
"""Seconds to wait for the turn, and again for a busy database."""


def main() -> None:
    """Record the stopped call that the first argument describes. Of many at once, one loads the core at a time."""
    stopped = json.loads(sys.argv[1])
    lock_file = Path(action_list.path_for(stopped["cwd"], os.environ)).parent.with_name("receipts.lock")
    with ExitStack() as turn:
        with suppress(OSError, Refusal):  # in a read-only cache nobody takes turns
            turn.enter_context(locks.lock(lock_file, _PATIENCE))
        _record(stopped)


def _record(stopped: dict[str, Any]) -> None:
    """Mark the notes as given to their session, and write their receipt. A failure is kept for `sidecar doctor`."""
    from sidecar import clock
    from sidecar.config import load
    from sidecar.state import faults
    from sidecar.state.deliveries import Delivery
    from sidecar.state.stores import State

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


if __name__ == "__main__":
    main()
