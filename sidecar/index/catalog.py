"""What an index holds: a catalog with an entry for each file, and the snapshot through which requests read it."""

import posixpath
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from sidecar import files
from sidecar.files import Stamp
from sidecar.index.fulltext import Document, Seal, SectionReader, SectionWriter, documents_of, open_index
from sidecar.notes import refs, secrets
from sidecar.notes.bundles import Bundle
from sidecar.notes.note import Facts, Note
from sidecar.notes.scan import checksum_of
from sidecar.record import Record
from sidecar.text import fold

FORMAT = 12
"""Raise it when parsing, terms or the schema change. Each format has its own folder, so versions never fight."""

_NO_FACTS = Facts()


class IndexedFile(Record, array_like=True, gc=False):
    """One entry of the catalog: what is known of a file without reading it or its documents."""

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
    may_link: bool = False
    aliases: tuple[str, ...] = ()
    cues: int = 0
    """For a note with cues, the key under which the mean of their vectors is cached."""
    card: int = 0
    """For a note of several sections, the key under which the vector of its `Document.card` is cached."""
    cue_entry_key: int = 0
    """The key of the note's entry in the cue file, as it was when the note was read."""
    lapsed: bool = False
    """Whether the entry in the cue file has stopped counting, since the note has changed much."""
    is_windows_1252: bool = False
    properties: int = 0
    """The note's `properties_key`."""
    next_slice: int = 0
    """For a huge note that is only partly indexed: the slice to go on with."""
    copy: int = 0
    """The note's `copy_key`."""

    @property
    def content(self) -> object:
        """What the file's documents depend on. Two entries that agree in this have the same documents."""
        return self.hash, self.cue_entry_key, len(self.sections)


class Catalog(Record):
    """The entries of one commit by path, saved beside tantivy's files. Make one with `catalog_of`.

    The fields before `encoded` answer most of a one-shot command's questions, so that it decodes only a few entries.
    """

    seal: Seal
    """Ties the catalog to one commit. A crash between the two, or any damage, breaks the seal."""
    checksum: int
    """The checksum of the stamps of all wholly indexed files. A scan with the same one has found nothing new."""
    facts: dict[str, Facts]
    has_cues: bool
    refused: list[str]
    """The paths of the files that could not be used as notes."""
    problems: dict[str, str]
    """What is wrong with each file that has a problem, by path."""
    encoded: msgspec.Raw
    """All the entries by path, still encoded."""


class _Notes(Mapping[str, IndexedFile]):
    """The entries of a catalog's notes, each decoded when it is asked for."""

    def __init__(self, catalog: Catalog) -> None:
        self._encoded = msgspec.msgpack.decode(catalog.encoded, type=dict[str, msgspec.Raw])
        for path in catalog.refused:
            del self._encoded[path]

    def __getitem__(self, path: str) -> IndexedFile:
        return _decode_entry(self._encoded[path])

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)


_decode_entry = msgspec.msgpack.Decoder(IndexedFile).decode


def entries_of(catalog: Catalog) -> dict[str, IndexedFile]:
    """Return all of a catalog's entries, by path."""
    return msgspec.msgpack.decode(catalog.encoded, type=dict[str, IndexedFile])


def catalog_of(entries: dict[str, IndexedFile], seal: Seal) -> Catalog:
    """Return the catalog of these entries, for the commit that has this seal."""
    stamps = {path: entry.stamp for path, entry in entries.items() if not entry.next_slice}
    return Catalog(
        seal=seal,
        checksum=checksum_of(stamps),
        facts={path: entry.facts for path, entry in entries.items() if entry.facts},
        has_cues=any(entry.cues for entry in entries.values()),
        refused=[path for path, entry in entries.items() if not entry.hash],
        problems={path: entry.problem for path, entry in entries.items() if entry.problem},
        encoded=msgspec.Raw(msgspec.msgpack.encode(entries)),
    )


def entry_of(note: Note, stamp: Stamp, sections: list[Document]) -> IndexedFile:
    """Return the catalog's entry for a note with these sections."""
    return IndexedFile(
        stamp=stamp,
        hash=note.hash,
        title=secrets.redact(note.title) if note.facts.secrets else note.title,
        sections=tuple(section.key for section in sections),
        body=note.body_key,
        facts=None if note.facts == _NO_FACTS else note.facts,
        problem=note.problem,
        may_link=note.may_link,
        aliases=tuple(note.header.texts("aliases")),
        cues=files.short_digest("\0".join(["cues", *note.cues])) if note.cues else 0,
        card=files.short_digest(sections[0].card) if len(sections) > 1 else 0,
        properties=note.properties_key,
        copy=note.copy_key,
    )


def load_catalog(path: Path) -> Catalog | None:
    """Return the catalog in a file, or None if it is missing or damaged."""
    try:
        data = memoryview(path.read_bytes())
        intact = data[:4] == zlib.crc32(data[4:]).to_bytes(4)
        return msgspec.msgpack.decode(data[4:], type=Catalog) if intact else None
    except (OSError, msgspec.DecodeError):
        return None


