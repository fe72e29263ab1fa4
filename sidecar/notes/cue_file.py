"""The text of a cue file, in which a workspace keeps cues of notes in read-only bundles. `filed_cues` finds them.

A file has one TOML table for each note, named by its ref. Each table is read and replaced on its own, so a mistake
costs only its entry, and a change leaves the other entries and people's comments as they are.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sidecar import files, text
from sidecar.config.load import BadSettings, parse_toml
from sidecar.errors import Refusal
from sidecar.notes import cues
from sidecar.notes.bundles import read_file
from sidecar.notes.note import MAX_BYTES, MOST_CUES, Note
from sidecar.patterns import lazy_pattern
from sidecar.record import Record

_BANNER = "# What people type when they need a note of a read-only bundle. Add missing entries with: sidecar cues\n"
"""The line with which earlier releases began `sidecar.cues.toml`."""
_TABLE_START = lazy_pattern(r"^[ \t]*\[", re.MULTILINE)

_BINS = 64
_ALPHABET = "0123456789abcdefghijklmnopqrstuv"
_EMPTY = "-"
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # Chinese and Japanese put no spaces between words
_LEAST_SHARED = 0.4
"""The share of its fingerprint that a note must keep for its entry to count.

It lies between what a light edit keeps and what a rewrite on the same subject does. docs/figures.md has the figures.
"""


class CueEntry(Record, forbid_unknown_fields=True):
    """One note's entry in the cue file."""

    cues: tuple[str, ...] = ()
    genre: str | None = None
    fingerprint: str | None = None
    """The fingerprint of the note that the cues were written for. An entry without one never lapses."""

    @property
    def key(self) -> int:
        """A number that changes whenever the entry does."""
        return files.short_digest(repr(msgspec.structs.astuple(self)))

    def has_lapsed(self, note: Note) -> bool:
        """Whether the note has changed so much that these cues were not written for it."""
        return self.fingerprint is not None and not still_fits(self.fingerprint, note)

    def applied_to(self, note: Note) -> Note:
        """Return the note with this entry's cues and genre, where its own frontmatter has none."""
        return replace(note, cues=note.cues or self.cues, genre=note.genre or cues.known_genre(self.genre))


class CueFile(Record):
    """The cue file as it was read."""

    data: bytes | None
    content: str
    """Its text, with LF line ends."""
    entries: dict[str, CueEntry]
    """The entries that could be read, by ref."""
    spans: dict[str, tuple[int, int]]
    """Where each entry stands in `content`."""
    problems: list[str]

    def source_of(self, ref: str) -> str | None:
        """Return a note's entry as it is written, or None if it has none."""
        if ref not in self.spans:
            return None
        start, end = self.spans[ref]
        return self.content[start:end]

    def with_entry(self, ref: str, source: str | None) -> bytes | None:
        """Return the file with one entry set, or removed if `source` is None. Return None if nothing is left in it."""
        if ref not in self.spans:
            content = self.content + (source or "")
        elif source is None:
            content = self._without(ref)
        else:
            content = self._replacing(ref, source)
        if content in ("", _BANNER):
            return None
        return text.encode_like(self.data or b"", content)

    def _without(self, ref: str) -> str:
        """Return the content without an entry, and without one blank line beside it."""
        start, end = self.spans[ref]
        if self.content.endswith("\n\n", 0, start):
            start -= 1
        elif self.content.startswith("\n", end):
            end += 1
        return self.content[:start] + self.content[end:]

    def _replacing(self, ref: str, source: str) -> str:
        start, end = self.spans[ref]
        return self.content[:start] + source + self.content[end:]


_NO_FILE = CueFile(data=None, content="", entries={}, spans={}, problems=[])


def load(path: Path) -> CueFile:
    """Return the cue file at a path. It never fails: whatever cannot be read is among the result's `problems`."""
    try:
        data = read_file(path)
    except OSError as error:
        return replace(_NO_FILE, problems=[f"{path} cannot be read: {error.strerror}."])
    return _NO_FILE if data is None else parse(data, str(path))


@lru_cache(maxsize=4)
def parse(data: bytes, name: str) -> CueFile:
    """Return the cue file that has these bytes. Its problems call it `name`."""
    if len(data) > MAX_BYTES:
        return replace(_NO_FILE, problems=[f"{name} is over the limit of {MAX_BYTES >> 20} MiB, and is ignored."])
    content = re.sub(r"\r+\n?", "\n", text.decode(data))
    if content and not content.endswith("\n"):
        content += "\n"
    found = CueFile(data=data, content=content, entries={}, spans={}, problems=[])
    for start, end in _tables(content):
        try:
            ref, cue_entry = _entry(content[start:end])
            if ref in found.entries:
                raise ValueError(f"{ref} already has an entry")
        except ValueError as error:
            line = content.count("\n", 0, start) + 1
            found.problems.append(f"{name}: the entry that starts on line {line} is ignored: {error}.")
        else:
            found.entries[ref] = cue_entry
            found.spans[ref] = (start, end)
    return found


