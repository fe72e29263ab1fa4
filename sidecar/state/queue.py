"""What the review queue stores, and the interface of a store for it: proposals, decisions, feedback and the log."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, Protocol

from sidecar.errors import Refusal
from sidecar.problems import Problem
from sidecar.record import Record

Signal = Literal["positive", "negative", "settled"]
"""`settled` ends the complaints before it."""
Kind = Literal["create", "update", "retire"]
Status = Literal["pending", "accepted", "rejected", "reverted", "expired"]
LOCAL_SEQS = 1 << 40
"""With a team's queue, a `seq` holds a place in each store: the team's times this, plus the local one."""


class Review(Record):
    """The decision on a proposal."""

    outcome: Status
    reason: str
    decided_at: str


class PastReview(Review):
    """A decision that was set aside when its proposal was reopened."""

    reopened_at: str
    reopen_reason: str | None = None


class Quality(Record):
    """What the check of a generated proposal found."""

    outcome: Literal["passed", "review_needed"]
    scores: dict[str, int]


class Retiring(Record):
    """What a proposal to retire a note says of the note that takes its place."""

    successor_path: str
    """Empty for a retirement with no successor, as is its hash."""
    successor_hash: str
    judge_label: str | None = None
    cosine: float | None = None
    continuity_risk: bool = False
    mode: int | None = None
    """The permissions that the file had when it was archived."""


class Quote(Record):
    """Words that a person typed to an agent."""

    source: str
    turn: int
    quote: str
    at: str = ""


class Learned(Record):
    """What backs a proposal that was learned from past sessions."""

    evidence: tuple[Quote, ...]
    suggested_guard: Literal["deny", "ask"] | None = None


class StoredProposal(Record, rename=None):
    """A proposal as the queue keeps it. Each field is a column."""

    id: str
    bundle: str
    """The bundle's key."""
    path: str
    kind: Kind
    status: Status
    generator: str
    created_at: str
    queued_at: str
    """When it was made or last reopened. Its age counts from here."""
    base_hash: str | None
    content_hash: str | None
    reason: str | None = None
    origin: str | None = None
    """Names the input that a generator made it from, so that the same input is not proposed twice.

    It also marks moves and cue entries. Read and write that through `origins`.
    """
    retirement: Retiring | None = None
    quality: Quality | None = None
    review: Review | None = None
    review_history: tuple[PastReview, ...] = ()
    seq: int | None = None
    learned: Learned | None = None
    author: str | None = None
    """Set once it has been in a team's queue, where any machine may have written it."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.successor) if self.successor else (self.path,)

    @property
    def successor(self) -> str | None:
        return (self.retirement.successor_path or None) if self.retirement else None

    def carries_on_from(self, other: "StoredProposal") -> bool:
        """Whether this copy of a proposal may replace another, since it undoes no decision that it does not know of."""
        reopenings = len(other.review_history)
        if len(self.review_history) < reopenings:
            return False
        if other.review is None or other.status == "expired":
            return True
        ours = [*self.review_history, self.review][reopenings]
        if ours is None:
            return False
        if {ours.outcome, other.status} == {"accepted", "reverted"}:  # each takes the other's place with no reopening
            return ours.decided_at >= other.review.decided_at
        return ours.outcome == other.status and len(self.review_history) > reopenings


class StoredEvent(Record):
    """One entry of the append-only log."""

    type: str
    at: str
    bundle: str
    """The bundle's key."""
    path: str | None
    details: dict[str, str]
    seq: int = 0


class Feedback(Record, gc=False):
    """One rating of a note's content."""

    path: str
    signal: Signal
    reason: str | None
    at: str
    body: str
    """The note's `body_key` at the time, in decimal. For `settled`, the ids of the complaints, with spaces between."""
    author: str | None = None


class Transition(Record):
    """A proposal as it is to be stored, if it still has the status that its writer saw."""

    proposal: StoredProposal
    expected: Status | None
    """None for a new proposal."""
    event: StoredEvent


