"""Between offsets in a text and LSP positions, in the encoding agreed with the client."""

import bisect
import re

from lsprotocol import types

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._width = _UNITS[encoding]
        self._starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]

    def position(self, offset: int) -> types.Position:
        line = bisect.bisect(self._starts, offset) - 1
        return types.Position(line, len(self._text[self._starts[line] : offset].encode(self._codec)) // self._width)

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        start, end = [*self._starts[position.line : position.line + 2], len(self._text)][:2]
        units = self._text[start:end].rstrip("\r\n").encode(self._codec)[: position.character * self._width]
        return start + len(units.decode(self._codec, "ignore"))
