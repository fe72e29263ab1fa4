"""Reads a source as turns for learning and back-tests, as a session for the archive, or for its last reply."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import text
from sidecar.history.records import Session
from sidecar.history.transcripts import known, streams
from sidecar.history.transcripts.conversation import Conversation, Prompt
from sidecar.history.transcripts.exchanges import exchanges_of
from sidecar.history.transcripts.items import Call, Said
from sidecar.history.transcripts.parser import NotATranscript, Source
from sidecar.record import Record, published_as

_REPLY_CHARS = 600
_MOST_CALLS = 5
_SLIGHT_PROMPT_CHARS = 15


class Turn(Record):
    """One prompt, with what led up to it."""

    source: str
    """The name of its source."""
    number: int
    """Among the source's prompts, from 1."""
    text: str
    at: float
    previous: str
    """The last prompt before it that had some substance."""
    reply: str
    calls: tuple[Call, ...]
    """The last few since the prompt before."""
    interrupts: bool
    """Whether the agent's last act was a call, so that the person probably stopped it."""
    session: str = ""
    """The id of its session."""
    id: str = ""
    """The same in a session and in its forks, so that the turn counts once."""


@published_as("Unused")
class SkippedInput(Record):
    reason: str
    path: str | None = None


class TranscriptReader:
    """Reads the transcripts of one run. It never raises for a file: `problems` names what could not be read."""

    def __init__(self) -> None:
        self.problems: list[SkippedInput] = []
        self.other_files = 0
        """How many files in a folder were no transcripts."""
        self._first_sources: dict[str, str] = {}
        """For the id of each turn, the source that it was first met in."""

    def read(self, source: Source) -> Iterator[Turn | Call]:
        """Yield the person's turns and the agent's calls, without those that this reader met in another source."""
        with self._naming_problems(source):
            conversation = Conversation(source, known.parser_of(source))
            yield from self._turns(conversation)
            self._name_losses(conversation)
            if conversation.is_scripted and source.is_named:
                self._name(source, "A script gave its prompts, so they are no evidence.")

    def read_session(self, source: Source) -> Session | None:
        """Return the session in a source, or None if it has none of this workspace or cannot be read."""
        with self._naming_problems(source):
            parser = known.parser_of(source)
            conversation = Conversation(source, parser)
            exchanges = exchanges_of(conversation)
            self._name_losses(conversation)
            if conversation.is_engine_call or not any(exchange.typed for exchange in exchanges):
                return None
            return Session(
                id=conversation.id,
                agent=parser.name,
                source=text.whole(str(source.path)),
                at=conversation.last_active or source.modified,
                exchanges=exchanges,
                own_ids=tuple(conversation.own_ids),
                is_committed=any(source.path.is_relative_to(root) for root in source.roots),
            )
        return None

    def _turns(self, conversation: Conversation) -> Iterator[Turn | Call]:
        name = conversation.source.name
        calls: deque[Call] = deque(maxlen=_MOST_CALLS)
        previous = ""
        reply = ""
        is_copy = False
        interrupts = False
        for event in conversation:
            if isinstance(event, Said):
                reply = event.text[-_REPLY_CHARS:]
                interrupts = False
            elif isinstance(event, Call):
                calls.append(event)
                interrupts = True
                if not is_copy:
                    yield event
            elif isinstance(event, Prompt):
                is_copy = self._first_sources.setdefault(event.id, name) != name
                if not is_copy and not event.is_scripted:
                    yield Turn(
                        source=name,
                        number=event.number,
                        text=event.text,
                        at=event.at,
                        previous=previous,
                        reply=reply,
                        calls=tuple(calls),
                        interrupts=interrupts,
                        session=conversation.id,
                        id=event.id,
                    )
                calls.clear()
                reply = ""
                interrupts = False
                if len(event.text) > _SLIGHT_PROMPT_CHARS:
                    previous = event.text

    @contextmanager
    def _naming_problems(self, source: Source) -> Iterator[None]:
        try:
            yield
        except NotATranscript:
            if source.is_named or source.within or source.path.suffix in (".jsonl", ".zst"):
                self._name(source, "It is not a transcript in a known format.")
            else:
                self.other_files += 1
        except OSError as error:
            self._name(source, f"It cannot be read: {error.strerror or error}.")

    def _name_losses(self, conversation: Conversation) -> None:
        if conversation.unreadable:
            self._name(conversation.source, f"{conversation.unreadable:,} line(s) could not be read. The rest was.")
        elif conversation.lacks_prompts:
            self._name(conversation.source, "The agent speaks in it, but no prompt was found.")

    def _name(self, source: Source, reason: str) -> None:
        self.problems.append(SkippedInput(reason=reason, path=source.name))


def read_session(source: Source, problems: list[SkippedInput] | None = None) -> Session | None:
    """Return the session in a source, if it has one. What could not be read is added to `problems`."""
    reader = TranscriptReader()
    session = reader.read_session(source)
    if problems is not None:
        problems.extend(reader.problems)
    return session


def last_reply(path: str | None) -> str:
    """Return the agent's last words, from the end of a transcript, or an empty string if there are none to be had."""
    readers = [parser.reply_in for parser in known.PARSERS if parser.reply_in]
    with suppress(OSError, ValueError, RecursionError):
        if path and os.path.isfile(path):
            replies = (read(entry).strip() for entry in streams.last_entries(Path(path)) for read in readers)
            return text.whole(next(filter(None, replies), ""))
    return ""
