"""`sidecar.cues.toml`, where a workspace keeps the cues of notes in read-only bundles.

The file has one TOML table for each note, named by its ref. Each table is read and replaced on its own, so a mistake
costs only its entry, and a change leaves the other entries and people's comments as they are.
"""

import json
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
from sidecar.record import Record

_BANNER = "# What people type when they need a note of a read-only bundle. Add missing entries with: sidecar cues\n"
_TABLE_START = re.compile(r"^[ \t]*\[", re.MULTILINE)


_BINS = 64
_ALPHABET = "0123456789abcdefghijklmnopqrstuv"
_EMPTY = "-"
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # Chinese and Japanese put no spaces between words
_LEAST_SHARED = 0.4
"""Between what a light edit keeps and what a rewrite on the same subject does. docs/cues.md has the figures."""


class CueEntry(Record, forbid_unknown_fields=True):
    """One note's entry."""

    cues: tuple[str, ...] = ()
    genre: str | None = None
    fingerprint: str | None = None
    """Of the note that the cues were written for. An entry that a person wrote without one never lapses."""

    @property
    def key(self) -> int:
        """Changes whenever the entry does."""
        return files.short_digest(repr(msgspec.structs.astuple(self)))

    def has_lapsed(self, note: Note) -> bool:
        return self.fingerprint is not None and not still_fits(self.fingerprint, note)

    def applied_to(self, note: Note) -> Note:
        """What the note's own frontmatter says wins."""
        return replace(note, cues=note.cues or self.cues, genre=note.genre or cues.known_genre(self.genre))


class CueFile(Record):
    """The file as it was read."""

    data: bytes | None
    content: str
    """Its text, with LF line ends."""
    entries: dict[str, CueEntry]
    """By ref."""
    spans: dict[str, tuple[int, int]]
    """Where each entry stands in `content`."""
    problems: list[str]

    def source_of(self, ref: str) -> str | None:
        """An entry as it is written."""
        return self.content[slice(*self.spans[ref])] if ref in self.spans else None

    def with_entry(self, ref: str, source: str | None) -> bytes | None:
        """The file with one entry set, in sorted order, or removed. None when nothing is left to keep."""
        content = self.content or _BANNER
        if ref in self.spans:
            start, end = self.spans[ref]
            if source is None and content.endswith("\n\n", 0, start):
                start -= 1
            elif source is None and content.startswith("\n", end):
                end += 1
            content = content[:start] + (source or "") + content[end:]
        elif source:
            at = self._place_for(ref) if self.spans else len(content)
            content = f"{content[:at]}\n{source}{content[at:]}" if at else f"{source}\n{content}"
        return None if content == _BANNER else text.encode_like(self.data or b"", content)

    def _place_for(self, ref: str) -> int:
        """After the entry that sorts before it, or else above the first entry and that entry's comment."""
        if earlier := [other for other in self.spans if other < ref]:
            return self.spans[max(earlier)][1]
        return self.content.rfind("\n\n", 0, min(self.spans.values())[0]) + 1


_NO_FILE = CueFile(None, "", {}, {}, [])


def load(path: Path | None) -> CueFile:
    """Never fails: whatever cannot be read is among the result's `problems`."""
    try:
        data = read_file(path) if path else None
    except OSError as error:
        return replace(_NO_FILE, problems=[f"{path} cannot be read: {error.strerror}."])
    return _NO_FILE if data is None else parse(data, str(path))


@lru_cache(maxsize=2)
def parse(data: bytes, name: str) -> CueFile:
    if len(data) > MAX_BYTES:
        return replace(_NO_FILE, problems=[f"{name} is over the limit of {MAX_BYTES >> 20} MiB, and is ignored."])
    content = re.sub(r"\r+\n?", "\n", text.decode(data))
    if content and not content.endswith("\n"):
        content += "\n"
    found = CueFile(data, content, {}, {}, [])
    for start, end in _tables(content):
        try:
            ref, cue_entry = _entry(content[start:end])
            if ref in found.entries:
                raise ValueError(f"{ref} already has an entry")
        except ValueError as error:
            line = content.count("\n", 0, start) + 1
            found.problems.append(f"{name}: the entry that starts on line {line} is ignored: {error}.")
        else:
            found.entries[ref], found.spans[ref] = cue_entry, (start, end)
    return found


