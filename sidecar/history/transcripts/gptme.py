"""gptme's logs: a JSON line for each message, with tool calls written inside the replies."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sidecar import text
from sidecar.history.transcripts import items, markdown, streams
from sidecar.history.transcripts.items import Call, Item, OwnId
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_LOG = "conversation.jsonl"
_WRITING_TOOLS = ("save", "append", "patch", "morph")
_OTHER_TOOLS = ("ipython", "tmux")
_NATIVE_CALL = re.compile(r"(?ms)^@(\w+)\([^)\n]*\): (\{[^\n]*\}$|\{\n.*?^\})")
_XML_CALL = re.compile(r"(?s)<tool-use>.*?(?:</tool-use>|\Z)")
_FAILED = re.compile(r"Return code: -?[1-9]\d*\s*\Z")


def find(workspace: Workspace) -> Iterator[Source]:
    logs = workspace.folder("GPTME_LOGS_HOME", workspace.config.places.data.parent / "gptme/logs")
    for settings in logs.glob("*/config.toml"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            folder = tomllib.loads(text.decode(settings.read_bytes()))["chat"]["workspace"]
            if workspace.holds(folder) and not settings.parent.name.startswith("subagent-"):
                yield from map(Source, settings.parent.glob(_LOG))


def recognises(clue: Clue) -> bool:
    match clue.entry:
        case {"role": "user" | "assistant" | "system", "content": str()}:
            return True
    return False


def parse(source: Source) -> Iterator[Item]:
    if source.path.name == _LOG:
        yield OwnId(source.path.parent.name)
    yield from streams.items_of(source.path, _Log().read)


class _Log:
    """Reads the lines of one file, in order."""

    def __init__(self) -> None:
        self._last_command = ""
        self._summary_follows = False

    def read(self, entry: dict[str, Any]) -> Iterator[Item]:
        role = entry["role"]
        content = entry["content"]
        if role == "user":
            yield from items.typed(content.partition("\n\n````")[0], entry.get("timestamp"))
        elif role == "assistant" and not self._summary_follows:
            for item in _reply(content, entry.get("timestamp")):
                if isinstance(item, Call) and item.command:
                    self._last_command = item.command
                yield item
        elif role == "system" and _FAILED.search(content[-100:]):
            yield from self._failure(content)
        self._summary_follows = role == "system" and content.startswith("Previous conversation resumed")

    def _failure(self, result: str) -> Iterator[Item]:
        named = re.match(r"Ran [\w ]*command: `(.+)`\n", result)
        output = "".join(block.body for block in markdown.blocks_of(result) if block.label in ("stdout", "stderr", ""))
        return items.failure(text.whole(named[1]) if named else self._last_command, output)


def _reply(content: str, at: object) -> Iterator[Item]:
    reply = _XML_CALL.sub("", markdown.without_thinking(content))
    prose = []
    calls: list[Call] = []
    for block in markdown.blocks_of(_NATIVE_CALL.sub("", reply)):
        tool, _, path = (block.label or "").partition(" ")
        if tool == "shell":
            calls += items.call("shell", {"command": block.body.strip()})
        elif tool in _WRITING_TOOLS:
            calls += items.call("write", {"path": path})
        elif tool not in _OTHER_TOOLS:
            prose.append(block.text)
    for tool, arguments in _NATIVE_CALL.findall(reply):
        calls += items.call("write" if tool in _WRITING_TOOLS else tool, streams.decoded(arguments))
    yield from items.said("".join(prose), at)
    yield from calls


PARSER = Parser(name="gptme", find=find, recognises=recognises, parse=parse)
