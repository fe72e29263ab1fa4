"""The one loop that runs hooks.

For each event it asks the hooks, chooses among their answers, and records what was delivered. An answer may hold
offers (text for the prompt), leads (one-line pointers to something worth opening) and a decision about a tool call.
Hooks only return values: nothing but this loop sends or records anything.
"""

import os
from collections.abc import Set
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from sidecar import clock
from sidecar.caller import Caller, run_with_timeout
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.history.archive import Archive
from sidecar.hooks import leads
from sidecar.hooks.built_in import ACTION_INJECT
from sidecar.hooks.decisions import BY_STRICTNESS, strictest
from sidecar.hooks.hook import Answer, Context, Decision, Event, Hook, Lead, Offer
from sidecar.hooks.leads import GivenLead
from sidecar.hooks.registry import Registry
from sidecar.hooks.selection import SEPARATOR, Block, Selection, Verdict, element, select
from sidecar.problems import Notice, Problem, as_notices, as_warnings
from sidecar.recall import prompt
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.sessions.observations import Baselines, Observation
from sidecar.state import faults
from sidecar.state.deliveries import Delivery
from sidecar.state.stores import State

_EVENTS_WITH_LEADS = ("session.start", "prompt", "tool.post")
_MOST_PINS_NAMED = 10
"""How many of the pinned notes that did not fit are named in the warning."""
_PLUGIN_SECONDS_FOR_AGENT = 1.0
"""The time that all plugins share at an agent's tool call.

The agents' hook gives up at its own deadline, so a slow plugin could let a call run that a note would have denied.
"""


class EventResult(Record):
    """What came of one event."""

    verdicts: list[Verdict]
    blocks: list[Block]
    problems: list[Problem]
    receipt_id: str | None
    observation: Observation | None
    leads: list[GivenLead]
    decision: Decision | None = None
    """The one decision about a tool call. It is None at other events, and where the agent is left to decide."""
    decided_by: str | None = None
    """The name of the first hook that decided so, if one did."""

    @property
    def warnings(self) -> list[str]:
        return as_warnings(self.problems)

    @property
    def notices(self) -> tuple[Notice, ...]:
        return as_notices(self.problems)

    @property
    def text(self) -> str:
        """All the blocks, as they go into the prompt."""
        return SEPARATOR.join(block.text for block in self.blocks)


class _Reply(Record):
    """One hook's answer to an event."""

    hook: Hook
    answer: Answer
    failure: Problem | None = None
    """Why the hook gave no answer. `answer` is then empty."""


class _Chosen(Record):
    """What was chosen for one event, and the receipt that records it."""

    notes: Selection
    leads: list[GivenLead]
    receipt_id: str | None = None
    why_not_recorded: str | None = None


