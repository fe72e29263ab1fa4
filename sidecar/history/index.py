"""The full-text index of an archive, with a document for each exchange and each commit.

It holds terms and ids but no text, and can always be made again from the archive. A manifest beside it says which
version of each of the archive's files is in it, and seals tantivy's files as a bundle's catalog does.
"""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

import tantivy

from sidecar import files, locks
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.history.archive import Archive, Catalog, load, mark_of, save
from sidecar.history.records import Commit, Exchange, Session
from sidecar.index.fulltext import Damaged, Seal, release_memory, seal_of, watching_for_damage
from sidecar.index.terms import terms
from sidecar.record import Record

_FORMAT = 2
"""Raise it when documents change, and every index is made again."""
_WRITER_HEAP = 48_000_000
_BATCH_DOCUMENTS = 20_000
"""A kill loses at most about this many."""
_META_LOCK_SECONDS = 5.0

SCORE_SCALE = 10
"""tantivy multiplies a score by log2(2 + a field's value), but never by less than 1, so every score is scaled up."""
_USUAL_TERMS = 150
_LENGTH_PENALTY = 0.15
"""A long text holds any word by chance. Each doubling beyond the usual number of terms costs about this share."""
_BARE_COMMIT_WORTH = 0.45
_EXPLAINING_TERMS = 25
"""A commit's worth grows with its message, and is whole at this many distinct terms."""


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
    for field in ("part", "kind", "file"):
        builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
    # `words` has everything. `typed` has what a person wrote, and `failed` the output of failed commands.
    for field in ("words", "typed", "failed"):
        builder.add_text_field(field, tokenizer_name="whitespace", index_option="freq")
    builder.add_unsigned_field("turn", stored=True)
    builder.add_unsigned_field("owner", fast=True)
    builder.add_float_field("at", fast=True)
    builder.add_float_field("worth", fast=True)
    return builder.build()


SCHEMA = _schema()


class Manifest(Record):
    """What an index holds."""

    format: int
    parts: dict[str, int]
    """The version of each of the archive's files, by its path in the archive."""
    seal: Seal
    is_whole: bool
    """False between the batches of an update."""


class View(Record):
    """One commit of an index, which later commits do not disturb."""

    searcher: tantivy.Searcher
    seal: Seal
    is_whole: bool


def view_of(archive: Archive) -> View:
    """Return the index as last saved, or raise `Damaged`. It never waits for a writer."""
    folder = archive.index_folder
    try:
        view = _view_at(folder, files.stamp_at(folder / "manifest"))
        now = seal_of(folder / "tantivy")
    except OSError as error:
        raise Damaged(str(error)) from error
    # Segments are mapped into memory, where reading one that was cut short would kill the process.
    if any(now.get(name, sealed) != sealed for name, sealed in view.seal.items() if name != "meta.json"):
        raise Damaged("a file of the index was overwritten")
    return view


@lru_cache(maxsize=2)
def _view_at(folder: Path, _version: files.Stamp | None) -> View:
    manifest = _sealed_manifest(folder)
    if not manifest:
        raise Damaged("the index is missing or unfinished")
    with watching_for_damage():
        searcher = _searcher(folder / "tantivy", manifest.seal)
    return View(searcher=searcher, seal=manifest.seal, is_whole=manifest.is_whole)


def _sealed_manifest(folder: Path) -> Manifest | None:
    """Return the manifest, if tantivy's files are as they were when it was saved."""
    manifest = load(folder / "manifest", Manifest)
    with suppress(FileNotFoundError):
        if manifest and manifest.format == _FORMAT and manifest.seal.items() <= seal_of(folder / "tantivy").items():
            return manifest
    return None


def _open(segments: Path, wait: float) -> tantivy.Index:
    """Open tantivy's files. It would wait without end for its own lock, so that is tried first."""
    with locks.lock(segments / ".tantivy-meta.lock", wait):
        pass
    index = tantivy.Index(SCHEMA, str(segments))
    index.config_reader("manual")  # otherwise a thread polls for commits
    return index


def _searcher(segments: Path, seal: Seal) -> tantivy.Searcher:
    """Return a searcher without waiting.

    tantivy locks a folder even to read it. Where that cannot be done at once, as in an agent's sandbox, it is given a
    folder of links, which hold none of the words.
    """
    with suppress(OSError, Refusal):
        return _open(segments, 0).searcher()
    import tempfile

    with tempfile.TemporaryDirectory() as links:
        for name in seal:
            Path(links, name).symlink_to(segments / name)
        return _open(Path(links), 0).searcher()


def discard(archive: Archive) -> None:
    """Delete the index. Only this removes words from it, since tantivy merely marks a document as deleted."""
    (archive.index_folder / "manifest").unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(archive.index_folder)
    _view_at.cache_clear()


def update(archive: Archive, catalog: Catalog, caller: Caller) -> None:
    """Make the index hold what the catalog lists, from the start if it is damaged. The caller holds the lock."""
    with suppress(Damaged):
        _update(archive, catalog, caller)
        return
    discard(archive)
    try:
        _update(archive, catalog, caller)
    except Damaged as error:
        raise Refusal("refused", f"The index in {archive.index_folder} cannot be written: {error}.") from None