class ProposalFilter(Record):
    """Which proposals to list. An empty field lets everything through."""

    statuses: Collection[Status] = ()
    id_prefix: str | None = None
    paths: Collection[str] = ()
    involving: Collection[str] = ()
    """Paths of the note itself, or of its successor."""
    kinds: Collection[Kind] = ()
    generator: str | None = None
    queued_by: str | None = None
    after: int = 0
    limit: int | None = None
    whole: bool = False
    """Raise `Unreachable` in an outage of a team's queue, where a listing otherwise gives what is local."""


class EventFilter(Record):
    """Which events to list. An empty field lets everything through."""

    type: str | None = None
    paths: Collection[str] = ()
    since: str | None = None
    after: int = 0
    limit: int | None = None


class StatusChanged(Refusal):
    """Someone else decided a proposal first."""

    def __init__(self, id: str) -> None:
        super().__init__("wrong_status", f"Proposal {id[:8]} was decided by someone else meanwhile.")


class Unreachable(Refusal):
    """A team's database cannot be used now. With `may_have_stored`, it was lost in the middle of a commit."""

    _OPENING = "The team's queue cannot be reached"

    def __init__(self, cause: str, *, may_have_stored: bool = False) -> None:
        hint = "Decisions wait until it is back."
        if may_have_stored:
            hint = "It may have stored this. Once it is back, look with: sidecar proposal list --status all"
        super().__init__("refused", f"{self._OPENING}: {cause}.", hint)
        self.cause = cause
        self.may_have_stored = may_have_stored


class Unusable(Unreachable):
    """A team's database answers, but its queue cannot be used until someone mends the set-up."""

    _OPENING = "The team's queue cannot be used"


class QueueStore(Protocol):
    """All that the code above `state` knows of where the queue is kept. A bundle is named by its key.

    Each call is atomic, and any thread may make it.
    """

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        """Return these bundles' proposals that pass the filter, oldest first."""

    def count_pending(self, bundles: Collection[str]) -> int:
        """Return how many proposals are pending. It gives up within a second, since a session's start waits for it."""

    def content(self, hash: str) -> bytes:
        """Return the bytes with this hash, which a note had before or after some proposal."""

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes] = ()) -> None:
        """Compare and set: store all of these, or raise `StatusChanged` and store none."""

    def has_committed(self, transition: Transition) -> bool:
        """Whether a transition was stored. This settles a write that was cut off."""

    def add_feedback(self, feedback: Feedback, event: StoredEvent) -> None:
        """Store feedback and its event, both for the event's bundle."""

    def feedback(self, bundle: str) -> list[Feedback]:
        """Return a bundle's feedback, oldest first."""

    def feedback_version(self, bundle: str) -> object:
        """Return a value that changes with the bundle's feedback. Every prompt asks, so it does not wait long."""

    def log(self, event: StoredEvent) -> None:
        """Append an event that changes no proposal."""

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        """Return these bundles' events that pass the filter, oldest first."""

    def newest_event(self) -> int:
        """Return the `seq` of the newest event, or 0 if there is none."""

    @property
    def shared_ids(self) -> Mapping[str, str]:
        """The `id` of each bundle that is shared with a team, by its key."""

    def exists(self) -> bool:
        """Whether anything may have been stored, by this machine or another."""

    def require_reachable(self, bundles: Iterable[str]) -> None:
        """Raise `Unreachable` if any of these bundles is kept in a database that cannot be used now."""

    def distinguishing_details(self) -> dict[str, str]:
        """Return the details that a new event needs, so that it is not taken for someone else's identical one."""

    def sync(self) -> None:
        """Send what waits on this machine, and fetch what other machines stored. A failure shows in `problems`."""

    def problems(self) -> list[Problem]:
        """Return what is wrong with the store, as it was last found."""

    def outage(self) -> Problem | None:
        """Return why listings leave out a team's rows, if they do."""

    def count_unmoved(self) -> int:
        """Return how many proposals of the shared bundles are only on this machine, having been made before."""

    def listeners(self, until: threading.Event) -> list[Callable[[], None]]:
        """Return the functions that a server must keep running in the background to hear from other machines.

        Each returns when `until` is set or its connection is lost.
        """

    def count_notifications(self) -> int:
        """Return how many changes the listeners have heard of."""
