"""The one loop that runs hooks, chooses among their offers, and writes the text that reaches a prompt.

Hooks return values, and only this loop sends or records anything.
"""

import os
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

from msgspec.structs import replace

from sidecar import clock
from sidecar.caller import Caller, run_with_timeout
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.hooks.hook import LEGACY_SENTINEL, Answer, Context, Decision, Event, Hook, Offer
from sidecar.hooks.registry import Registry
from sidecar.index.vocabulary import Weights
from sidecar.notes.reasons import Reason
from sidecar.recall import prompt
from sidecar.recall.library import Library, Notice
from sidecar.record import Record
from sidecar.sessions.observations import Baselines, Observation
from sidecar.state import faults
from sidecar.state.deliveries import Delivery
from sidecar.state.stores import State
from sidecar.text import UNSEEN

SEPARATOR = "\n\n"
_LEAD = "Stored notes that may be relevant:"
# Whatever could open or close our block, gptme's, or the wrapper that an agent puts around a hook's output.
_MARKUP = re.compile(r"<(?=\s{0,9}/?\s{0,9}(?:note|system-reminder)\b|!--\s{0,9}/?(?:sidecar|gptme)-)", re.IGNORECASE)
_IN_ATTRIBUTE = str.maketrans({"&": "&amp;", '"': "&quot;", "<": "&lt;", ">": "&gt;", "\n": " "})


_BY_STRICTNESS: tuple[Decision, ...] = get_args(Decision)


class Verdict(Record):
    """The pipeline's decision on one offer."""

    hook: Hook
    offer: Offer
    reason: Reason | str | None
    """Why the offer is withheld. None means that it is delivered. A plugin may give a word of its own."""


def select(offers: Iterable[tuple[Hook, Offer]], event: Event, delivered: Container[str]) -> list[Verdict]:
    verdicts = []
    chosen: set[str] = set()
    opened: set[str] = set()
    text = ""  # as long as the real one, but for a leading separator
    for hook, offer in offers:
        reason = offer.withheld
        if reason is None:
            longer = text + _element(offer) + ("" if hook.name in opened else SEPARATOR + _opening(hook))
            if offer.key in delivered or offer.hash in delivered:
                reason = Reason.ALREADY_DELIVERED
            elif offer.key in chosen or any(key in chosen or key in delivered for key in offer.twins):
                reason = Reason.DUPLICATE
            elif len(chosen) >= event.limit:
                reason = Reason.OVER_LIMIT
            elif not _fits(longer, event):
                reason = Reason.OVER_BUDGET
            elif not _is_current(offer):
                reason = Reason.NOT_CURRENT
            else:
                text = longer
                chosen.add(offer.key)
                opened.add(hook.name)
        verdicts.append(Verdict(hook, offer, reason))
    return verdicts


def _fits(text: str, event: Event) -> bool:
    slack = len(SEPARATOR)
    fits_bytes = event.budget_bytes is None or len(text.encode(errors="replace")) <= event.budget_bytes + slack
    return fits_bytes and len(text) <= event.budget_chars + slack


def _is_current(offer: Offer) -> bool:
    try:
        return offer.is_current is None or offer.is_current()
    except Exception:  # a source that cannot be checked is not sent
        return False


class Block(Record):
    hook: str
    text: str


def _opening(hook: Hook) -> str:
    return f"{hook.sentinel}\n{_LEAD}"


def _element(offer: Offer) -> str:
    """One offer, with the line break that sets it off from what goes before."""
    attributes = {"ref": offer.ref, "section": offer.section}
    tag = "".join(f' {name}="{value.translate(_IN_ATTRIBUTE)}"' for name, value in attributes.items() if value)
    changed = ", ".join(offer.changed_sources[:5])
    caution = f"(Possibly out of date: {changed} changed after this was written.)\n" if changed else ""
    text = _MARKUP.sub("&lt;", UNSEEN.sub("", caution + offer.text))
    return f"\n<note{UNSEEN.sub('', tag)}>\n{text}\n</note>"


def _block(hook: Hook, offers: Sequence[Offer]) -> Block:
    return Block(hook.name, _opening(hook) + "".join(map(_element, offers)))


class Outcome(Record):
    """What came of one event."""

    verdicts: list[Verdict]
    blocks: list[Block]
    warnings: list[str]
    notices: tuple[Notice, ...]
    receipt_id: str | None
    decision: Decision | None
    observation: Observation | None

    @property
    def text(self) -> str:
        return SEPARATOR.join(block.text for block in self.blocks)


