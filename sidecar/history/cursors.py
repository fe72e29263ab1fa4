"""Which past turns each consumer has read.

A cursor holds the ids of turns, and no place in a file. So turns may be read in any order and with gaps, a fork's copy
of a turn is known in a later run, and a file that was replaced holds only unread turns.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from sidecar import files
from sidecar.caller import Caller
from sidecar.history.transcripts.reading import TranscriptReader, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.record import Record
from sidecar.state.lessons import Batch, Bookmark, Consumer, Cursor, LessonStore

CONSUMERS: tuple[Consumer, ...] = get_args(Consumer)


class _Contents(Record):
    """What a source held when it was gone through to its end."""

    stamp: str
    turns: frozenset[str]


class Cursors:
    """The cursors of one bundle during one run. They store nothing themselves: `changed` gives what is to be saved."""

    def __init__(self, store: LessonStore, bundle: str) -> None:
        self._store = store
        self._bundle = bundle
        self._stored = {(cursor.consumer, cursor.source): cursor for cursor in store.cursors(bundle)}
        self._read: dict[Consumer, set[str]] = {consumer: set() for consumer in CONSUMERS}
        for cursor in self._stored.values():
            self._read[cursor.consumer].update(cursor.turns)
        self._marked: dict[tuple[Consumer, str], list[str]] = defaultdict(list)
        self._contents: dict[str, _Contents] = {}

    def unread(
        self, sources: Sequence[Source], consumer: Consumer, reader: TranscriptReader, caller: Caller
    ) -> Iterator[Turn]:
        """Yield the turns that a consumer has not read, in the order of `sources`. An unchanged source is not opened.

        It marks none as read, so it also serves to count what is left.
        """
        self._carry_over(sources, caller)
        for done, source in enumerate(sources, 1):
            stamp = _stamp_of(source)
            if self._cursor(consumer, source.name).stamp != stamp:
                for turn in self._go_through(source, stamp, reader):
                    caller.checkpoint()
                    if turn.id not in self._read[consumer]:
                        yield turn
            caller.progress("Reading sessions", done, len(sources))

    def mark(self, turns: Iterable[Turn], consumer: Consumer) -> None:
        """Count these turns as read by a consumer."""
        for turn in turns:
            if turn.id not in self._read[consumer]:
                self._read[consumer].add(turn.id)
                self._marked[consumer, turn.source].append(turn.id)

    def read_by_rules_alone(self, sources: Iterable[Source]) -> int:
        """Return how many turns of these sources the rules have read and no model has. No source is opened."""
        by_rules: set[str] = set()
        for source in sources:
            by_rules.update(self._cursor("rules", source.name).turns, self._marked.get(("rules", source.name), ()))
        return len(by_rules - self._read["model"])

    def changed(self) -> list[Cursor]:
        """Return the cursors that this run has moved."""
        moved = {}
        for (consumer, source), marked in self._marked.items():
            cursor = self._cursor(consumer, source)
            moved[consumer, source] = replace(cursor, turns=(*cursor.turns, *marked))
        for source, contents in self._contents.items():
            for consumer in CONSUMERS:
                if contents.turns <= self._read[consumer]:
                    cursor = moved.get((consumer, source), self._cursor(consumer, source))
                    moved[consumer, source] = replace(cursor, stamp=contents.stamp)
        return list(moved.values())

    def _cursor(self, consumer: Consumer, source: str) -> Cursor:
        return self._stored.get((consumer, source)) or Cursor(consumer=consumer, source=source)

    def _go_through(self, source: Source, stamp: str, reader: TranscriptReader) -> Iterator[Turn]:
        """Yield a source's turns, and note at its end what it held. One without turns is opened again next time."""
        ids = set()
        for turn in _turns_in(source, reader):
            ids.add(turn.id)
            yield turn
        if ids:
            self._contents[source.name] = _Contents(stamp=stamp, turns=frozenset(ids))

    def _carry_over(self, sources: Sequence[Source], caller: Caller) -> None:
        """Mark what release 0.2.0 had read of the sources that have no cursor yet."""
        for consumer in CONSUMERS:
            bookmarks = self._store.bookmarks(self._bundle, consumer)
            for source in sources:
                if source.name not in bookmarks or (consumer, source.name) in self._stored:
                    continue
                caller.checkpoint()
                turns = list(_turns_in(source, TranscriptReader()))
                if turns:
                    self._marked.setdefault((consumer, source.name), [])  # even an empty cursor supersedes a bookmark
                    self.mark(_up_to(bookmarks[source.name], source, turns), consumer)


def batch_of(turns: Sequence[Turn]) -> Batch:
    """Return the record by which these turns can be found again. The same turns get the same token."""
    ids = tuple(turn.id for turn in turns)
    return Batch(
        token=files.digest(" ".join(ids).encode())[:16],
        sources=tuple(dict.fromkeys(turn.source for turn in turns)),
        turns=ids,
    )


def turns_of(batch: Batch, sources: Iterable[Source]) -> list[Turn]:
    """Return those turns of a batch that are still in their sources, in the batch's order."""
    reader = TranscriptReader()
    found: dict[str, Turn] = {}
    for source in sources:
        if source.name in batch.sources:
            found |= {turn.id: turn for turn in _turns_in(source, reader) if turn.id in batch.turns}
    return [found[id] for id in batch.turns if id in found]


def _turns_in(source: Source, reader: TranscriptReader) -> Iterator[Turn]:
    return (item for item in reader.read(source) if isinstance(item, Turn))


def _stamp_of(source: Source) -> str:
    """Return a value that changes with a source, and with the folders whose part of it counts."""
    return files.folder_name(repr((source.stamp, [str(folder) for folder in source.within])))


def _up_to(bookmark: Bookmark, source: Source, turns: list[Turn]) -> list[Turn]:
    """Return the turns that a bookmark had passed, or none if its file was replaced.

    Its last turn is looked for by its words, since today's parsers may number the prompts differently.
    """
    if bookmark.stamp == source.stamp:
        return turns
    size, _ = source.stamp
    has_shrunk = bookmark.stamp is not None and size < bookmark.stamp[0]
    matches = [turn.number for turn in turns if files.short_digest(turn.text) == bookmark.last]
    if has_shrunk or not matches:
        return []
    last = bookmark.turns if bookmark.turns in matches else matches[0]
    return [turn for turn in turns if turn.number <= last]
