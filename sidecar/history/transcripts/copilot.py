"""Copilot CLI's sessions: a JSON line for each event. VS Code gives its hooks a file of the same kind."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import items, streams
from sidecar.history.transcripts.items import Folder, Item, OwnId, words_of
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_NAME = "copilot"
_FIRST_EVENTS = 20
_HEADLESS = "You are running in non-interactive mode"
_EXIT = re.compile(r"<[^<>\n]*exit code (-?\d+)>")
_ADDED_BY_HOOKS = re.compile(r'(?ms)^Tool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:.*')
_FEEDBACK = "User feedback: "


def find(workspace: Workspace) -> Iterator[Source]:
    sessions = workspace.folder("COPILOT_HOME", workspace.home / ".copilot") / "session-state"
    for path in (*sessions.glob("*/events.jsonl"), *sessions.glob("*.jsonl")):
        if workspace.holds(_folder_of(path)):
            yield Source(path=path, agent=_NAME)


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case {"type": "session.start" | "user.message" | "assistant.message", "data": dict()}:
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    return streams.items_of(source.path, _Events(is_scripted=_is_headless(source.path)).read)


def reply_in(entry: Any) -> str:
    match entry:
        case {"type": "assistant.message", "data": {"content": str(reply)}} if not _is_of_a_sub_agent(entry):
            return reply
    return ""


def _folder_of(path: Path) -> str:
    """Return the folder that a session started in, by its first event or else by the file beside it."""
    with suppress(OSError):
        match streams.decoded(next(streams.texts_of(path), "")):
            case {"data": {"context": {"cwd": str(folder)}}}:
                return folder
    import yaml  # slow to import, and every hook imports this module

    with suppress(OSError, yaml.YAMLError, ValueError):
        match yaml.safe_load(path.with_name("workspace.yaml").read_bytes()):
            case {"cwd": str(folder)}:
                return folder
    return ""


def _is_headless(path: Path) -> bool:
    """Whether a script started the session. Only the system's message says so, and it follows the first prompt."""
    for line in islice(streams.texts_of(path), _FIRST_EVENTS):
        match streams.decoded(line):
            case {"type": "system.message", "data": {"content": str(instructions)}}:
                return _HEADLESS in instructions.partition("\n")[0]
    return False


def _is_of_a_sub_agent(event: dict[str, Any]) -> bool:
    return bool(event.get("agentId") or event["data"].get("parentToolCallId"))


class _Events:
    """Reads the lines of one file, in order."""

    def __init__(self, *, is_scripted: bool) -> None:
        self._is_scripted = is_scripted
        self._commands: dict[str, str] = {}
        """Those that await their result, by the call's id."""

    def read(self, event: dict[str, Any]) -> Iterator[Item]:
        kind = event["type"]
        data = event.get("data")
        if not isinstance(data, dict) or _is_of_a_sub_agent(event):
            return
        at = event.get("timestamp")
        if kind in ("session.start", "session.resume", "session.context_changed"):
            yield from _setting(data)
        elif kind == "user.message" and _is_typed(data):
            yield from items.typed(data["content"], at, is_scripted=self._is_scripted)
        elif kind == "assistant.message":
            yield from items.said(reply_in(event), at)
            for request in data.get("toolRequests") or ():
                for call in items.call(request.get("name"), request.get("arguments")):
                    self._commands[request.get("toolCallId")] = call.command
                    yield call
        elif kind == "tool.execution_complete":
            yield from self._result(data, at)

    def _result(self, data: dict[str, Any], at: object) -> Iterator[Item]:
        command = self._commands.pop(data.get("toolCallId", ""), "")
        error = data.get("error") or {}
        message = error.get("message", "")
        if error.get("code") in ("denied", "rejected"):
            if message.startswith("The user rejected"):
                yield from items.typed(message.partition(_FEEDBACK)[2], at)
            return
        result = data.get("result")
        output = words_of(result.get("content") if isinstance(result, dict) else result) or message
        output = _ADDED_BY_HOOKS.sub("", output)
        # A command that ran counts as a success whatever its exit code, which follows its output.
        codes = _EXIT.findall(output) or ["0"]
        code = (data.get("shellExecution") or {}).get("exitCode", int(codes[-1]))
        if code or data.get("success") is False:
            yield from items.failure(command, _EXIT.sub("", output))


def _setting(data: dict[str, Any]) -> Iterator[Item]:
    if isinstance(data.get("sessionId"), str):
        yield OwnId(data["sessionId"])
    match data.get("context", data):
        case {"cwd": str(folder)}:
            yield Folder(folder)


def _is_typed(message: dict[str, Any]) -> bool:
    """Whether a user's message is the person's, and not a skill's, a schedule's or the autopilot's."""
    is_from_the_person = message.get("source") in (None, "", "user") and not message.get("isAutopilotContinuation")
    return is_from_the_person and not message["content"].lstrip().startswith("<skill-context")


PARSER = Parser(name=_NAME, find=find, recognises=recognises, parse=parse, reply_in=reply_in)
