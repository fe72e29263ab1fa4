"""A run's use of its engine: within a cap, and never twice for one question."""

import json
from collections.abc import Mapping

import msgspec

from sidecar import files
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.improve.engine import Engine
from sidecar.improve.replies import BadReply, Reply
from sidecar.notes.bundles import Bundle
from sidecar.review.queue import Queue
from sidecar.state import events, ledger
from sidecar.state.events import StoredEvent
from sidecar.state.ledger import LedgerRow

_MOST_FAILURES = 2
"""In a row. After that the engine counts as down, so that a run does not wait out one timeout for each note."""


class Skip(Exception):
    """A job ends without a proposal."""

    def __init__(self, reason: str, detail: str | None = None, *, warn: bool = False) -> None:
        self.reason, self.detail, self.warn = reason, detail, warn


class Consultant:
    def __init__(self, engine: Engine | None, queue: Queue, bundle: Bundle, cap: int, caller: Caller) -> None:
        self._engine, self._queue, self._bundle, self._cap, self._caller = engine, queue, bundle, cap, caller
        self.calls = self._failures = 0

    def ask(self, prompt: str, path: str, data: Mapping[str, object], shape: type[Reply]) -> Reply:
        """A bad reply is remembered too, since it was paid for. A call that failed is not."""
        if not self._engine:
            raise Skip("no_engine")
        settings = self._engine.settings
        key = files.digest(json.dumps([prompt, settings.model, settings.max_tokens, data]).encode())
        with self._queue.database.read() as db:
            row = ledger.get(db, self._bundle.key, key)
        if not row:
            row = LedgerRow(key, prompt, path, *self._call(self._engine, prompt, data, shape), self._queue.timestamp())
            with self._queue.database.write(durable=False) as db:
                ledger.put(db, self._bundle.key, row)
        if row.outcome == "invalid_reply":
            raise Skip(row.outcome, row.detail)
        return msgspec.json.decode(row.detail, type=shape)

    def conclude(self, stage: str, key: str, path: str, outcome: str, detail: str) -> None:
        """Record what came of an input, with a `STAGE_invoked` event the first time."""
        now = self._queue.timestamp()
        with self._queue.database.write(durable=False) as db:
            if not ledger.get(db, self._bundle.key, key):
                ledger.put(db, self._bundle.key, LedgerRow(key, stage, path, outcome, detail, now))
                details = {"outcome": outcome, "reason": detail}
                events.append(db, StoredEvent(f"{stage}_invoked", now, self._bundle.key, path, details))

    def _call(self, engine: Engine, prompt: str, data: Mapping[str, object], shape: type[Reply]) -> tuple[str, str]:
        if self._failures >= _MOST_FAILURES:
            raise Skip("engine_unavailable")
        if self.calls >= self._cap:
            raise Skip("engine_call_cap")
        self.calls += 1
        try:
            answer = "answered", msgspec.json.encode(engine.ask(prompt, data, shape, self._caller)).decode()
        except BadReply as error:
            answer = "invalid_reply", str(error)
        except Refusal as refusal:
            self._failures += refusal.kind == "engine_unavailable"
            raise Skip(refusal.kind, refusal.message, warn=True) from None
        self._failures = 0
        return answer
