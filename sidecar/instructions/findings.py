"""What the check reports."""

import re
from typing import Literal, get_args

from sidecar.record import Record

Code = Literal["dead-path", "dead-command", "repeated"]
CODES: tuple[Code, ...] = get_args(Code)
LONE_RETURN = re.compile(r"\r(?!\n)")


class Finding(Record):
    """Something that has rotted. `start` and `end` are offsets of characters in the file's text."""

    code: Code
    text: str
    start: int
    end: int
    replacement: str | None = None
    """What to write between `start` and `end`, where git shows a rename."""

    def line_in(self, written: str) -> int:
        """Return its line in the file's text, counted from 1."""
        return line_at(written, self.start)


def line_at(written: str, offset: int) -> int:
    """Return the line of an offset, counted from 1, whatever the line ends."""
    return LONE_RETURN.sub("\n", written).count("\n", 0, offset) + 1
