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

FORMAT = 10
"""Raise it when parsing, terms or the schema change. Each format has its own folder, so versions never fight."""

_NO_FACTS = Facts()


class IndexedFile(Record, array_like=True, gc=False):
    """What is known of one file without reading it or its documents."""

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
    """For a note of several sections, the same for its card."""
    cue_entry_key: int = 0
    """The key of the note's entry in the cue file, as it was when the note was read."""
    lapsed: bool = False
    """That entry does not count, since the note has changed much."""
    is_windows_1252: bool = False
    properties: int = 0
    """The note's `properties_key`."""
    next_slice: int = 0
    """For a huge note that is only partly indexed: the slice to go on with."""
    copy: int = 0
    """The note's `copy_key`."""

    @property
    def content(self) -> object:
        """Two entries that agree in this have the same documents."""
        return self.hash, self.cue_entry_key, len(self.sections)


class Catalog(Record):
    """The entries of one commit by path, saved beside tantivy's files. Make one with `catalog_of`.

    The fields before `encoded` answer most of a one-shot command's questions, so that it decodes only a few entries.
    """

    seal: Seal
    """Ties the catalog to one commit. A crash between the two, or any damage, breaks the seal."""
    checksum: int
    """Of the stamps of the files that are wholly indexed. A scan with the same one has found nothing new."""
    facts: dict[str, Facts]
    has_cues: bool
    refused: list[str]
    encoded: msgspec.Raw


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
    return msgspec.msgpack.decode(catalog.encoded, type=dict[str, IndexedFile])


def catalog_of(entries: dict[str, IndexedFile], seal: Seal) -> Catalog:
    return Catalog(
        seal,
        checksum_of({path: entry.stamp for path, entry in entries.items() if not entry.next_slice}),
        {path: entry.facts for path, entry in entries.items() if entry.facts},
        any(entry.cues for entry in entries.values()),
        [path for path, entry in entries.items() if not entry.hash],
        msgspec.Raw(msgspec.msgpack.encode(entries)),
    )


def entry_of(note: Note, stamp: Stamp, sections: list[Document]) -> IndexedFile:
    facts = None if note.facts == _NO_FACTS else note.facts
    title = secrets.redact(note.title) if note.facts.secrets else note.title
    return IndexedFile(
        stamp,
        note.hash,
        title,
        tuple(each.key for each in sections),
        note.body_key,
        facts,
        note.problem,
        note.may_link,
        tuple(note.header.texts("aliases")),
        files.short_digest("\0".join(["cues", *note.cues])) if note.cues else 0,
        files.short_digest(sections[0].card) if len(sections) > 1 else 0,
        properties=note.properties_key,
        copy=note.copy_key,
    )


def load_catalog(path: Path) -> Catalog | None:
    try:
        data = memoryview(path.read_bytes())
        intact = data[:4] == zlib.crc32(data[4:]).to_bytes(4)
        return msgspec.msgpack.decode(data[4:], type=Catalog) if intact else None
    except (OSError, msgspec.DecodeError):
        return None


def save_catalog(path: Path, catalog: Catalog) -> None:
    data = msgspec.msgpack.encode(catalog)
    files.replace(path, zlib.crc32(data).to_bytes(4) + data)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A bundle's index at one moment. It never changes, so any thread may read it without a lock."""

    bundle: Bundle
    catalog: Catalog = field(default_factory=lambda: catalog_of({}, {}))
    reader: SectionReader = field(default_factory=lambda: SectionReader(open_index(None)))
    embeddable: bool = True
    decoded: dict[str, IndexedFile] | None = None
    """The catalog's entries, where this process has just made them."""

    @cached_property
    def notes(self) -> Mapping[str, IndexedFile]:
        """By path. To go through all of them, `entries` is quicker."""
        return self.decoded if self.decoded and not self.catalog.refused else _Notes(self.catalog)

    @cached_property
    def entries(self) -> dict[str, IndexedFile]:
        """By path, with the files that were refused."""
        return entries_of(self.catalog) if self.decoded is None else self.decoded

    @property
    def facts(self) -> dict[str, Facts]:
        """By path, for the few notes that have any."""
        return self.catalog.facts

    @property
    def has_cues(self) -> bool:
        return self.catalog.has_cues

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self.notes)

    @cached_property
    def folders(self) -> set[str]:
        """Those that hold an indexed file, at any depth."""
        parents = {path.rpartition("/")[0] for path in self.entries}
        return {parent.rsplit("/", depth)[0] for parent in parents for depth in range(parent.count("/") + 1)}

    @cached_property
    def superseded(self) -> frozenset[str]:
        """The paths of notes that another says it supersedes, though they may not say so themselves."""
        named = ((path, ref) for path, facts in self.facts.items() for ref in facts.supersedes)
        return frozenset(old for path, ref in named if (old := self.resolve(ref, path)) and old != path)

    @cached_property
    def twins(self) -> dict[str, list[str]]:
        """A memory's promoted copies by its path, and the memory by each copy's."""
        found: dict[str, list[str]] = {}
        for copy, facts in self.facts.items():
            if facts.promoted_from and (memory := self.resolve(facts.promoted_from, copy)) and memory != copy:
                found.setdefault(memory, []).append(copy)
                found.setdefault(copy, []).append(memory)
        return found

    def resolve(self, ref: str, beside: str) -> str | None:
        """The path of the note that the note at `beside` names: a neighbour, or else one from the root."""
        bundle, _, name = ref.strip("[]").partition("|")[0].rpartition("//")
        # A bundle's name is local to one user's settings, and akm calls every bundle `main`.
        if bundle not in ("", "main", self.bundle.name):
            return None
        name = refs.name_of(name) if refs.is_markdown(name) else name
        neighbour = posixpath.normpath(posixpath.join(posixpath.dirname(beside), name))
        return self._by_name.get(fold(neighbour)) or self._by_name.get(fold(name))

    @cached_property
    def shadowed(self) -> dict[str, str]:
        """Files that have another's ref, as `x/SKILL.md` has beside `x.md`, each with that other."""
        rare = [path for path in self.notes if path[-3:] != ".md" or path[-9:] == "/SKILL.md"]
        meant = {
            path: next((each for each in refs.spellings(refs.name_of(path)) if each in self.notes), path)
            for path in rare
        }
        return {path: other for path, other in meant.items() if other != path}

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
        return self.notes[path].title or refs.name_of(path).rpartition("/")[2]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {fold(refs.name_of(path)): path for path in self.notes}


def in_memory(bundle: Bundle, notes: list[Note]) -> Snapshot:
    """For text that lies in no bundle's files. Nothing embeds it, so it is searched by words."""
    index, entries = open_index(None), {}
    writer = SectionWriter(index)
    for note in notes:
        sections = documents_of(note, note.markdown)
        entries[note.path] = entry_of(note, (0, 0, 0), sections)
        for section in sections:
            writer.add(section)
    writer.commit()
    return Snapshot(bundle, catalog_of(entries, {}), SectionReader(index), embeddable=False)
