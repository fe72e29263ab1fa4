"""How many deliveries really reached a model, counted in an agent's message logs."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from sidecar import text
from sidecar.caller import Caller
from sidecar.hooks.hook import LEADS_SENTINEL, LEGACY_SENTINEL, NOTES_SENTINEL
from sidecar.record import Record

SENTINELS = (NOTES_SENTINEL, LEADS_SENTINEL, LEGACY_SENTINEL, "<!-- gptme-knowledge-inject -->")
_LOG_SUFFIXES = (".jsonl", ".ndjson", ".json", ".log")


class Census(Record):
    files: int
    """How many logs were read."""
    unreadable: list[str]
    deliveries: dict[str, int]


def census(paths: Iterable[Path], caller: Caller) -> Census:
    """Count the system messages that open with each sentinel, in these logs and in the logs under these folders."""
    files_read = 0
    unreadable = []
    counts = Counter[str]()
    for log in dict.fromkeys(log for path in paths for log in _logs(path)):
        caller.checkpoint()
        try:
            counts += _count(log)
            files_read += 1
        except (OSError, ValueError, RecursionError):
            unreadable.append(str(log))
    deliveries = {sentinel: counts[sentinel] for sentinel in SENTINELS}
    return Census(files=files_read, unreadable=unreadable, deliveries=deliveries)


def _logs(path: Path) -> list[Path]:
    """Return the logs at or under `path`.

    A folder that cannot be listed, or that holds no log, is returned itself, so that it is reported as unreadable and
    does not pass for a count of zero.
    """
    found: list[Path] = []
    errors: list[OSError] = []
    for folder, _, names in os.walk(path, onerror=errors.append):
        found += [Path(folder, name) for name in names if name.lower().endswith(_LOG_SUFFIXES)]
    return sorted(found + [Path(error.filename) for error in errors]) or [path]


def _count(log: Path) -> Counter[str]:
    """Return how many of a log's system messages open with each sentinel.

    Raises ValueError unless every line is a message. The last may be cut short, as in a log still being written.
    """
    counts = Counter[str]()
    for number, line in enumerate(_lines(log)):
        try:
            message = json.loads(line)
        except ValueError:
            if number and not line.endswith("\n"):
                break
            raise
        if not isinstance(message, dict) or "role" not in message or "content" not in message:
            raise ValueError("not a message")
        if str(message["role"]).lower() == "system":
            opening = _opening(message["content"])
            counts.update(sentinel for sentinel in SENTINELS if opening.startswith(sentinel))
    return counts


def _lines(log: Path) -> Iterator[str]:
    if not log.is_file():
        raise ValueError("not a file")
    with open(log, "rb") as stream:
        is_wide = b"\0" in stream.read(8)  # as in UTF-16, which cannot be cut into lines before it is decoded
        stream.seek(0)
        lines = text.split_lines(text.decode(stream.read())) if is_wide else map(text.decode, stream)
        yield from (line for line in lines if line.strip())


def _opening(content: object) -> str:
    """Return a message's text, or the text of its first part."""
    match content:
        case str(whole) | [str(whole), *_] | [{"text": str(whole)}, *_]:
            return whole
    return ""
