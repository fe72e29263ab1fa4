"""An engine's verdicts on pairs: whether a lesson is the same as what came before it, amends it, or is distinct."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from sidecar import files, text
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.errors import Refusal
from sidecar.index import wording
from sidecar.learn.pairing import Pair, Passage
from sidecar.notes import frontmatter
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.state.ledger import LedgerRow

_PROMPT = "compare"
_BATCH_PAIRS = 40
_BATCH_CHARS = 24_000
_SPARE_STATEMENTS = 2
"""How many more sentences an amendment may change than its lesson has."""
_SPARE_CHARS = 500
"""How much more an amendment may add than the length of its lesson."""


class Edit(Record):
    find: str
    replace: str


class Verdict(Record):
    id: int
    verdict: Literal["same", "amended", "distinct"]
    edits: tuple[Edit, ...] = ()


class Verdicts(Record):
    verdicts: list[Verdict]


class Judged(Record):
    pair: Pair
    verdict: Verdict


class Judge:
    """Gets verdicts in batches. Each is remembered by itself, since the next run would batch the pairs differently."""

    def __init__(self, engine: CachedEngine, queue: Queue, bundle: Bundle) -> None:
        self._engine = engine
        self._queue = queue
        self._bundle = bundle
        self.judged: list[Judged] = []
        self.problem: str | None = None
        """Why some pairs have no verdict, if any have none."""

    def judge(self, pairs: Iterable[Pair]) -> None:
        """Add the verdicts on these pairs to `judged`, until the engine fails or the cap on calls is reached."""
        batch: list[Pair] = []
        try:
            for pair in pairs:
                if row := self._queue.state.ledger.get(self._bundle.key, _key(pair)):
                    self.judged.append(Judged(pair=pair, verdict=msgspec.json.decode(row.detail, type=Verdict)))
                    continue
                batch.append(pair)
                if _is_full(batch):
                    self._ask(batch)
                    batch = []
            if batch:
                self._ask(batch)
        except Skip as skip:
            is_capped = skip.reason == "engine_call_cap"
            self.problem = "the cap on engine calls was reached" if is_capped else skip.detail or "the engine is down"

    def _ask(self, batch: Sequence[Pair]) -> None:
        """Ask about one batch. Raises `Skip` if asking about the next would be of no use."""
        shown = [{"id": id, **_shown(pair)} for id, pair in enumerate(batch)]
        try:
            verdicts = self._engine.ask(_PROMPT, "", {"pairs": shown}, Verdicts).verdicts
        except Skip as skip:
            if skip.reason != "invalid_reply" or skip.warn:
                raise
            verdicts = []
        for id, pair in enumerate(batch):
            answers = {verdict for verdict in verdicts if verdict.id == id}
            if len(answers) == 1:
                self._keep(pair, answers.pop())
            else:
                self.problem = "the engine's verdict could not be read"

    def _keep(self, pair: Pair, verdict: Verdict) -> None:
        self.judged.append(Judged(pair=pair, verdict=verdict))
        detail = msgspec.json.encode(verdict).decode()
        now = self._queue.timestamp()
        row = LedgerRow(key=_key(pair), stage=_PROMPT, path="", outcome="answered", detail=detail, at=now)
        self._queue.state.ledger.put(self._bundle.key, row)


def amended(passage: Passage, edits: Sequence[Edit], lesson: str) -> str:
    """Return the content of a passage's note with an engine's edits. Refuse edits that do more than the lesson asks.

    They can reach neither the frontmatter nor a section that the engine was not shown.
    """
    whole = text.decode(passage.note.read()).replace("\r\n", "\n")
    start = frontmatter.body_start(whole)
    old = whole[start:]
    new = old
    for edit in edits:
        if not edit.find.strip() or edit.find not in passage.text or new.count(edit.find) != 1:
            raise Refusal("refused", "An edit does not name exactly one passage of the note.")
        new = new.replace(edit.find, edit.replace)
    content = whole[:start] + new
    if new == old or not new.strip() or frontmatter.body_start(content) != start:
        raise Refusal("refused", "The edits change nothing, empty the note or give it frontmatter.")
    lost = wording.statements(old) - wording.statements(new)
    if len(lost) > len(wording.statements(lesson)) + _SPARE_STATEMENTS:
        raise Refusal("refused", "The edits take out much more than the lesson is about.")
    has_new_placeholder = len(wording.PLACEHOLDER.findall(new)) > len(wording.PLACEHOLDER.findall(old + lesson))
    if has_new_placeholder or len(new) > len(old) + len(lesson) + _SPARE_CHARS:
        raise Refusal("refused", "The edits add what the lesson does not say.")
    return content


def _shown(pair: Pair) -> dict[str, str]:
    kind = "note" if isinstance(pair.earlier, Passage) else "lesson"
    return {"kind": kind, "earlier": pair.earlier.text, "later": pair.later.text}


def _key(pair: Pair) -> str:
    return files.digest(json.dumps([_PROMPT, _shown(pair)]).encode())


def _is_full(batch: Sequence[Pair]) -> bool:
    size = sum(len(pair.earlier.text) + len(pair.later.text) for pair in batch)
    return len(batch) >= _BATCH_PAIRS or size >= _BATCH_CHARS
