"""Runs a command in a server, for the process that relayed it (`cli/relay.py`).

The command is parsed, run and printed by the same code as in a process of its own. It gets a `Service` of its own
too, which scans the disk and knows nothing of an editor's buffers, and only starts from what the server has loaded.
"""

import io
import marshal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from sidecar.agents.socket import CommandRequest
from sidecar.api.service import Service
from sidecar.api.table import METHODS, Method
from sidecar.cli import relay
from sidecar.cli.root import root
from sidecar.config import load

_METHODS = {" ".join(method.words): method for method in METHODS.values() if method.may == "read"}
_HARMLESS_OPTIONS = ("output", "explain", "unified")
"""The options that are no params of a method and are safe to relay. `--add-test` and `--reveal` are not."""
_WITHOUT_THE_QUEUE = ("search", "list", "show", "inject", "explain", "history search", "history show")
"""The commands that never connect to a team's database, which each process does with its own credentials."""

Output = list[tuple[int, bytes]]
"""All that a command wrote, in order: each piece after the number of its stream."""


def answer(server: Service, request: CommandRequest) -> bytes | None:
    """Return the reply to a relayed command, or None if the caller must run it itself."""
    words = relay.command_in(request.arguments)
    if words is None or words not in _METHODS or not _can_stand_in(server, words):
        return None
    output: Output = []
    try:
        with _streams_of(request, output):
            context = _parse(words, request)
            if not _is_safe_to_relay(_METHODS[words], context.params, server):
                return None
            status = _run(context, server, Path(request.cwd))
    except click.ClickException:  # help and usage are wrapped to the width of the caller's terminal
        return None
    except _NeedsInput:
        return marshal.dumps({"needs_input": True})
    return marshal.dumps({"needs_input": False, "status": status, "output": output})


def _can_stand_in(server: Service, words: str) -> bool:
    """Whether this server would give the command the same result as a process of its own, and sooner."""
    is_indexed = all(index.is_whole for index in server.library.indexes.values())
    # A plugin may read anything of its process, and may have changed since the server imported it.
    has_plugin = server.pipeline.registry.lists_a_plugin
    may_connect = server.state.has_team and words not in _WITHOUT_THE_QUEUE
    return is_indexed and not has_plugin and not may_connect


def _parse(words: str, request: CommandRequest) -> click.Context:
    """Return the context of a command with its arguments parsed. Asking for help is a usage error here."""
    context = click.Context(root(), help_option_names=[], color=False if request.forbids_colour else None)
    command = context.command
    names = words.split()
    for name in names:
        assert isinstance(command, click.Group)
        _, found, _ = command.resolve_command(context, [name])
        assert found
        command = found
    return command.make_context(words, request.arguments[len(names) :], parent=context)


def _is_safe_to_relay(method: Method, given: dict[str, Any], server: Service) -> bool:
    """Whether a command with these options only reads, and only what any agent may read without asking."""
    known = (*method.params.__struct_fields__, "bundle", *_HARMLESS_OPTIONS)
    has_other_option = any(value for name, value in given.items() if name not in known)
    names_a_folder = given.get("bundle") and given["bundle"] not in server.settings.bundles
    prints_credentials = method.name == "knowledge/show" and given["output"] == "json"
    # If the reply were lost, the session would count as having had a note that it never saw.
    uses_up_notes = method.name == "context/inject" and given["session_id"] is not None
    return not (has_other_option or names_a_folder or prints_credentials or uses_up_notes)


def _run(context: click.Context, server: Service, cwd: Path) -> object:
    """Run a parsed command in the folder `cwd`, and return its exit status."""
    service = Service(load.load(cwd, server.config.environ))
    service.library.start_from(server.library)
    context.obj = service
    try:
        with context:
            context.command.invoke(context)
    except SystemExit as ending:
        return ending.code
    finally:
        service.close()
    return 0


class _NeedsInput(Exception):
    """The command reads standard input, which its request does not hold."""


class _Input(io.BytesIO):
    """The caller's standard input. The caller sends it only when asked, since reading it may wait for ever."""

    def __init__(self, request: CommandRequest) -> None:
        super().__init__(request.input or b"")
        self._request = request

    def isatty(self) -> bool:
        return 0 in self._request.terminals

    def read(self, size: int | None = -1) -> bytes:
        if size != 0 and self._request.input is None:  # click reads nothing to see whether a stream is binary
            raise _NeedsInput
        return super().read(size)


class _Recorder(io.BytesIO):
    """The caller's standard output or standard error, which adds what it is given to `output`."""

    def __init__(self, descriptor: int, request: CommandRequest, output: Output) -> None:
        self._descriptor = descriptor
        self._request = request
        self._output = output

    def isatty(self) -> bool:
        return self._descriptor in self._request.terminals

    def write(self, data: Any) -> int:
        self._output.append((self._descriptor, bytes(data)))
        return len(data)


class _ThreadStream(threading.local):
    """Stands in for a standard stream, so that one thread can have another in its place."""

    def __init__(self, usual: TextIO) -> None:
        self.stream = usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


_STREAMS = {name: _ThreadStream(getattr(sys, name)) for name in ("stdin", "stdout", "stderr")}


@contextmanager
def _streams_of(request: CommandRequest, output: Output) -> Iterator[None]:
    """Give this thread the standard streams of the caller while the block runs. Other threads keep the server's."""
    buffers = {
        "stdin": _Input(request),
        "stdout": _Recorder(1, request, output),
        "stderr": _Recorder(2, request, output),
    }
    usual = {name: stand_in.stream for name, stand_in in _STREAMS.items()}
    for name, stand_in in _STREAMS.items():
        setattr(sys, name, stand_in)
        stand_in.stream = io.TextIOWrapper(buffers[name], "utf-8", "backslashreplace", write_through=True)
    try:
        yield
    finally:
        for name, stand_in in _STREAMS.items():
            stand_in.stream = usual[name]