class Pipeline:
    """Runs the enabled hooks for an event. `context/inject`, `hook/run` and `sidecar hook` all come through here.

    Whatever it delivers was checked against the disk, fits the budget, and is recorded for its session.
    """

    def __init__(self, config: Config, library: Library, state: State) -> None:
        self._config = config
        self._library = library
        self._state = state
        self._workspace = git.identity(config.root)
        self._baselines = Baselines()
        self._archive = Archive.of(config)
        self.registry = Registry(config.settings.hooks, config.places)

    def context(self, caller: Caller, delivered: frozenset[str] = frozenset()) -> Context:
        """Return what a hook may read while it runs."""
        return Context(
            config=self._config,
            library=self._library,
            baselines=self._baselines,
            caller=caller,
            delivered=delivered,
            archive=self._archive,
        )

    def run(
        self, event: Event, caller: Caller, *, record: bool = True, only: str | tuple[str, ...] | None = None
    ) -> EventResult:
        """Run the event's hooks, or `only` those named, and deliver what they offer.

        It never raises for a broken hook or store, but reports it in `problems`. After a hook fails, the others' offers
        are still delivered, but a tool call is never allowed without asking. Without `record`, the delivery is not
        remembered for the session and gets no receipt.
        """
        context = self.context(caller, self._keys_already_given(event))
        names = (only,) if isinstance(only, str) else only
        hooks = [hook for hook in self._hooks_for(event) if names is None or hook.name in names]
        hooks = [hook for hook in hooks if hook.applies is None or hook.applies(event, context)]
        replies = [self._ask(hook, event, context, self._seconds_for(hook)) for hook in hooks]
        result = self._conclude(replies, event, caller, record)
        if event.name != "tool.pre":
            return result
        if _needs_confirmation(replies):
            return _with_decision(result, replies, at_least="ask")
        return _with_decision(result, replies)

    def guard_agent_call(self, event: Event, caller: Caller) -> EventResult:
        """Run `tool.pre` for an agent that has permission rules of its own.

        Only the plugins are asked, and `action_inject`, which applies the notes that guard a command or a file.
        The decision is `deny` or `ask` if one of them objects. Otherwise it is None, and the agent's rules decide.
        """
        context = self.context(caller, self._keys_already_given(event))
        hooks = self._hooks_for(event)
        plugins = self.registry.plugins_for_event(event.name) if hooks else []  # no hooks: broken settings
        replies = []
        if ACTION_INJECT in hooks:
            replies.append(self._ask(ACTION_INJECT, event, context, self._seconds_for(ACTION_INJECT)))
        for plugin in plugins:
            seconds = min(self._seconds_for(plugin), _PLUGIN_SECONDS_FOR_AGENT / len(plugins))
            replies.append(self._ask(plugin, event, context, seconds))
        result = self._conclude(replies, event, caller, record=True)
        return _with_decision(result, [reply for reply in replies if _objects(reply)])

    def _hooks_for(self, event: Event) -> list[Hook]:
        """Return the hooks to run. There are none under broken settings, or for an engine's prompt.

        An engine is a model's command that the sidecar itself started. Notes must not be added to what we ask it.
        """
        is_engine_prompt = self._config.environ.get("SIDECAR_ENGINE_CALL") and not _is_tool_event(event)
        if self._config.error or is_engine_prompt:
            return []
        return self.registry.for_event(event.name)

    def _seconds_for(self, hook: Hook) -> float:
        """Return how many seconds a hook has to answer."""
        return self._config.settings.hooks.deadline_ms / 1000 + hook.extra_seconds

    def _ask(self, hook: Hook, event: Event, context: Context, seconds: float) -> _Reply:
        """Run one hook. If it raises, is late or answers nonsense, its reply says so, and the fault is logged."""

        def checked_answer() -> Answer:
            return _checked(self._library.with_repair(lambda: hook.run(event, context)))

        fault_source = f"hook {hook.name}"
        try:
            answer = run_with_timeout(seconds, checked_answer)
        except Exception as error:
            failure = Problem("hook_failed", f"The hook {hook.name} failed: {error}")
            faults.record(self._config.places, fault_source, failure.text, error)
            return _Reply(hook=hook, answer=Answer(), failure=failure)
        # A hook that works again has its old faults cleared, but a tool call that gets nothing must write no file.
        is_silent_tool_call = _is_tool_event(event) and not (answer.offers or answer.leads)
        if not is_silent_tool_call:
            faults.clear(self._config.places, fault_source)
        return _Reply(hook=hook, answer=answer)

    def _conclude(self, replies: list[_Reply], event: Event, caller: Caller, record: bool) -> EventResult:
        """Deliver what the hooks offer, and return the event's result. The caller adds the decision on a tool call."""
        caller.checkpoint()  # a cancelled request stops here, before anything is recorded
        problems = [*self._config.problems, *self.registry.problems]
        if self._config.trust_problem:
            problems.append(self._config.trust_problem)
        for reply in replies:
            problems += _problems_in(reply)

        given = _Chosen(notes=Selection([]), leads=[])
        try:
            if event.name in ("compact", "session.end"):
                self._forget(event.session_id)
            given = self._deliver_even_if_read_only(replies, event, record)
        except (Refusal, OSError) as error:
            # A guard comes whatever the session has had, so its reason needs no database.
            guards = [(hook, offer) for hook, offer in _offers(replies, event) if offer.guard]
            if guards:
                given = replace(_choose(guards, [], event, frozenset()), why_not_recorded=str(error))
            else:
                problems.append(Problem("not_delivered", f"Nothing was delivered or recorded: {error}"))
        problems += _delivery_problems(given)
        if event.name == "prompt" and record:
            self._count_prompt(is_silent=not given.notes.delivered)

        return EventResult(
            verdicts=given.notes.verdicts,
            blocks=given.notes.blocks() + leads.blocks(given.leads),
            problems=problems,
            receipt_id=given.receipt_id,
            observation=_last_observation(replies),
            leads=given.leads,
        )

    def _keys_already_given(self, event: Event) -> frozenset[str]:
        """Return the keys of the offers that the session was given before, as a hint for the hooks.

        A failing database is ignored here, since `_deliver` reads the keys again in its transaction and reports it.
        """
        if event.name == "prompt" and event.session_id and self._state.exists():
            with suppress(Refusal, OSError):
                return self._state.deliveries.of_session(event.session_id)
        return event.already_given

    def _deliver_even_if_read_only(self, replies: list[_Reply], event: Event, record: bool) -> _Chosen:
        """Deliver what the hooks offer. Where the state cannot be written, do so without a record."""
        offers = _offers(replies, event)
        offered_leads = _offered_leads(replies, event)
        try:
            return self._deliver(offers, offered_leads, event, record)
        except Refusal as refusal:
            if refusal.kind != "read_only":
                raise
            given = self._deliver(offers, offered_leads, event, record=False)
            return replace(given, why_not_recorded=str(refusal))

    def _deliver(
        self, offers: list[tuple[Hook, Offer]], offered_leads: list[tuple[Hook, Lead]], event: Event, record: bool
    ) -> _Chosen:
        """Choose the notes and the leads, and record them, in one transaction."""
        session = event.session_id
        keeps_receipts = record and self._config.settings.receipts.enabled
        has_candidates = offered_leads or any(not offer.withheld for _, offer in offers)
        needs_database = has_candidates and (session or keeps_receipts)
        if not needs_database:
            return _choose(offers, offered_leads, event, event.already_given)
        with self._state.deliveries.transaction(writes=record) as transaction:
            session_keys = transaction.of_session(session) if session else frozenset()
            given = _choose(offers, offered_leads, event, session_keys)
            sent = given.notes.delivered
            if not record or not (sent or given.leads):
                return given
            if session:
                note_keys = [key for verdict in sent for key in verdict.offer.keys]
                lead_keys = [key for given_lead in given.leads for key in leads.keys(given_lead.lead)]
                transaction.mark_delivered(session, note_keys + lead_keys)
            if not keeps_receipts:
                return given
            receipt_id = os.urandom(8).hex()
            note_rows, lead_rows = _receipt_rows(receipt_id, event, sent, given.leads, self._library, self._workspace)
            transaction.add_receipts(note_rows, lead_rows)
        return replace(given, receipt_id=receipt_id)

    def _count_prompt(self, is_silent: bool) -> None:
        """Count a prompt, and whether it got no note, for the statistics."""
        if self._config.settings.receipts.enabled and self._library.indexes:
            with suppress(Refusal, OSError):  # a busy database loses one count, and does not delay the prompt
                self._state.deliveries.count_prompt(self._workspace, is_silent)

    def _forget(self, session: str | None) -> None:
        """Forget what a session was given, and its last observation."""
        if session:
            self._baselines.forget(session)
            if self._state.exists():
                self._state.deliveries.forget_session(session)


