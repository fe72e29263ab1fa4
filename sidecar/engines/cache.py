"""The cache through which a run asks its engine, so that no question is paid for twice."""

import json
from collections.abc import Mapping

import msgspec

from sidecar import files
from sidecar.caller import Caller
from sidecar.engines.engine import Engine
from sidecar.engines.replies import BadReply, NoReply, Reply
from sidecar.errors import Refusal
from sidecar.notes.bundles import Bundle
from sidecar.review.queue import Queue
from sidecar.state.ledger import LedgerRow
from sidecar.state.queue import StoredEvent

_MOST_FAILURES_IN_A_ROW = 2
"""After that the engine counts as down, so that a run does not wait out one timeout for each note."""

_WRONGLY_CACHED = ("the reply is not a chat completion", "the reply was cut off at the token limit")
"""Passing failures that release 0.1.0 kept in the ledger as bad replies. Those questions are asked again."""


class Skip(Exception):
    """A job ends without a proposal. With `warn`, the run shows the detail as a warning."""

    def __init__(self, reason: str, detail: str | None = None, *, warn: bool = False) -> None:
        self.reason = reason
        self.detail = detail
        self.warn = warn


class CachedEngine:
    """An engine as one run uses it: within a cap on calls, and never twice for one question."""

    def __init__(self, engine: Engine | None, queue: Queue, bundle: Bundle, cap: int, caller: Caller) -> None:
        self.calls = 0
        self._engine = engine
        self._queue = queue
        self._bundle = bundle
        self._cap = cap
        self._caller = caller
        self._failures_in_a_row = 0

    def ask(self, prompt: str, path: str, data: Mapping[str, object], shape: type[Reply]) -> Reply:
        """Return the reply to a question about the note at `path`, from the ledger or the engine, or raise `Skip`.

        A bad reply is remembered too, since it was paid for. A call that failed is not.
        """
        if not self._engine:
            raise Skip("no_engine")
        settings = self._engine.settings
        question = [prompt, settings.model or settings.command, settings.max_tokens, data]
        key = files.digest(json.dumps(question).encode())
        ledger = self._queue.state.ledger
        row = ledger.get(self._bundle.key, key)
        if not row or row.detail in _WRONGLY_CACHED:
            outcome, detail = self._call(self._engine, prompt, data, shape)
            row = LedgerRow(
                key=key, stage=prompt, path=path, outcome=outcome, detail=detail, at=self._queue.timestamp()
            )
            ledger.put(self._bundle.key, row)
        if row.outcome == "invalid_reply":
            raise Skip(row.outcome, row.detail)
        return msgspec.json.decode(row.detail, type=shape)

    def conclude(self, stage: str, key: str, path: str, outcome: str, detail: str) -> None:
        """Record what came of the input that `key` stands for, with a `STAGE_invoked` event. Only the first counts."""
        ledger = self._queue.state.ledger
        if ledger.get(self._bundle.key, key):
            return
        now = self._queue.timestamp()
        row = LedgerRow(key=key, stage=stage, path=path, outcome=outcome, detail=detail, at=now)
        ledger.put(self._bundle.key, row)
        details = {"outcome": outcome, "reason": detail}
        event = StoredEvent(type=f"{stage}_invoked", at=now, bundle=self._bundle.key, path=path, details=details)
        self._queue.store.log(event)

    def _call(self, engine: Engine, prompt: str, data: Mapping[str, object], shape: type[Reply]) -> tuple[str, str]:
        """Ask the engine, and return the outcome and the detail for the ledger. Raises `Skip` if there is no reply."""
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise Skip("engine_unavailable")
        if self.calls >= self._cap:
            raise Skip("engine_call_cap")
        self.calls += 1
        try:
            reply = engine.ask(prompt, data, shape, self._caller)
        except NoReply as error:
            raise Skip("invalid_reply", f"The engine {engine.name}: {error}.", warn=True) from None
        except BadReply as error:
            self._failures_in_a_row = 0
            return "invalid_reply", str(error)
        except Refusal as refusal:
            if refusal.kind == "engine_unavailable":
                self._failures_in_a_row += 1
            raise Skip(refusal.kind, refusal.message, warn=True) from None
        self._failures_in_a_row = 0
        return "answered", msgspec.json.encode(reply).decode()
