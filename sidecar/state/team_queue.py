"""The review queue of a user in a team: shared bundles' rows are in the team's PostgreSQL, and the rest in SQLite.

New proposals, feedback and events are first put into a local outbox and sent from there, so an outage loses nothing.
A decision on a shared proposal goes straight to the team's database or is refused, so two people cannot both decide.
What was sent is kept for a while, and is sent again if the database turns out to have been restored from a backup.
A prompt must not wait for the network, so feedback and the count of pending proposals are read from a local copy.
"""

import getpass
import os
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sidecar import files
from sidecar.clock import Clock
from sidecar.config.settings import TeamQueueSettings
from sidecar.errors import Cancelled, Refusal
from sidecar.problems import Problem
from sidecar.state import joint_listing
from sidecar.state.database import Database
from sidecar.state.joint_listing import Row
from sidecar.state.outbox import Outbox, QueueRows, TeamCopy, digest_of
from sidecar.state.queue import (
    EventFilter,
    Feedback,
    Learned,
    ProposalFilter,
    StoredEvent,
    StoredProposal,
    Transition,
    Unreachable,
)
from sidecar.state.sent_log import SentLog
from sidecar.state.sqlite_queue import SqliteQueue

if TYPE_CHECKING:
    from sidecar.state.postgres_queue import PostgresQueue
    from sidecar.state.postgres_schema import Location

_MOST_BAD_ROWS_NAMED = 10
_INCIDENT_WARNED_OF = 3_600
"""Seconds for which every command warns of an incident. Doctor lists it for longer."""
_RESTORED = (
    "The team's queue had lost changes, as after a restore from a backup. This machine sends its own again. "
    "Ask your teammates to run `sidecar status`, which sends theirs."
)


