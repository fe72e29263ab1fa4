"""Codex's rollouts. Most things stand in them twice: as an event for the screen, and as an item for the model."""

import re
from collections.abc import Iterator
from typing import Any

from sidecar import text
from sidecar.history.transcripts import items, streams
from sidecar.history.transcripts.items import Call, Folder, Item, OwnId, Typed, words_of
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_PROMPT_EVENTS = ("user_message", "UserMessage")
_REPLIES = ("assistant", "agent_message", "AgentMessage")
_RUNS = ("CommandExecution", "exec_command_end")
_ANSWERS = ("function_call_output", "custom_tool_call_output")
_TOOLS = ("function_call", "custom_tool_call", "local_shell_call", "FileChange", *_RUNS, *_ANSWERS)
_FOLDER = re.compile(r"<environment_context>.*?(?:<cwd>|Current working directory: )([^<\n]+)", re.DOTALL)
_ADDED_FOR_THE_MODEL = re.compile(r"\s*(?:<([a-z_]+)\b[^<>]*>.*</\1>|</?image\b[^<>]*>)\s*", re.DOTALL)
_SCRIPTED_COMMAND = re.compile(
    r"""tools\.(?:exec_command|shell_command|shell)\(\s*\{[^{}]*?\b(?:cmd|command)["']?\s*:\s*"""
    r"""(["'`])((?:\\.|(?!\1)[^\\])*)\1""",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)$")
_STILL_RUNNING = re.compile(r"(?m)^Process running with session ID (\d+)$")


def find(workspace: Workspace) -> Iterator[Source]:
    """Yield the rollouts of every project, since only a rollout's first line says whose it is."""
    home = workspace.folder("CODEX_HOME", workspace.home / ".codex")
    for folder in ("sessions", "archived_sessions"):
        yield from map(Source, (home / folder).rglob("rollout-*.jsonl*"))


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case (
            {"type": "session_meta" | "event_msg" | "response_item", "payload": dict()}
            | {"record_type": "state"}
            | {"id": _, "timestamp": _, "instructions": _}
            | {"type": "message", "role": _, "content": list()}
        ):
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    rollout = _Rollout()
    for item in streams.items_of(source.path, rollout.read):
        if rollout.is_of_a_sub_agent:
            return
        yield item
    yield from rollout.take_held()


def reply_in(entry: Any) -> str:
    match entry:
        case {"payload": {"item": dict(thing)}} | {"payload": dict(thing)} if _kind_of(thing) in _REPLIES:
            return _words_in(thing)
    return ""


def _kind_of(thing: dict[str, Any]) -> Any:
    """Return the role of a message to or from the model, or else the type of an event or an item."""
    return thing.get("role") or thing.get("type")


def _words_in(message: dict[str, Any]) -> str:
    return words_of(message.get("content", message.get("message")))


class _Rollout:
    """Reads the lines of one file, in order."""

    def __init__(self) -> None:
        self.is_of_a_sub_agent = False
        self._header: dict[str, Any] | None = None
        self._remote = ""
        self._has_folder = False
        self._has_prompt_events = False
        self._held: list[Typed] = []
        """The model's copies of prompts, which count only in a rollout that has no events for them."""
        self._replies: set[str] = set()
        self._tools = _Tools()

    def read(self, entry: dict[str, Any]) -> Iterator[Item]:
        payload = entry.get("payload", entry)  # lines from before September 2025 are bare
        at = entry.get("timestamp") or (self._header or {}).get("timestamp")
        thing = payload.get("item", payload)
        kind = _kind_of(thing)
        is_header = entry.get("type") == "session_meta" or ("type" not in entry and "id" in entry)
        if is_header:
            yield from self._start(payload)
        elif kind in _PROMPT_EVENTS:
            self._has_prompt_events = True
            self._held = list(self._typed(_words_in(thing), at))
            yield from self.take_held()
        elif kind == "user" and not self._has_prompt_events:
            yield from self._hold(thing["content"], at)
        elif kind is None and isinstance(thing.get("cwd"), str):
            yield from self._enter(thing["cwd"])
        elif kind in _REPLIES:
            yield from self.take_held()
            yield from self._said(_words_in(thing), at)
        elif kind in _TOOLS:
            yield from self.take_held()
            yield from self._tools.read(kind, thing)

    def take_held(self) -> Iterator[Item]:
        if not self._has_folder:
            yield from self._enter("")  # nothing shows that it is of this workspace, unless its remote does
        yield from self._held
        self._held = []

    def _start(self, header: dict[str, Any]) -> Iterator[Item]:
        if self._header is not None:
            return  # a fork repeats the header of its original
        self._header = header
        self.is_of_a_sub_agent = "subagent" in (header.get("source") or "")
        self._remote = words_of((header.get("git") or {}).get("repository_url"))
        if isinstance(header.get("cwd"), str):
            yield from self._enter(header["cwd"])
        if isinstance(header.get("id"), str):
            yield OwnId(header["id"])

    def _enter(self, folder: str) -> Iterator[Item]:
        self._has_folder = True
        yield Folder(path=folder, remote=self._remote)

    def _hold(self, content: object, at: object) -> Iterator[Item]:
        parts = [words_of(part) for part in content] if isinstance(content, list) else [words_of(content)]
        if folder := _FOLDER.search("\n".join(parts)):
            yield from self._enter(folder[1].strip())
        own_parts = (items.persons_words(part) for part in parts if not _ADDED_FOR_THE_MODEL.fullmatch(part))
        self._held += self._typed("\n".join(own_parts), at)

    def _typed(self, message: str, at: object) -> Iterator[Typed]:
        self._replies.clear()
        is_scripted = (self._header or {}).get("source") == "exec"
        return items.typed(message.rpartition("## My request for Codex:")[2], at, is_scripted=is_scripted)

    def _said(self, reply: str, at: object) -> Iterator[Item]:
        if reply not in self._replies:
            self._replies.add(reply)
            yield from items.said(reply, at)


