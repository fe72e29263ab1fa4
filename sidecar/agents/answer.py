"""Answers an agent's event. A server and the hook's own process both come here."""

import json
import os
import time
from contextlib import suppress
from functools import partial
from typing import Literal

import msgspec
from msgspec.structs import replace

from sidecar import files, text
from sidecar.agents import known
from sidecar.agents.known.agent import Agent
from sidecar.agents.own_files import OwnFiles
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.caller import Caller, run_with_timeout
from sidecar.config.load import Config
from sidecar.config.workspace import NOT_TRUSTED
from sidecar.errors import Cancelled, Refusal
from sidecar.history.transcripts import gemini, reading
from sidecar.hooks.hook import Event, Tool
from sidecar.hooks.pipeline import EventResult
from sidecar.hooks.selection import SEPARATOR, without_angle_brackets
from sidecar.learn.orders import looks_like_a_correction
from sidecar.problems import Problem
from sidecar.record import Record
from sidecar.state import faults

_HOOK_RUN = METHODS["hook/run"]
_SECONDS_FOR_GIT = 0.5
_MOST_PINNED = 100
_MOST_AT_A_PROMPT = 3
_NUDGE = (
    "If the user's correction should outlast this task, propose it as a note with Knowledge Sidecar's propose tool."
)


class AgentEvent(Record):
    """An event of any agent, as `Agent.read_event` gives it."""

    agent: str
    name: str
    kind: Literal["start", "subagent", "prompt", "before", "after", "failed", "forget", "other"]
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
    folder: str = ""
    error: str = ""
    """The end of what a command printed, if it failed."""
    home: str | None = None
    """The agent's own folder, where a variable has moved it."""


class Request(Record):
    """What the hook asks: an event, the variables that bear on its answer, and the time when that is too late."""

    event: AgentEvent
    environ: dict[str, str]
    expires: float = 0


class Until(Caller):
    """A caller that gives up at a set time."""

    def __init__(self, expires: float) -> None:
        self._expires = expires

    def checkpoint(self) -> None:
        if time.time() > self._expires:
            raise Cancelled("time ran out. After adding many notes, run: sidecar index")


def decode(data: bytes) -> Request:
    """Return the request in `data`, read by `json`, which takes the half emoji that JavaScript's slicing leaves."""
    return msgspec.json.decode(text.whole(json.dumps(json.loads(data), ensure_ascii=False)), type=Request)


def answer(service: Service, request: Request) -> str:
    """Return what the hook prints."""
    sent = request.event
    agent = known.by_dialect(sent.agent)
    results = _run_hooks(service, agent, sent, Until(request.expires))
    problems = [problem for result in results for problem in result.problems]
    failures = [problem.text for problem in problems if problem.is_failure]
    _record_failures(service.config, sent, failures)
    message = _message_for_the_person(service, sent, problems, is_broken=bool(failures))

    texts = [result.text for result in results if result.text]
    if not failures and _should_nudge(service, sent):
        texts.append(_NUDGE)
    context = SEPARATOR.join(texts)
    if agent.escapes_angle_brackets:
        context = without_angle_brackets(context)

    guard = results[-1].decision if results else None
    guardian = _guardian(results[-1]) if guard else ""
    reply = agent.reply(sent.name, context, guard, guardian, message)
    return json.dumps(reply) if reply else ""


def _record_failures(config: Config, sent: AgentEvent, failures: list[str]) -> None:
    """Keep what failed for `sidecar doctor`, until a prompt is served without a failure."""
    source = f"hook in {config.root}"
    for cause in dict.fromkeys(failures):
        faults.record(config.places, source, cause)
    if sent.kind == "prompt" and not failures:
        faults.clear(config.places, source, "hook")


def _guardian(result: EventResult) -> str:
    """Return the words for what stopped a call."""
    return "A note" if result.decided_by == "action_inject" else f"The hook {result.decided_by}"


def _run_hooks(service: Service, agent: Agent, sent: AgentEvent, caller: Caller) -> list[EventResult]:
    """Return the results of the sidecar's events that an agent's event stands for, in the order in which they ran."""

    def run(event: Event) -> EventResult:
        return _HOOK_RUN.perform(service, partial(_run_pipeline, service, sent, event, caller), caller)

    start = _start_event(service, agent, sent)
    if sent.kind in ("before", "after", "failed"):
        return [run(_tool_event(start, sent))]

    results = []
    # An agent that compacts with no event leaves a new summary in its transcript.
    may_have_compacted = agent.compacts_silently and sent.kind == "prompt"
    summary = gemini.last_summary(sent.transcript) if may_have_compacted else None
    has_new_summary = summary and _is_first(service, sent.session, summary)
    starts_afresh = sent.kind == "start" and sent.source in ("compact", "clear")
    if sent.kind == "forget" or has_new_summary or starts_afresh:
        results.append(run(Event("compact", sent.session)))
        if summary:
            _is_first(service, sent.session, summary)  # compacting forgot that this summary has been seen
    if not sent.takes_context:
        return results

    # Such an agent has no start that takes context after a clear or a compaction, so pins then come with a prompt.
    owes_pins = agent.compacts_silently and _is_first(service, sent.session, "pins") and sent.session
    if sent.kind in ("start", "subagent") or owes_pins:
        results.append(run(start))
    if sent.kind == "prompt":
        prompt = agent.typed_prompt(sent.prompt)
        reply = reading.last_reply(sent.transcript)
        results.append(run(replace(start, name="prompt", prompt=prompt, reply=reply, limit=_MOST_AT_A_PROMPT)))
    return results