class TeamQueue:
    """A `QueueStore` over the team's database and the local one.

    `QueueStore` describes the methods that have no docstring here. `shared_ids` maps the key by which this machine
    knows a shared bundle to the id by which the team does. While the team's database cannot be reached, listings
    give what is local, and `problems` says why.
    """

    def __init__(
        self, database: Database, settings: TeamQueueSettings, shared_ids: Mapping[str, str], now: Clock
    ) -> None:
        self._settings = settings
        self.shared_ids = shared_ids
        self._local = SqliteQueue(database)
        self._outbox = Outbox(database)
        self._copy = TeamCopy(database)
        self.sent = SentLog(database, shared_ids, now)
        self._sending = threading.Lock()
        self._has_synced = False
        self._refused_batch: Refusal | None = None
        """Why the database would not take a batch from the outbox."""
        self.fault: Refusal | None = None
        """Why the last attempt to use the database failed."""
        self._notification_count = 0

    @cached_property
    def _remote(self) -> "PostgresQueue":
        """The team's store. It is imported at its first use, since its driver is an optional install."""
        try:
            from sidecar.state.postgres_queue import PostgresQueue
        except ImportError:
            raise Unreachable("psycopg or psycopg-pool is missing. Install knowledge-sidecar[postgres]") from None
        return PostgresQueue(self._settings.url, self.shared_ids, self._settings.author or _login())

    @property
    def location(self) -> "Location | None":
        """Where in the team's database the queue is, once that has been reached."""
        return self._remote.database.location if self._has_used_database else None

    @property
    def _has_used_database(self) -> bool:
        return "_remote" in vars(self)  # `cached_property` puts it there at its first use

    def proposals(self, bundles: Collection[str], wanted: ProposalFilter) -> list[StoredProposal]:
        wanted_of_team = replace(wanted, after=joint_listing.team_seq(wanted.after))
        shared = self._shared_rows(
            bundles, lambda keys: self._remote.proposals(keys, wanted_of_team), whole=wanted.whole
        )
        already_listed = {proposal.id for proposal in shared}
        local = [proposal for proposal in self._local.proposals(bundles, wanted) if proposal.id not in already_listed]
        merged = joint_listing.merged(local, shared, wanted.after, lambda proposal: proposal.created_at)
        return merged[: wanted.limit]

    def events(self, bundles: Collection[str], wanted: EventFilter) -> list[StoredEvent]:
        wanted_of_team = replace(wanted, after=joint_listing.team_seq(wanted.after))
        shared = self._shared_rows(bundles, lambda keys: self._remote.events(keys, wanted_of_team))
        local = self._local.events(bundles, wanted)
        merged = joint_listing.merged(local, shared, wanted.after, lambda event: event.at)
        return merged[: wanted.limit]

    def newest_event(self) -> int:
        self._send_outbox()
        return joint_listing.joint_seq(team=self._remote.newest_event(), local=self._local.newest_event())

    def count_pending(self, bundles: Collection[str]) -> int:
        shared = (self._copy.pending(self._copy_name(bundle)) or 0 for bundle in bundles if bundle in self.shared_ids)
        return self._local.count_pending(bundles) + sum(shared)

    def content(self, hash: str) -> bytes:
        try:
            return self._local.content(hash)
        except Refusal:
            return self._remote.content(hash)

    def commit(self, transitions: Sequence[Transition], contents: Iterable[bytes] = ()) -> None:
        """Store each transition where its proposal belongs.

        Only a batch that lies in one store is atomic. The team's part goes first, since it can be refused.
        """
        contents = list(contents)
        shared: list[Transition] = []
        local: list[Transition] = []
        for transition in transitions:
            is_new = transition.expected is None
            if not is_new and self.is_shared(transition.proposal):
                shared.append(transition)
            elif self._goes_to_team(transition):
                self._send_through_outbox(transition, contents, with_quotes=False)
            else:
                local.append(transition)
        if shared:
            self._send_outbox()
            stored_here = self._local_contents(transition.proposal for transition in shared)
            self._remote.commit(shared, {*contents, *stored_here})
            for transition in shared:
                self._keep_decision(transition, contents)
        if local:
            self._local.commit(local, contents)

    def has_committed(self, transition: Transition) -> bool:
        if not self.is_shared(transition.proposal) or self._outbox.holds(transition.proposal.id):
            return self._local.has_committed(transition)
        try:
            is_stored = self._remote.has_event(transition.event)
        except Unreachable:
            if transition.expected:
                raise
            return False  # a new proposal, which the team's database keeps once however often it is sent
        if is_stored and transition.expected:
            self._keep_decision(transition, [])
        return is_stored

    def add_feedback(self, feedback: Feedback, event: StoredEvent) -> None:
        if event.bundle in self.shared_ids:
            self._outbox.add(QueueRows(bundle=event.bundle, events=[event], feedback=[feedback]))
            self.sync()
        else:
            self._local.add_feedback(feedback, event)

    def feedback(self, bundle: str) -> list[Feedback]:
        ratings = self._local.feedback(bundle)
        if bundle not in self.shared_ids:
            return ratings
        ratings += [rating for _, rating in self._copy.feedback(self._copy_name(bundle))]
        for _, batch in self._outbox.waiting([bundle], only_feedback=True):
            ratings += batch.feedback
        # A rating that is being sent may be in both the outbox and the copy.
        distinct = {digest_of(bundle, rating): rating for rating in ratings}
        return list(distinct.values())

    def feedback_version(self, bundle: str) -> object:
        local = self._local.feedback_version(bundle)
        shared = bundle in self.shared_ids and self._copy.version(self._copy_name(bundle))
        return local, shared

    def log(self, event: StoredEvent) -> None:
        if event.bundle in self.shared_ids:
            self._outbox.add(QueueRows(bundle=event.bundle, events=[event]))
            self.sync()
        else:
            self._local.log(event)

    def is_shared(self, proposal: StoredProposal) -> bool:
        """Whether a proposal is in the team's queue, or on its way there."""
        if proposal.bundle not in self.shared_ids:
            return False
        if proposal.author:  # only the team's rows have one, and `move_out` keeps it on its local copies
            return True
        is_local = self._local.proposals([proposal.bundle], ProposalFilter(id_prefix=proposal.id))
        return not is_local or self._outbox.holds(proposal.id)

    def send(self, transition: Transition) -> None:
        """Share a local proposal, with the quotes from the user's sessions that it was learned from."""
        self._send_through_outbox(transition, [], with_quotes=True)

    def sync(self) -> None:
        """Send what waits, and bring the local copy up to date. A failure is kept in `fault`."""
        try:
            self._requeue_if_restored()
            self._send_outbox()
            for bundle in self.shared_ids:
                self._update_copy(bundle)
                self.sent.mark(bundle, self._remote.newest_digest(bundle))
        except Refusal as refusal:
            self.fault = refusal
        else:
            self.fault = None
            self._has_synced = True

    def problems(self) -> list[Problem]:
        messages = [refusal.message for refusal in (self.fault, self._refused_batch) if refusal]
        if waiting := self._outbox.count(self.shared_ids):
            messages.append(
                f"{waiting} change(s) wait on this machine, and go with the next command that reaches the queue."
            )
        messages += self.sent.incidents(within=_INCIDENT_WARNED_OF).keys()
        location = self.location
        if location and location.rivals:
            messages.append(
                f"Your queue is in the schema {location.schema}, and teammates may be using another, in "
                f"{', '.join(location.rivals)}. Agree on one, and add ?schema=NAME to `queue.url`."
            )
        if self._has_used_database and self._remote.bad_rows:
            listed = ", ".join(sorted(self._remote.bad_rows)[:_MOST_BAD_ROWS_NAMED])
            messages.append(f"These rows of the team's queue are malformed, and were left out: {listed}")
        return [Problem("team_queue", message) for message in messages]

    def outage(self) -> Problem | None:
        fault = self.fault
        return Problem("team_queue", fault.message) if isinstance(fault, Unreachable) else None

    def count_unmoved(self) -> int:
        """Return how many proposals were made before their bundle was shared, and wait for `move_in`."""
        local = self._local.proposals(self.shared_ids, ProposalFilter())
        return sum(not (proposal.learned or self._outbox.holds(proposal.id)) for proposal in local)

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
        return self._notification_count

    def move_in(self, bundle: str) -> QueueRows:
        """Move a bundle's local rows into the team's queue, and return them.

        A proposal that was learned from the user's own sessions stays here unless it was accepted. One that was
        copied out and then decided here stays decided, unless the team has decided it too.
        """
        self._require_database()
        proposals = []
        private_ids = set()
        for proposal in self._local.proposals([bundle], ProposalFilter()):
            if proposal.author:  # it came from a team's queue
                proposals.append(proposal)
            elif proposal.learned and proposal.status != "accepted":
                private_ids.add(proposal.id)
            else:
                proposals.append(_for_the_team(proposal, with_quotes=False))
        batch = QueueRows(
            bundle=bundle,
            events=self._local.events([bundle], EventFilter()),
            proposals=proposals,
            feedback=self._local.feedback(bundle),
            contents=list(self._local_contents(proposals)),
        ).without(private_ids)
        self._deliver(batch)
        self._outbox.delete_local(batch)
        self.sync()
        return batch

    def move_out(self, bundle: str) -> QueueRows:
        """Copy a bundle's rows from the team's queue to this machine, and return them. The team keeps its own."""
        self._require_database()
        known = {digest_of(bundle, event) for event in self._local.events([bundle], EventFilter())}
        known |= {digest_of(bundle, rating) for rating in self._local.feedback(bundle)}
        ours = {proposal.id: proposal for proposal in self._local.proposals([bundle], ProposalFilter())}
        proposals = [
            theirs
            for theirs in self._remote.proposals([bundle], ProposalFilter())
            if theirs.id not in ours or theirs.carries_on_from(ours[theirs.id])
        ]
        events = self._remote.events([bundle], EventFilter())
        ratings = self._remote.feedback(bundle)
        batch = QueueRows(
            bundle=bundle,
            events=[event for event in events if digest_of(bundle, event) not in known],
            proposals=proposals,
            feedback=[rating for _, rating in ratings if digest_of(bundle, rating) not in known],
            contents=[self.content(hash) for hash in _content_hashes(proposals)],
        )
        self._outbox.store_locally(batch)
        self.sent.forget(bundle)
        return batch

    def _goes_to_team(self, transition: Transition) -> bool:
        """Whether this transition is the one at which a local proposal is sent to the team.

        One that was learned from the user's own sessions is private until accepted. Any other is sent as it is made.
        """
        proposal = transition.proposal
        if proposal.bundle not in self.shared_ids:
            return False
        if proposal.learned:
            return proposal.status == "accepted"
        return transition.expected is None

    def _require_database(self) -> None:
        """Sync, and raise `Unreachable` if the team's database cannot be reached."""
        self.sync()
        fault = self.fault
        if isinstance(fault, Unreachable):
            # A new error, without `may_have_stored`: that was said of the outbox, and not of the caller's change.
            raise type(fault)(fault.cause)

    def _requeue_if_restored(self) -> bool:
        """Return whether the database has lost events that it had, and if so put ours back into the outbox."""
        was_restored = False
        for bundle in self.shared_ids:
            witnesses = self.sent.witnesses(bundle)
            if witnesses and self._remote.lacking(witnesses):
                self.sent.report(bundle, _RESTORED)
                self.sent.requeue(bundle, self._remote.lacking(self.sent.digests(bundle)))
                was_restored = True
        return was_restored

    def _deliver(self, batch: QueueRows) -> None:
        """Store a batch in the team's database, and keep a copy."""
        added = self._remote.add(batch)
        for ours in added.overruled:
            message = (
                f"Proposal {ours.id[:8]} for {ours.path} was {ours.status} on this machine, but the team's queue has "
                "another decision, which stands. No file was changed."
            )
            self.sent.report(batch.bundle, message)
        if added.stored.events:
            self.sent.keep(added.stored, self._remote.digest(added.stored.events[-1]))

    def _keep_decision(self, transition: Transition, contents: list[bytes]) -> None:
        """Keep a copy of a transition that the team's database has stored."""
        proposal = transition.proposal
        hashes = _content_hashes([proposal])
        with suppress(Refusal, Cancelled):  # the decision stands
            texts = {content for content in contents if files.digest(content) in hashes}
            batch = QueueRows(
                bundle=proposal.bundle,
                events=[transition.event],
                proposals=[proposal],
                contents=list(texts | self._local_contents([proposal])),
            )
            self.sent.keep(batch, self._remote.digest(transition.event))

    def _update_copy(self, bundle: str) -> None:
        """Bring the local copy of a bundle's feedback, and of its count of pending proposals, up to date.

        If the database lacks the last row that we copied, it was restored from a backup, and all is fetched again.
        """
        name = self._copy_name(bundle)
        after = 0
        was_restored = False
        if copied := self._copy.feedback(name, only_last=True):
            [(last_seq, last_rating)] = copied
            was_restored = not self._remote.has_feedback(bundle, last_seq, last_rating)
            after = 0 if was_restored else last_seq
        new_feedback = self._remote.feedback(bundle, after)
        self._copy.update(name, new_feedback, self._remote.count_pending(bundle), afresh=was_restored)

    def _listen(self, until: threading.Event) -> None:
        """Count the notifications about our bundles, until told to stop or the connection is lost."""
        with suppress(Refusal):
            for bundle_id in self._remote.database.notifications():
                has_just_connected = bundle_id == ""  # it counts, since changes may have been missed until then
                if has_just_connected or bundle_id in self.shared_ids.values():
                    self._notification_count += 1
                if until.is_set():
                    return

    def _send_through_outbox(self, transition: Transition, contents: list[bytes], *, with_quotes: bool) -> None:
        """Put a proposal into the outbox, and try to send it."""
        proposal = transition.proposal
        batch = QueueRows(
            bundle=proposal.bundle,
            events=[transition.event],
            proposals=[_for_the_team(proposal, with_quotes=with_quotes)],
            contents=list({*contents, *self._local_contents([proposal])}),
        )
        self._outbox.add(batch, transition)
        self.sync()

    def _send_outbox(self) -> None:
        """Send what is in the outbox. A batch that the database refuses stays, and holds up no other."""
        refused = None
        with self._sending:
            for seq, batch in self._outbox.waiting(self.shared_ids):
                try:
                    self._deliver(batch)
                except Unreachable:
                    raise
                except Refusal as refusal:
                    refused = refusal
                else:
                    self._outbox.remove_sent(seq)
        self._refused_batch = refused

    def _shared_rows(
        self, bundles: Collection[str], read: Callable[[list[str]], list[Row]], *, whole: bool = False
    ) -> list[Row]:
        """Return what `read` gives for the shared ones among these bundles.

        In an outage that is nothing, or with `whole` a refusal.
        """
        keys = [bundle for bundle in bundles if bundle in self.shared_ids]
        if not keys:
            return []
        try:
            if self.fault or not self._has_synced or self._requeue_if_restored():
                self._require_database()
            return read(keys)
        except Unreachable as error:
            self.fault = error
            if whole:
                raise
            return []

    def _local_contents(self, proposals: Iterable[StoredProposal]) -> set[bytes]:
        """Return those of the proposals' texts that this machine has."""
        contents = set()
        for hash in _content_hashes(proposals):
            with suppress(Refusal):
                contents.add(self._local.content(hash))
        return contents

    def _copy_name(self, bundle: str) -> str:
        """Return the name of a bundle's local copy. A change of the URL's user or password does not change it."""
        address = self._settings.url.rpartition("@")[2]
        return files.folder_name(f"{address} {self.shared_ids[bundle]}")


def _content_hashes(proposals: Iterable[StoredProposal]) -> set[str]:
    return {hash for proposal in proposals for hash in (proposal.base_hash, proposal.content_hash) if hash}


def _for_the_team(proposal: StoredProposal, *, with_quotes: bool) -> StoredProposal:
    """Return a proposal as the team may see it: with no transcript's folder, and with quotes only if asked."""
    learned = proposal.learned
    if not learned:
        return proposal
    quotes = learned.evidence if with_quotes else ()
    # A Windows path splits at either kind of slash, so this finds the file's name on any system.
    evidence = tuple(replace(quote, source=PureWindowsPath(quote.source).name) for quote in quotes)
    return replace(proposal, learned=Learned(evidence=evidence, suggested_guard=learned.suggested_guard))


def _login() -> str:
    """Return the user's login name, which is the author where the settings name none."""
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"
