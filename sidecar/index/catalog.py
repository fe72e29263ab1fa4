"""What an index holds: one entry a file, saved beside tantivy's segments."""

import zlib
from pathlib import Path

import msgspec

from sidecar import files
from sidecar.files import Stamp
from sidecar.index.documents import Document
from sidecar.notes import secrets
from sidecar.notes.note import Facts, Note
from sidecar.record import Record

FORMAT = 3
"""Raise it when parsing, terms or the schema change. Each format has its own folder, so versions never fight."""

_NO_FACTS = Facts()

Seal = dict[str, tuple[int, int]]
"""The size and modification time of each of tantivy's files."""


class Entry(Record, array_like=True, gc=False):
    stamp: Stamp
    hash: str
    """Empty for a file that was refused."""
    title: str
    sections: tuple[int, ...]
    """A key for the content of each section, under which its vectors are cached."""
    body: int = 0
    """The note's `body_key`."""
    facts: Facts | None = None
    problem: str | None = None
    links: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    cues: int = 0
    """For a note with cues, the key under which the mean of their vectors is cached."""
    card: int = 0
    """For a note of several sections, the same for its card."""
    filed: int = 0
    """The key of the note's entry in the cue file, as it was when the note was read."""
    lapsed: bool = False
    """That entry does not count, since the note has changed much."""


class Catalog(Record):
    entries: dict[str, Entry]
    seal: Seal
    """Ties the catalog to one commit. A crash between the two, or any damage, breaks the seal."""


def entry_of(note: Note, stamp: Stamp, sections: list[Document]) -> Entry:
    facts = None if note.facts == _NO_FACTS else note.facts
    title = secrets.redact(note.title) if note.facts.secrets else note.title
    return Entry(
        stamp,
        note.hash,
        title,
        tuple(each.key for each in sections),
        note.body_key,
        facts,
        note.problem,
        note.links,
        tuple(note.header.texts("aliases")),
        files.short_digest("\0".join(["cues", *note.cues])) if note.cues else 0,
        files.short_digest(sections[0].card) if len(sections) > 1 else 0,
    )


def load(path: Path) -> Catalog | None:
    try:
        data = memoryview(path.read_bytes())
        intact = data[:4] == zlib.crc32(data[4:]).to_bytes(4)
        return msgspec.msgpack.decode(data[4:], type=Catalog) if intact else None
    except (OSError, msgspec.DecodeError):
        return None


def save(path: Path, catalog: Catalog) -> None:
    data = msgspec.msgpack.encode(catalog)
    files.replace(path, zlib.crc32(data).to_bytes(4) + data)
