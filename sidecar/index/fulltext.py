"""One tantivy index: the document that it holds for each section of a note, and how it is read and written."""

import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import tantivy
from tantivy import DocAddress, Occur, Query

from sidecar import files
from sidecar.index.terms import terms
from sidecar.notes import refs
from sidecar.notes.markdown import Markdown, split_sections
from sidecar.notes.note import Genre, Note
from sidecar.patterns import lazy_pattern
from sidecar.record import Record
from sidecar.text import fold

_CARD_CHARS = 400
_STANDARD_NAMES = ("readme", "index")
_LEADING_NUMBER = lazy_pattern(r"(?:^|/)0*(\d{1,9})(?=[-_ /]|$)(?!-\d\d-\d\d)")


_WRITER_HEAP = 32_000_000
_SECTIONS_AT_ONCE = 100
"""Handing tantivy each section as it is read, and so waking its thread each time, takes a seventh longer."""
_TEXT_FIELDS = (("body", 1.0), ("title", 0.5))
"""The fields that a query searches, each with its share of the score."""

Seal = dict[str, tuple[int, int]]
"""The size and modification time of each of tantivy's files."""
Boosts = dict[str, float]
"""A query: how much each of its terms counts."""
Hits = list[tuple[float, DocAddress]]


# glibc's numbers for two settings of `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MOST_KEPT = 1 << 20
"""A writer takes its memory in blocks of this size."""


class Document(Record, array_like=True, gc=False):
    """One section of a note, as the index stores it. The first also carries the note's cues and genre."""

    path: str
    number: int
    title: str
    heading: str
    text: str
    terms: str
    """The terms of the text and its title, joined by spaces."""
    label_terms: str
    """The terms of the note's file name, tags and aliases."""
    key: int
    """The digest of `titled_text`, under which the section's vector is cached."""
    cues: tuple[str, ...] = ()
    genre: Genre | None = None
    trigger_terms: str = ""
    """The terms of the note's trigger phrases, for search. For the gate, a phrase counts whole or not at all."""

    @property
    def titled_text(self) -> str:
        return _titled(self.title, self.text)

    @property
    def card(self) -> str:
        """A short text about the whole note, made of its name, title and opening. Ask it of a first section."""
        name = re.sub(r"[-_/]+", " ", "/".join(refs.name_of(self.path).split("/")[-2:]))
        return f"{name}. {_titled(self.title, self.text[:_CARD_CHARS])}"


def documents_of(note: Note, part: Markdown, first_number: int = 0) -> list[Document]:
    """Return a document for each section of `part`, which is all of the note's prose or one slice of it."""
    label_terms = " ".join(terms(note.labels))
    trigger_terms = " ".join(terms(" ".join(note.facts.triggers)))
    documents = []
    for number, section in enumerate(split_sections(part), first_number):
        titled = _titled(note.title, section.text)
        is_first = number == 0
        document = Document(
            path=note.path,
            number=number,
            title=note.title,
            heading=section.heading,
            text=section.text,
            terms=" ".join(terms(titled)),
            label_terms=label_terms,
            key=files.short_digest(titled),
            cues=note.cues if is_first else (),
            genre=note.genre if is_first else None,
            trigger_terms=trigger_terms,
        )
        documents.append(document)
    return documents


def handles(path: str) -> list[str]:
    """Return what a prompt may call a note: its file's name, and `#11` for `011-login.md` or `011/spec.md`.

    README is no handle, since it points at no note in particular. Nor is the year of a date.
    """
    parts = refs.name_of(path).split("/")[-2:]
    numbers = [f"#{number}" for number in _LEADING_NUMBER.findall("/".join(parts))]
    name = fold(parts[-1])
    return numbers if name in _STANDARD_NAMES else [name, *numbers]