def save_catalog(path: Path, catalog: Catalog) -> None:
    """Write a catalog to a file, after four bytes of checksum."""
    data = msgspec.msgpack.encode(catalog)
    files.replace(path, zlib.crc32(data).to_bytes(4) + data)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A bundle's index at one moment. It never changes, so any thread may read it without a lock."""

    bundle: Bundle
    catalog: Catalog = field(default_factory=lambda: catalog_of({}, {}))
    reader: SectionReader = field(default_factory=lambda: SectionReader(open_index(None)))
    embeddable: bool = True
    """Whether its sections get vectors. Otherwise it is searched by words alone."""
    decoded: dict[str, IndexedFile] | None = None
    """The catalog's entries, where this process has just made them."""

    @cached_property
    def notes(self) -> Mapping[str, IndexedFile]:
        """The entry of each note, by path. To go through all of them, `entries` is quicker."""
        return self.decoded if self.decoded and not self.catalog.refused else _Notes(self.catalog)

    @cached_property
    def entries(self) -> dict[str, IndexedFile]:
        """The entry of each file by path, including the files that were refused."""
        return entries_of(self.catalog) if self.decoded is None else self.decoded

    @property
    def facts(self) -> dict[str, Facts]:
        """The facts of the few notes that have any, by path."""
        return self.catalog.facts

    @property
    def has_cues(self) -> bool:
        return self.catalog.has_cues

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.notes)

    def pinned_paths(self) -> list[str]:
        """Return the paths of the notes that are delivered when a session starts."""
        pinned = {path for path, facts in self.facts.items() if facts.pinned}
        if self.bundle.pins_by_default:
            scoped = {path for path, facts in self.facts.items() if facts.paths or facts.is_on_request}
            pinned |= self.notes.keys() - scoped
        return sorted(pinned)

    @cached_property
    def folders(self) -> set[str]:
        """The folders that hold an indexed file, at any depth."""
        parents = {path.rpartition("/")[0] for path in self.entries}
        return {parent.rsplit("/", depth)[0] for parent in parents for depth in range(parent.count("/") + 1)}

    @cached_property
    def superseded(self) -> frozenset[str]:
        """The paths of notes that another says it supersedes, though they may not say so themselves."""
        found = set()
        for path, facts in self.facts.items():
            for ref in facts.supersedes:
                old = self.resolve(ref, path)
                if old and old != path:
                    found.add(old)
        return frozenset(found)

    @cached_property
    def twins(self) -> dict[str, list[str]]:
        """The paths of a memory's promoted copies by the memory's path, and the memory's path by each copy's."""
        found: dict[str, list[str]] = {}
        for copy, facts in self.facts.items():
            memory = self.resolve(facts.promoted_from, copy) if facts.promoted_from else None
            if memory and memory != copy:
                found.setdefault(memory, []).append(copy)
                found.setdefault(copy, []).append(memory)
        return found

    def resolve(self, ref: str, beside: str) -> str | None:
        """Return the path that `ref` means in the note at `beside`: a neighbour, or else a note from the root."""
        bundle, _, name = ref.strip("[]").partition("|")[0].rpartition("//")
        # A bundle's name is local to one user's settings, and akm calls every bundle `main`.
        if bundle not in ("", "main", self.bundle.name):
            return None
        name = refs.name_of(name) if refs.is_markdown(name) else name
        neighbour = posixpath.normpath(posixpath.join(posixpath.dirname(beside), name))
        return self._by_name.get(fold(neighbour)) or self._by_name.get(fold(name))

    @cached_property
    def shadowed(self) -> dict[str, str]:
        """The files whose ref belongs to another file, each with that other, as `x/SKILL.md` is shadowed by `x.md`."""
        unusual = [path for path in self.notes if not path.endswith(".md") or path.endswith("/SKILL.md")]
        found = {}
        for path in unusual:
            spellings = refs.spellings(refs.name_of(path))
            owner = next((spelling for spelling in spellings if spelling in self.notes), path)
            if owner != path:
                found[path] = owner
        return found

    @cached_property
    def by_body(self) -> dict[int, list[str]]:
        """Paths by their notes' `body_key`."""
        found: dict[int, list[str]] = {}
        for path in self.paths:
            found.setdefault(self.notes[path].body, []).append(path)
        return found

    @cached_property
    def by_short_name(self) -> dict[str, str]:
        """Paths by what a wiki link may call them: the end of the path, or else a title or an alias."""
        found = {fold(name): path for path, entry in self.notes.items() for name in (entry.title, *entry.aliases)}
        for name, path in self._by_name.items():
            found |= {name.split("/", depth)[-1]: path for depth in range(name.count("/") + 1)}
        return found

    def title(self, path: str) -> str:
        """Return a note's title, or its file's name if it has none."""
        return self.notes[path].title or refs.name_of(path).rpartition("/")[2]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {fold(refs.name_of(path)): path for path in self.notes}


def in_memory(bundle: Bundle, notes: list[Note]) -> Snapshot:
    """Return a snapshot of notes that lie in no bundle's files. It has no vectors, so it is searched by words."""
    index = open_index(None)
    entries = {}
    writer = SectionWriter(index)
    for note in notes:
        sections = documents_of(note, note.markdown)
        entries[note.path] = entry_of(note, (0, 0, 0), sections)
        for section in sections:
            writer.add(section)
    writer.commit()
    return Snapshot(bundle=bundle, catalog=catalog_of(entries, {}), reader=SectionReader(index), embeddable=False)
