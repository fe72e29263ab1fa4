"""`sidecar serve`: the process from start to exit, and its log."""

from __future__ import annotations

import faulthandler
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sidecar.config.settings import Places
from sidecar.lifetime import Ending, Lifetime
from sidecar.lsp.transport import FrameWriter, claim_stdio

if TYPE_CHECKING:
    from sidecar.agents.socket import AnswerCommand
    from sidecar.api.table import Method
    from sidecar.lsp.connection import Connection
    from sidecar.lsp.editor import Editor
    from sidecar.lsp.outgoing import Outgoing

# The steps of an exit, in seconds. Together they stay under the 2 s that a client is promised.
_TO_FINISH = 1.0
_TO_CANCEL = 0.15
_TO_CLOSE = 0.55
_TO_FLUSH = 0.1


MAX_LOG = 1024 * 1024


def serve(
    methods: Mapping[str, Method] | None = None,
    features: Callable[[Editor], None] | None = None,
    answer_command: AnswerCommand | None = None,
) -> NoReturn:
    """Serve `methods`, by default the whole table. `features` may register other pygls handlers."""
    lifetime = Lifetime()
    incoming, output = claim_stdio()

    # These imports are most of the start-up. They come after the signals and stdout are safe, and
    # make so many lasting objects that collecting meanwhile would only waste time.
    gc.disable()
    from sidecar.api.table import METHODS
    from sidecar.lsp.connection import Connection
    from sidecar.lsp.outgoing import Outgoing

    outgoing = Outgoing(FrameWriter(output, on_closed=lifetime.end))
    connection = Connection(METHODS if methods is None else methods, features, answer_command, outgoing, lifetime)
    gc.freeze()
    gc.set_threshold(5_000)
    sys.setswitchinterval(0.001)  # each system call of a request waits this long while a thread is indexing
    gc.enable()

    log = ServerLog(Places.of(os.environ).log)
    log.capture_output()  # only now, so that a broken installation is reported on stderr
    threading.Thread(target=connection.listen, args=(incoming,), name="inbox", daemon=True).start()
    _exit(lifetime.wait(each_tick=log.trim), connection, outgoing)


def _exit(ending: Ending, connection: Connection, outgoing: Outgoing) -> NoReturn:
    """Leave on time, whatever the threads are doing. The journal covers a write that is cut off."""
    timeout = _TO_FINISH if ending.awaits_replies else 0
    deadline = time.monotonic() + timeout + _TO_CANCEL + _TO_CLOSE + _TO_FLUSH
    try:
        outgoing.await_replies(timeout)
        connection.cancel_calls()
        outgoing.await_replies(_TO_CANCEL)
        closing = threading.Thread(target=connection.close_host, daemon=True)
        closing.start()
        closing.join(_TO_CLOSE)
        outgoing.flush(max(deadline - time.monotonic(), _TO_FLUSH))
    finally:
        os._exit(ending.status)


class ServerLog:
    """The log file that all of a user's servers share. If it cannot be opened, output is thrown away."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError:
            self._descriptor = os.open(os.devnull, os.O_WRONLY)
        self.trim()

    def capture_output(self) -> None:
        """Send all that this process prints or logs to the file."""
        os.dup2(self._descriptor, 1)
        os.dup2(self._descriptor, 2)
        faulthandler.enable(self._descriptor)
        logging.basicConfig(format="%(asctime)s [%(process)d] %(levelname)s %(name)s: %(message)s", force=True)

    def trim(self) -> None:
        """Keep the newer half of a full log. A rename would leave other servers on the old file."""
        with suppress(OSError):
            if os.fstat(self._descriptor).st_size > MAX_LOG:
                newer = b""
                with suppress(OSError), self._path.open("rb") as stream:
                    stream.seek(-MAX_LOG // 2, os.SEEK_END)
                    newer = stream.read(MAX_LOG // 2).partition(b"\n")[2]
                os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, newer)