def cue_handle(cue: str) -> str:
    """Return the handle by which a prompt finds the notes that have it as a cue, whatever its case and punctuation."""
    letters = "".join(character for character in fold(cue) if unicodedata.category(character)[0] in "LMN")
    return f"cue:{files.short_digest(letters or cue)}"


def _titled(title: str, text: str) -> str:
    """Return a section's text under its note's title, unless the title is already near its start."""
    return text if title in text[: len(title) + 200] else f"{title}\n\n{text}"


class Damaged(Exception):
    """tantivy could not use its files."""


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in ("path", "id", "type", "handle"):
        builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
    for field in ("body", "title", "cues"):
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="freq")
    builder.add_unsigned_field("key", fast=True)
    builder.add_bytes_field("stored", stored=True)
    return builder.build()


_SCHEMA = _schema()
_decode = msgspec.msgpack.Decoder(Document).decode


@contextmanager
def watching_for_damage() -> Iterator[None]:
    """Turn any failure of tantivy into `Damaged`."""
    try:
        yield
    except BaseException as error:
        # tantivy reports all faults as ValueError, or else panics, and a panic is no Exception.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise Damaged(str(error)) from error
        raise


def open_index(folder: Path | None) -> tantivy.Index:
    """Return the index in a folder or, without a folder, a new one in memory."""
    with watching_for_damage():
        index = tantivy.Index(_SCHEMA, str(folder) if folder else None)
        index.config_reader("manual")  # otherwise a thread polls for commits
    return index


def _any_of(boosts: Boosts, fields: Sequence[tuple[str, float]] = _TEXT_FIELDS) -> Query:
    """Return a query for the sections that hold any of the terms."""
    return Query.boolean_query(
        [
            (Occur.Should, Query.boost_query(Query.term_query(_SCHEMA, field, term, "freq"), share * boost))
            for term, boost in boosts.items()
            for field, share in fields
        ]
    )


def _filter(field: str, value: str) -> Query:
    """Return a query for an exact value, which adds nothing to the score."""
    return Query.const_score_query(Query.term_query(_SCHEMA, field, value, "basic"), 0)


def seal_of(folder: Path) -> Seal:
    """Return the size and modification time of each of tantivy's files in a folder."""
    found = {entry.name: entry.stat() for entry in os.scandir(folder) if not entry.name.startswith(".")}
    return {name: (status.st_size, status.st_mtime_ns) for name, status in found.items()}


class SectionReader:
    """A view of the sections of one commit, which later commits do not disturb."""

    def __init__(self, index: tantivy.Index) -> None:
        with watching_for_damage():
            index.reload()
            self._searcher = index.searcher()
        self.size = self._searcher.num_docs

    def search(self, boosts: Boosts, limit: int, type: str | None = None) -> Hits:
        """Return the best sections by BM25. The query is built from terms, so no text is ever read as syntax."""
        query = _any_of(boosts)
        if type:
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, _filter("type", type))])
        return self._hits(query, limit)

    def search_cues(self, boosts: Boosts, limit: int) -> list[Document]:
        """Return the first sections of the notes whose cues fit best."""
        return self._documents(_any_of(boosts, [("cues", 1.0)]), limit)

    def with_handle(self, handle: str, limit: int) -> list[Document]:
        """Return the first sections of the notes that go by a name, a number or a cue."""
        with watching_for_damage():
            is_known = self._searcher.doc_freq("handle", handle)
        return self._documents(_filter("handle", handle), limit) if is_known else []

    def sections(self, path: str, limit: int) -> list[Document]:
        """Return up to `limit` sections of one note."""
        return self._documents(_filter("path", path), limit)

    def document(self, address: DocAddress) -> Document:
        """Return the section that a hit points at."""
        with watching_for_damage():
            return _decode(self._searcher.doc(address)["stored"][0])

    def keys(self, addresses: list[DocAddress]) -> list[int]:
        """Return the `key` of each section, which is much quicker than reading the documents."""
        with watching_for_damage():
            return [int(key or 0) for key in self._searcher.fast_field_values("key", addresses)]

    def section(self, path: str, number: int) -> Document | None:
        """Return a note's section by its number, counted from 0."""
        return self._first(_filter("id", f"{number}:{path}"))

    def best_section(self, path: str, boosts: Boosts) -> Document | None:
        """Return the section of one note that fits best, or its first if none fits."""
        best = None
        has_several_sections = self.section(path, 1) is not None
        if has_several_sections:
            fitting = Query.boolean_query([(Occur.Must, _filter("path", path)), (Occur.Must, _any_of(boosts))])
            best = self._first(fitting)
        return best or self.section(path, 0)

    def frequencies(self, terms: Iterable[str]) -> dict[str, int]:
        """Return how many sections hold each term."""
        with watching_for_damage():
            return {term: min(self._searcher.doc_freq("body", term), self.size) for term in terms}

    def attainable(self, boosts: Boosts) -> float:
        """Return the BM25 score of an ordinary section that holds each term once."""
        counts = self.frequencies(boosts)
        return sum(boosts[term] * math.log((self.size + 1) / (count + 0.5)) for term, count in counts.items())

    def _first(self, query: Query) -> Document | None:
        return next(iter(self._documents(query, 1)), None)

    def _documents(self, query: Query, limit: int) -> list[Document]:
        return [self.document(address) for _, address in self._hits(query, limit)]

    def _hits(self, query: Query, limit: int) -> Hits:
        with watching_for_damage():
            return self._searcher.search(query, max(1, min(limit, self.size)), count=False).hits


