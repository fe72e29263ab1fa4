"""Answers an agent's event. A server and the hook's own process both come here."""

import json
import os
import time
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from sidecar import files, text
from sidecar.agents import known, transcript
from sidecar.agents.own_files import OwnFiles
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config.load import Config
from sidecar.errors import Cancelled, Refusal
from sidecar.hooks.hook import Event, Tool
from sidecar.hooks.pipeline import EventResult
from sidecar.hooks.selection import SEPARATOR, without_angle_brackets
from sidecar.problems import Problem
from sidecar.record import Record
from sidecar.sessions.statements import looks_like_a_correction
from sidecar.state import faults

_MOST_PINNED = 100
_NUDGE = (
    "If the user's correction should outlast this task, propose it as a note with Knowledge Sidecar's propose tool."
)


class AgentEvent(Record):
    """An event of any agent, as `Agent.read_event` gives it."""

    agent: str
    name: str
    kind: Literal["start", "subagent", "prompt", "before", "after", "forget", "other"]
    cwd: str
    takes_context: bool
    session: str | None = None
    prompt: str = ""
    source: str | None = None
    transcript: str | None = None
    tool: str = "agent"
    command: str = ""
    files: tuple[str, ...] = ()
    writes: bool = False
    home: str | None = None
    """The agent's own folder, where a variable has moved it."""


class Request(Record):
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
    """What the hook prints."""
    sent = request.event
    outcomes = _run(service, sent, Until(request.expires))
    context = SEPARATOR.join(each.text for each in outcomes if each.text)
    problems = [problem for outcome in outcomes for problem in outcome.problems]
    broken = [problem.text for problem in problems if problem.is_failure]
    places, source = service.config.places, f"hook in {service.config.root}"
    for cause in dict.fromkeys(broken):
        faults.record(places, source, cause)
    if sent.kind == "prompt" and not broken:
        faults.clear(places, source, "hook")
    message = _status_line(service, problems, bool(broken)) if sent.kind == "start" else None
    if service.config.trusted and service.config.waiting and sent.kind in ("start", "prompt"):
        line = _trust_line(service.config)
        message = message or f"Knowledge Sidecar: {line}." if _is_first(service, sent.session, line) else message
    if sent.kind == "prompt" and sent.takes_context and not broken and _should_nudge(service, sent):
        context = SEPARATOR.join(filter(None, [context, _NUDGE]))
    guard = outcomes[-1].decision if outcomes else None
    guardian = _guardian(outcomes[-1]) if guard else ""
    agent = known.by_dialect(sent.agent)
    if agent.escapes_angle_brackets:
        context = without_angle_brackets(context)
    reply = agent.reply(sent.name, context, guard, guardian, message)
    return json.dumps(reply) if reply else ""


def _guardian(result: EventResult) -> str:
    """Return the words for what stopped a call."""
    return "A note" if result.decided_by == "action_inject" else f"The hook {result.decided_by}"


def _run(service: Service, sent: AgentEvent, caller: Caller) -> list[EventResult]:
    run, session, is_gemini, outcomes = (
        service.pipeline.run,
        sent.session,
        known.by_dialect(sent.agent).compacts_silently,
        [],
    )
    own_files = OwnFiles(sent.agent, sent.cwd, service.config.environ.get("HOME"), sent.home)
    event = Event(
        "session.start",
        session,
        limit=_MOST_PINNED,
        leads=service.settings.injection.leads,
        cwd=os.path.realpath(sent.cwd),
        budget_bytes=known.by_dialect(sent.agent).most_context_bytes,
        is_loaded=own_files.has_file,
        has_text=own_files.has_text,
    )
    if sent.kind in ("before", "after"):
        tool = Tool(sent.tool, "mutating" if sent.writes else "readonly", command=sent.command, files=sent.files)
        name: Literal["tool.pre", "tool.post"] = "tool.pre" if sent.kind == "before" else "tool.post"
        event = replace(event, name=name, tool=tool, takes_context=sent.takes_context)
        if sent.kind == "before":
            return [service.pipeline.guard_agent_call(event, caller)]
        return [run(event, caller, only="action_inject")]
    # Gemini CLI does not say when it has compacted by itself, but its transcript then holds a new summary.
    summary = transcript.last_summary(sent.transcript) if is_gemini and sent.kind == "prompt" else None
    has_compacted = summary and _is_first(service, session, summary)
    if sent.kind == "forget" or has_compacted or (sent.kind == "start" and sent.source in ("compact", "clear")):
        outcomes.append(run(Event("compact", session), caller))
        if summary:
            _is_first(service, session, summary)
    if not sent.takes_context:
        return outcomes
    # Gemini CLI has no start that takes context after a clear or a compaction, so pins then come with a prompt.
    owes_pins = is_gemini and _is_first(service, session, "pins") and session
    if sent.kind in ("start", "subagent") or owes_pins:
        outcomes.append(run(event, caller))
    if sent.kind == "prompt":
        prompt, reply = known.by_dialect(sent.agent).typed_prompt(sent.prompt), transcript.last_reply(sent.transcript)
        outcomes.append(run(replace(event, name="prompt", prompt=prompt, reply=reply, limit=3), caller))
    return outcomes


def _should_nudge(service: Service, sent: AgentEvent) -> bool:
    """At most once a session, and only where a proposal has somewhere to go."""
    if not (service.settings.learn.nudge and sent.session and looks_like_a_correction(sent.prompt)):
        return False
    with suppress(Refusal):
        service.bundles.write_target(None)
        return _is_first(service, sent.session, "nudge")
    return False


def _status_line(service: Service, problems: list[Problem], is_broken: bool) -> str | None:
    """One line for the person, so that silence is never a mystery."""
    config, kinds, parts = service.config, {problem.kind for problem in problems}, []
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
    for problem in problems:
        # The same pins are left out at every start, so the workspace is told, and not each of its sessions.
        if problem.kind == "pins_left_out" and _is_first(service, f"workspace:{config.root}", problem.text):
            parts.append(problem.text)
    if "indexing" in kinds:
        parts.append("notes are still being indexed (sidecar index finishes that now)")
    if is_broken or any(not problem.awaits_trust for problem in config.problems):
        parts.append("something is broken (sidecar doctor)")
    return f"Knowledge Sidecar: {'; '.join(parts)}." if parts else None


def _trust_line(config: Config) -> str:
    if config.trusted:
        return text.visible(f"sidecar.toml now also asks for {', '.join(config.waiting)}, which waits (sidecar trust)")
    return "this workspace is not trusted, so its notes are not delivered (sidecar trust)"


def _is_first(service: Service, session: str | None, what: str) -> bool:
    """True the first time that a session, since it was last compacted, meets `what`."""
    key = f"once:{files.short_digest(what)}"
    with suppress(Refusal, OSError), service.state.deliveries.transaction(writes=True) as transaction:
        if not transaction.already_delivered(session or "", [key]):
            transaction.mark_delivered(session or "", [key])
            return True
    return False
