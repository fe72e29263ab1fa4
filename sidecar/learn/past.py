"""Past sessions as a back-test needs them. Each prompt is parsed, weighed and embedded once, and only in memory."""

import threading
from collections.abc import Iterable, Iterator, Sequence

from sidecar import files
from sidecar.actions.matching import Action
from sidecar.caller import Caller
from sidecar.history.transcripts.items import Call
from sidecar.history.transcripts.reading import SkippedInput, TranscriptReader, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.hooks.hook import Event, Tool
from sidecar.learn.back_tests import Place
from sidecar.recall.library import Library
from sidecar.recall.prompt import Prompt
from sidecar.record import Record


class Moment(Record):
    """A prompt or a tool call of a past session."""

    place: Place
    event: Event
    action: Action | None = None


class Past(Record):
    """The newest sessions, up to a number of prompts."""

    key: str
    sessions: list[list[Moment]]
    prompts: int
    actions: int
    skipped: list[SkippedInput]


class PastReader:
    """Reads past sessions for one library, and keeps the last reading."""

    def __init__(self) -> None:
        self._last: Past | None = None
        self._reading = threading.Lock()

    def read(self, library: Library, sources: Sequence[Source], most: int, caller: Caller) -> Past:
        """Return up to `most` prompts of these sources, with the calls between them."""
        key = key_of(sources, most)
        with self._reading:
            if not self._last or self._last.key != key:
                self._last = self._read_afresh(library, sources, most, key, caller)
            return self._last

    def _read_afresh(self, library: Library, sources: Sequence[Source], most: int, key: str, caller: Caller) -> Past:
        known = self._known_prompts()
        reader = TranscriptReader()
        sessions = []
        prompts = 0
        for source in sources:
            session = []
            for place, item in _placed(reader, source):
                caller.checkpoint()
                if isinstance(item, Call):
                    session.append(_call_moment(library, place, item))
                    continue
                said = (item.text, item.reply)
                if said not in known:
                    known[said] = Prompt(library, item.text, item.reply)
                session.append(Moment(place=place, event=_prompt_event(library, item, known[said])))
                prompts += 1
                if prompts == most:
                    break
            sessions.append(session)
            if prompts == most:
                reader.problems.append(SkippedInput(f"Nothing was read past the limit of {most:,} prompts."))
                break
        actions = sum(map(len, sessions)) - prompts
        return Past(key=key, sessions=sessions, prompts=prompts, actions=actions, skipped=reader.problems)

    def _known_prompts(self) -> dict[tuple[str, str], Prompt]:
        """Return the prompts of the last reading, by their text and the reply before them."""
        sessions = self._last.sessions if self._last else []
        events = (moment.event for session in sessions for moment in session)
        return {(event.prompt, event.reply): event.prepared for event in events if event.prepared}


def key_of(sources: Iterable[Source], most: int) -> str:
    """Return a digest that changes when a source comes, goes or grows."""
    return files.digest(repr([most, *((source.name, source.stamp) for source in sources)]).encode())


def texts_in(past: Past) -> dict[Place, str]:
    """Return what was typed or run at each place."""
    return {moment.place: _text_of(moment.event) for session in past.sessions for moment in session}


def texts_at(places: Iterable[Place], sources: Iterable[Source]) -> dict[Place, str]:
    """Return what was typed or run at these places, from the transcripts. A place that is gone is left out."""
    wanted = set(places)
    names = {place.source for place in wanted}
    found = {}
    for source in sources:
        if source.name not in names:
            continue
        for place, item in _placed(TranscriptReader(), source):
            if place in wanted:
                found[place] = item.text if isinstance(item, Turn) else _text_of(_call_event(item))
    return found


def _placed(reader: TranscriptReader, source: Source) -> Iterator[tuple[Place, Turn | Call]]:
    name = source.name
    turn = 0
    call = 0
    for item in reader.read(source):
        if isinstance(item, Turn):
            turn = item.number
            call = 0
        else:
            call += 1
        yield Place(source=name, turn=turn, call=call), item


def _text_of(event: Event) -> str:
    if event.tool:
        return event.tool.command or " ".join(event.tool.files)
    return event.prompt


def _prompt_event(library: Library, turn: Turn, prepared: Prompt) -> Event:
    leads = library.config.settings.injection.leads
    return Event("prompt", prompt=turn.text, reply=turn.reply, leads=leads, prepared=prepared)


def _call_event(call: Call) -> Event:
    tool = Tool("replay", "mutating" if call.writes else "readonly", command=call.command, files=call.files)
    return Event("tool.pre", tool=tool)


def _call_moment(library: Library, place: Place, call: Call) -> Moment:
    root = str(library.config.root)
    action = Action(command=call.command or "", files=call.files, writes=call.writes, cwd=root, root=root)
    return Moment(place=place, event=_call_event(call), action=action)
