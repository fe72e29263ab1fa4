"""Replays prompts and tool calls through the live pipeline, with and without a proposal. Nothing is recorded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from sidecar.caller import Caller
from sidecar.hooks.hook import Event, Offer, Tool
from sidecar.hooks.pipeline import Pipeline
from sidecar.notes import cue_file, secrets
from sidecar.recall import preview
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.sessions.formats import Call
from sidecar.sessions.transcripts import Problem, Reader, Source, Turn
from sidecar.state.queue import StoredProposal

_MOST_PINNED = 100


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
    skipped: list[Problem]


class Session:
    """What one replayed session has been given."""

    def __init__(self, pipeline: Pipeline, caller: Caller) -> None:
        self._pipeline, self._caller, self._given = pipeline, caller, frozenset[str]()

    def start(self) -> dict[str, Offer]:
        return self.send(Event("session.start", limit=_MOST_PINNED))

    def send(self, event: Event) -> dict[str, Offer]:
        """What is delivered, by ref."""
        only = "action_inject" if event.tool else None
        outcome = self._pipeline.run(replace(event, already_given=self._given), self._caller, record=False, only=only)
        sent = [each.offer for each in outcome.verdicts if not each.reason]
        self._given |= {each.key for each in sent}
        return {each.ref: each for each in sent}


def event_of(call: Call) -> Event:
    tool = Tool("replay", "mutating" if call.writes else "readonly", command=call.command, files=call.files)
    return Event("tool.pre", tool=tool)


@contextmanager
def pipelines(library: Library, queue: Queue, proposal: StoredProposal) -> Iterator[tuple[Pipeline, Pipeline]]:
    """Without the proposal, and with it. For an accepted one, it is the first that differs from the files."""
    bundle, is_accepted = queue.bundle_of(proposal), proposal.status == "accepted"
    data, filed = queue.blob(proposal.base_hash if is_accepted else proposal.content_hash), None
    if proposal.is_cue_entry:
        filed = next(iter(cue_file.parse(data or b"", "").entries.values()), cue_file.Filed())
        data = bundle.read(proposal.path)
    with preview.with_note(library, bundle, proposal.path, data, filed) as variant:
        live, other = (Pipeline(queue.config, each, queue.state) for each in (library, variant))
        yield (other, live) if is_accepted else (live, other)


def impact(
    library: Library, queue: Queue, proposal: StoredProposal, sources: Sequence[Source], most: int, caller: Caller
) -> Impact:
    """Stops after the session in which `most` prompts have been read."""
    reader, prompts, actions, gains, losses = Reader(), 0, 0, list[Difference](), list[Difference]()
    with pipelines(library, queue, proposal) as both:
        for done, source in enumerate(sources):
            if prompts >= most:
                reader.problems.append(Problem(f"{len(sources) - done:,} older session(s) lie past the limit."))
                break
            sessions, turn = [Session(each, caller) for each in both], 0
            for item in reader.read(source):
                if isinstance(item, Turn):
                    event, said = Event("prompt", prompt=item.text, reply=item.reply), item.text
                    before, after = ((each.start() if not turn else {}) | each.send(event) for each in sessions)
                    prompts, turn = prompts + 1, item.number
                else:
                    before, after = (each.send(event_of(item)) for each in sessions)
                    actions, said = actions + 1, item.command or " ".join(item.files)
                for ours, theirs, found in ((after, before, gains), (before, after, losses)):
                    if new := [
                        o for ref, o in ours.items() if ref not in theirs or (o.guard and not theirs[ref].guard)
                    ]:
                        guard, shown = next(filter(None, (o.guard for o in new)), None), secrets.redact(said)[:500]
                        refs = [each.ref for each in new]
                        found.append(Difference(str(source.path), turn, shown, refs, isinstance(item, Call), guard))
            caller.progress("Replaying sessions", done + 1, len(sources))
    caller.progress("Replaying sessions", len(sources), len(sources))
    ref = queue.bundle_of(proposal).ref(proposal.path)
    return Impact(prompts, actions, gains, losses, _summary(ref, prompts, actions, gains, losses), reader.problems)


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
