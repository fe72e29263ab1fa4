"""From a file to what the index keeps of it. For a large job, a second process starts from the other end."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec
from msgspec.structs import replace

from sidecar import text
from sidecar.errors import Refusal
from sidecar.files import Stamp, stamp_at
from sidecar.index import catalog
from sidecar.index.catalog import IndexedFile
from sidecar.index.fulltext import Document, documents_of
from sidecar.notes import note
from sidecar.notes.bundles import read_file
from sidecar.notes.cue_file import CueEntry

Reading = tuple[IndexedFile | None, list[Document]]
"""A file's entry in the catalog, or None if it is gone, and its documents."""

_FILES_FOR_A_SECOND_PROCESS = 2_000
_BATCH = 100
_decode = msgspec.msgpack.Decoder(Reading).decode


def read(
    root: str,
    path: str,
    stamp: Stamp,
    cue_entry: CueEntry | None = None,
    begun: IndexedFile | None = None,
    until: float = math.inf,
) -> Reading:
    """Return what the index keeps of a file. One that cannot be used gets an entry with the cause.

    `cue_entry` is what the workspace's cue file holds for the note. A huge note is read in slices `until` that
    monotonic time, and a later call goes on from the entry that was `begun`.
    """
    try:
        data = read_file(root + path)
        if data is None:
            return None, []
        parsed = note.parse(path, data)
    except (OSError, Refusal) as error:
        cause = f"it cannot be read: {error.strerror}" if isinstance(error, OSError) else error.message
        refused = IndexedFile(
            stamp=stamp, hash="", title="", sections=(), problem=cause, cue_entry_key=key_of(cue_entry)
        )
        return refused, []
    return _reading_of(parsed, data, stamp, cue_entry, begun, until)


def _reading_of(
    parsed: note.Note,
    data: bytes,
    stamp: Stamp,
    cue_entry: CueEntry | None = None,
    begun: IndexedFile | None = None,
    until: float = math.inf,
) -> Reading:
    """Return what `read` does, for a file whose `data` has been parsed."""
    lapsed = cue_entry is not None and cue_entry.has_lapsed(parsed)
    if cue_entry and not lapsed:
        parsed = cue_entry.applied_to(parsed)
    if begun and begun.hash != parsed.hash:
        begun = None
    entry, documents = _read_slices(parsed, stamp, begun, until)
    if text.is_windows_1252(data):
        entry = replace(entry, is_windows_1252=True)
    if cue_entry:
        entry = replace(entry, cue_entry_key=cue_entry.key, lapsed=lapsed)
    return entry, documents


def _read_slices(
    parsed: note.Note, stamp: Stamp, begun: IndexedFile | None, until: float
) -> tuple[IndexedFile, list[Document]]:
    """Return a note's entry, and the documents of as many more slices as there is time for. Most notes have one."""
    slices = parsed.slices()
    next_slice = begun.next_slice if begun else 0
    earlier_keys = begun.sections if begun else ()
    documents: list[Document] = []
    while next_slice < len(slices):
        documents += documents_of(parsed, slices[next_slice], len(earlier_keys) + len(documents))
        next_slice += 1
        if documents and time.monotonic() >= until:
            break
    entry = begun or catalog.entry_of(parsed, stamp, documents)
    if len(slices) > 1:
        keys = (*earlier_keys, *(document.key for document in documents))
        entry = replace(entry, sections=keys, next_slice=next_slice % len(slices))  # 0 once all are read
    return entry, documents


def key_of(cue_entry: CueEntry | None) -> int:
    """Return the key of a note's entry in the cue file, or 0 if it has none."""
    return cue_entry.key if cue_entry else 0


class ReadAhead:
    """What the second process has read so far. Nothing waits for it, so its failure costs only time."""

    def __init__(self) -> None:
        self._ready: dict[str, msgspec.Raw] = {}
        self._has_met = False
        """Whether this process, working from its end of the list, has reached what the other has read."""

    def read(
        self, root: str, path: str, stamp: Stamp, cue_entry: CueEntry | None, begun: IndexedFile | None, until: float
    ) -> Reading:
        """Return the other process's reading of a file if it is still good, or else read the file here."""
        if ready := self._ready.pop(path, None):
            self._has_met = True
            entry, documents = _decode(ready)
            if entry and entry.stamp == stamp and not cue_entry:  # the other process knows no cue file
                return entry, documents
        return read(root, path, stamp, cue_entry, begun, until)

    def collect(self, stream: IO[bytes]) -> None:
        """Take in the other process's batches until the two processes meet.

        Closing the pipe ends the other process, and so does the death of this one.
        """
        with stream, suppress(msgspec.DecodeError):
            while not self._has_met:
                size = int.from_bytes(stream.read(4))
                if not size:
                    break
                self._ready |= msgspec.msgpack.decode(stream.read(size), type=dict[str, msgspec.Raw])


@contextmanager
def reading_ahead(root: str, paths: list[str]) -> Iterator[ReadAhead]:
    """Yield a `ReadAhead`, which a second process fills if the job is large.

    The caller takes `paths` from the end of the list, and the second process from its start.
    """
    ahead = ReadAhead()
    if len(paths) < _FILES_FOR_A_SECOND_PROCESS or (os.cpu_count() or 1) < 2:
        yield ahead
        return
    from subprocess import DEVNULL, PIPE, Popen

    process = Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    job = msgspec.msgpack.encode((os.fsencode(root), paths))

    def converse() -> None:
        assert process.stdin and process.stdout
        with suppress(OSError), process.stdin:
            process.stdin.write(job)
        ahead.collect(process.stdout)

    threading.Thread(target=converse, name="read ahead", daemon=True).start()
    try:
        yield ahead
    finally:
        process.kill()
        process.wait()


def _read_batch(root: str, paths: list[str]) -> dict[str, Reading]:
    """Return the readings of these files. One with a fault is left out, so that the first process meets the fault.

    Each step is taken for all of the files before the next. That keeps its code in the processor's cache, which saves
    a quarter of the time for short notes.
    """
    contents = []
    for path in paths:
        stamp = stamp_at(root + path)
        with suppress(OSError):
            data = read_file(root + path)
            if stamp and data is not None:
                contents.append((path, data, stamp))
    notes = []
    for path, data, stamp in contents:
        with suppress(Refusal):
            notes.append((note.parse(path, data), data, stamp))
    return {parsed.path: _reading_of(parsed, data, stamp) for parsed, data, stamp in notes}


def _work() -> None:
    """Be the second process: read the files named on standard input, and write their readings in batches."""
    encoded_root, paths = msgspec.msgpack.decode(sys.stdin.buffer.read())
    root = os.fsdecode(encoded_root)
    for start in range(0, len(paths), _BATCH):
        batch = msgspec.msgpack.encode(_read_batch(root, paths[start : start + _BATCH]))
        sys.stdout.buffer.write(len(batch).to_bytes(4) + batch)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _work()
