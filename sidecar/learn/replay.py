"""Replays prompts and tool calls through the live pipeline, with and without a proposal. Nothing is recorded.

Only those that come near the changed note are replayed, which is a small part of them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from sidecar.caller import Caller
from sidecar.hooks.history import HISTORY_LEADS
from sidecar.hooks.hook import Event, Offer
from sidecar.hooks.pipeline import Pipeline
from sidecar.learn.back_tests import BackTest, Change, Place
from sidecar.learn.past import Moment, Past
from sidecar.notes import cue_file
from sidecar.recall import preview
from sidecar.recall.library import Library
from sidecar.recall.nearness import Nearness
from sidecar.record import Record
from sidecar.review import kinds
from sidecar.review.queue import Queue
from sidecar.state.queue import StoredProposal

_START = Event("session.start", limit=100)

NoteKey = tuple[str, str]
"""A bundle's key, and a path in it."""


@contextmanager
def _libraries(library: Library, queue: Queue, proposal: StoredProposal) -> Iterator[tuple[Library, Library]]:
    """Yield the library without the proposal, and with it. For an accepted one, the first differs from the files."""
    bundle = queue.bundle_of(proposal)
    is_accepted = proposal.status == "accepted"
    data = queue.blob(proposal.base_hash if is_accepted else proposal.content_hash)
    cue_entry = None
    if isinstance(kinds.of(queue, proposal), kinds.CueEntryUpdate):
        cue_entry = next(iter(cue_file.parse(data or b"", "").entries.values()), cue_file.CueEntry())
        data = bundle.read(proposal.path)
    with preview.with_note(library, bundle, proposal.path, data, cue_entry) as variant:
        yield (variant, library) if is_accepted else (library, variant)


@contextmanager
def pipelines(library: Library, queue: Queue, proposal: StoredProposal) -> Iterator[tuple[Pipeline, Pipeline]]:
    """Yield the pipeline without the proposal, and the one with it."""
    with _libraries(library, queue, proposal) as (before, after):
        yield Pipeline(queue.config, before, queue.state), Pipeline(queue.config, after, queue.state)


def back_test(
    library: Library, queue: Queue, proposal: StoredProposal, past: Past, caller: Caller, *, in_full: bool = False
) -> BackTest:
    """Return what a proposal would have changed. `in_full` replays every prompt and call, which takes far longer."""
    bundle = queue.bundle_of(proposal)
    tallies = []
    with _libraries(library, queue, proposal) as (before, after):
        replay = _Replay(
            before=_Side(before, queue),
            after=_Side(after, queue),
            note=(bundle.key, proposal.path),
            caller=caller,
            in_full=in_full,
        )
        for done, session in enumerate(past.sessions, 1):
            tallies.append(replay.tally(session))
            caller.progress("Replaying sessions", done, len(past.sessions))
    fitting = [place for tally in tallies for place in tally.fitting]
    fitting_actions = sum(bool(place.call) for place in fitting)
    return BackTest(
        ref=bundle.ref(proposal.path),
        is_retirement=proposal.kind == "retire",
        prompts=past.prompts,
        actions=past.actions,
        gains=[gain for tally in tallies for gain in tally.gains],
        losses=[loss for tally in tallies for loss in tally.losses],
        fitting_prompts=len(fitting) - fitting_actions,
        fitting_actions=fitting_actions,
        leads=sum(tally.is_led_to for tally in tallies),
        arrives=any(tally.arrives for tally in tallies),
    )


class _Side:
    """The notes without the proposal, or with it."""

    def __init__(self, library: Library, queue: Queue) -> None:
        self.pipeline = Pipeline(queue.config, library, queue.state)
        hooks = self.pipeline.registry.for_event("prompt")
        self.prompt_hooks = tuple(hook.name for hook in hooks if hook is not HISTORY_LEADS)
        self._library = library
        self._snapshots = {snapshot.bundle.key: snapshot for snapshot in library.snapshots()}
        self._nearness: dict[NoteKey, Nearness] = {}

    def holds(self, note: NoteKey) -> bool:
        bundle, path = note
        return bundle in self._snapshots and path in self._snapshots[bundle].notes

    def may_pin(self, note: NoteKey) -> bool:
        if not self.holds(note):
            return False
        bundle, path = note
        snapshot = self._snapshots[bundle]
        facts = snapshot.facts.get(path)
        return snapshot.bundle.pins_by_default or bool(facts and facts.pinned)

    def near(self, note: NoteKey, session: list[Moment], caller: Caller) -> Iterator[Place]:
        """Yield the places in a session at which a note might arrive."""
        if not self.holds(note):
            return
        bundle, path = note
        snapshot = self._snapshots[bundle]
        if note not in self._nearness:
            self._nearness[note] = Nearness(self._library, snapshot, path)
        facts = snapshot.facts.get(path)
        for moment in session:
            if moment.event.prepared:
                caller.checkpoint()
                if self._nearness[note].includes(moment.event.prepared):
                    yield moment.place
            elif facts and moment.action and moment.action.match(facts.commands, facts.paths):
                yield moment.place


