"""The one loop that runs hooks.

Hooks return values, and only this loop sends or records anything.
"""

import os
from collections.abc import Set
from contextlib import suppress
from functools import partial
from typing import Literal, get_args

from msgspec.structs import replace

from sidecar import clock
from sidecar.caller import Caller, run_with_timeout
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.hooks import leads
from sidecar.hooks.hook import Answer, Context, Decision, Event, Hook, Lead, Offer
from sidecar.hooks.leads import GivenLead
from sidecar.hooks.registry import ACTION_INJECT, Registry
from sidecar.hooks.selection import SEPARATOR, Block, Selection, Verdict, element, select
from sidecar.problems import Notice, Problem, as_notices, as_warnings
from sidecar.recall import prompt
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.sessions.observations import Baselines, Observation
from sidecar.state import faults
from sidecar.state.deliveries import Delivery
from sidecar.state.stores import State

_BY_STRICTNESS: tuple[Decision, ...] = get_args(Decision)
_EVENTS_WITH_LEADS = ("session.start", "prompt", "tool.post")


class EventResult(Record):
    """What came of one event."""

    verdicts: list[Verdict]
    blocks: list[Block]
    problems: list[Problem]
    receipt_id: str | None
    decision: Decision | None
    observation: Observation | None
    leads: list[GivenLead]

    @property
    def guard(self) -> Literal["deny", "ask"] | None:
        """The strictest among the notes that were delivered."""
        return max((each.offer.guard for each in self.verdicts if each.offer.guard and not each.reason), default=None)

    @property
    def warnings(self) -> list[str]:
        return as_warnings(self.problems)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return as_notices(self.problems)

    @property
    def text(self) -> str:
        return SEPARATOR.join(block.text for block in self.blocks)


class _Given(Record):
    """What was chosen for one event, and the receipt that records it."""

    notes: Selection
    leads: list[GivenLead]
    receipt_id: str | None = None


class Pipeline:
    """Runs the enabled hooks for an event. Injection, `hook/run` and the agents' hook all call `run`.

    Whatever it delivers was checked against the disk, fits the budget, and is recorded for its session.
    """

    def __init__(self, config: Config, library: Library, state: State) -> None:
        self._config, self._library, self._state = config, library, state
        self._workspace = git.identity(config.root)
        self._baselines = Baselines()
        self.registry = Registry(config.settings.hooks, config.places)

    def context(self, caller: Caller, delivered: frozenset[str] = frozenset()) -> Context:
        return Context(self._config, self._library, self._baselines, caller, delivered)

    def run(self, event: Event, caller: Caller, *, record: bool = True, only: str | None = None) -> EventResult:
        """Never raises for a broken hook or store. Delivery fails open, and permission fails closed."""
        problems = [*self._config.problems, *self.registry.problems]
        answers: list[tuple[Hook, Answer]] = []
        if self._config.trust_problem:
            problems.append(self._config.trust_problem)
        context = self.context(caller, self._delivered(event))

        def may_deliver(hook: Hook) -> bool:
            return hook is ACTION_INJECT or not event.name.startswith("tool.")

        is_inside_an_engine = self._config.environ.get("SIDECAR_ENGINE_CALL") and not event.name.startswith("tool.")
        hooks = [] if self._config.error or is_inside_an_engine else self.registry.for_event(event.name)
        for hook in [each for each in hooks if only in (None, each.name)]:
            seconds = self._config.settings.hooks.deadline_ms / 1000 + hook.extra_seconds
            try:
                answer = run_with_timeout(seconds, partial(self._ask, hook, event, context))
            except Exception as error:
                answer = Answer(decision="ask")
                failure = Problem("hook_failed", f"The hook {hook.name} failed: {error}")
                problems.append(failure)
                faults.record(self._config.places, f"hook {hook.name}", failure.text, error)
            else:
                may_write = answer.offers or answer.leads or not event.name.startswith("tool.")
                if may_write:  # other tool calls write nothing
                    faults.clear(self._config.places, f"hook {hook.name}")
            answers.append((hook, answer))
            problems += _problems_in(answer)
        caller.checkpoint()
        given = _Given(notes=Selection([]), leads=[])
        try:
            if event.name in ("compact", "session.end"):
                self._forget(event.session_id)
            offers = [(hook, offer) for hook, answer in answers for offer in answer.offers if may_deliver(hook)]
            offered_leads = _offered_leads(answers, event)
            try:
                given = self._deliver(offers, offered_leads, event, record)
            except Refusal as refusal:
                if refusal.kind != "read_only":
                    raise
                given = self._deliver(offers, offered_leads, event, record=False)
                problems.append(Problem("not_recorded", f"This delivery is not recorded: {refusal}"))
        except (Refusal, OSError) as error:
            problems.append(Problem("not_delivered", f"Nothing was delivered or recorded: {error}"))
        if left_out := [each.offer.ref for each in given.notes.left_out]:
            listed = ", ".join(left_out[:10]) + (", …" if left_out[10:] else "")
            message = f"{len(left_out)} pinned note(s) did not fit, and come only at a prompt that needs them: {listed}"
            problems.append(Problem("pins_left_out", message))
        if event.name == "prompt" and record:
            self._count_prompt(is_silent=all(each.reason for each in given.notes.verdicts))
        observation = next((answer.observation for _, answer in reversed(answers) if answer.observation), None)
        decision = _decision(answers) if event.name == "tool.pre" else None
        return EventResult(
            verdicts=given.notes.verdicts,
            blocks=given.notes.blocks() + leads.blocks(given.leads),
            problems=problems,
            receipt_id=given.receipt_id,
            decision=decision,
            observation=observation,
            leads=given.leads,
        )

    def _ask(self, hook: Hook, event: Event, context: Context) -> Answer:
        """A malformed answer fails here, as that hook's own fault."""
        answer = self._library.with_repair(lambda: hook.run(event, context))
        if not isinstance(answer, Answer) or answer.decision not in (None, *_BY_STRICTNESS):
            raise TypeError(f"it answered {answer!r:.80}")
        for offer in answer.offers:
            if not all(isinstance(each, str) for each in (offer.ref, offer.hash, offer.text, offer.section or "")):
                raise TypeError("it offered something that is not text")
        offered_leads = list(answer.leads)
        for lead in offered_leads:
            texts = (lead.ref, lead.about, lead.why, lead.how, lead.hash, lead.source or "", *lead.twins)
            if not all(isinstance(text, str) for text in texts):
                raise TypeError("it gave a lead that is not text")
        warnings = list(map(str, answer.warnings))
        return replace(answer, offers=list(answer.offers), warnings=warnings, leads=offered_leads)

    def _delivered(self, event: Event) -> frozenset[str]:
        """A hint for the hooks. `_deliver` looks again inside its transaction, and reports a database that fails."""
        if event.name == "prompt" and event.session_id and self._state.exists():
            with suppress(Refusal, OSError):
                return self._state.deliveries.of_session(event.session_id)
        return event.already_given

    def _deliver(
        self, offers: list[tuple[Hook, Offer]], offered_leads: list[tuple[Hook, Lead]], event: Event, record: bool
    ) -> _Given:
        """Choose the notes and the leads, and record them, in one transaction."""
        session = event.session_id
        keeps_receipts = record and self._config.settings.receipts.enabled
        has_candidates = offered_leads or any(not offer.withheld for _, offer in offers)
        if not has_candidates or not (session or keeps_receipts):
            return _choose(offers, offered_leads, event, event.already_given)
        with self._state.deliveries.transaction(writes=record) as transaction:
            given = _choose(offers, offered_leads, event, transaction.of_session(session) if session else set())
            sent = [verdict for verdict in given.notes.verdicts if not verdict.reason]
            if not record or not (sent or given.leads):
                return given
            if session:
                note_keys = [key for verdict in sent for key in verdict.offer.keys]
                lead_keys = [key for led in given.leads for key in leads.keys(led.lead)]
                transaction.mark_delivered(session, note_keys + lead_keys)
            if not keeps_receipts:
                return given
            receipt_id = os.urandom(8).hex()
            transaction.add_receipts(*_receipt_rows(receipt_id, event, sent, given.leads, self._library))
        return replace(given, receipt_id=receipt_id)

    def _count_prompt(self, is_silent: bool) -> None:
        if self._config.settings.receipts.enabled and self._library.indexes:
            with suppress(Refusal, OSError):  # a count is not worth a wait
                self._state.deliveries.count_prompt(self._workspace, is_silent)

    def _forget(self, session: str | None) -> None:
        if session:
            self._baselines.forget(session)
            if self._state.exists():
                self._state.deliveries.forget_session(session)


