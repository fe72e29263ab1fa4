"""The log file, which takes the place of stdout and stderr since a client may never read them."""

import faulthandler
import logging
import os
from contextlib import suppress
from pathlib import Path

MAX_LOG = 1024 * 1024


class Log:
    """Shared by all of a user's servers. If it cannot be opened, output is thrown away."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError:
            self._descriptor = os.open(os.devnull, os.O_WRONLY)
        self.trim()

    def capture_output(self) -> None:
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