def _is_tool_event(event: Event) -> bool:
    return event.name in ("tool.pre", "tool.post")


def _checked(answer: object) -> Answer:
    """Return a hook's answer with its sequences made lists. A malformed one raises here, as that hook's own fault."""
    if not isinstance(answer, Answer) or answer.decision not in BY_STRICTNESS:
        raise TypeError(f"it answered {answer!r:.80}")
    offers = list(answer.offers)
    for offer in offers:
        if not _are_texts(offer.ref, offer.hash, offer.text, offer.section or ""):
            raise TypeError("it offered something that is not text")
    offered_leads = list(answer.leads)
    for lead in offered_leads:
        if not _are_texts(lead.ref, lead.about, lead.why, lead.how, lead.hash, lead.source or "", *lead.twins):
            raise TypeError("it gave a lead that is not text")
    warnings = [str(warning) for warning in answer.warnings]
    return replace(answer, offers=offers, warnings=warnings, leads=offered_leads)


def _are_texts(*values: object) -> bool:
    return all(isinstance(value, str) for value in values)


def _offers(replies: list[_Reply], event: Event) -> list[tuple[Hook, Offer]]:
    """Return the offers that count. At a tool call, only those of `action_inject` do."""
    if _is_tool_event(event):
        replies = [reply for reply in replies if reply.hook is ACTION_INJECT]
    return [(reply.hook, offer) for reply in replies for offer in reply.answer.offers]


