"""What a hook is given and what it may answer. Other packages write their hooks against this module."""

from collections.abc import Callable
from typing import Literal

from sidecar.caller import Caller
from sidecar.config.load import Config
from sidecar.recall.evidence import Evidence
from sidecar.recall.library import Library
from sidecar.record import Record

EventName = Literal["session.start", "prompt", "tool.pre", "tool.post", "compact", "session.end"]

NOTES_SENTINEL = "<!-- sidecar-context -->"


class Event(Record):
    name: EventName
    session_id: str | None = None
    prompt: str = ""
    files: tuple[str, ...] = ()
    bundle: str | None = None
    limit: int = 3
    budget_chars: int = 6_000


class Context(Record):
    config: Config
    library: Library
    caller: Caller


class Offer(Record):
    """Text that a hook would like delivered. The pipeline decides whether it is."""

    ref: str
    hash: str
    text: str
    score: float = 1.0
    section: str | None = None
    evidence: Evidence | None = None
    withheld: str | None = None
    """The hook's own reason not to deliver it. Such an offer is made only to be explained."""
    is_current: Callable[[], bool] | None = None
    """Checks the source against the disk. The pipeline calls it last, and only for what it is about to send."""
    part: int = 0
    """Which part of a long source this is. A session may be given each part once."""

    @property
    def key(self) -> str:
        """By content, so that a renamed note, or its copy in another bundle, is not given twice."""
        return f"{self.hash}:{self.part}"


class Answer(Record):
    offers: tuple[Offer, ...] = ()
    warnings: tuple[str, ...] = ()


class Hook(Record):
    name: str
    events: tuple[EventName, ...]
    run: Callable[[Event, Context], Answer]
    default: bool = False
    sentinel: str = NOTES_SENTINEL