class _Outcome(Record):
    """What one side answers to an event."""

    delivered: dict[str, Offer]
    """By ref."""
    fitting: set[NoteKey | None]
    """The notes that the hooks would like delivered, even if the session has had them."""
    led_to: set[NoteKey | None]
    """The notes that get a lead, even if the session has had that lead."""


class _Session:
    """What one replayed session has been given on one side."""

    def __init__(self, side: _Side, caller: Caller) -> None:
        self._side = side
        self._caller = caller
        self._given: frozenset[str] = frozenset()

    def send(self, event: Event) -> _Outcome:
        only = {"prompt": self._side.prompt_hooks, "tool.pre": ("action_inject",)}.get(event.name)
        event = replace(event, already_given=self._given)
        result = self._side.pipeline.run(event, self._caller, record=False, only=only)
        outcome = _Outcome(
            delivered={verdict.offer.ref: verdict.offer for verdict in result.verdicts if verdict.is_delivered},
            fitting={verdict.offer.source for verdict in result.verdicts if not verdict.offer.withheld},
            led_to={given.lead.note for given in result.leads},
        )
        self._given |= {key for offer in outcome.delivered.values() for key in offer.keys}
        return outcome


@dataclass
class _Tally:
    """What a proposal changes in one session."""

    gains: list[Change] = field(default_factory=list)
    losses: list[Change] = field(default_factory=list)
    moved: set[NoteKey] = field(default_factory=set)
    """The notes in those gains and losses."""
    fitting: list[Place] = field(default_factory=list)
    is_led_to: bool = False
    arrives: bool = False

    def compare(self, place: Place, before: dict[str, Offer], after: dict[str, Offer]) -> None:
        self._add(self.gains, place, _only_in(after, before))
        self._add(self.losses, place, _only_in(before, after))

    def _add(self, changes: list[Change], place: Place, offers: list[Offer]) -> None:
        if offers:
            guard = next((offer.guard for offer in offers if offer.guard), None)
            changes.append(Change(place=place, refs=[offer.ref for offer in offers], guard=guard))
            self.moved.update(offer.source for offer in offers if offer.source)


def _only_in(ours: dict[str, Offer], theirs: dict[str, Offer]) -> list[Offer]:
    """Return the offers that the other side lacks, or has without their guard."""
    return [offer for ref, offer in ours.items() if ref not in theirs or (offer.guard and not theirs[ref].guard)]


@dataclass(frozen=True)
class _Replay:
    """One proposal's replay, a session at a time."""

    before: _Side
    after: _Side
    note: NoteKey
    caller: Caller
    in_full: bool

    def tally(self, session: list[Moment]) -> _Tally:
        """Return what the proposal changes in a session.

        Where it displaces another note or makes room for one, the session may have had that note at a prompt that was
        passed over. So the session is replayed again, with the prompts that come near that note too.
        """
        if self.in_full:
            return self._run(session, {moment.place for moment in session})
        watched = {self.note}
        places = {place for side in (self.before, self.after) for place in side.near(self.note, session, self.caller)}
        if not (places or self.before.may_pin(self.note) or self.after.may_pin(self.note)):
            return _Tally()
        tally = self._run(session, places)
        while others := tally.moved - watched:
            watched |= others
            places |= {place for other in others for place in self.after.near(other, session, self.caller)}
            tally = self._run(session, places)
        return tally

    def _run(self, session: list[Moment], places: set[Place]) -> _Tally:
        """Replay a session's start and these places. What the start delivers counts for the first prompt."""
        before = _Session(self.before, self.caller)
        after = _Session(self.after, self.caller)
        tally = _Tally()
        has_started = False
        for moment in session:
            had: dict[str, Offer] = {}
            has: dict[str, Offer] = {}
            if not has_started and not moment.action:
                has_started = True
                had |= before.send(_START).delivered
                has |= after.send(_START).delivered
            if moment.place in places:
                new = after.send(moment.event)
                had |= before.send(moment.event).delivered
                has |= new.delivered
                if self.note in new.fitting | new.led_to:
                    tally.fitting.append(moment.place)
                if self.note in new.led_to:
                    tally.is_led_to = True
                    tally.arrives = True
            if had or has:
                tally.arrives |= any(offer.source == self.note for offer in has.values())
                tally.compare(moment.place, had, has)
        return tally
