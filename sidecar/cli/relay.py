"""Asks a running server to run a command that only reads. `cli/relayed.py` is the server's side.

What it saves is the time to load the core, so like the agents' hook it imports next to nothing.
"""

import _socket
import io
import marshal
import os
import sys

from sidecar.agents import address

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from typing import Any

COMMANDS = (
    "doubts",
    "explain",
    "history search",
    "history show",
    "inject",
    "list",
    "log",
    "proposal diff",
    "proposal list",
    "proposal show",
    "receipts",
    "search",
    "show",
    "stats",
    "status",
)
"""The commands that a server runs. Each only reads, is quick, and needs no more of its process than a request holds."""

_SECONDS_TO_ACCEPT = 0.25
"""How soon a server must show that it is awake. One that Ctrl-Z has stopped still lets a client connect."""
_SECONDS_TO_ANSWER = 3.0


def command_in(arguments: list[str]) -> str | None:
    """Return the one of `COMMANDS` that these arguments begin with, if any."""
    beginnings = (" ".join(arguments[:length]) for length in (1, 2))
    return next((words for words in beginnings if words in COMMANDS), None)


def run(arguments: list[str]) -> int | None:
    """Print a server's output for a command and return its exit status, or None if this process must do the work."""
    has_streams = sys.stdin and sys.stdout and sys.stderr
    if not (has_streams and command_in(arguments)):
        return None
    try:
        reply = _first_reply(arguments)
        if reply is None:
            return None
        for descriptor, data in reply["output"]:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
    except BrokenPipeError:  # whoever reads the output has had enough, as `head` does
        return 1
    except OSError:  # the command will meet the fault and report it
        return None
    except KeyboardInterrupt:
        print("\nAborted!", file=sys.stderr, flush=True)
        return 1
    return int(reply["status"])


def _first_reply(arguments: list[str]) -> "dict[str, Any] | None":
    """Return the reply of the first server that runs the command."""
    cwd = os.getcwd()
    request = {
        "arguments": arguments,
        "cwd": cwd,
        "environ": address.environment(),
        "installation": address.installation(),
        "terminals": [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)],
        "forbidsColour": bool(os.environ.get("NO_COLOR")),
    }
    for path in address.sockets(cwd):
        try:
            reply = _ask(path, request)
            if reply["needs_input"]:
                reply = _ask(path, request | {"input": _standard_input()})
        except TimeoutError:  # waiting for one stuck server after another would take longer than the work
            return None
        except (OSError, EOFError, ValueError):  # it is gone, has declined, or broke off
            continue
        return reply
    return None


def _ask(path: str, request: "dict[str, Any]") -> "dict[str, Any]":
    """Send a request to the socket at `path`, and return the reply. Neither is JSON, which is slow to import."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(_SECONDS_TO_ACCEPT)
        connection.connect(path)
        connection.sendall(address.COMMAND_PREFIX + ascii(request).encode())
        connection.shutdown(_socket.SHUT_WR)
        connection.recv(len(address.ACCEPTED))
        connection.settimeout(_SECONDS_TO_ANSWER)
        data = b""
        while chunk := connection.recv(1 << 20):
            data += chunk
    finally:
        connection.close()
    reply: dict[str, Any] = marshal.loads(data)
    return reply


def _standard_input() -> bytes:
    """Return all of standard input, and leave it to be read again in case no server answers."""
    data = sys.stdin.buffer.read()
    sys.stdin = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    return data
