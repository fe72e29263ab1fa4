"""Gemini CLI's chats: JSON lines, or in older versions one JSON document."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sidecar import files, text
from sidecar.history.transcripts import items, streams
from sidecar.history.transcripts.items import Item, OwnId, words_of
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_CHATS = "chats/session-*.json*"
_SHORT_CHARS = 20
"""A shorter message, such as "yes", may well come twice."""
_AFTER_A_SUMMARY = "Got it. Thanks for the additional context!"
_FAILED = re.compile(r"(?m)^Exit Code: -?[1-9]")
_ABOUT_THE_PROCESS = re.compile(
    r"(?m)^(?:(?:Process Group PGID|Background PIDs): .*|\w+: \((?:none|empty)\)|</?untrusted_context>)$"
)


def find(workspace: Workspace) -> Iterator[Source]:
    projects = workspace.folder("GEMINI_CLI_HOME", workspace.home) / ".gemini/tmp"
    for root in workspace.roots:
        yield from map(Source, (projects / files.digest(os.fsencode(root))).glob(_CHATS))
    for mark in projects.glob("*/.project_root"):
        with suppress(OSError, ValueError):
            if workspace.holds(text.decode(mark.read_bytes()).strip()):
                yield from map(Source, mark.parent.glob(_CHATS))


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case {"sessionId": _, "projectHash": _} | {"type": "user" | "gemini", "id": _, "content": _}:
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    return streams.items_of(source.path, _Chat().read)


def reply_in(entry: Any) -> str:
    match entry:
        case {"type": "gemini", "content": content}:
            return words_of(content)
    return ""


def last_summary(path: str | None) -> str | None:
    """Return the start of the newest summary that Gemini CLI made of its conversation, if it made one."""
    with suppress(OSError, ValueError):
        if path and os.path.isfile(path):
            with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as whole:
                start = whole.rfind(b"<state_snapshot>")
                if start >= 0:
                    return whole[start : start + 2_000].partition(b"</state_snapshot>")[0].decode(errors="replace")
    return None


class _Chat:
    """Reads the lines of one file, in order.

    Gemini CLI writes a message again when it grows, and its whole history again, under new ids, when it masks
    output or compacts. So a message is also known by its words.
    """

    def __init__(self) -> None:
        self._is_of_a_sub_agent = False
        self._seen: set[int] = set()
        self._last_prompt = ""
        self._last_reply: tuple[object, str] = (None, "")

    def read(self, entry: dict[str, Any]) -> Iterator[Item]:
        self._is_of_a_sub_agent |= entry.get("kind") == "subagent"
        if self._is_of_a_sub_agent:
            return
        if isinstance(entry.get("sessionId"), str):
            yield OwnId(entry["sessionId"])
        is_history = "$set" in entry
        for message in entry.get("$set", entry).get("messages", [entry]):
            if message.get("type") == "user":
                yield from self._typed(message, is_history=is_history)
            elif message.get("type") == "gemini":
                yield from self._said(message, is_history=is_history)
                for tool_call in message.get("toolCalls") or ():
                    yield from self._called(tool_call)

    def _typed(self, message: dict[str, Any], *, is_history: bool) -> Iterator[Item]:
        sent = words_of(message.get("content"))
        # The history holds what the model was sent, which for a /command is not what was typed.
        was_sent_before = not self._is_new("sent", items.persons_words(sent))
        if is_history and was_sent_before:
            return
        shown = words_of(message.get("displayContent")) or sent
        for typed in items.typed(shown.partition("--- Content from referenced files")[0], message.get("timestamp")):
            has_new_id = self._is_new("id", message.get("id") or typed)
            after = self._last_prompt if len(typed.text) < _SHORT_CHARS else ""
            has_new_words = self._is_new("typed", after, typed.text)
            self._last_prompt = typed.text
            if has_new_id and has_new_words:
                yield typed

    def _said(self, message: dict[str, Any], *, is_history: bool) -> Iterator[Item]:
        reply = reply_in(message)
        is_new_here = self._is_new("reply", self._last_prompt, reply)
        is_new_anywhere = self._is_new("reply", reply)
        is_new = is_new_anywhere if is_history else is_new_here
        if not is_new or reply == _AFTER_A_SUMMARY:
            return
        last_id, last_reply = self._last_reply
        self._last_reply = (message.get("id"), reply)
        added = reply.removeprefix(last_reply) if last_id == message.get("id") else reply
        yield from items.said(added, message.get("timestamp"))

    def _called(self, tool_call: dict[str, Any]) -> Iterator[Item]:
        id = tool_call.get("id") or str(tool_call)
        for call in items.call(tool_call.get("name"), tool_call.get("args")):
            if self._is_new("call", id):
                yield call
            output = _output_of(tool_call)
            has_failed = tool_call.get("status") == "error" or _FAILED.search(output)
            if has_failed and self._is_new("failure", id):
                yield from items.failure(call.command, _ABOUT_THE_PROCESS.sub("", _after_the_command(output)))

    def _is_new(self, *key: object) -> bool:
        is_new = hash(key) not in self._seen
        self._seen.add(hash(key))
        return is_new


def _output_of(tool_call: dict[str, Any]) -> str:
    match tool_call.get("result"):
        case [{"functionResponse": {"response": dict(response)}}, *_]:
            return words_of([response.get("output"), response.get("error")])
    return words_of(tool_call.get("resultDisplay"))


def _after_the_command(output: str) -> str:
    """Return a result without its copy of the command, which older versions put first."""
    return re.sub(r"(?s)\ACommand: .*?\nDirectory: [^\n]*\n", "", output)


PARSER = Parser(name="gemini", find=find, recognises=recognises, parse=parse, reply_in=reply_in)