def _problems_in(answer: Answer) -> list[Problem]:
    """Return an answer's warnings and notices as problems. As on the wire, a notice may be among the warnings too."""
    problems = {warning: Problem("hook_warning", warning) for warning in answer.warnings}
    for notice in answer.notices:
        problems[notice.message] = Problem(notice.kind, notice.message)
    return list(problems.values())


def _offered_leads(answers: list[tuple[Hook, Answer]], event: Event) -> list[tuple[Hook, Lead]]:
    if not (event.leads and event.takes_context and event.name in _EVENTS_WITH_LEADS):
        return []
    return [(hook, lead) for hook, answer in answers for lead in answer.leads]


def _choose(
    offers: list[tuple[Hook, Offer]], offered_leads: list[tuple[Hook, Lead]], event: Event, session_keys: Set[str]
) -> _Given:
    """Return the notes to deliver, and the leads for which they leave room."""
    notes = select(offers, event, session_keys)
    return _Given(notes=notes, leads=leads.select(offered_leads, event, notes, session_keys))


def _decision(answers: list[tuple[Hook, Answer]]) -> Decision:
    """The strictest answer wins, and it takes a confirmation hook to say yes."""
    decisions: list[Decision] = [answer.decision for _, answer in answers if answer.decision]
    if not any(hook.confirms and answer.decision for hook, answer in answers):
        decisions.append("ask")
    return max(decisions, key=_BY_STRICTNESS.index)


def _receipt_rows(
    receipt_id: str, event: Event, sent: list[Verdict], given_leads: list[GivenLead], library: Library
) -> tuple[list[Delivery], list[Delivery]]:
    """Return the rows for the delivered notes, and those for the leads."""
    matched = [word for verdict in sent if verdict.offer.evidence for word in verdict.offer.evidence.matched]
    searched = " ".join(prompt.search_terms(event.prompt, library.weights, matched)) if event.prompt else ""
    row = partial(
        Delivery, receipt=receipt_id, at=clock.timestamp(library.clock()), session=event.session_id, terms=searched
    )
    note_rows = []
    for verdict in sent:
        offer = verdict.offer
        bundle, path = offer.source or ("", offer.ref)
        note_rows.append(
            row(
                hook=verdict.hook.name,
                bundle=bundle,
                path=path,
                ref=offer.ref,
                hash=offer.hash,
                section=offer.section,
                chars=len(element(offer)),
                guard=offer.guard,
            )
        )
    lead_rows = []
    for given in given_leads:
        lead = given.lead
        bundle, path = lead.note or ("", lead.ref)
        lead_rows.append(
            row(
                hook=given.hook.name,
                bundle=bundle,
                path=path,
                ref=lead.ref,
                hash=lead.hash,
                section=None,
                chars=len(given.text),
            )
        )
    return note_rows, lead_rows