def entries_in(content: str) -> Iterator[tuple[str, CueEntry, tuple[int, int]]]:
    """Yield each readable entry of a cue file's text, with its ref and its place in that very text."""
    for start, end in _tables(content):
        with suppress(ValueError):  # `parse` names these
            ref, cue_entry = _entry(content[start:end])
            yield ref, cue_entry, (start, end)


def rendered(ref: str, cue_entry: CueEntry) -> str:
    """Return an entry as TOML. It has one cue a line, so that a change to one is a small diff."""
    lines = [f"[{_quoted(ref)}]"]
    if cue_entry.fingerprint:
        lines.append(f"fingerprint = {_quoted(cue_entry.fingerprint)}")
    if cue_entry.genre:
        lines.append(f"genre = {_quoted(cue_entry.genre)}")
    lines.append("cues = [")
    lines += [f"  {_quoted(cue)}," for cue in cue_entry.cues]
    lines.append("]")
    return "\n".join(lines) + "\n"


def _quoted(value: str) -> str:
    """Return a TOML string. JSON writes the same, given that neither a ref nor a cue holds a control character."""
    import json

    return json.dumps(value, ensure_ascii=False)


def _tables(content: str) -> Iterator[tuple[int, int]]:
    """Yield where each table stands, without the blank lines and comments below it. Stray text on top is one too."""
    starts = [header.start() for header in _TABLE_START.finditer(content)]
    for start, next_start in pairwise([0, *starts, len(content)]):
        lines = text.split_lines(content[start:next_start])
        end = next_start
        while lines and _is_blank_or_comment(lines[-1]):
            end -= len(lines.pop())
        if lines:
            yield start, end


def _is_blank_or_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


@lru_cache(maxsize=16_384)  # accepting many proposals reads the file again after each
def _entry(source: str) -> tuple[str, CueEntry]:
    """Return the ref and the entry that one table holds, or raise ValueError with the cause."""
    try:
        tables = parse_toml(source.encode(), "it")
        ref = next(iter(tables), "")
        if len(tables) != 1 or "//" not in ref:
            raise ValueError('it must begin with a ref in quotes, such as ["docs//deploy"]')
        cue_entry = msgspec.convert(tables[ref], CueEntry)
        cues.known_genre(cue_entry.genre)
    except (BadSettings, Refusal, msgspec.ValidationError) as error:
        cause = str(error).replace("$.", "").replace("(at line", "(at its line")
        raise ValueError(cause.rstrip(".")) from None
    if len(cue_entry.cues) > MOST_CUES:
        raise ValueError(f"it has {len(cue_entry.cues)} cues, and the most for a note is {MOST_CUES}")
    if not all(cue.strip() for cue in cue_entry.cues):
        raise ValueError("one of its cues is empty")
    if cue_entry.fingerprint is not None and not _is_fingerprint(cue_entry.fingerprint):
        raise ValueError("its fingerprint is damaged")
    return ref, cue_entry


def fingerprint_of(note: Note) -> str:
    """Return a short text that tells whether a note is still much the same.

    It is a MinHash with one permutation. The note's words and pairs of words are hashed into bins, and each bin gives
    one character, from its lowest hash. The share of bins on which two fingerprints agree estimates the share of words
    and pairs that the two texts have in common. Fingerprints are committed, so the method must never change.
    """
    words = re.findall(_WORD, text.fold(note.body or note.prose))
    word_pairs = map(" ".join, pairwise(words))
    hashes = map(files.short_digest, {*words, *word_pairs})
    bins = [_EMPTY] * _BINS
    for hash in sorted(hashes, reverse=True):  # a bin's lowest hash comes last, and stays
        bins[hash % _BINS] = _ALPHABET[hash // _BINS % len(_ALPHABET)]
    return "".join(bins)


def _is_fingerprint(fingerprint: str) -> bool:
    return len(fingerprint) == _BINS and set(fingerprint) <= {*_ALPHABET, _EMPTY}


def still_fits(fingerprint: str, note: Note) -> bool:
    """Whether `note` is much the same as the one that the fingerprint was taken of."""
    bins = zip(fingerprint, fingerprint_of(note), strict=True)
    agreements = [old == new for old, new in bins if old != _EMPTY or new != _EMPTY]
    return sum(agreements) >= _LEAST_SHARED * len(agreements)
