"""VS Code's chats: one JSON document, or a log of edits that builds it."""

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import editors, items, streams
from sidecar.history.transcripts.items import Folder, Item, OwnId
from sidecar.history.transcripts.parser import Clue, NotATranscript, Parser, Source, Workspace

_NAME = "vscode"
_EDITORS = ("Code", "Code - Insiders", "VSCodium")
_SNAPSHOT = 0
_SET = 1
_PUSH = 2
_DELETE = 3
_PROSE = (None, "markdownContent", "inlineReference")
_READING_TOOL = "copilot_readFile"


def find(workspace: Workspace) -> Iterator[Source]:
    user_folders = [folder for editor in _EDITORS for folder in editors.user_folders(workspace, editor)]
    for user_folder in user_folders:
        for storage in editors.storages(workspace, user_folder):
            # A chat that was moved to a log may have left its document behind.
            documents = {path.stem: path for path in storage.glob("chatSessions/*.json")}
            logs = {path.stem: path for path in storage.glob("chatSessions/*.jsonl")}
            yield from (Source(path=path, agent=_NAME) for path in (documents | logs).values())


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case (
            {"requests": list(), "sessionId": _}
            | {"requests": list(), "responderUsername": _}
            | {"kind": 0, "v": {"requests": list()}}
        ):
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    log = _Log()
    yield from streams.items_of(source.path, log.apply)
    if not isinstance(log.chat.get("requests"), list):
        raise NotATranscript
    yield OwnId(str(log.chat.get("sessionId") or source.path.stem))
    if folder := editors.opened_in(source.path.parent.parent):
        yield Folder(os.path.realpath(folder))
    yield from streams.items_in(log.chat["requests"], _request)


class _Log:
    """Builds a chat from the lines of its file."""

    def __init__(self) -> None:
        self.chat: dict[str, Any] = {}

    def apply(self, edit: dict[str, Any]) -> tuple[()]:
        """Apply one line. It gives no items, since a later line may change what it says."""
        if "requests" in edit:
            self.chat = edit
        elif edit["kind"] == _SNAPSHOT:
            self.chat = dict(edit["v"])
        else:
            self._change(edit)
        return ()

    def _change(self, edit: dict[str, Any]) -> None:
        *way, key = edit["k"]
        holder: Any = self.chat
        for step in way:
            holder = holder[step]
        if edit["kind"] == _SET:
            holder[key] = edit.get("v")
        elif edit["kind"] == _DELETE:
            holder[key] = None
        elif edit["kind"] == _PUSH:
            before = holder.get(key) if isinstance(holder, dict) else holder[key]
            holder[key] = (before or [])[: edit.get("i")] + (edit.get("v") or [])
        else:
            raise ValueError("an edit of an unknown kind")


def _request(request: dict[str, Any]) -> Iterator[Item]:
    at = request.get("timestamp")
    # A click on a button, such as Continue, is kept as a request too.
    if not request.get("confirmation") and not request.get("isSystemInitiated"):
        yield from items.typed(request["message"]["text"], at)
    for is_prose, parts in groupby(request.get("response") or (), lambda part: part.get("kind") in _PROSE):
        if is_prose:
            yield from items.said(_prose(list(parts)), at)
        else:
            for part in parts:
                yield from _action(part)


def _prose(parts: list[dict[str, Any]]) -> str:
    """Return the text of a run of parts. It is empty for the bare fences that stand around an edit."""
    prose = "".join(map(_words, parts))
    return prose if prose.strip("`\n ") else ""


def _words(part: dict[str, Any]) -> str:
    match part:
        case {"value": str(words)} | {"content": {"value": str(words)}}:
            return words
        case {"name": str(name)} | {"inlineReference": {"name": str(name)}}:
            return name
    reference = part.get("inlineReference") or {}
    return Path(editors.path_of(reference.get("uri", reference))).name


def _action(part: dict[str, Any]) -> Iterator[Item]:
    if part.get("subAgentInvocationId") or part.get("fromSubAgent"):
        return
    match part:
        case {"kind": "textEditGroup" | "notebookEditGroup", "uri": uri}:
            yield from items.call("edit", {"path": editors.path_of(uri) or None})
        case {"toolId": tool, "invocationMessage": {"uris": dict(uris)}} if tool == _READING_TOOL:
            for uri in uris.values():
                yield from items.call("read", {"path": editors.path_of(uri) or None})
        case {"toolSpecificData": {"kind": "terminal"} as terminal}:
            yield from _command(terminal)


def _command(terminal: dict[str, Any]) -> Iterator[Item]:
    line = terminal.get("commandLine") or {}
    command = line.get("userEdited") or line.get("original") or terminal.get("command")
    for call in items.call("shell", {"command": command}):
        yield call
        if (terminal.get("terminalCommandState") or {}).get("exitCode"):
            output = (terminal.get("terminalCommandOutput") or {}).get("text", "")
            yield from items.failure(call.command, output)


PARSER = Parser(name=_NAME, find=find, recognises=recognises, parse=parse)
