"""Replies that agents write in Markdown, where their thinking and their edits stand among the prose."""

import re
from collections.abc import Iterator

from sidecar.record import Record

_FENCE = re.compile(r"(`{3,})([^`]*)")
_THINKING = re.compile(r"<(think|thinking|thinking-content-\w+)>.*?(?:</\1>|\Z)", re.DOTALL)


class Block(Record):
    """One line of prose, or a fenced block."""

    text: str
    """As it was written, with any fences."""
    label: str | None = None
    """What follows the opening fence. Prose has None."""
    body: str = ""


def without_thinking(reply: str) -> str:
    return _THINKING.sub("", reply)


def blocks_of(reply: str) -> Iterator[Block]:
    """Yield the blocks of a reply. A fence with a label opens a block even inside another, as in a saved README."""
    lines = iter(reply.splitlines(keepends=True))
    for line in lines:
        opening = _FENCE.fullmatch(line.rstrip())
        if not opening:
            yield Block(text=line)
            continue
        body = "".join(_until_closed(lines, opening[1]))
        yield Block(text=f"{line}{body}{opening[1]}\n", label=opening[2].strip(), body=body)


def _until_closed(lines: Iterator[str], ticks: str) -> Iterator[str]:
    depth = 1
    for line in lines:
        fence = _FENCE.fullmatch(line.rstrip())
        if fence and fence[1] == ticks:
            depth += 1 if fence[2] else -1
        if not depth:
            return
        yield line
