"""A running server also answers the hook, and commands that only read, on a socket that only its user can open."""

import ast
import json
import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from sidecar.agents import address
from sidecar.api.host import Host
from sidecar.api.service import Service
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.record import Record

_log = logging.getLogger(__name__)
_MOST_BYTES = 16 * 1024 * 1024
_INSTALLATION = address.installation()


class CommandRequest(Record):
    """A command line, with what its result depends on in the process where it was typed."""

    arguments: list[str]
    cwd: str
    environ: dict[str, str]
    installation: str
    terminals: list[int]
    """Which of the three standard streams are terminals."""
    forbids_colour: bool
    input: bytes | None = None


AnswerCommand = Callable[[Service, CommandRequest], bytes | None]
"""Returns the reply to a command, or None to decline it."""


class AnsweringHost(Host):
    """A `Host` that also answers `sidecar-hook` and commands on a socket, if their settings resolve to its own."""

    answer_command: AnswerCommand | None = None
    """Whoever starts the server sets this."""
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
        """Answer one request, or hang up with no reply, which makes the caller do the work itself."""
        try:
            connection.settimeout(5)
            with connection, connection.makefile("rb") as stream:
                data = stream.read(_MOST_BYTES)
                if data.startswith(address.COMMAND_PREFIX):
                    connection.sendall(address.ACCEPTED)  # this fails if the caller has stopped waiting
                    connection.sendall(self._reply_to_command(data) or b"")
                elif data:
                    connection.sendall(self._reply_to_hook(data) or b"")
        except Exception as error:
            _log.warning("A request on the socket went unanswered: %r", error)

    def _reply_to_hook(self, data: bytes) -> bytes | None:
        from sidecar.agents import answer  # every agent and the whole gate, for which `initialize` should not wait

        request = answer.decode(data)
        service = self.service
        if not _has_the_same_settings(service.config, Path(request.event.cwd), request.environ):
            return None
        return json.dumps({"output": answer.answer(service, request)}).encode()

    def _reply_to_command(self, data: bytes) -> bytes | None:
        written = data.removeprefix(address.COMMAND_PREFIX).decode()
        request = msgspec.convert(ast.literal_eval(written), CommandRequest)
        service = self.service
        is_like_us = (
            request.installation == _INSTALLATION
            and request.environ == address.environment()
            and _has_the_same_settings(service.config, Path(request.cwd), request.environ)
        )
        return self.answer_command(service, request) if is_like_us and self.answer_command else None


def _has_the_same_settings(ours: Config, cwd: Path, environ: dict[str, str]) -> bool:
    """Return whether a process with this folder and these variables would load the settings that we have."""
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