def entries_in(content: str) -> Iterator[tuple[str, CueEntry, tuple[int, int]]]:
    """Yield each readable entry of a cue file's text, with its ref and its place in that very text."""
    for start, end in _tables(content):
        with suppress(ValueError):  # `parse` names these
            ref, cue_entry = _entry(content[start:end])
            yield ref, cue_entry, (start, end)


def rendered(ref: str, cue_entry: CueEntry) -> str:
    """One cue a line, so that a change to one is a small diff."""
    lines = [f"[{_quoted(ref)}]"]
    lines += [f"{key} = {_quoted(value)}" for key in ("fingerprint", "genre") if (value := getattr(cue_entry, key))]
    return "\n".join([*lines, "cues = [", *(f"  {_quoted(cue)}," for cue in cue_entry.cues), "]", ""])


def _quoted(value: str) -> str:
    """A JSON string is a TOML string too, given that neither a ref nor a cue holds a control character."""
    return json.dumps(value, ensure_ascii=False)


def _tables(content: str) -> Iterator[tuple[int, int]]:
    """Where each table stands, without the blank lines and comments below it. Stray text on top counts as one."""
    for start, end in pairwise([0, *(found.start() for found in _TABLE_START.finditer(content)), len(content)]):
        lines = text.split_lines(content[start:end])
        while lines and lines[-1].lstrip()[:1] in ("", "#"):
            end -= len(lines.pop())
        if lines:
            yield start, end


@lru_cache(maxsize=16_384)  # accepting many proposals reads the file again after each
def _entry(source: str) -> tuple[str, CueEntry]:
    """Raises ValueError with the cause."""
    try:
        tables = parse_toml(source.encode(), "it")
        ref = next(iter(tables), "")
        if len(tables) != 1 or "//" not in ref:
            raise ValueError('it must begin with a ref in quotes, such as ["docs//deploy"]')
        cue_entry = msgspec.convert(tables[ref], CueEntry)
        cues.known_genre(cue_entry.genre)
    except (BadSettings, Refusal, msgspec.ValidationError) as error:
        raise ValueError(str(error).replace("$.", "").replace("(at line", "(at its line").rstrip(".")) from None
    if len(cue_entry.cues) > MOST_CUES:
        raise ValueError(f"it has {len(cue_entry.cues)} cues, and the most for a note is {MOST_CUES}")
    if not all(cue.strip() for cue in cue_entry.cues):
        raise ValueError("one of its cues is empty")
    if cue_entry.fingerprint is not None and not _is_fingerprint(cue_entry.fingerprint):
        raise ValueError("its fingerprint is damaged")
    return ref, cue_entry


def fingerprint_of(note: Note) -> str:
    """A short text that tells whether a note is still much the same. It is committed, so the method must never change.

    It is a MinHash with one permutation. The note's words and pairs of words are hashed into bins, and each bin gives
    one character, from its lowest hash. The share of bins on which two fingerprints agree estimates the share of words
    and pairs that the two texts have in common.
    """
    words = re.findall(_WORD, text.fold(note.body or note.prose))
    bins = [_EMPTY] * _BINS
    for hash in sorted(map(files.short_digest, {*words, *map(" ".join, pairwise(words))}), reverse=True):
        bins[hash % _BINS] = _ALPHABET[hash // _BINS % len(_ALPHABET)]
    return "".join(bins)


def _is_fingerprint(fingerprint: str) -> bool:
    return len(fingerprint) == _BINS and set(fingerprint) <= {*_ALPHABET, _EMPTY}


def still_fits(fingerprint: str, note: Note) -> bool:
    """Whether `note` is much the same as the one that the fingerprint was taken of."""
    agreements = [
        old == new for old, new in zip(fingerprint, fingerprint_of(note), strict=True) if not old == new == _EMPTY
    ]
    return sum(agreements) >= _LEAST_SHARED * len(agreements)
