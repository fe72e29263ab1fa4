"""Methods that give a prompt its context."""

from typing import Annotated, Literal

from msgspec.structs import replace

from sidecar.api.params import Notices, OnlyBundle, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams
from sidecar.hooks.hook import Event, Tool
from sidecar.hooks.pipeline import Outcome
from sidecar.hooks.selection import Block
from sidecar.recall.evidence import Evidence
from sidecar.record import Record

SessionId = Annotated[str | None, doc("Names a conversation. It is never given the same unchanged note twice.")]
Reply = Annotated[str, doc("The end of what the agent last said. It helps to choose notes, and is never stored.")]


class InjectParams(Record):
    prompt: Annotated[str, doc("The whole prompt. A very long one is trimmed in the middle.")]
    session_id: SessionId = None
    limit: Annotated[int, doc("The most notes to deliver.", ge=0)] = 3
    budget_chars: Annotated[int, doc("The most characters in `text`.", ge=0)] = 6_000
    files: Annotated[tuple[str, ...], doc("Files that the work touches, for notes with `paths` globs.")] = ()
    bundle: OnlyBundle = None
    reply: Reply = ""


class Delivered(Record):
    ref: str
    hash: str
    score: float
    section: str | None = None
    changed_sources: Annotated[tuple[str, ...], doc("The note is possibly out of date, since these changed.")] = ()
    disputed: bool = False
    guard: Literal["deny", "ask"] | None = None


class Withheld(Record):
    ref: str
    reason: str


class Injection(Record):
    text: Annotated[str, doc("The blocks joined, or empty when nothing is delivered.")]
    blocks: list[Block]
    delivered: list[Delivered]
    withheld: list[Withheld]
    warnings: list[str]
    receipt_id: str | None = None
    notices: Notices = ()


class Explained(Record):
    ref: str
    hook: str
    delivered: bool
    reason: str | None = None
    section: str | None = None
    evidence: Evidence | None = None
    guard: Literal["deny", "ask"] | None = None


class Explanation(Injection, kw_only=True):
    candidates: list[Explained]


def inject(service: Service, params: InjectParams, caller: Caller) -> Injection:
    """Give the few notes that bear on a prompt, or nothing."""
    outcome = service.pipeline.run(_event(service, params), caller)
    return Injection(
        outcome.text,
        outcome.blocks,
        delivered(outcome),
        withheld(outcome),
        outcome.warnings,
        outcome.receipt_id,
        outcome.notices,
    )


class ExplainParams(InjectParams):
    prompt: Annotated[str, doc("The whole prompt. Without one, `files` are taken to be written by a tool.")] = ""
    command: Annotated[str | None, doc("Explain this shell command instead of a prompt.")] = None


def explain(service: Service, params: ExplainParams, caller: Caller) -> Explanation:
    """Show what `context/inject` would deliver, and the evidence on each candidate. Nothing is recorded."""
    if params.command and params.prompt:
        raise InvalidParams("Give either a prompt or `command`.")
    event, only = _event(service, params, explain=True), None
    if params.command or (params.files and not params.prompt):
        tool = Tool("explain", command=params.command, files=params.files)
        event, only = replace(event, name="tool.pre", tool=tool), "action_inject"
    outcome = service.pipeline.run(event, caller, record=False, only=only)
    candidates = [
        Explained(
            each.offer.ref,
            each.hook.name,
            not each.reason,
            each.reason,
            each.offer.section,
            each.offer.evidence,
            each.offer.guard,
        )
        for each in outcome.verdicts
    ]
    return Explanation(
        outcome.text,
        outcome.blocks,
        delivered(outcome),
        withheld(outcome),
        outcome.warnings,
        notices=outcome.notices,
        candidates=candidates,
    )


def delivered(outcome: Outcome) -> list[Delivered]:
    sent = [each.offer for each in outcome.verdicts if not each.reason]
    return [
        Delivered(
            offer.ref, offer.hash, offer.score, offer.section, offer.changed_sources, offer.is_disputed, offer.guard
        )
        for offer in sent
    ]


def withheld(outcome: Outcome) -> list[Withheld]:
    return [Withheld(each.offer.ref, each.reason) for each in outcome.verdicts if each.reason]


def _event(service: Service, params: InjectParams, explain: bool = False) -> Event:
    if params.bundle and not service.config.error:
        service.bundles.named(params.bundle)
    return Event(
        "prompt",
        params.session_id,
        params.prompt,
        params.files,
        params.bundle,
        params.limit,
        params.budget_chars,
        reply=params.reply,
        explain=explain,
    )
