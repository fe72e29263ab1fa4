"""Who can reach a prompt, and how many deliveries really reached a model, by its message logs."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from sidecar import text
from sidecar.caller import Caller, run_with_timeout
from sidecar.hooks.hook import LEADS_SENTINEL, LEGACY_SENTINEL, NOTES_SENTINEL, Context, Hook, Readable
from sidecar.hooks.registry import Registry
from sidecar.legacy import store
from sidecar.notes.bundles import Bundle
from sidecar.record import Record

_SECONDS_TO_COUNT = 60


SENTINELS = (NOTES_SENTINEL, LEADS_SENTINEL, LEGACY_SENTINEL, "<!-- gptme-knowledge-inject -->")
_LOG_SUFFIXES = (".jsonl", ".ndjson", ".json", ".log")


class Reader(Record):
    hook: str
    store: str
    """A bundle's name, `legacy`, `none`, or `unknown`."""
    enabled: bool
    notes: int | None
    path: str | None = None


class OutsideReader(Record):
    """The sidecar's settings do not stop it."""

    program: str
    store: str
    path: str
    how: str


def readers(registry: Registry, context: Context) -> list[Reader]:
    return [
        Reader(hook.name, each.store, each.open and hook in registry.enabled, each.notes, each.path)
        for hook in registry.known
        for each in _stores(hook, context) or [Readable("none", 0)]
    ]


def outside(context: Context) -> list[OutsideReader]:
    how = "Its own knowledge_inject hook delivers this store when gptme's allowlist names it."
    found = [OutsideReader("gptme", "legacy", str(store.gptme_path(context.config)), how)]
    for bundle in context.library.bundles:
        found += [OutsideReader(program, bundle.name, str(bundle.root), how) for program, how in _others(bundle)]
    return found


def _stores(hook: Hook, context: Context) -> list[Readable]:
    try:
        if hook.stores:
            return run_with_timeout(_SECONDS_TO_COUNT, partial(hook.stores, context))
    except Exception as error:
        return [Readable(f"unknown ({error})", None)]
    return [Readable("unknown", None)]


def _others(bundle: Bundle) -> Iterator[tuple[str, str]]:
    parts = set(bundle.root.parts)
    has_index = os.path.isfile(bundle.root / "MEMORY.md")
    if ".claude" in parts or has_index:
        yield "Claude Code", "It loads its memory, rules and skills by itself, and this folder looks like one of them."
    if parts & {"gptme", ".gptme"} or has_index or bundle.root.name == "lessons":
        yield "gptme", "It loads its memory and lessons by itself, and this folder looks like one of them."
    if parts & {".agents", ".codex", ".gemini"}:
        yield "Codex CLI or Gemini CLI", "They load skills from their own folders."
    if parts & {"akm", ".akm"} or os.path.isdir(bundle.root / ".akm"):
        yield "akm", "Its agent plugins search its bundles."


class Census(Record):
    files: int
    """How many logs were read."""
    unreadable: list[str]
    deliveries: dict[str, int]


def census(paths: Iterable[Path], caller: Caller) -> Census:
    read, unreadable, counts = 0, [], Counter[str]()
    for log in dict.fromkeys(log for path in paths for log in _logs(path)):
        caller.checkpoint()
        try:
            counts += _count(log)
            read += 1
        except (OSError, ValueError, RecursionError):
            unreadable.append(str(log))
    return Census(read, unreadable, {sentinel: counts[sentinel] for sentinel in SENTINELS})


def _logs(path: Path) -> list[Path]:
    """A folder that cannot be listed, or that holds no log, stands for itself: it must not pass for a clean zero."""
    found: list[Path] = []
    errors: list[OSError] = []
    for folder, _, names in os.walk(path, onerror=errors.append):
        found += [Path(folder, name) for name in names if name.lower().endswith(_LOG_SUFFIXES)]
    return sorted(found + [Path(error.filename) for error in errors]) or [path]


def _count(log: Path) -> Counter[str]:
    """Raises ValueError unless every line is a message. The last may be cut short, as in a log still being written."""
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
            counts.update(filter(_opening(message["content"]).startswith, SENTINELS))
    return counts


def _lines(log: Path) -> Iterator[str]:
    if not log.is_file():
        raise ValueError("not a file")
    with open(log, "rb") as stream:
        is_wide = b"\0" in stream.read(8)
        stream.seek(0)
        lines = text.split_lines(text.decode(stream.read())) if is_wide else map(text.decode, stream)
        yield from (line for line in lines if line.strip())


def _opening(content: object) -> str:
    match content:
        case str(whole) | [str(whole), *_] | [{"text": str(whole)}, *_]:
            return whole
    return ""
