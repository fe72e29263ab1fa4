"""Reads and writes one tantivy index of documents."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import tantivy
from tantivy import DocAddress, Occur, Query

from sidecar.index.catalog import Seal
from sidecar.index.documents import Document, handles
from sidecar.index.terms import terms
from sidecar.notes import refs

_WRITER_HEAP = 32_000_000
_TEXT_FIELDS = (("body", 1.0), ("title", 0.5))
"""Each with its share of a score."""

Boosts = dict[str, float]
"""A query: how much each of its terms counts."""
Hits = list[tuple[float, DocAddress]]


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
def _watching_for_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # tantivy reports all faults as ValueError, or else panics, and a panic is no Exception.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise Damaged(str(error)) from error
        raise


def open_index(folder: Path | None) -> tantivy.Index:
    """Without a folder, a new one in memory."""
    with _watching_for_damage():
        index = tantivy.Index(_SCHEMA, str(folder) if folder else None)
        index.config_reader("manual")  # otherwise a thread polls for commits
    return index


def _any_of(boosts: Boosts, fields: Sequence[tuple[str, float]] = _TEXT_FIELDS) -> Query:
    return Query.boolean_query(
        [
            (Occur.Should, Query.boost_query(Query.term_query(_SCHEMA, field, term, "freq"), share * boost))
            for term, boost in boosts.items()
            for field, share in fields
        ]
    )


def _filter(field: str, value: str) -> Query:
    return Query.const_score_query(Query.term_query(_SCHEMA, field, value, "basic"), 0)


def seal_of(folder: Path) -> Seal:
    found = {entry.name: entry.stat() for entry in os.scandir(folder) if not entry.name.startswith(".")}
    return {name: (status.st_size, status.st_mtime_ns) for name, status in found.items()}


class Reader:
    """One commit, which later commits do not disturb."""

    def __init__(self, index: tantivy.Index) -> None:
        with _watching_for_damage():
            index.reload()
            self._searcher = index.searcher()
        self.size = self._searcher.num_docs

    def search(self, boosts: Boosts, limit: int, type: str | None = None) -> Hits:
        """The best sections by BM25. The query is built from terms, so no text is ever read as syntax."""
        query = _any_of(boosts)
        if type:
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, _filter("type", type))])
        return self._hits(query, limit)

    def search_cues(self, boosts: Boosts, limit: int) -> list[Document]:
        """The first sections of the notes whose cues fit best."""
        return self._documents(_any_of(boosts, [("cues", 1.0)]), limit)

    def with_handle(self, handle: str, limit: int) -> list[Document]:
        """The first sections of the notes that go by a name or number."""
        with _watching_for_damage():
            is_known = self._searcher.doc_freq("handle", handle)
        return self._documents(_filter("handle", handle), limit) if is_known else []

    def sections(self, path: str, limit: int) -> list[Document]:
        return self._documents(_filter("path", path), limit)

    def document(self, address: DocAddress) -> Document:
        with _watching_for_damage():
            return _decode(self._searcher.doc(address)["stored"][0])

    def keys(self, addresses: list[DocAddress]) -> list[int]:
        """Much quicker than reading the documents."""
        with _watching_for_damage():
            return [int(key or 0) for key in self._searcher.fast_field_values("key", addresses)]

    def section(self, path: str, number: int) -> Document | None:
        return self._first(_filter("id", f"{number}:{path}"))

    def best_section(self, path: str, boosts: Boosts) -> Document | None:
        """The section of one note that fits best, or its first if none fits."""
        fitting = Query.boolean_query([(Occur.Must, _filter("path", path)), (Occur.Must, _any_of(boosts))])
        return (self._first(fitting) if self.section(path, 1) else None) or self.section(path, 0)

    def frequencies(self, terms: Iterable[str]) -> dict[str, int]:
        """How many sections hold each term."""
        with _watching_for_damage():
            return {term: min(self._searcher.doc_freq("body", term), self.size) for term in terms}

    def attainable(self, boosts: Boosts) -> float:
        """The BM25 of an ordinary section that holds each term once."""
        counts = self.frequencies(boosts)
        return sum(boosts[term] * math.log((self.size + 1) / (count + 0.5)) for term, count in counts.items())

    def _first(self, query: Query) -> Document | None:
        return next(iter(self._documents(query, 1)), None)

    def _documents(self, query: Query, limit: int) -> list[Document]:
        return [self.document(address) for _, address in self._hits(query, limit)]

    def _hits(self, query: Query, limit: int) -> Hits:
        with _watching_for_damage():
            return self._searcher.search(query, max(1, min(limit, self.size)), count=False).hits


class Writer:
    """One batch of changes. The caller holds the index's lock."""

    def __init__(self, index: tantivy.Index) -> None:
        with _watching_for_damage():
            self._writer = index.writer(_WRITER_HEAP, num_threads=1)

    def remove(self, path: str) -> None:
        self._writer.delete_documents_by_term("path", path)

    def add(self, section: Document) -> None:
        document = tantivy.Document()
        document.add_text("path", section.path)
        document.add_text("id", f"{section.number}:{section.path}")
        document.add_text("type", refs.type_of(section.path))
        document.add_text("body", f"{section.terms} {section.label_terms} {section.trigger_terms}")
        document.add_text("title", " ".join(dict.fromkeys(terms(f"{section.title} {section.heading}"))))
        for handle in () if section.number else handles(section.path):
            document.add_text("handle", handle)
        if section.cues:
            document.add_text("cues", " ".join(terms(" ".join(section.cues))))
        document.add_unsigned("key", section.key)
        document.add_bytes("stored", msgspec.msgpack.encode(section))
        try:
            self._writer.add_document(document)
        except ValueError as error:
            raise Damaged(str(error)) from error

    def commit(self) -> None:
        with _watching_for_damage():
            self._writer.commit()
            self._writer.wait_merging_threads()
