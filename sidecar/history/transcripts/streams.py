"""A transcript's file as a stream of lines, or of JSON entries."""

import codecs
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from sidecar.history.transcripts.items import MOST_CHARS, Item, Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_LINE = 16 * 1024 * 1024
"""Also the longest file that is one JSON document."""

_TAIL_BYTES = 256 * 1024


def lines_of(path: Path) -> Iterator[str]:
    """Yield the lines of a file, which may be compressed. Raise `OSError` if it cannot be read."""
    try:
        with zstd.open(path) if path.suffix == ".zst" else open(path, "rb") as stream:
            is_utf_16 = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            lines = io.TextIOWrapper(stream, "utf-16" if is_utf_16 else "utf-8-sig", "replace")
            while line := lines.readline(LONGEST_LINE):
                yield line
    except (EOFError, zstd.ZstdError) as error:
        raise OSError(str(error)) from error


def texts_of(path: Path) -> Iterator[str]:
    """Yield each line that is not blank, or the whole of a file that is one indented JSON document."""
    lines = (line for line in lines_of(path) if not line.isspace())
    first = next(lines, "")
    if first.strip() == "{":
        yield first + joined(lines, LONGEST_LINE)
    elif first:
        yield first
        yield from lines


def items_of(path: Path, read: Callable[[dict[str, Any]], Iterable[Item]]) -> Iterator[Item]:
    """Yield what `read` makes of each JSON object in a file. A torn or misshapen one costs only itself."""
    return items_in(map(decoded, texts_of(path)), read)


def items_in(entries: Iterable[Any], read: Callable[[dict[str, Any]], Iterable[Item]]) -> Iterator[Item]:
    """Yield what `read` makes of each object, and `Unreadable` for each that is misshapen."""
    for entry in entries:
        if not isinstance(entry, dict):
            yield Unreadable()
            continue
        try:
            yield from read(entry)
        except (TypeError, AttributeError, ValueError, LookupError, RecursionError):
            yield Unreadable()


def document_of(path: Path) -> Any:
    """Return the value of a file that is one JSON document, or None if it is not one."""
    return decoded(joined(lines_of(path), LONGEST_LINE))


def last_entries(path: Path) -> Iterator[Any]:
    """Yield the JSON of the lines at a file's end, the last first."""
    with open(path, "rb") as stream:
        stream.seek(max(os.fstat(stream.fileno()).st_size - _TAIL_BYTES, 0))
        tail = stream.read(_TAIL_BYTES)
    for line in reversed(tail.splitlines()):
        yield decoded(line.decode("utf-8-sig", "replace"))


def decoded(line: str) -> Any:
    """Return the value of a JSON text, or None if it is not JSON."""
    try:
        try:
            return msgspec.json.decode(line)
        except msgspec.DecodeError:
            return json.loads(line)  # Agents cut output in the middle of an emoji, and msgspec refuses the half.
    except (ValueError, RecursionError):
        return None


def joined(lines: Iterable[str], most: int = MOST_CHARS) -> str:
    """Return the lines as one text, without those that start after `most` characters."""
    kept = []
    size = 0
    for line in lines:
        if size < most:
            kept.append(line)
        size += len(line)
    return "".join(kept)
