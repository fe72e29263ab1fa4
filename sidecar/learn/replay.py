"""Replays prompts and tool calls through the live pipeline, with and without a proposal. Nothing is recorded."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from sidecar.caller import Caller
from sidecar.history.transcripts.items import Call
from sidecar.history.transcripts.reading import SkippedInput, TranscriptReader, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.hooks.hook import Event, Offer, Tool
from sidecar.hooks.pipeline import Pipeline
from sidecar.notes import cue_file, secrets
from sidecar.recall import preview
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import kinds
from sidecar.review.queue import Queue
from sidecar.state.queue import Kind, StoredProposal

_MOST_PINNED = 100
_FAIR_CHANCE = 0.3
"""Half of the lowest threshold. One note more or less does not lift another from below this."""


class Difference(Record):
    source: str
    turn: Annotated[int, Meta(description="The prompt's number. For a tool call, that of the prompt before it.")]
    text: str
    refs: list[str]
    is_action: bool = False
    guard: str | None = None


class Impact(Record):
    prompts: int
    actions: int
    gains: list[Difference]
    losses: list[Difference]
    summary: Annotated[str, Meta(description="All of it in one line.")]
    skipped: list[SkippedInput]


class Session:
    """What one replayed session has been given."""

    def __init__(self, pipeline: Pipeline, caller: Caller) -> None:
        self._pipeline, self._caller, self._given = pipeline, caller, frozenset[str]()
        self.came_near = False
        """Whether any note had a fair chance at the last event."""

    def start(self) -> dict[str, Offer]:
        return self.send(Event("session.start", limit=_MOST_PINNED))

    def send(self, event: Event) -> dict[str, Offer]:
        """What is delivered, by ref."""
        only = "action_inject" if event.tool else None
        outcome = self._pipeline.run(replace(event, already_given=self._given), self._caller, record=False, only=only)
        sent = [each.offer for each in outcome.verdicts if not each.reason]
        self._given |= {key for offer in sent for key in offer.keys}
        self.came_near = any(each.offer.score >= _FAIR_CHANCE for each in outcome.verdicts)
        return {each.ref: each for each in sent}


def event_of(call: Call) -> Event:
    tool = Tool("replay", "mutating" if call.writes else "readonly", command=call.command, files=call.files)
    return Event("tool.pre", tool=tool)


@contextmanager
def pipelines(library: Library, queue: Queue, proposal: StoredProposal) -> Iterator[tuple[Pipeline, Pipeline]]:
    """Without the proposal, and with it. For an accepted one, it is the first that differs from the files."""
    bundle, is_accepted = queue.bundle_of(proposal), proposal.status == "accepted"
    data, cue_entry = queue.blob(proposal.base_hash if is_accepted else proposal.content_hash), None
    if isinstance(kinds.of(queue, proposal), kinds.CueEntryUpdate):
        cue_entry = next(iter(cue_file.parse(data or b"", "").entries.values()), cue_file.CueEntry())
        data = bundle.read(proposal.path)
    with preview.with_note(library, bundle, proposal.path, data, cue_entry) as variant:
        live, other = (Pipeline(queue.config, each, queue.state) for each in (library, variant))
        yield (other, live) if is_accepted else (live, other)


def impact(
    library: Library, queue: Queue, proposal: StoredProposal, sources: Sequence[Source], most: int, caller: Caller
) -> Impact:
    """On at most `most` prompts. Two sessions run at once, since the model leaves Python free."""
    reader, prompts, actions = TranscriptReader(), 0, 0
    with pipelines(library, queue, proposal) as both, ThreadPoolExecutor(2) as pool:
        replays = []
        for source in sources:
            items: list[Turn | Call] = []
            for item in reader.read(source) if prompts < most else ():
                items.append(item)
                prompts, actions = prompts + isinstance(item, Turn), actions + isinstance(item, Call)
                if prompts == most:
                    reader.problems.append(SkippedInput(f"Nothing was read past the limit of {most:,} prompts."))
                    break
            replays.append(pool.submit(_differences, both, proposal.kind, str(source.path), items, caller))
        gains, losses = list[Difference](), list[Difference]()
        for done, each in enumerate(replays, 1):
            gains += each.result()[0]
            losses += each.result()[1]
            caller.progress("Replaying sessions", done, len(replays))
    ref = queue.bundle_of(proposal).ref(proposal.path)
    return Impact(prompts, actions, gains, losses, _summary(ref, prompts, actions, gains, losses), reader.problems)


def _differences(
    both: tuple[Pipeline, Pipeline], kind: Kind, source: str, items: list[Turn | Call], caller: Caller
) -> tuple[list[Difference], list[Difference]]:
    """One session's gains and losses. Where nothing comes near with a note, the side without it is not asked."""
    sessions = [Session(each, caller) for each in both]
    fuller, other = sessions if kind == "retire" else sessions[::-1]
    gains, losses, turn = list[Difference](), list[Difference](), 0
    for item in items:
        is_call = isinstance(item, Call)
        given = {each: {} if turn or is_call else each.start() for each in sessions}
        if isinstance(item, Turn):
            event, said, turn = Event("prompt", prompt=item.text, reply=item.reply), item.text, item.number
        else:
            event, said = event_of(item), item.command or " ".join(item.files)
        given[fuller] |= fuller.send(event)
        if fuller.came_near or kind == "update":
            given[other] |= other.send(event)
        before, after = given.values()
        for ours, theirs, found in ((after, before, gains), (before, after, losses)):
            if new := [
                each for ref, each in ours.items() if ref not in theirs or (each.guard and not theirs[ref].guard)
            ]:
                guard, refs = next(filter(None, (each.guard for each in new)), None), [each.ref for each in new]
                found.append(Difference(source, turn, secrets.redact(said)[:500], refs, is_call, guard))
    return gains, losses


def _summary(ref: str, prompts: int, actions: int, gains: list[Difference], losses: list[Difference]) -> str:
    own = [each for each in gains if ref in each.refs]
    stopped = sum(bool(each.guard) for each in own)
    parts = [
        f"would have been delivered {len(own) - stopped} more time(s) in {prompts:,} prompts and {actions:,} calls"
    ]
    parts += [f"stopped {stopped} call(s)"] if stopped else []
    parts += [f"let another note through {len(gains) - len(own)} time(s)"] if len(gains) > len(own) else []
    parts += [f"cost {len(losses)} deliveries"] if losses else []
    return ", and ".join(parts)
