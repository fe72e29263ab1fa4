"""Past sessions: where each agent keeps them, and reading one in place, a turn at a time."""

import io
import os
import re
import sys
import tomllib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import clock, files, text
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.record import Record, published_as
from sidecar.sessions import formats
from sidecar.sessions.formats import AgentReply, Call, Folder, NotATranscript, Typed, UnreadableLine

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_REPLY_CHARS = 600
_MOST_CALLS = 5
_NOT_THE_PERSON = re.compile(r"subagents|subagent-.*|branches|views|\.git|node_modules")
"""Folders of sub-agents' sessions, and of gptme's copies of one."""


class Source(Record):
    """A file that may be a transcript."""

    path: Path
    is_named: bool = False
    """Someone gave this very file, so it is a fault if it is no transcript."""
    within: tuple[Path, ...] = ()
    """If any, only what happened in these folders counts."""


class Turn(Record):
    """One prompt, with what led up to it."""

    source: str
    number: int
    """Among the file's prompts, from 1."""
    text: str
    at: float
    previous: str
    """The last prompt before it that had some substance."""
    reply: str
    calls: tuple[Call, ...]
    """The last few since the prompt before."""
    interrupts: bool
    """The agent's last act was a call, so the person probably stopped it."""


@published_as("Unused")
class SkippedInput(Record):
    reason: str
    path: str | None = None


def named(config: Config, paths: Iterable[str]) -> list[Source]:
    found: dict[Path, Source] = {}
    for path in map(config.path, paths):
        if not path.is_dir():
            found[path] = Source(path, is_named=True)
        for folder, folders, names in os.walk(
            path, onerror=lambda e: found.update({Path(e.filename): Source(Path(e.filename))})
        ):
            folders[:] = sorted(each for each in folders if not _NOT_THE_PERSON.fullmatch(each))
            for file in (Path(folder, each) for each in sorted(names)):
                found.setdefault(file, Source(file))
    return list(found.values())


def of_workspace(config: Config) -> list[Source]:
    """In any of its worktrees."""
    roots, home = git.worktrees_of(config.root), config.places.home

    def folder(variable: str, usual: Path) -> Path:
        return config.path(config.environ.get(variable) or str(usual))

    def is_ours(written: str) -> bool:
        return bool(written) and any(config.path(written).is_relative_to(root) for root in roots)

    found = [*(folder("CODEX_HOME", home / ".codex") / "sessions").glob("**/rollout-*.jsonl*")]
    gemini = folder("GEMINI_CLI_HOME", home) / ".gemini/tmp"
    for root in roots:
        slug = re.sub(r"[^A-Za-z0-9]", "-", str(root))
        found += (folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects").glob(f"{slug}*/*.jsonl")
        found += gemini.glob(f"{files.digest(os.fsencode(root))}/chats/session-*.json*")
        found += [
            *root.glob(".specstory/history/*.md"),
            *(git.checkout_of(root) or root).glob(".aider.chat.history.md"),
        ]
    for mark in gemini.glob("*/.project_root"):
        with suppress(OSError, ValueError):
            found += (
                mark.parent.glob("chats/session-*.json*") if is_ours(text.decode(mark.read_bytes()).strip()) else ()
            )
    for settings in folder("GPTME_LOGS_HOME", config.places.data.parent / "gptme/logs").glob("*/config.toml"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            workspace = tomllib.loads(text.decode(settings.read_bytes()))["chat"]["workspace"]
            if is_ours(workspace) and not _NOT_THE_PERSON.fullmatch(settings.parent.name):
                found += settings.parent.glob("conversation.jsonl")
    return [Source(path, within=tuple(roots)) for path in sorted(set(found))]


class TranscriptReader:
    """Reads the transcripts of one run. It never raises for a file: `problems` names what could not be read."""

    def __init__(self) -> None:
        self.problems: list[SkippedInput] = []
        self.other_files = 0
        """Those in a folder that are no transcripts."""
        self._first_source: dict[int, str] = {}

    def read(self, source: Source) -> Iterator[Turn | Call]:
        """A call's files start from the session's folder, where they lie in it."""
        path = source.path
        try:
            if path.exists() and not (path.is_file() or path.is_dir()):
                raise NotATranscript
            with zstd.open(path) if path.suffix == ".zst" else open(path, "rb") as stream:
                lines = io.TextIOWrapper(stream, "utf-8-sig", "replace")
                yield from self._turns(source, formats.items(iter(lambda: lines.readline(formats.LONGEST_LINE), "")))
        except NotATranscript:
            if source.is_named or path.suffix in (".jsonl", ".zst"):
                self.problems.append(SkippedInput("It is not a transcript in a known format.", str(path)))
            else:
                self.other_files += 1
        except (OSError, EOFError, zstd.ZstdError) as error:
            self.problems.append(
                SkippedInput(f"It cannot be read: {getattr(error, 'strerror', None) or error}.", str(path))
            )

    def _turns(self, source: Source, items: Iterator[formats.Item]) -> Iterator[Turn | Call]:
        name, modified = text.whole(str(source.path)), source.path.stat().st_mtime
        calls: deque[Call] = deque(maxlen=_MOST_CALLS)
        folder = previous = last = reply = ""
        number, torn, is_ours, is_copy, interrupts = 0, 0, True, False, False
        for item in items:
            if isinstance(item, UnreadableLine):
                torn += 1
            elif isinstance(item, Folder) and item.path != folder:
                is_ours = not source.within or any(Path(item.path).is_relative_to(each) for each in source.within)
                if not (is_ours or folder):
                    return
                folder = item.path
            elif isinstance(item, AgentReply) and item.text.strip():
                reply, interrupts = text.whole(item.text.strip()[-_REPLY_CHARS:]), False
            elif isinstance(item, Call):
                root = next((str(each) for each in source.within if Path(folder).is_relative_to(each)), folder)
                inside = tuple(each.removeprefix(f"{root}/") if root else each for each in item.files)
                calls.append(call := Call(item.command, inside, item.writes))
                interrupts = True
                if is_ours and not is_copy:
                    yield call
            elif isinstance(item, Typed):
                if formats.ENGINE_MARK in item.text:
                    return
                number, at = number + 1, clock.parse_time(item.at)
                # A fork repeats a session's history with its times, and so does SpecStory.
                is_copy = (
                    at is not None and self._first_source.setdefault(hash((int(at), last, item.text)), name) != name
                )
                if is_ours and not is_copy:
                    yield Turn(name, number, item.text, at or modified, previous, reply, tuple(calls), interrupts)
                calls.clear()
                last, reply, interrupts = item.text, "", False
                previous = item.text if len(item.text) > 15 else previous
        if torn:
            self.problems.append(SkippedInput(f"{torn:,} line(s) could not be read. The rest was.", name))
