"""An agent's event, answered in that agent's format. A server and the hook's own process both come here."""

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from sidecar import files, text
from sidecar.agents import transcript
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Cancelled, Refusal
from sidecar.hooks.hook import Event
from sidecar.notes.bundles import read_file
from sidecar.recall.library import Notice
from sidecar.record import Record
from sidecar.state import faults

_FORGETTING = ("PreCompress", "PostCompact", "SessionEnd")
_MOST_PINNED = 100


class Dialect(Record):
    prompt_event: str
    most_bytes: int
    """Of UTF-8, which is never fewer than the characters or the tokens that the agent counts."""
    instructions: tuple[str, ...]
    """The files that it loads as its standing instructions."""
    own_folders: str
    """A pattern for the folders whose notes it finds by itself. PROJECT is the workspace's path with hyphens."""

    def loads(self, root: Path) -> Callable[[Path], bool]:
        """Tells the files that this agent loads by itself, in the workspace at `root`."""
        projects = "|".join(re.sub(r"[^A-Za-z0-9]", "-", str(each)) for each in (root, git.home_of(root)))
        reached, folders = set(), self.own_folders.replace("PROJECT", f"(?:{projects})")
        for name in self.instructions:
            with suppress(OSError):
                reached.add(real := os.path.realpath(root / name))
                imports = re.findall(r"(?<!\S)@([\w./-]+\.md)", text.decode(read_file(real) or b""))
                reached.update(os.path.realpath(root / each) for each in imports)
        return lambda file: (
            file.name in self.instructions or str(file) in reached or bool(re.search(folders, file.as_posix()))
        )


DIALECTS = {
    "claude": Dialect(
        "UserPromptSubmit",
        10_000,
        ("CLAUDE.md", "CLAUDE.local.md"),
        r"/\.claude/(rules|skills|projects/PROJECT/memory)/",
    ),
    # Codex takes about 2,500 tokens, and no script has fewer than about three bytes to a token.
    "codex": Dialect("UserPromptSubmit", 7_000, ("AGENTS.md", "AGENTS.override.md"), r"/\.(agents|codex)/skills/"),
    "gemini": Dialect("BeforeAgent", 24_000, ("GEMINI.md",), r"/\.(agents|gemini)/skills/"),
}


class AgentEvent(Record, rename=None):
    hook_event_name: str
    cwd: str
    session_id: str | None = None
    prompt: str = ""
    source: str | None = None
    transcript_path: str | None = None


class Request(Record):
    agent: str
    event: AgentEvent
    environ: dict[str, str]
    expires: float = 0


class Until(Caller):
    def __init__(self, expires: float) -> None:
        self._expires = expires

    def checkpoint(self) -> None:
        if time.time() > self._expires:
            raise Cancelled("time ran out. After adding many notes, run: sidecar index")


def decode(data: bytes) -> Request:
    """By way of `json`, which takes the half emoji that JavaScript's slicing leaves."""
    return msgspec.json.decode(text.whole(json.dumps(json.loads(data), ensure_ascii=False)), type=Request)


def answer(service: Service, request: Request) -> str:
    """What the hook prints. It never holds a permission decision."""
    dialect, given, caller = DIALECTS[request.agent], request.event, Until(request.expires)
    name, is_start = given.hook_event_name, given.hook_event_name == "SessionStart"
    event = Event(
        "session.start" if is_start else "prompt",
        given.session_id,
        given.prompt,
        limit=_MOST_PINNED if is_start else 3,
        budget_bytes=dialect.most_bytes,
        is_loaded=dialect.loads(service.config.root),
        reply=transcript.last_reply(given.transcript_path) if name == dialect.prompt_event else "",
    )
    outcomes = []
    if name in _FORGETTING or (is_start and given.source in ("compact", "clear")):
        outcomes.append(service.pipeline.run(Event("compact", given.session_id), caller))
    if is_start or name == dialect.prompt_event:
        outcomes.append(service.pipeline.run(event, caller))
    context, notices = "".join(each.text for each in outcomes), [n for each in outcomes for n in each.notices]
    expected = {*service.warnings(), *(each.message for each in notices)} - {service.config.error}
    broken = [warning for each in outcomes for warning in each.warnings if warning not in expected]
    places, source = service.config.places, f"hook in {service.config.root}"
    for cause in dict.fromkeys(broken):
        faults.record(places, source, cause)
    if name == dialect.prompt_event and not broken:
        faults.clear(places, source, "hook")
    output: dict[str, object] = {}
    if context:
        output["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": context}
    if is_start and (notice := _status_line(service, notices, bool(broken))):
        output["systemMessage"] = notice
    has_new_grants = (
        service.config.trusted and service.config.waiting and name in ("SessionStart", dialect.prompt_event)
    )
    if has_new_grants and _is_news(service, given.session_id):
        output.setdefault("systemMessage", f"Knowledge Sidecar: {_trust_line(service.config)}.")
    return json.dumps(output) if output else ""


def _status_line(service: Service, notices: list[Notice], is_broken: bool) -> str | None:
    """One line for the person, so that silence is never a mystery."""
    config, kinds, parts = service.config, {each.kind for each in notices}, []
    if config.trust_warning:
        parts.append(_trust_line(config))
    try:
        if waiting := service.queue.count_pending():
            parts.append(f"{waiting} proposal{' is' if waiting == 1 else 's are'} waiting (sidecar review)")
        if disputed := sum(len(service.library.ratings.of(each).disputed) for each in service.library.snapshots()):
            parts.append(f"{disputed} note{' is' if disputed == 1 else 's are'} disputed (sidecar review)")
    except (Refusal, OSError) as error:
        is_broken = True
        faults.record(config.places, "hook", str(error))
    parts += [each.message for each in notices if each.kind == "pins_left_out"]
    if "indexing" in kinds:
        parts.append("notes are still being indexed (sidecar index finishes that now)")
    if is_broken or (config.warnings and not config.trust_warning):
        parts.append("something is broken (sidecar doctor)")
    return f"Knowledge Sidecar: {'; '.join(parts)}." if parts else None


def _trust_line(config: Config) -> str:
    if config.trusted:
        return text.visible(f"sidecar.toml now also asks for {', '.join(config.waiting)}, which waits (sidecar trust)")
    return "this workspace is not trusted, so its notes are not delivered (sidecar trust)"


def _is_news(service: Service, session: str | None) -> bool:
    """True once a session for each set of grants that wait."""
    key = f"trust:{files.short_digest(_trust_line(service.config))}"
    with suppress(Refusal, OSError), service.state.deliveries.transaction(writes=True) as transaction:
        if transaction.already_delivered(session or "", [key]):
            return False
        transaction.mark_delivered(session or "", [key])
    return True
