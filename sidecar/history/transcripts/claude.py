"""Claude Code's transcripts: a JSON line for each message, in a folder named for the project."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sidecar.history.transcripts import items, streams
from sidecar.history.transcripts.items import Folder, Item, OwnId, Typed, words_of
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_LONGEST_SLUG = 200
"""A longer name of a folder is cut here, and a hash is added."""
_SCRIPTS = ("sdk-cli", "sdk-py", "sdk-ts")
_REFUSAL = "The user doesn't want to"


def find(workspace: Workspace) -> Iterator[Source]:
    projects = workspace.folder("CLAUDE_CONFIG_DIR", workspace.home / ".claude") / "projects"
    for root in workspace.roots:
        yield from map(Source, projects.glob(f"{_slug(root)[:_LONGEST_SLUG]}*/*.jsonl"))


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case (
            {"type": "user" | "assistant", "message": dict()}
            | {"type": "queue-operation" | "file-history-snapshot"}
            | {"type": "summary", "leafUuid": _}
        ):
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    # A fork may start with lines that bear the original's id, so its own is the last.
    for entry in streams.last_entries(source.path):
        if isinstance(entry, dict) and isinstance(entry.get("sessionId"), str):
            yield OwnId(entry["sessionId"])
            break
    transcript = _Transcript()
    yield from streams.items_of(source.path, transcript.read)
    yield from transcript.queue.take_absorbed()


def reply_in(entry: Any) -> str:
    match entry:
        case {"type": "assistant", "message": {"content": content}} if not entry.get("isSidechain"):
            return words_of(content)
    return ""


def _slug(root: Path) -> str:
    """Return the name of a project's folder. As in JavaScript, an emoji counts as two characters."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if match[0] > "\uffff" else "-", str(root))


def _prompt_in(content: object) -> str:
    """Return what the person typed in a message. Each block is judged alone, as programs add blocks of their own."""
    if not isinstance(content, list):
        return items.persons_words(words_of(content))
    return "\n".join(filter(None, map(_prompt_in, content)))


class _Queue:
    """Prompts typed while the agent works. One that joins the running turn may never get a line of its own."""

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._absorbed: list[Typed] = []

    def apply(self, entry: dict[str, Any], *, is_scripted: bool) -> None:
        operation = entry.get("operation")
        prompt = _prompt_in(entry.get("content"))
        if operation == "enqueue":
            self._waiting.append(prompt)
        elif operation == "popAll":  # taken back to be edited
            self._waiting.clear()
        elif prompt in self._waiting or (self._waiting and not entry.get("content")):
            left = self._waiting.pop(self._waiting.index(prompt) if entry.get("content") else 0)
            if operation == "remove":
                self._absorbed += items.typed(left, entry.get("timestamp"), is_scripted=is_scripted)

    def forget(self, prompt: str) -> None:
        """Drop a prompt that has a line of its own. If it still waits, a blank keeps its place."""
        self._absorbed = [typed for typed in self._absorbed if typed.text != prompt]
        if prompt in self._waiting:
            self._waiting[self._waiting.index(prompt)] = ""

    def take_absorbed(self) -> list[Typed]:
        absorbed = self._absorbed
        self._absorbed = []
        return absorbed


class _Transcript:
    """Reads the lines of one file, in order."""

    def __init__(self) -> None:
        self.queue = _Queue()
        self._folder = ""
        self._own_id = ""
        self._is_scripted = False
        self._commands: dict[str, str] = {}
        """Those that await their result, by the call's id."""

    def read(self, entry: dict[str, Any]) -> Iterator[Item]:
        if entry.get("isSidechain"):
            return
        yield from self._setting(entry)
        kind = entry.get("type")
        if kind == "queue-operation":
            self.queue.apply(entry, is_scripted=self._is_scripted)
        elif kind == "assistant":
            yield from self.queue.take_absorbed()
            yield from self._reply(entry)
        elif kind == "user":
            content = entry["message"]["content"]
            if isinstance(content, list):
                yield from self._results(content, entry)
            yield from self._typed(content, entry)
        elif (entry.get("attachment") or {}).get("type") == "queued_command":
            yield from self._typed(entry["attachment"].get("prompt"), entry | entry["attachment"])

    def _setting(self, entry: dict[str, Any]) -> Iterator[Item]:
        folder = entry.get("cwd")
        if isinstance(folder, str) and folder != self._folder:
            self._folder = folder
            yield Folder(folder)
        own_id = entry.get("sessionId")
        if isinstance(own_id, str) and not self._own_id:
            self._own_id = own_id
            yield OwnId(own_id)
        if "entrypoint" in entry:
            self._is_scripted = entry["entrypoint"] in _SCRIPTS

    def _typed(self, content: object, entry: dict[str, Any]) -> Iterator[Item]:
        is_from_a_person = (entry.get("origin") or {}).get("kind", "human") == "human"
        is_a_prompt = entry.get("commandMode", "prompt") == "prompt"
        is_added = entry.get("isMeta") or entry.get("isCompactSummary")
        prompt = _prompt_in(content)
        if not prompt:
            return
        self.queue.forget(prompt)
        if is_from_a_person and is_a_prompt and not is_added:
            if entry["type"] == "user":
                yield from self.queue.take_absorbed()
            yield Typed(text=prompt, at=items.time_of(entry.get("timestamp")), is_scripted=self._is_scripted)

    def _reply(self, entry: dict[str, Any]) -> Iterator[Item]:
        content = entry["message"]["content"]
        if not entry.get("isApiErrorMessage") and not entry.get("isMeta"):
            yield from items.said(words_of(content), entry.get("timestamp"))
        if isinstance(content, str):
            return
        for block in content:
            if block.get("type") == "tool_use":
                for call in items.call(block.get("name"), block.get("input")):
                    self._commands[block.get("id")] = call.command
                    yield call

    def _results(self, blocks: list[Any], entry: dict[str, Any]) -> Iterator[Item]:
        for block in blocks:
            if not isinstance(block, dict) or block.get("type") != "tool_result":
                continue
            command = self._commands.pop(block.get("tool_use_id", ""), "")
            if not block.get("is_error"):
                continue
            output = words_of(block.get("content"))
            if output.startswith(_REFUSAL):
                yield from self._typed(output.partition("the user said:")[2].partition("\n\nNote: ")[0], entry)
            elif not output.startswith("[Request interrupted"):
                yield from items.failure(command, output)


PARSER = Parser(name="claude", find=find, recognises=recognises, parse=parse, reply_in=reply_in)
