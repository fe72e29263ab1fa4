"""Methods that give a prompt its context."""

from typing import Annotated, Literal

from msgspec.structs import asdict, replace

from sidecar.api.params import Notices, OnlyBundle, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams
from sidecar.hooks.hook import Event, Tool
from sidecar.hooks.pipeline import EventResult
from sidecar.hooks.selection import Block
from sidecar.recall.evidence import Evidence
from sidecar.record import Record

SessionId = Annotated[str | None, doc("Names a conversation. It is never given the same unchanged note twice.")]
Reply = Annotated[str, doc("The end of what the agent last said. It helps to choose notes, and is never stored.")]
LeadCount = Annotated[int, doc("The most leads to give: lines that each name a note that may be worth opening.", ge=0)]


class InjectParams(Record):
    prompt: Annotated[str, doc("The whole prompt. A very long one is trimmed in the middle.")]
    session_id: SessionId = None
    limit: Annotated[int, doc("The most notes to deliver.", ge=0)] = 3
    budget_chars: Annotated[int, doc("The most characters in `text`.", ge=0)] = 6_000
    files: Annotated[tuple[str, ...], doc("Files that the work touches, for notes with `paths` globs.")] = ()
    bundle: OnlyBundle = None
    reply: Reply = ""
    leads: LeadCount = 0


class Delivered(Record):
    """A note that was delivered."""

    ref: str
    hash: str
    score: float
    section: str | None = None
    changed_sources: Annotated[tuple[str, ...], doc("The note is possibly out of date, since these changed.")] = ()
    disputed: bool = False
    guard: Literal["deny", "ask"] | None = None


class Lead(Record):
    """One line that names something the agent may want to open."""

    ref: str
    text: Annotated[str, doc("The line, of at most 240 characters.")]
    source: Annotated[str | None, doc("Only a lead into history has one.")] = None


class Withheld(Record):
    """A note that was considered and held back."""

    ref: str
    reason: str


class Injection(Record):
    """The context for one prompt, and what was held back."""

    text: Annotated[str, doc("The blocks joined, or empty when there is no note and no lead.")]
    blocks: list[Block]
    delivered: list[Delivered]
    leads: list[Lead]
    withheld: list[Withheld]
    warnings: list[str]
    receipt_id: str | None = None
    notices: Notices = ()


class Explained(Record):
    """One candidate, with what became of it and why."""

    ref: str
    hook: str
    delivered: bool
    reason: str | None = None
    section: str | None = None
    evidence: Evidence | None = None
    guard: Literal["deny", "ask"] | None = None
    lead: Annotated[bool, doc("It is not delivered, but a lead names it.")] = False


class Explanation(Injection, kw_only=True):
    candidates: list[Explained]


class ToolExplanation(Explanation, kw_only=True):
    """An `Explanation` of a command or a file. It is the same on the wire, and has its own words at a terminal."""


def inject(service: Service, params: InjectParams, caller: Caller) -> Injection:
    """Give the few notes that bear on a prompt, or nothing."""
    return _injection(service.pipeline.run(_event(service, params), caller))


class ExplainParams(InjectParams):
    prompt: Annotated[str, doc("The whole prompt. Without one, `files` are taken to be written by a tool.")] = ""
    command: Annotated[str | None, doc("Explain this shell command instead of a prompt.")] = None


def explain(service: Service, params: ExplainParams, caller: Caller) -> Explanation:
    """Show what `context/inject` would deliver, and the evidence on each candidate. Nothing is recorded."""
    if params.command and params.prompt:
        raise InvalidParams("Give either a prompt or `command`.")
    event = _event(service, params, explain=True)
    only = None
    is_about_a_tool = params.command or (params.files and not params.prompt)
    if is_about_a_tool:
        tool = Tool("explain", command=params.command, files=params.files)
        event = replace(event, name="tool.pre", tool=tool)
        only = "action_inject"
    outcome = service.pipeline.run(event, caller, record=False, only=only)
    led_to = {given.lead.ref for given in outcome.leads}
    candidates = [
        Explained(
            ref=verdict.offer.ref,
            hook=verdict.hook.name,
            delivered=verdict.is_delivered,
            reason=verdict.reason,
            section=verdict.offer.section,
            evidence=verdict.offer.evidence,
            guard=verdict.offer.guard,
            lead=verdict.offer.ref in led_to,
        )
        for verdict in outcome.verdicts
    ]
    shape = ToolExplanation if is_about_a_tool else Explanation
    explanation = shape(**asdict(_injection(outcome)), candidates=candidates)
    needed_hook = only or "memory_inject"
    if needed_hook in service.pipeline.registry.listed:
        return explanation
    warning = f"The hook {needed_hook} is off, so it offers no note. Turn it on with: sidecar hook enable {needed_hook}"
    return replace(explanation, warnings=[*explanation.warnings, warning])


def _injection(outcome: EventResult) -> Injection:
    return Injection(
        text=outcome.text,
        blocks=outcome.blocks,
        delivered=delivered(outcome),
        leads=leads(outcome),
        withheld=withheld(outcome),
        warnings=outcome.warnings,
        receipt_id=outcome.receipt_id,
        notices=outcome.notices,
    )


def delivered(outcome: EventResult) -> list[Delivered]:
    """Return the notes that an event delivered, as the wire has them."""
    offers = [verdict.offer for verdict in outcome.verdicts if verdict.is_delivered]
    return [
        Delivered(
            ref=offer.ref,
            hash=offer.hash,
            score=offer.score,
            section=offer.section,
            changed_sources=offer.changed_sources,
            disputed=offer.is_disputed,
            guard=offer.guard,
        )
        for offer in offers
    ]


def leads(outcome: EventResult) -> list[Lead]:
    """Return the leads that an event gave, as the wire has them."""
    return [Lead(ref=given.lead.ref, text=given.text, source=given.lead.source) for given in outcome.leads]


def withheld(outcome: EventResult) -> list[Withheld]:
    """Return the notes that an event held back, each with its reason."""
    return [Withheld(ref=verdict.offer.ref, reason=verdict.reason) for verdict in outcome.verdicts if verdict.reason]


def _event(service: Service, params: InjectParams, explain: bool = False) -> Event:
    if params.bundle and not service.config.error:
        service.bundles.named(params.bundle)  # refuses a bundle that does not exist
    return Event(
        name="prompt",
        session_id=params.session_id,
        prompt=params.prompt,
        files=params.files,
        bundle=params.bundle,
        limit=params.limit,
        budget_chars=params.budget_chars,
        reply=params.reply,
        explain=explain,
        leads=params.leads,
    )
