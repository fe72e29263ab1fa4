"""Methods for an agent's runtime: listing and running hooks, and writing a session's metadata."""

import time
from typing import Annotated, Any

from sidecar.api.context import Delivered, Lead, LeadCount, Reply, SessionId, Withheld, delivered, leads, withheld
from sidecar.api.params import NoParams, Notices, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.hooks.hook import Decision, Event, EventName, Tool
from sidecar.hooks.selection import Block
from sidecar.problems import as_warnings
from sidecar.record import Record
from sidecar.sessions import metadata
from sidecar.sessions.observations import Observation


class ListedHook(Record):
    name: str
    events: list[EventName]
    enabled: bool
    default: bool


class HookList(Record):
    hooks: list[ListedHook]
    warnings: list[str]
    leads: Annotated[int, doc("How many leads the settings would have an agent's runtime ask for.")]


def list_hooks(service: Service, params: NoParams, caller: Caller) -> HookList:
    """List the hooks in the order in which they run."""
    registry = service.pipeline.registry
    live = [] if service.config.error else registry.enabled
    hooks = [
        ListedHook(name=hook.name, events=list(hook.events), enabled=hook in live, default=hook.default)
        for hook in registry.known
    ]
    return HookList(hooks=hooks, warnings=as_warnings(service.problems()), leads=service.settings.injection.leads)


class RunParams(Record):
    event: EventName
    session_id: SessionId = None
    prompt: Annotated[str, doc("For the `prompt` event.")] = ""
    tool: Annotated[Tool | None, doc("For `tool.pre` and `tool.post`.")] = None
    observation: Annotated[Observation | None, doc("For `tool.post`: what the tool saw.")] = None
    limit: Annotated[int | None, doc("The most notes: by default 3, and no limit for pinned ones.")] = None
    budget_chars: Annotated[int, doc("The most characters in `text`.", ge=0)] = 6_000
    reply: Reply = ""
    leads: LeadCount = 0


class Timing(Record):
    total_ms: float


class RunMeta(Record):
    timing: Timing


class HookResult(Record):
    text: str
    blocks: list[Block]
    delivered: list[Delivered]
    leads: list[Lead]
    withheld: list[Withheld]
    warnings: list[str]
    meta: RunMeta
    decision: Decision | None = None
    observation: Observation | None = None
    receipt_id: str | None = None
    notices: Notices = ()


def run(service: Service, params: RunParams, caller: Caller) -> HookResult:
    """Run the hooks for one event of a session. A tool event that no note names writes nothing to disk."""
    started = time.perf_counter()
    event = Event(
        name=params.event,
        session_id=params.session_id,
        prompt=params.prompt,
        limit=_most_notes(params),
        budget_chars=params.budget_chars,
        tool=params.tool,
        observation=params.observation,
        reply=params.reply,
        leads=params.leads,
    )
    outcome = service.pipeline.run(event, caller)
    elapsed_ms = 1000 * (time.perf_counter() - started)
    return HookResult(
        text=outcome.text,
        blocks=outcome.blocks,
        delivered=delivered(outcome),
        leads=leads(outcome),
        withheld=withheld(outcome),
        warnings=outcome.warnings,
        meta=RunMeta(timing=Timing(total_ms=round(elapsed_ms, 3))),
        decision=outcome.decision,
        observation=outcome.observation,
        receipt_id=outcome.receipt_id,
        notices=outcome.notices,
    )


def _most_notes(params: RunParams) -> int:
    if params.limit is not None:
        return max(params.limit, 0)
    if params.event == "prompt":
        return 3
    return params.budget_chars  # as good as no limit, since every note takes at least a character


class MetadataParams(Record):
    artifacts_dir: Annotated[str, doc("A relative folder starts at the process's working directory.")]
    metadata: Annotated[dict[str, Any], doc("`sessionId`, and optionally `tags`, `build`, `launch` and `createdAt`.")]


class MetadataWritten(Record):
    path: str
    warnings: list[str]


def write_metadata(service: Service, params: MetadataParams, caller: Caller) -> MetadataWritten:
    """Atomically write `<artifactsDir>/<sessionId>/session.json`. Unknown fields are left out with a warning."""
    path, warnings = metadata.write(params.artifacts_dir, params.metadata, service.now())
    return MetadataWritten(path=str(path), warnings=warnings)