def _run_pipeline(service: Service, sent: AgentEvent, event: Event, caller: Caller) -> EventResult:
    if event.name == "tool.pre":
        return service.pipeline.guard_agent_call(event, caller)
    if event.name == "tool.post":
        # A failed call that is still owed its notes comes as the kind "after".
        names = ("history_leads",) if sent.kind == "failed" else ("action_inject", "history_leads")
        return service.pipeline.run(event, caller, only=names)
    return service.pipeline.run(event, caller)


def _start_event(service: Service, agent: Agent, sent: AgentEvent) -> Event:
    """Return the event for a session's start, from which those for prompts and tool calls are made."""
    own_files = OwnFiles(sent.agent, sent.cwd, service.config.environ.get("HOME"), sent.home)
    return Event(
        name="session.start",
        session_id=sent.session,
        limit=_MOST_PINNED,
        leads=0 if sent.kind == "subagent" else service.settings.injection.leads,
        cwd=os.path.realpath(sent.cwd),
        budget_bytes=agent.most_context_bytes,
        is_loaded=own_files.has_file,
        has_text=own_files.has_text,
        transcript=sent.transcript,
    )


def _tool_event(start: Event, sent: AgentEvent) -> Event:
    category: Literal["mutating", "readonly"] = "mutating" if sent.writes else "readonly"
    tool = Tool(sent.tool, category, command=sent.command, files=sent.files, folder=sent.folder)
    if sent.error:
        tool = replace(tool, ok=False, output=sent.error)
    name: Literal["tool.pre", "tool.post"] = "tool.pre" if sent.kind == "before" else "tool.post"
    return replace(start, name=name, tool=tool, takes_context=sent.takes_context)


def _should_nudge(service: Service, sent: AgentEvent) -> bool:
    """Return whether to suggest proposing a correction: once a session, and only where a proposal can go."""
    can_be_nudged = sent.kind == "prompt" and sent.takes_context and sent.session
    if not (can_be_nudged and service.settings.learn.nudge and looks_like_a_correction(sent.prompt)):
        return False
    with suppress(Refusal):
        service.bundles.write_target(None)
        return _is_first(service, sent.session, "nudge")
    return False


def _message_for_the_person(service: Service, sent: AgentEvent, problems: list[Problem], is_broken: bool) -> str | None:
    """Return one line on what needs the person, so that silence is never a mystery."""
    config = service.config
    parts = _status(service, problems, is_broken) if sent.kind == "start" else []
    if config.trusted and config.waiting and sent.kind in ("start", "prompt"):
        line = _trust_line(config)
        is_news = _is_first(service, sent.session, line)
        if is_news and not parts:
            parts = [line]
    return f"Knowledge Sidecar: {'; '.join(parts)}." if parts else None


def _status(service: Service, problems: list[Problem], is_broken: bool) -> list[str]:
    """Return what the person is told at a session's start."""
    config = service.config
    parts = [_trust_line(config)] if config.trust_warning else []
    try:
        if waiting := _count_pending(service):
            parts.append(f"{waiting} proposal{' is' if waiting == 1 else 's are'} waiting (sidecar review)")
        if disputed := _count_disputed(service):
            parts.append(f"{disputed} note{' is' if disputed == 1 else 's are'} disputed (sidecar review)")
        if reminder := _reminder_to_share(service):
            parts.append(f"{reminder} (sidecar share)")
    except (Refusal, OSError) as error:
        is_broken = True
        faults.record(config.places, "hook", str(error))
    for problem in problems:
        # The same pins are left out at every start, so the workspace is told, and not each of its sessions.
        if problem.kind == "pins_left_out" and _is_first(service, f"workspace:{config.root}", problem.text):
            parts.append(problem.text)
    if any(problem.kind == "indexing" for problem in problems):
        parts.append("notes are still being indexed (sidecar index finishes that now)")
    if is_broken or any(not problem.awaits_trust for problem in config.problems):
        parts.append("something is broken (sidecar doctor)")
    return parts


def _count_pending(service: Service) -> int:
    """Return how many proposals wait, without those that were exported and merged, if git says so at once.

    A bundle in a team's queue is counted from the local copy, since a session's start never asks that database.
    """
    queue = service.queue
    with suppress(TimeoutError):
        for bundle in service.bundles:
            if bundle.key not in queue.store.shared_ids and service.state.exports.of_bundle(bundle.key):
                run_with_timeout(_SECONDS_FOR_GIT, partial(queue.close_exported, bundle))
    return queue.count_pending()


def _count_disputed(service: Service) -> int:
    library = service.library
    return sum(len(library.ratings.of(snapshot).disputed) for snapshot in library.snapshots())


def _reminder_to_share(service: Service) -> str | None:
    """Return how much waits to be shared, if git says so at once."""
    from sidecar.review import unshared

    with suppress(TimeoutError):
        return run_with_timeout(_SECONDS_FOR_GIT, lambda: unshared.reminder(service.library, service.state))
    return None


def _trust_line(config: Config) -> str:
    if config.trusted:
        return text.visible(f"sidecar.toml now also asks for {', '.join(config.waiting)}, which waits (sidecar trust)")
    return NOT_TRUSTED


def _is_first(service: Service, session: str | None, what: str) -> bool:
    """Return whether a session meets `what` for the first time since it was compacted, and record that it has."""
    key = f"once:{files.short_digest(what)}"
    with suppress(Refusal, OSError), service.state.deliveries.transaction(writes=True) as transaction:
        if not transaction.already_delivered(session or "", [key]):
            transaction.mark_delivered(session or "", [key])
            return True
    return False
