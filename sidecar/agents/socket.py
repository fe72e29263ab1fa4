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
            if _gives_the_same(config, config.start, address.environment()) and (folder := address.folder(create=True)):
                _sweep(folder)
                path = f"{folder}/{address.name(str(config.start))}-{os.getpid()}"
                listener = socket.socket(socket.AF_UNIX)
                self._bound = listener, path
                listener.bind(path)
                os.chmod(path, 0o600)
                listener.listen()
                threading.Thread(target=self._accept, args=(listener,), name="hook socket", daemon=True).start()

    def _unbind(self) -> None:
        if bound := self._bound:
            self._bound = None
            with suppress(OSError), bound[0] as listener:
                os.unlink(bound[1])
                listener.shutdown(socket.SHUT_RDWR)  # which wakes the thread in `accept`

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._answer, args=(listener.accept()[0],), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        """Hanging up with no reply sends the hook to its own process."""
        try:
            connection.settimeout(5)
            with connection, connection.makefile("rb") as stream:
                if data := stream.read(_MOST_BYTES):
                    request, service = answer.decode(data), self.service
                    if _gives_the_same(service.config, Path(request.event.cwd), request.environ):
                        connection.sendall(json.dumps({"output": answer.answer(service, request)}).encode())
        except Exception as error:
            _log.warning("A hook's request went unanswered: %r", error)


def _gives_the_same(ours: Config, cwd: Path, environ: dict[str, str]) -> bool:
    theirs = load.load(cwd, environ)
    same_root = ours.root == theirs.root
    return same_root and (ours.settings, ours.workspace, ours.trust_warning, ours.error) == (
        theirs.settings,
        theirs.workspace,
        theirs.trust_warning,
        theirs.error,
    )


def _sweep(folder: str) -> None:
    """Remove the sockets of servers that were killed."""
    for entry in os.scandir(folder):
        with suppress(OSError, ValueError):
            try:
                os.kill(int(entry.name.rpartition("-")[2]), 0)
            except ProcessLookupError:
                os.unlink(entry)