class SectionWriter:
    """One batch of changes to an index. The caller holds the index's lock."""

    def __init__(self, index: tantivy.Index) -> None:
        with watching_for_damage():
            self._writer = index.writer(_WRITER_HEAP, num_threads=1)
        self._waiting: list[Document] = []

    def remove(self, path: str) -> None:
        self._write_waiting()  # tantivy removes only what it was given before
        self._writer.delete_documents_by_term("path", path)

    def add(self, section: Document) -> None:
        self._waiting.append(section)
        if len(self._waiting) >= _SECTIONS_AT_ONCE:
            self._write_waiting()

    def commit(self) -> None:
        self._write_waiting()
        with watching_for_damage():
            self._writer.commit()
            self._writer.wait_merging_threads()

    def _write_waiting(self) -> None:
        for section in self._waiting:
            self._write(section)
        self._waiting.clear()

    def _write(self, section: Document) -> None:
        document = tantivy.Document()
        document.add_text("path", section.path)
        document.add_text("id", f"{section.number}:{section.path}")
        document.add_text("type", refs.type_of(section.path))
        document.add_text("body", f"{section.terms} {section.label_terms} {section.trigger_terms}")
        document.add_text("title", " ".join(dict.fromkeys(terms(f"{section.title} {section.heading}"))))
        if section.number == 0:
            for handle in handles(section.path):
                document.add_text("handle", handle)
        for cue in section.cues:
            document.add_text("handle", cue_handle(cue))
        if section.cues:
            document.add_text("cues", " ".join(terms(" ".join(section.cues))))
        document.add_unsigned("key", section.key)
        document.add_bytes("stored", msgspec.msgpack.encode(section))
        try:
            self._writer.add_document(document)
        except ValueError as error:
            raise Damaged(str(error)) from error


def release_memory() -> None:
    """Give freed memory back to the system.

    Each tantivy writer has threads of its own, and glibc keeps what they free, so a server would grow by writing.
    Both thresholds are set because glibc would otherwise raise them to fit the largest block that it has seen freed.
    """
    if sys.platform == "linux":
        with suppress(ImportError, AttributeError, OSError):  # another C library has no such calls, and no such need
            import ctypes

            libc = ctypes.CDLL(None)
            libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
            libc.mallopt(_M_MMAP_THRESHOLD, _MOST_KEPT)
            libc.malloc_trim(0)
