"""aider's chat history: one Markdown file that every chat is added to. It does not record what commands print."""

import re
from collections.abc import Iterator
from itertools import groupby

from sidecar.config import git
from sidecar.history.transcripts import items, markdown, streams
from sidecar.history.transcripts.items import Call, Item
from sidecar.history.transcripts.parser import Clue, Parser, Source, Workspace

_START = "# aider chat started at "
_PROMPT = "####"
_MODE = re.compile(r"/(ask|code|architect|context) ")
_SCRIPTED = re.compile(r"> \S*aider.* (?:--message|--msg|-m|-f)\b")
_FILE_NAME = re.compile(r"[`*]*[\w./\\-]*\w[`*]*\s*")
_EDIT = re.compile(r"(?ms)^<{5,9} SEARCH.*?(?:^>{5,9} REPLACE|\Z)")


def find(workspace: Workspace) -> Iterator[Source]:
    for root in workspace.roots:
        yield from map(Source, (git.checkout_of(root) or root).glob(".aider.chat.history.md"))


def recognises(clue: Clue) -> bool:
    return clue.line.startswith(_START)


def parse(source: Source) -> Iterator[Item]:
    history = _History()
    for is_prompt, lines in groupby(streams.lines_of(source.path), lambda line: line.startswith(_PROMPT)):
        if is_prompt:
            yield from history.prompt(streams.joined(line[5:].rstrip() + "\n" for line in lines).strip())
            continue
        for line in lines:
            yield from history.read(line)
        yield from history.end_reply()


class _History:
    """Reads the lines of one file, in order.

    aider also marks as typed a message from a file, the architect's reply, and `/ask X` a second time as `X`.
    """

    def __init__(self) -> None:
        self._started = ""
        self._is_scripted = False
        self._repeat = ""
        self._reply = ""
        self._last_reply = ""

    def prompt(self, message: str) -> Iterator[Item]:
        mode = _MODE.match(message)
        is_echo = message == self._repeat or message.split() == self._last_reply.split()
        is_command = message.startswith(("/", "!"))
        self._repeat = message[mode.end() :] if mode else ""
        self._last_reply = ""
        if mode:
            yield from items.typed(self._repeat, self._started)
        elif not (self._is_scripted or is_echo or is_command):
            yield from items.typed(message, self._started)

    def read(self, line: str) -> Iterator[Item]:
        is_from_aider = line.startswith(("> ", _START)) or line.rstrip() == ">"
        if not is_from_aider:
            if len(self._reply) < items.MOST_CHARS:
                self._reply += line
            return
        if line.startswith((_START, "> Tokens:", "> Running ", "> Applied edit to ")):
            yield from self.end_reply()
        if line.startswith(_START):
            self._started = line.removeprefix(_START).strip()
            self._is_scripted = False
        elif _SCRIPTED.match(line):
            self._is_scripted = True
        elif line.startswith("> Running "):
            yield Call(command=line.removeprefix("> Running ").strip(), writes=True)
        elif line.startswith("> Applied edit to "):
            yield Call(files=(line.removeprefix("> Applied edit to ").strip(),), writes=True)

    def end_reply(self) -> Iterator[Item]:
        if self._reply.strip():
            self._last_reply = self._reply
            yield from items.said(_prose(self._reply), self._started)
        self._reply = ""


def _prose(reply: str) -> str:
    """Return a reply without its edits: a diff, a search and its replacement, or a whole file under its name."""
    kept = [""]
    for block in markdown.blocks_of(_EDIT.sub("", markdown.without_thinking(reply))):
        is_fenced = block.label is not None
        is_edit = is_fenced and (block.label == "diff" or not block.body.strip() or _FILE_NAME.fullmatch(kept[-1]))
        if not is_edit:
            kept.append(block.text)
    return "".join(kept)


PARSER = Parser(name="aider", find=find, recognises=recognises, parse=parse)