def _offered_leads(replies: list[_Reply], event: Event) -> list[tuple[Hook, Lead]]:
    """Return the hooks' leads, if the event takes any."""
    takes_leads = event.leads and event.takes_context and event.name in _EVENTS_WITH_LEADS
    if not takes_leads:
        return []
    return [(reply.hook, lead) for reply in replies for lead in reply.answer.leads]


def _choose(
    offers: list[tuple[Hook, Offer]], offered_leads: list[tuple[Hook, Lead]], event: Event, session_keys: Set[str]
) -> _Chosen:
    """Return the notes to deliver, and the leads for which they leave room."""
    notes = select(offers, event, session_keys)
    return _Chosen(notes=notes, leads=leads.select(offered_leads, event, notes, session_keys))


def _problems_in(reply: _Reply) -> list[Problem]:
    """Return a hook's failure, or else its warnings and notices. A message given as both counts once, as a notice."""
    if reply.failure:
        return [reply.failure]
    problems = {warning: Problem("hook_warning", warning) for warning in reply.answer.warnings}
    for notice in reply.answer.notices:
        problems[notice.message] = Problem(notice.kind, notice.message)
    return list(problems.values())


def _delivery_problems(given: _Chosen) -> list[Problem]:
    """Return a problem if the delivery is not recorded, and one if pinned notes found no room."""
    problems = []
    if given.why_not_recorded is not None:
        problems.append(Problem("not_recorded", f"This delivery is not recorded: {given.why_not_recorded}"))
    if left_out := [verdict.offer.ref for verdict in given.notes.left_out]:
        listed = ", ".join(left_out[:_MOST_PINS_NAMED])
        if len(left_out) > _MOST_PINS_NAMED:
            listed += ", …"
        message = f"{len(left_out)} pinned note(s) did not fit, and come only at a prompt that needs them: {listed}"
        problems.append(Problem("pins_left_out", message))
    return problems


def _last_observation(replies: list[_Reply]) -> Observation | None:
    return next((reply.answer.observation for reply in reversed(replies) if reply.answer.observation), None)


def _needs_confirmation(replies: list[_Reply]) -> bool:
    """Whether the call cannot be allowed, because a hook failed or no confirmation hook decided."""
    is_confirmed = any(reply.hook.confirms and reply.answer.decision for reply in replies)
    return not is_confirmed or any(reply.failure for reply in replies)


def _objects(reply: _Reply) -> bool:
    """Whether a hook wants the call stopped. A confirmation hook's `ask` only leaves the choice to the agent."""
    decision = reply.answer.decision
    return decision == "deny" or (decision == "ask" and not reply.hook.confirms)


def _with_decision(result: EventResult, replies: list[_Reply], at_least: Decision | None = None) -> EventResult:
    """Return the result with the strictest of the hooks' decisions and `at_least`."""
    decision = strictest([at_least, *(reply.answer.decision for reply in replies)])
    deciders = (reply.hook.name for reply in replies if decision and reply.answer.decision == decision)
    return replace(result, decision=decision, decided_by=next(deciders, None))


def _receipt_rows(
    receipt_id: str, event: Event, sent: list[Verdict], given_leads: list[GivenLead], library: Library, workspace: str
) -> tuple[list[Delivery], list[Delivery]]:
    """Return the rows of one receipt: those for the delivered notes, and those for the leads."""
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
                workspace="" if bundle else workspace,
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
                workspace="" if bundle else workspace,
            )
        )
    return note_rows, lead_rows
