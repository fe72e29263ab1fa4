"""The one loop that runs hooks. Hooks return values, and only this loop sends or records anything."""

from functools import partial

from sidecar.caller import Caller
from sidecar.config.load import Config
from sidecar.errors import Refusal
from sidecar.hooks import blocks, deadline
from sidecar.hooks.blocks import Block
from sidecar.hooks.hook import Context, Event, Hook, Offer
from sidecar.hooks.registry import Registry
from sidecar.hooks.selection import Verdict, select
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.state import given
from sidecar.state.database import Database

_STATE_PATIENCE = 1.5
"""Seconds that a prompt waits for a busy state database before it goes without notes."""


class Outcome(Record):
    verdicts: list[Verdict]
    blocks: list[Block]
    warnings: list[str]

    @property
    def text(self) -> str:
        return blocks.SEPARATOR.join(block.text for block in self.blocks)


class Pipeline:
    def __init__(self, config: Config, library: Library, database: Database) -> None:
        self._config, self._library, self._database = config, library, database
        self.registry = Registry(config.settings.hooks)

    def run(self, event: Event, caller: Caller, *, record: bool = True) -> Outcome:
        """Never raises for a broken hook or store: the fault becomes a warning, and delivery goes without."""
        warnings = [*self._config.warnings, *self.registry.warnings]
        hooks = [] if self._config.error else self.registry.for_event(event.name)
        context = Context(self._config, self._library, caller)
        seconds = self._config.settings.hooks.deadline_ms / 1000
        offers: list[tuple[Hook, Offer]] = []
        for hook in hooks:
            try:
                answer = deadline.within(seconds, partial(self._library.mending, partial(hook.run, event, context)))
            except Exception as error:
                warnings.append(f"The hook {hook.name} failed: {error}")
                continue
            offers += [(hook, offer) for offer in answer.offers]
            warnings += answer.warnings
        caller.checkpoint()
        try:
            verdicts = self._deliver(offers, event, record)
        except (Refusal, OSError) as error:
            verdicts = []
            warnings.append(f"Nothing was delivered, since it could not be recorded: {error}")
        sent = [(hook, [each.offer for each in verdicts if each.hook is hook and not each.reason]) for hook in hooks]
        return Outcome(verdicts, [blocks.block(hook, chosen) for hook, chosen in sent if chosen], warnings)

    def _deliver(self, offers: list[tuple[Hook, Offer]], event: Event, record: bool) -> list[Verdict]:
        keys = {offer.key for _, offer in offers if not offer.withheld}
        if not keys or not event.session_id:
            return select(offers, event, ())
        # One transaction from looking to recording, so that of two racing processes only one delivers.
        access = partial(self._database.write, durable=False) if record else self._database.read
        with access(patience=_STATE_PATIENCE) as db:
            verdicts = select(offers, event, given.among(db, event.session_id, keys))
            if record:
                sent = [each.offer.key for each in verdicts if not each.reason]
                given.record(db, event.session_id, sent, self._library.clock())
        return verdicts
