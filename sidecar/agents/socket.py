"""A running server also answers the hook, for delivery only, on a socket that only its user can open."""

import json
import logging
import os
import socket
import threading
from contextlib import suppress
from pathlib import Path

from sidecar.agents import address, answer
from sidecar.api.host import Host
from sidecar.config import load
from sidecar.config.load import Config

_log = logging.getLogger(__name__)
_MOST_BYTES = 16 * 1024 * 1024


class AnsweringHost(Host):
    """A `Host` that also answers `sidecar-hook` on a socket, but only if the hook's settings resolve to its own."""

    _bound: tuple[socket.socket, str] | None = None

    def close(self) -> None:
        self._unbind()
        super().close()

    def start_background(self) -> None:
        super().start_background()
        self._unbind()
        config = self.service.config
        with suppress(OSError):  # without a socket the hook does its own work
            # Settings from a client's options are no hook's, so such a server would only ever decline.
            if not _has_the_same_settings(config, config.start, address.environment()):
                return
            if folder := address.folder(create=True):
                _sweep(folder)
                self._bind(f"{folder}/{address.name(str(config.start))}-{os.getpid()}")

    def _bind(self, path: str) -> None:
        listener = socket.socket(socket.AF_UNIX)
        self._bound = (listener, path)
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen()
        threading.Thread(target=self._accept, args=(listener,), name="hook socket", daemon=True).start()

    def _unbind(self) -> None:
        bound = self._bound
        if not bound:
            return
        self._bound = None
        listener, path = bound
        with suppress(OSError), listener:
            os.unlink(path)
            listener.shutdown(socket.SHUT_RDWR)  # which wakes the thread in `accept`

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        """Answer one request, or hang up with no reply, which makes the hook do the work itself."""
        try:
            connection.settimeout(5)
            with connection, connection.makefile("rb") as stream:
                data = stream.read(_MOST_BYTES)
                if not data:
                    return
                request = answer.decode(data)
                service = self.service
                if _has_the_same_settings(service.config, Path(request.event.cwd), request.environ):
                    reply = {"output": answer.answer(service, request)}
                    connection.sendall(json.dumps(reply).encode())
        except Exception as error:
            _log.warning("A hook's request went unanswered: %r", error)


def _has_the_same_settings(ours: Config, cwd: Path, environ: dict[str, str]) -> bool:
    """Return whether a hook with this folder and these variables would load the settings that we have."""
    theirs = load.load(cwd, environ)
    return (
        ours.root == theirs.root
        and ours.settings == theirs.settings
        and ours.workspace == theirs.workspace
        and ours.trust_warning == theirs.trust_warning
        and ours.error == theirs.error
    )


def _sweep(folder: str) -> None:
    """Remove the sockets of servers that were killed."""
    for entry in os.scandir(folder):
        with suppress(OSError, ValueError):
            process_id = int(entry.name.rpartition("-")[2])
            try:
                os.kill(process_id, 0)  # signal 0 only asks whether it exists
            except ProcessLookupError:
                os.unlink(entry)
