"""Cursor's sessions: the agent's transcripts, as JSON lines or as text, and the chats in the editor's database."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import cursor_chats, items, streams
from sidecar.history.transcripts.items import Item, OwnId, words_of
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_TRANSCRIPTS = ("*.txt", "*/*.txt", "*.jsonl", "*/*.jsonl")
"""Where one session has several, the last is read."""
_SECTION = re.compile(r"(?s)<(\w+)(?: [^<>]*)?>(.*?)(?:</\1>|\Z)")
_TIME = re.compile(r"\w+, (.+) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_ROLES = {"user:": "user", "assistant:": "assistant", "A:": "assistant"}
_MARKED = re.compile(r"(?m)^\[(Thinking|Tool call|Tool result)\] ?(.*)((?:\n(?:[ \t].*)?$)*)")
"""A marker in the text form, the rest of its line, and the indented lines under it."""
_ARGUMENT = re.compile(r"(?m)^ {1,2}(\w+)(?:: ?|=)(.*(?:\n {3,}.*)*)")
_FAILED = re.compile(r"(?im)^\s*exit code: -?[1-9]")


def find(workspace: Workspace) -> Iterator[Source]:
    folders = [
        workspace.home / ".cursor/projects" / slug / "agent-transcripts"
        for root in workspace.roots
        for slug in _slugs(root)
    ]
    paths = [path for pattern in _TRANSCRIPTS for folder in folders for path in folder.glob(pattern)]
    by_id = {path.stem: path for path in paths if path.parent.name != "subagents"}
    yield from (Source(path=path, agent=cursor_chats.AGENT) for path in by_id.values())
    yield from (chat for chat in cursor_chats.find(workspace) if chat.key not in by_id)


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case {"role": "user" | "assistant", "message": {"content": _}}:
            return True
    if clue.line.startswith(("<user_query>", "<timestamp>")):
        return _is_text(clue.path)
    return cursor_chats.recognises(clue)


def parse(source: Source) -> Iterator[Item]:
    if source.key or source.path.suffix == ".vscdb":
        yield from cursor_chats.parse(source)
    elif source.path.parent.name != "subagents":
        yield OwnId(source.path.stem)
        if _is_text(source.path):
            yield from streams.items_in(_messages_in_text(source.path), _from_text)
        else:
            yield from streams.items_of(source.path, _Lines().read)


def reply_in(entry: Any) -> str:
    match entry:
        case {"role": "assistant", "message": {"content": content}}:
            return words_of(content).replace("[REDACTED]", "")  # which stands for its thinking
    return ""


def _slugs(root: Path) -> set[str]:
    """Return the names that Cursor's versions give a project's folder."""
    return {re.sub(others, "-", str(root)).strip("-") for others in (r"[/.]", r"[^A-Za-z0-9]+")}


def _is_text(path: Path) -> bool:
    return next(streams.texts_of(path), "").strip() in _ROLES


def _typed(message: str) -> Iterator[Item]:
    """Yield the prompt in a user's message. The other sections hold files, rules and skills."""
    sections = _SECTION.findall(message)
    prompt = "\n".join(body for name, body in sections if name == "user_query")
    return items.typed(prompt, _time_in(dict(sections).get("timestamp", "")))


def _time_in(written: str) -> float | None:
    """Return the seconds since the epoch of a time such as `Monday, Mar 2, 2026, 3:04 PM (UTC+1)`."""
    match = _TIME.fullmatch(written)
    if not match:
        return None
    local, sign, hours, minutes = match.groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    with suppress(ValueError):
        zone = timezone(-offset if sign == "-" else offset)
        return datetime.strptime(local, "%b %d, %Y, %I:%M %p").replace(tzinfo=zone).timestamp()
    return None


class _Lines:
    """Reads the JSON lines of one file, in order."""

    def __init__(self) -> None:
        self._commands: dict[str, str] = {}
        """Those that await their result, by the call's id."""

    def read(self, entry: dict[str, Any]) -> Iterator[Item]:
        if "role" not in entry:
            return  # the end of a turn, or the like
        content = entry["message"]["content"]
        if entry["role"] == "user":
            yield from _typed(words_of(content))
        yield from items.said(reply_in(entry))
        if isinstance(content, list):
            for block in content:
                yield from self._block(block)

    def _block(self, block: dict[str, Any]) -> Iterator[Item]:
        if block.get("type") == "tool_use":
            for call in cursor_chats.call(block["name"], block.get("input")):
                self._commands[block.get("id", "")] = call.command
                yield call
        elif block.get("type") == "tool_result":
            command = self._commands.pop(block.get("tool_use_id", ""), "")
            output = words_of(block.get("content"))
            if block.get("is_error") or _FAILED.match(output):
                yield from items.failure(command, output)


def _messages_in_text(path: Path) -> Iterator[dict[str, str]]:
    """Yield the `role` and `text` of each message. Within a prompt, a line that names a role is the person's."""
    role = ""
    lines: list[str] = []
    is_in_a_prompt = False
    for line in streams.lines_of(path):
        if line.rstrip() in _ROLES and not is_in_a_prompt:
            yield {"role": role, "text": "".join(lines)}
            role = _ROLES[line.rstrip()]
            lines = []
            continue
        lines.append(line)
        if role == "user":
            is_in_a_prompt = (is_in_a_prompt or line.startswith("<user_query>")) and "</user_query>" not in line
    yield {"role": role, "text": "".join(lines)}


def _from_text(message: dict[str, str]) -> Iterator[Item]:
    if message["role"] == "user":
        yield from _typed(message["text"])
        return
    command = ""
    start = 0
    marker = ""
    for marked in _MARKED.finditer(message["text"]):
        # What follows a call is the rest of its arguments, such as the lines of a file that it writes.
        if marker != "Tool call":
            yield from items.said(message["text"][start : marked.start()])
        start = marked.end()
        marker, tool, body = marked.groups()
        if marker == "Tool call":
            command = ""
            for call in cursor_chats.call(tool.strip(), _arguments_in(body)):
                command = call.command
                yield call
        elif marker == "Tool result" and _FAILED.search(body):
            yield from items.failure(command, textwrap.dedent(body))
    if marker != "Tool call":
        yield from items.said(message["text"][start:])


def _arguments_in(body: str) -> object:
    """Return a call's arguments, which stand as JSON, as a patch, or one on a line."""
    if body.lstrip().startswith(("{", "*** Begin Patch")):
        return textwrap.dedent(body)
    return dict(_ARGUMENT.findall(body))


PARSER = Parser(
    name=cursor_chats.AGENT, find=find, recognises=recognises, parse=parse, split=cursor_chats.split, reply_in=reply_in
)