def _update(archive: Archive, catalog: Catalog, caller: Caller) -> None:
    counted = catalog.counted_exchanges()
    wanted = {f"commits/{name}": files.short_digest(str(shard)) for name, shard in catalog.shards.items()}
    for id, marks in counted.items():
        wanted[f"sessions/{id}"] = files.short_digest(f"{catalog.sessions[id].stamp}{marks}")

    manifest = _sealed_manifest(archive.index_folder)
    if manifest and manifest.is_whole and manifest.parts == wanted:
        return
    if not manifest:
        discard(archive)
    held = manifest.parts if manifest else {}
    stale = [part for part in wanted | held if wanted.get(part) != held.get(part)]

    batch = _Batch(archive.index_folder)
    try:
        for done, part in enumerate(stale):
            caller.checkpoint()
            caller.progress("Indexing history", done, len(stale))
            batch.remove(part)
            held.pop(part, None)
            if part in wanted:
                batch.add(part, _documents(archive, part, counted))
                held[part] = wanted[part]
            if batch.size >= _BATCH_DOCUMENTS:
                batch.commit(held, is_whole=False)
                batch = _Batch(archive.index_folder)
        batch.commit(held, is_whole=True)
    finally:
        batch.close()
        release_memory()
    if stale:
        caller.progress("Indexing history", len(stale), len(stale))


class _Batch:
    """Changes to an index that are saved together."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._segments = folder / "tantivy"
        self.size = 0
        self._is_open = True
        folder.mkdir(0o700, exist_ok=True)
        self._segments.mkdir(0o700, exist_ok=True)
        with watching_for_damage():
            self._writer = _open(self._segments, _META_LOCK_SECONDS).writer(_WRITER_HEAP, num_threads=1)

    def remove(self, part: str) -> None:
        self._writer.delete_documents_by_term("part", part)

    def add(self, part: str, documents: Iterator[tantivy.Document]) -> None:
        with watching_for_damage():
            for document in documents:
                document.add_text("part", part)
                self._writer.add_document(document)
                self.size += 1

    def commit(self, parts: dict[str, int], *, is_whole: bool) -> None:
        with watching_for_damage():
            self._writer.commit()
        self.close()
        manifest = Manifest(format=_FORMAT, parts=parts, seal=seal_of(self._segments), is_whole=is_whole)
        save(self._folder / "manifest", manifest)

    def close(self) -> None:
        """Let go of tantivy's writer, and make its files private. Until then their folder shields them."""
        if not self._is_open:
            return
        self._is_open = False
        with watching_for_damage():
            self._writer.wait_merging_threads()
        for name in os.listdir(self._segments):
            (self._segments / name).chmod(0o600)


def _documents(archive: Archive, part: str, counted: dict[str, list[str]]) -> Iterator[tantivy.Document]:
    """Yield the documents for one of the archive's files."""
    folder, name = part.split("/")
    if folder == "commits":
        yield from map(_commit_document, archive.shard(name))
    elif session := archive.session(name):
        marks = set(counted[name])
        for exchange in session.exchanges:
            if mark_of(exchange.id) in marks:
                yield _exchange_document(session, exchange)


def _exchange_document(session: Session, exchange: Exchange) -> tantivy.Document:
    typed = terms(exchange.typed)
    failed = terms("\n".join(failure.output for failure in exchange.failures))
    rest = terms("\n".join((exchange.said, *exchange.commands, *exchange.files)))
    document = _document(session.id, "session", session.at, exchange.files)
    document.add_unsigned("turn", exchange.number)
    document.add_text("words", " ".join(typed + rest + failed))
    document.add_text("typed", " ".join(typed))
    document.add_text("failed", " ".join(failed))
    _set_worth(document, _worth_by_length(len({*typed, *rest, *failed})))
    return document


def _commit_document(commit: Commit) -> tantivy.Document:
    message = terms(commit.message)
    words = message + terms(" ".join(commit.files))
    explains = min(len(set(message)) / _EXPLAINING_TERMS, 1)
    worth = _BARE_COMMIT_WORTH + (1 - _BARE_COMMIT_WORTH) * explains
    document = _document(commit.hash, "commit", commit.at, commit.files)
    document.add_text("words", " ".join(words))
    document.add_text("typed", " ".join(message))
    _set_worth(document, worth * _worth_by_length(len(set(words))))
    return document


def _document(id: str, kind: str, at: float, paths: tuple[str, ...]) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("id", id)
    document.add_text("kind", kind)
    document.add_unsigned("owner", files.short_digest(id))
    document.add_float("at", at)
    for name in {name for path in paths for name in _names_of(path)}:
        document.add_text("file", name)
    return document


@lru_cache(maxsize=1 << 12)
def _names_of(path: str) -> tuple[str, ...]:
    """Return what a search may call a file: its path, each ending of that, and each folder that holds it."""
    parts = PurePosixPath(path).parts
    endings = [str(PurePosixPath(*parts[start:])) for start in range(len(parts))]
    return (*endings, *map(str, PurePosixPath(path).parents))


def _set_worth(document: tantivy.Document, worth: float) -> None:
    """Have a document's score multiplied by `worth`, and by `SCORE_SCALE`."""
    document.add_float("worth", 2 ** (SCORE_SCALE * worth) - 2)


def _worth_by_length(distinct_terms: int) -> float:
    return 1 / (1 + _LENGTH_PENALTY * math.log2(1 + distinct_terms / _USUAL_TERMS))