class _Tools:
    """Gives each call and each failure once, from the model's items and the screen's events."""

    def __init__(self) -> None:
        self._commands: dict[object, str] = {}
        """By the id of their call, and by the number of their process if it outlasts the call."""
        self._unfinished: list[str] = []
        """The commands that the model asked for, until an event tells of them."""
        self._ended: set[object] = set()

    def read(self, kind: str, thing: dict[str, Any]) -> Iterator[Item]:
        id = thing.get("call_id", thing.get("id"))
        if kind in _RUNS:
            yield from self._ran(id, thing)
        elif kind in _ANSWERS:
            yield from self._answered(id, words_of(thing["output"]))
        elif kind == "FileChange":
            if id not in self._commands:
                yield Call(files=tuple(map(text.whole, thing["changes"])), writes=True)
        elif kind == "local_shell_call":
            yield from self._asked(id, items.call("shell", _plain(thing["action"])))
        elif thing["name"] == "exec" and "input" in thing:
            yield from self._asked(id, _calls_in_script(thing["input"]))
        elif thing["name"] == "write_stdin":
            process = (streams.decoded(thing["arguments"]) or {}).get("session_id")
            self._commands[id] = self._commands.get(str(process), "")
        else:
            yield from self._asked(id, items.call(thing["name"], _plain(thing.get("arguments", thing.get("input")))))

    def _asked(self, id: object, calls: Iterator[Call]) -> Iterator[Item]:
        if id is not None and id in self._commands:
            return
        for call in calls:
            self._commands[id] = call.command
            self._unfinished = [*self._unfinished[-20:], call.command]
            yield call

    def _ran(self, id: object, run: dict[str, Any]) -> Iterator[Item]:
        for call in items.call("shell", _plain(run)):
            if call.command in self._unfinished:
                self._unfinished.remove(call.command)
            elif id is None or id not in self._commands:
                self._commands[id] = call.command
                yield call
            if int(run.get("exit_code") or 0) and run.get("status") != "declined":
                yield from self._failed(id, call.command, words_of(run.get("aggregated_output") or run.get("stderr")))

    def _answered(self, id: object, answer: str) -> Iterator[Item]:
        command = self._commands.get(id, "")
        heading, _, output = answer.partition("Output:\n")
        if running := _STILL_RUNNING.search(heading):
            self._commands[running[1]] = command
        exit_code = _EXIT_CODE.search(heading)
        if exit_code and exit_code[1] != "0":
            yield from self._failed(id, command, output)
        match streams.decoded(answer) if answer.startswith("{") else None:
            case {"output": str(output), "metadata": {"exit_code": int(code)}} if code:
                yield from self._failed(id, command, output)

    def _failed(self, id: object, command: str, output: str) -> Iterator[Item]:
        if id is None or id not in self._ended:
            self._ended.add(id)
            yield from items.failure(command, output)


def _plain(arguments: object) -> object:
    """Return a call's arguments without the `bash -lc` that Codex wraps a command in."""
    is_json = isinstance(arguments, str) and arguments.startswith("{")
    fields = streams.decoded(str(arguments)) if is_json else arguments
    match fields:
        case {"command": [str(), "-lc" | "-c" | "-Command", str(command)]}:
            return {"command": command}
    return fields or arguments


def _calls_in_script(script: str) -> Iterator[Call]:
    """Yield the commands and the patches in the JavaScript that the tool `exec` runs."""
    for _, literal in _SCRIPTED_COMMAND.findall(script):
        yield from items.call("shell", {"command": _unescaped(literal)})
    if "tools.apply_patch" in script:
        yield from items.call("apply_patch", {"input": _unescaped(script)})


def _unescaped(literal: str) -> str:
    """Return the text that the inside of a JavaScript string stands for."""

    def character(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[2], escape[2])

    return re.sub(r"(?s)\\(?:u([0-9a-fA-F]{4})|(.))", character, literal)


PARSER = Parser(name="codex", find=find, recognises=recognises, parse=parse, reply_in=reply_in)
