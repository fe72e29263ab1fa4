"""`sidecar-hook AGENT`: the command that an agent runs with each prompt and tool call.

It prints valid output or nothing and exits 0, on time, whatever is wrong: any other status can erase the person's
prompt. An import costs every prompt, so the core is loaded only when no server answers.
"""

import _socket
import _thread
import gc
import json
import os
import sys
import time

from sidecar.agents import address, known

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sidecar.agents.guarding import Check

DEADLINE = 4.0
_DEADLINE_FOR_A_NEW_LIST = 8.0
"""For a tool call that must first have its guards read from the notes. Agents wait 10 s."""
_SERVER_TIMEOUT = 2.0
_MARGIN = 0.3
"""Work stops this long before its caller does, so that a note is never marked as delivered and then not printed."""


class _Exit:
    """The one way out, for the main thread and the watchdog alike."""

    def __init__(self) -> None:
        self.is_start = False
        self.deadline = DEADLINE
        self.notice = "Knowledge Sidecar is not working. See why with: sidecar doctor"
        """What the person is told if a session's start gets no answer."""
        self.afterwards: Callable[[], None] | None = None
        """What to finish once the answer is out."""
        self._once = _thread.allocate_lock()
        self._output = os.dup(1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that nothing a library prints can spoil the JSON

    def with_output(self, output: str, fault: str | None = None) -> None:
        """Print the output, finish what is left, record a fault if there was one, and exit."""
        self._once.acquire()
        try:
            data = output.encode()
            while data:
                data = data[os.write(self._output, data) :]
            if self.afterwards:
                self.afterwards()
            if fault:
                from sidecar.config.settings import Places
                from sidecar.state import faults

                faults.record(Places.of(os.environ), "hook", fault)
        finally:
            os._exit(0)

    def with_fault(self, fault: str) -> None:
        """Record a fault and exit. The person is told only at a session's start."""
        notice = json.dumps({"systemMessage": self.notice})
        self.with_output(notice if self.is_start else "", fault)

    def set_notice(self, notice: str) -> None:
        self.notice = notice

    def allow_more_time(self) -> None:
        self.deadline = _DEADLINE_FOR_A_NEW_LIST

    def when_time_is_up(self) -> None:
        time.sleep(DEADLINE)
        time.sleep(self.deadline - DEADLINE)
        self.with_fault(f"It gave no answer within {self.deadline:g} s. After adding many notes, run: sidecar index")


def main() -> None:
    """Answer the event on standard input, and exit."""
    started = time.time()
    gc.disable()  # nearly every object of so short a run lasts to its end
    try:
        leave = _Exit()
    except OSError:  # there is no standard output
        os._exit(0)
    try:
        _thread.start_new_thread(leave.when_time_is_up, ())
        event = _read_event()
        leave.is_start = event["kind"] == "start"
        output, leave.afterwards = _answer(event, started + DEADLINE - _MARGIN, leave)
        leave.with_output(output)
    except BaseException as error:
        leave.with_fault(f"{type(error).__name__}: {error}")


def _read_event() -> "dict[str, Any]":
    """Return the event on standard input, in the shape of `answer.AgentEvent`."""
    dialects = known.dialects()
    if len(sys.argv) != 2 or sys.argv[1] not in dialects:
        usage = f"usage: sidecar-hook {'|'.join(dialects)}, with the agent's event on standard input"
        print(usage, file=sys.stderr, flush=True)
        raise ValueError(usage)
    sent = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    if not isinstance(sent, dict):
        raise ValueError("the input is not a JSON object")
    sender = known.by_dialect(sys.argv[1]).sender(sent)
    agent = known.by_dialect(sender)
    event = agent.read_event(sent)
    event["cwd"] = os.path.abspath(event["cwd"])
    event["home"] = os.environ.get(agent.home_variable)
    return event


def _answer(event: "dict[str, Any]", expires: float, leave: _Exit) -> "tuple[str, Callable[[], None] | None]":
    """Return what to print, and what to finish afterwards."""
    if event["kind"] == "other" or os.environ.get("SIDECAR_ENGINE_CALL"):
        return "", None
    request: dict[str, object] = {"event": event, "environ": address.environment()}
    may_ask_a_server = True
    may_be_in_history = bool(event.get("error")) and _keeps_any_history()
    if event["kind"] == "failed" and not may_be_in_history:
        return "", None
    if event["kind"] in ("before", "after"):
        check = _check(event, leave)
        if check and check.output:
            return check.output, check.afterwards
        needs_answer = check and check.needs_pipeline
        if not (needs_answer or may_be_in_history):
            return "", None
        is_listed = not check or check.is_indexed
        request["isListed"] = is_listed
        may_ask_a_server = is_listed  # with the list out of date, a server may be too
    output = _from_a_server(request, event["cwd"]) if may_ask_a_server else None
    if output is not None:
        return output, None
    from sidecar.agents import one_shot

    return one_shot.answer_here(request, expires, leave.set_notice)


def _keeps_any_history() -> bool:
    """Whether the user has ever turned history on. To ask it of this repository, the core must be loaded."""
    data = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(data):
        data = os.path.expanduser("~/.local/share")
    return os.path.isdir(f"{data}/sidecar/history")


def _check(event: "dict[str, Any]", leave: _Exit) -> "Check | None":
    """Return what the action lists say of a tool call, or None if it has no command and no file."""
    if not (event["command"] or event["files"]):
        return None
    from sidecar.agents import guarding

    return guarding.check(event, leave.allow_more_time)


def _from_a_server(request: dict[str, object], cwd: str) -> str | None:
    """Return the answer of a running server with the same settings, or None if none gives one."""
    deadline = time.time() + _SERVER_TIMEOUT
    for path in address.sockets(cwd):
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(max(deadline - time.time(), 0.001))
            connection.connect(path)
            connection.sendall(json.dumps(request | {"expires": deadline - _MARGIN}).encode())
            connection.shutdown(_socket.SHUT_WR)
            reply = b""
            while chunk := connection.recv(1 << 16):
                reply += chunk
            return str(json.loads(reply)["output"])
        except (OSError, ValueError):  # it is gone, is stuck, or has other settings
            continue
        finally:
            connection.close()
    return None


if __name__ == "__main__":
    main()
