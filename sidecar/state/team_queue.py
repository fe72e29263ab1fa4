"""The `QueueStore` for a user with a team's queue: the listed bundles live in PostgreSQL, and the rest stay in SQLite.

What is new goes by way of the outbox, so an outage loses nothing. A decision goes straight to the database, or is
refused. What a prompt asks for comes from the local copy.
"""

import getpass
import heapq
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from sidecar import files
from sidecar.config.settings import TeamQueueSettings
from sidecar.errors import Refusal
from sidecar.problems import Problem
from sidecar.state.database import Database
from sidecar.state.outbox import Outbox, QueueRows, TeamCopy, digest_of
from sidecar.state.queue import (
    LOCAL_SEQS,
    EventFilter,
    Feedback,
    Learned,
    ProposalFilter,
    StoredEvent,
    StoredProposal,
    Transition,
    Unreachable,
)
from sidecar.state.sqlite_queue import SqliteQueue

if TYPE_CHECKING:
    from sidecar.state.postgres_queue import PostgresQueue

Row = TypeVar("Row", StoredProposal, StoredEvent)


class TeamQueue:
    """While the database is away, listings give what is local, and `fault` says why."""

    def __init__(self, database: Database, settings: TeamQueueSettings, ids: Mapping[str, str]) -> None:
        """`ids` are those of the shared bundles, by key."""
        self._settings, self.shared_ids = settings, ids
        self._local, self._outbox, self._copy = SqliteQueue(database), Outbox(database), TeamCopy(database)
        self._flushing = threading.Lock()
        self._has_synced = False
        self._refused: Refusal | None = None
        self.fault: Refusal | None = None
        self._notifications = 0
        """Counts the database's notifications."""

    @cached_property
    def _remote(self) -> "PostgresQueue":
        try:
            from sidecar.state.postgres_queue import PostgresQueue
        except ImportError:
            raise Unreachable("psycopg is missing. Install knowledge-sidecar[postgres]") from None
        return PostgresQueue(self._settings.url, self.shared_ids, self._settings.author or _login())

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        theirs = self._shared_rows(
            bundles, lambda keys: self._remote.proposals(keys, replace(wanted, after=wanted.after // LOCAL_SEQS))
        )
        known, own = {each.id for each in theirs}, self._local.proposals(bundles, wanted)
        return _merged(
            [each for each in own if each.id not in known], theirs, wanted.after, lambda each: each.created_at
        )[: wanted.limit]

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        theirs = self._shared_rows(
            bundles, lambda keys: self._remote.events(keys, replace(wanted, after=wanted.after // LOCAL_SEQS))
        )
        own = self._local.events(bundles, wanted)
        return _merged(own, theirs, wanted.after, lambda each: each.at)[: wanted.limit]

    def newest_event(self) -> int:
        self._flush()
        return self._remote.newest_event() * LOCAL_SEQS + self._local.newest_event()

    def count_pending(self, bundles: Collection[str]) -> int:
        shared = (self._copy.pending(self._name(each)) or 0 for each in bundles if each in self.shared_ids)
        return self._local.count_pending(bundles) + sum(shared)

    def content(self, hash: str) -> bytes:
        try:
            return self._local.content(hash)
        except Refusal:
            return self._remote.content(hash)

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes] = ()) -> None:
        """Only a batch that lies in one store is atomic. The team's part goes first, since it can be refused."""
        contents, theirs, own = list(contents), [], []
        for each in transitions:
            proposal = each.proposal
            if each.expected and self.is_shared(proposal):
                theirs.append(each)
            elif proposal.bundle in self.shared_ids and (
                proposal.status == "accepted" if proposal.learned else not each.expected
            ):
                self._post(each, contents, with_quotes=False)
            else:
                own.append(each)
        if theirs:
            self._flush()
            kept = (each for transition in theirs for each in self._contents_of(transition.proposal))
            self._remote.commit(theirs, {*contents, *kept})
        if own:
            self._local.commit(own, contents)

    def has_committed(self, transition: Transition) -> bool:
        if not self.is_shared(transition.proposal) or self._outbox.holds(transition.proposal.id):
            return self._local.has_committed(transition)
        try:
            return self._remote.has_event(transition.event)
        except Unreachable:
            if transition.expected:
                raise
            return False  # a direct write, which is harmless to post again

    def add_feedback(self, feedback: Feedback, event: StoredEvent) -> None:
        if event.bundle in self.shared_ids:
            self._outbox.add(QueueRows(event.bundle, [event], feedback=[feedback]))
            self.sync()
        else:
            self._local.add_feedback(feedback, event)

    def feedback(self, bundle: str) -> list[Feedback]:
        found = self._local.feedback(bundle)
        if bundle in self.shared_ids:
            found += [each for _, each in self._copy.feedback(self._name(bundle))]
            found += [
                each for _, parcel in self._outbox.waiting([bundle], only_feedback=True) for each in parcel.feedback
            ]
            found = list({digest_of(bundle, each): each for each in found}.values())
        return found

    def feedback_version(self, bundle: str) -> object:
        return self._local.feedback_version(bundle), bundle in self.shared_ids and self._copy.version(
            self._name(bundle)
        )

    def log(self, event: StoredEvent) -> None:
        if event.bundle in self.shared_ids:
            self._outbox.add(QueueRows(event.bundle, [event]))
            self.sync()
        else:
            self._local.log(event)

    def is_shared(self, proposal: StoredProposal) -> bool:
        """Whether it is in the team's queue, or on its way there."""
        if proposal.bundle not in self.shared_ids:
            return False
        is_local = self._local.proposals([proposal.bundle], ProposalFilter(id_prefix=proposal.id))
        return not is_local or self._outbox.holds(proposal.id)

    def send(self, transition: Transition) -> None:
        """Share a local proposal, with its quotes."""
        self._post(transition, [], with_quotes=True)

    def sync(self) -> None:
        """Send what waits, and bring the local copy up to date. A failure is kept in `fault`."""
        try:
            self._flush()
            for key in self.shared_ids:
                last = self._copy.feedback(name := self._name(key), only_last=True)
                afresh = bool(last) and not self._remote.has_feedback(key, *last[0])
                news = self._remote.feedback(key, last[0][0] if last and not afresh else 0)
                self._copy.update(name, news, self._remote.count_pending(key), afresh=afresh)
            self.fault, self._has_synced = None, True
        except Refusal as refusal:
            self.fault = refusal

    def _require_database(self) -> None:
        self.sync()
        if isinstance(self.fault, Unreachable):
            raise self.fault

    def problems(self) -> list[Problem]:
        found = [each.message for each in (self.fault, self._refused) if each]
        if waiting := self._outbox.count(self.shared_ids):
            found.append(
                f"{waiting} change(s) wait on this machine, and go with the next command that reaches the queue."
            )
        if bad := "_remote" in vars(self) and sorted(self._remote.bad_rows):
            found.append(f"These rows of the team's queue are malformed, and were left out: {', '.join(bad[:10])}")
        return [Problem("team_queue", message) for message in found]

    def count_unmoved(self) -> int:
        local = self._local.proposals(self.shared_ids, ProposalFilter())
        return sum(not (each.learned or self._outbox.holds(each.id)) for each in local)

    def exists(self) -> bool:
        return True

    def require_reachable(self, bundles: Iterable[str]) -> None:
        if any(bundle in self.shared_ids for bundle in bundles):
            self._require_database()

    def distinguishing_details(self) -> dict[str, str]:
        return {"nonce": os.urandom(8).hex()}

    def listeners(self, until: threading.Event) -> list[Callable[[], None]]:
        return [lambda: self._listen(until)]

    def count_notifications(self) -> int:
        return self._notifications

    def _listen(self, until: threading.Event) -> None:
        """Count the notifications about our bundles. Returns when the connection is lost."""
        with suppress(Refusal):
            for id in self._remote.database.notifications():
                self._notifications += id == "" or id in self.shared_ids.values()
                if until.is_set():
                    return

    def move_in(self, bundle: str) -> QueueRows:
        """All of a bundle's local history, but for learned proposals that were not accepted. Gives what was moved."""
        self._require_database()
        proposals = self._local.proposals([bundle], ProposalFilter())
        private = {each.id for each in proposals if each.learned and each.status != "accepted" and not each.author}
        proposals = [
            each if each.author else _for_the_team(each, False) for each in proposals if each.id not in private
        ]
        events = [e for e in self._local.events([bundle], EventFilter()) if e.details.get("proposalId") not in private]
        contents = {each for proposal in proposals for each in self._contents_of(proposal)}
        self._remote.add(parcel := QueueRows(bundle, events, proposals, self._local.feedback(bundle), [*contents]))
        self._outbox.moved_in(parcel)
        self.sync()
        return parcel

    def move_out(self, bundle: str) -> QueueRows:
        """Copy all of a bundle's shared history to this machine. The team keeps its own. Gives what was copied."""
        self._require_database()
        remote, local = self._remote, self._local
        rows: list[StoredEvent | Feedback] = [*local.events([bundle], EventFilter()), *local.feedback(bundle)]
        known, proposals = {digest_of(bundle, each) for each in rows}, remote.proposals([bundle], ProposalFilter())
        parcel = QueueRows(
            bundle,
            [each for each in remote.events([bundle], EventFilter()) if digest_of(bundle, each) not in known],
            proposals,
            [each for _, each in remote.feedback(bundle) if digest_of(bundle, each) not in known],
            [
                self.content(hash)
                for hash in {h for each in proposals for h in (each.base_hash, each.content_hash) if h}
            ],
        )
        self._outbox.move_out(parcel)
        return parcel

    def _post(self, transition: Transition, contents: list[bytes], *, with_quotes: bool) -> None:
        proposal = transition.proposal
        whole = [*{*contents, *self._contents_of(proposal)}]
        self._outbox.add(
            QueueRows(proposal.bundle, [transition.event], [_for_the_team(proposal, with_quotes)], (), whole),
            transition,
        )
        self.sync()

    def _flush(self) -> None:
        """A parcel that the database refuses stays, and holds up no other."""
        refused = None
        with self._flushing:
            for seq, parcel in self._outbox.waiting(self.shared_ids):
                try:
                    self._remote.add(parcel)
                except Unreachable:
                    raise
                except Refusal as refusal:
                    refused = refusal
                else:
                    self._outbox.sent(seq)
        self._refused = refused

    def _shared_rows(self, bundles: Collection[str], read: Callable[[list[str]], list[Row]]) -> list[Row]:
        if not (keys := [each for each in bundles if each in self.shared_ids]):
            return []
        if self.fault or not self._has_synced:
            self.sync()
        try:
            if isinstance(self.fault, Unreachable):
                return []
            return read(keys)
        except Unreachable as error:
            self.fault = error
            return []

    def _contents_of(self, proposal: StoredProposal) -> Iterator[bytes]:
        """Those that this machine has."""
        for hash in filter(None, (proposal.base_hash, proposal.content_hash)):
            with suppress(Refusal):
                yield self._local.content(hash)

    def _name(self, bundle: str) -> str:
        """Without the URL's user and password, so that changing those keeps the copy."""
        return files.folder_name(f"{self._settings.url.rpartition('@')[2]} {self.shared_ids[bundle]}")


def _merged(own: list[Row], theirs: list[Row], after: int, time_of: Callable[[Row], str]) -> list[Row]:
    places, found = list(divmod(after, LOCAL_SEQS)), []
    sides = [[(0, each) for each in theirs], [(1, each) for each in own]]
    for side, row in heapq.merge(*sides, key=lambda each: time_of(each[1])):
        places[side] = row.seq or 0
        found.append(replace(row, seq=places[0] * LOCAL_SEQS + places[1]))
    return found


def _for_the_team(proposal: StoredProposal, with_quotes: bool) -> StoredProposal:
    """A transcript's folder never leaves the machine, and its quotes only when they are sent."""
    if not (learned := proposal.learned):
        return proposal
    quotes = (replace(each, source=PureWindowsPath(each.source).name) for each in learned.evidence if with_quotes)
    return replace(proposal, learned=Learned(tuple(quotes), learned.suggested_guard))


def _login() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"
