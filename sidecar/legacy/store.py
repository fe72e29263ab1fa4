"""The JSONL file, shared with gptme. A line that is not removed is never re-encoded, so nothing in it is lost."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from sidecar import files, locks, text
from sidecar.config.load import Config
from sidecar.errors import InvalidParams, Refusal
from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights, says_enough, telling
from sidecar.notes import note
from sidecar.record import Record

DEPRECATED = "The legacy store is deprecated. Move what is worth keeping with: sidecar legacy migrate"

_STAND_INS = "foo bar baz lorem ipsum something resolution solution"
"""Words that tests write in place of real content."""

LegacyEntry = dict[str, Any]
"""One line's JSON object, with the file's own keys."""
EntryType = Literal["problem_resolution", "decision", "fact", "how_to", "note"]


class Row(Record):
    """One line of the file, as it is written and as it is understood."""

    line: str
    entry: LegacyEntry | None
    """None for a line that is not an entry."""

    @property
    def id(self) -> str | None:
        return self.entry["id"] if self.entry else None


class Store:
    """gptme's JSONL file. A rewrite holds gptme's own lock, so both programs can run at once."""

    def __init__(self, config: Config) -> None:
        self.path = Path(config.settings.legacy.path or gptme_path(config))

    def read(self) -> bytes:
        """Return the file's bytes.

        It needs no lock: rewrites are atomic, and a line that is half appended is just not an entry yet.
        """
        return files.read_if_present(self.path) or b""

    @contextmanager
    def rewriting(self) -> Iterator[tuple[bytes, list[Row]]]:
        """Hold gptme's lock, and yield the file's bytes and its rows. Changes to the list are saved on the way out."""
        with locks.lock(self.path.with_name(".entries.lock")):
            original = self.read()
            rows = parse(original)
            before = list(rows)
            yield original, rows
            if rows != before:
                files.replace(self.path, text.encode_like(original, _joined(rows, before)))

    def save(
        self, problem: str, resolution: str, tags: Sequence[str], entry_type: EntryType, now: float
    ) -> LegacyEntry:
        """Append a new entry, and return it."""
        if not problem.strip() or not resolution.strip():
            raise InvalidParams("Neither the problem nor the resolution may be empty.")
        entry: LegacyEntry = {
            "id": str(uuid.uuid4()),
            "problem": problem.strip(),
            "resolution": resolution.strip(),
            "tags": [part for tag in tags for part in note.split_list(tag)],
            "keywords": _keywords(f"{problem} {resolution}"),
            "created_at": datetime.fromtimestamp(now, UTC).isoformat(),
            "memory_type": "knowledge_entry",
            "entry_type": entry_type,
        }
        with self.rewriting() as (_, rows):
            rows.append(Row(json.dumps(entry), entry))
        return entry

    def delete(self, id: str) -> LegacyEntry:
        """Delete the entry with this id or unique prefix of an id, and return it."""
        with self.rewriting() as (_, rows):
            entries = {row.entry["id"]: row.entry for row in rows if row.entry}
            matching = [id] if id in entries else [full_id for full_id in entries if id and full_id.startswith(id)]
            if len(matching) > 1:
                raise Refusal("ambiguous", f"{len(matching)} legacy entries start with {id}.", "Give more of the id.")
            if not matching:
                raise unknown([id])
            rows[:] = [row for row in rows if row.id != matching[0]]
        return entries[matching[0]]


def gptme_path(config: Config) -> Path:
    """Return where gptme keeps its store."""
    return config.places.data.parent / "gptme/knowledge/entries.jsonl"


def parse(data: bytes) -> list[Row]:
    """Return a row for every line of the file."""
    return [Row(line, _entry(line)) for line in text.split_lines(text.decode(data))]


def entries(data: bytes) -> list[LegacyEntry]:
    return [row.entry for row in parse(data) if row.entry]


def faults(data: bytes) -> list[str]:
    """Return a warning about the lines that are not entries, if there are any."""
    numbers = [str(number) for number, row in enumerate(parse(data), 1) if not row.entry and row.line.strip()]
    if not numbers:
        return []
    listed = ", ".join(numbers[:10])
    if len(numbers) > 10:
        listed += ", …"
    return [f"These lines of the legacy store are not entries, and are kept as they are: {listed}"]


def tags_of(entry: LegacyEntry) -> list[str]:
    """Return an entry's tags, whether the file has them as a list or as one string."""
    written = entry.get("tags")
    tags = written if isinstance(written, list) else [written]
    return [part for tag in tags if isinstance(tag, str) for part in note.split_list(tag)]


def is_fixture(entry: LegacyEntry, weights: Weights) -> bool:
    """Whether a row says as little as those that tests leave behind, such as "pytest issue" and "use pytest -k"."""
    entry_terms = terms(f"{entry['problem']} {entry['resolution']}")
    if not says_enough(entry_terms, weights):
        return True
    words = [term for term in entry_terms if len(term) > 1 or not term.isascii()]  # a flag such as -k is no word
    real_words = telling(words, weights) - set(terms(_STAND_INS))
    return len(real_words) < 2


def markdown(entry: LegacyEntry) -> str:
    """Return an entry as the body of a note."""
    return f"# {' '.join(entry['problem'].split())}\n\n{entry['resolution'].strip()}\n"


def unknown(ids: Sequence[str]) -> Refusal:
    """Return the refusal for ids that the store lacks."""
    return Refusal(
        "not_found", f"The legacy store has no entry {', '.join(ids)}.", "See them with: sidecar legacy list"
    )


def _joined(rows: list[Row], before: list[Row]) -> str:
    """Return the file's text for `rows`, with the line ends that it had when its rows were `before`."""
    newline = "\r\n" if before and before[0].line.endswith("\r\n") else "\n"
    lines = [row.line if row.line.endswith("\n") else row.line + newline for row in rows]
    has_same_last_row = rows and before and rows[-1] is before[-1]
    if has_same_last_row:
        lines[-1] = rows[-1].line  # it may lack a line end, and stays so
    return "".join(lines)


def _keywords(content: str) -> list[str]:
    """Return an entry's `keywords`: each word once, and the parts of words with underscores."""
    words = re.findall(r"[a-z0-9_]+", content.lower())
    parts = [part for word in words for part in (word, *word.split("_")) if part]
    return list(dict.fromkeys(parts))


def _entry(line: str) -> LegacyEntry | None:
    """Return the entry on a line, or None if it holds none."""
    try:
        value = json.loads(line)
        may_hold_half_a_character = "\\ud" in line.lower()
        if may_hold_half_a_character:
            value = json.loads(text.whole(json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None
    is_entry = isinstance(value, dict) and all(
        isinstance(value.get(key), str) for key in ("id", "problem", "resolution")
    )
    return value if is_entry else None