class Pipeline:
    """Runs the enabled hooks for an event. Injection, `hook/run` and the agents' hook all call `run`.

    Whatever it delivers was checked against the disk, fits the budget, and is recorded for its session.
    """

    def __init__(self, config: Config, library: Library, state: State) -> None:
        self._config, self._library, self._state = config, library, state
        self._baselines = Baselines()
        self.registry = Registry(config.settings.hooks, config.places)

    def context(self, caller: Caller, delivered: frozenset[str] = frozenset()) -> Context:
        return Context(self._config, self._library, self._baselines, caller, delivered)

    def run(self, event: Event, caller: Caller, *, record: bool = True) -> Outcome:
        """Never raises for a broken hook or store. Delivery fails open, and permission fails closed."""
        warnings = [*self._config.warnings, *self.registry.warnings]
        answers: list[tuple[Hook, Answer]] = []
        notices: list[Notice] = []
        context = self.context(caller, self._delivered(event))
        for hook in [] if self._config.error else self.registry.for_event(event.name):
            seconds = self._config.settings.hooks.deadline_ms / 1000 + hook.extra_seconds
            try:
                answer = run_with_timeout(seconds, partial(self._ask, hook, event, context))
            except Exception as error:
                answer = Answer(warnings=[f"The hook {hook.name} failed: {error}"], decision="ask")
                faults.record(self._config.places, f"hook {hook.name}", answer.warnings[0], error)
            else:
                faults.clear(self._config.places, f"hook {hook.name}")
            answers.append((hook, answer))
            warnings += answer.warnings
            notices += answer.notices
        caller.checkpoint()
        verdicts, receipt_id = list[Verdict](), None
        try:
            if event.name in ("compact", "session.end"):
                self._forget(event.session_id)
            if not event.name.startswith("tool."):  # a tool call records nothing, so it delivers nothing
                offers = [(hook, offer) for hook, answer in answers for offer in answer.offers]
                try:
                    verdicts, receipt_id = self._deliver(offers, event, record)
                except Refusal as refusal:
                    if refusal.kind != "read_only":
                        raise
                    verdicts, _ = self._deliver(offers, event, record=False)
                    notices.append(Notice("not_recorded", f"This delivery is not recorded: {refusal}"))
        except (Refusal, OSError) as error:
            warnings.append(f"Nothing was delivered or recorded: {error}")
        observation = next((answer.observation for _, answer in reversed(answers) if answer.observation), None)
        decision = _decision(answers) if event.name == "tool.pre" else None
        warnings = list(dict.fromkeys([*warnings, *(each.message for each in notices)]))
        return Outcome(
            verdicts, _blocks(answers, verdicts), warnings, tuple(notices), receipt_id, decision, observation
        )

    def _ask(self, hook: Hook, event: Event, context: Context) -> Answer:
        """A malformed answer fails here, as that hook's own fault."""
        answer = self._library.with_repair(lambda: hook.run(event, context))
        if not isinstance(answer, Answer) or answer.decision not in (None, *_BY_STRICTNESS):
            raise TypeError(f"it answered {answer!r:.80}")
        for offer in answer.offers:
            if not all(isinstance(each, str) for each in (offer.ref, offer.hash, offer.text, offer.section or "")):
                raise TypeError("it offered something that is not text")
        return replace(answer, offers=list(answer.offers), warnings=list(map(str, answer.warnings)))

    def _delivered(self, event: Event) -> frozenset[str]:
        """A hint for the hooks. `_deliver` looks again inside its transaction, and reports a database that fails."""
        if event.name == "prompt" and event.session_id and self._state.exists():
            with suppress(Refusal, OSError):
                return self._state.deliveries.of_session(event.session_id)
        return frozenset()

    def _deliver(
        self, offers: list[tuple[Hook, Offer]], event: Event, record: bool
    ) -> tuple[list[Verdict], str | None]:
        settings, session, now = self._config.settings.receipts, event.session_id, self._library.clock()
        keys = {key for _, offer in offers if not offer.withheld for key in (offer.key, offer.hash, *offer.twins)}
        if not keys or not (session or (record and settings.enabled)):
            return select(offers, event, ()), None
        with self._state.deliveries.transaction(writes=record) as transaction:
            verdicts = select(offers, event, transaction.already_delivered(session, keys) if session else ())
            sent = [each for each in verdicts if not each.reason] if record else []
            if sent and session:
                transaction.mark_delivered(session, [each.offer.key for each in sent])
            if not sent or not settings.enabled:
                return verdicts, None
            rows = _receipt_rows(os.urandom(8).hex(), now, event, sent, self._library.weights)
            transaction.add_receipts(rows)
        return verdicts, rows[0].receipt

    def _forget(self, session: str | None) -> None:
        if session:
            self._baselines.forget(session)
            if self._state.exists():
                self._state.deliveries.forget_session(session)


def _blocks(answers: list[tuple[Hook, Answer]], verdicts: list[Verdict]) -> list[Block]:
    """The legacy block goes first, so that the notes which replace it are read last."""
    hooks = sorted((hook for hook, _ in answers), key=lambda hook: hook.sentinel != LEGACY_SENTINEL)
    sent = [(hook, [each.offer for each in verdicts if each.hook is hook and not each.reason]) for hook in hooks]
    return [_block(hook, offers) for hook, offers in sent if offers]


def _decision(answers: list[tuple[Hook, Answer]]) -> Decision:
    """The strictest answer wins, and it takes a confirmation hook to say yes."""
    decisions: list[Decision] = [answer.decision for _, answer in answers if answer.decision]
    if not any(hook.confirms and answer.decision for hook, answer in answers):
        decisions.append("ask")
    return max(decisions, key=_BY_STRICTNESS.index)


def _receipt_rows(id: str, now: float, event: Event, sent: list[Verdict], weights: Weights) -> list[Delivery]:
    matched = [word for each in sent if each.offer.evidence for word in each.offer.evidence.matched]
    searched = " ".join(prompt.search_terms(event.prompt, weights, matched))
    return [
        Delivery(
            id,
            clock.timestamp(now),
            event.session_id,
            each.hook.name,
            *each.offer.source or ("", each.offer.ref),
            each.offer.ref,
            each.offer.hash,
            each.offer.section,
            len(_element(each.offer)),
            searched,
        )
        for each in sent
    ]
