"""What the check reports."""

from typing import Literal

from sidecar.record import Record

Code = Literal["dead-path", "dead-command", "repeated"]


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
        return written.count("\n", 0, self.start) + 1
