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

Entry = dict[str, Any]
EntryType = Literal["problem_resolution", "decision", "fact", "how_to", "note"]


class Row(Record):
    line: str
    entry: Entry | None
    """None for a line that is not an entry."""

    @property
    def id(self) -> str | None:
        return self.entry["id"] if self.entry else None


class Store:
    """gptme's JSONL file. A rewrite holds gptme's own lock, so both programs can run at once."""

    def __init__(self, config: Config) -> None:
        self.path = Path(config.settings.legacy.path or gptme_path(config))

    def read(self) -> bytes:
        """Needs no lock: rewrites are atomic, and a line that is half appended is just not an entry yet."""
        return files.read_if_present(self.path) or b""

    @contextmanager
    def rewriting(self) -> Iterator[tuple[bytes, list[Row]]]:
        """Under gptme's own lock: the file's bytes, and its rows. Changes to the list are saved on the way out."""
        with locks.lock(self.path.with_name(".entries.lock")):
            original = self.read()
            rows = parse(original)
            before = list(rows)
            yield original, rows
            if rows != before:
                newline = "\r\n" if before and before[0].line.endswith("\r\n") else "\n"
                lines = [row.line if row.line.endswith("\n") else row.line + newline for row in rows]
                if rows and before and rows[-1] is before[-1]:
                    lines[-1] = rows[-1].line
                files.replace(self.path, text.encode_like(original, "".join(lines)))

    def save(self, problem: str, resolution: str, tags: Sequence[str], entry_type: EntryType, now: float) -> Entry:
        if not problem.strip() or not resolution.strip():
            raise InvalidParams("Neither the problem nor the resolution may be empty.")
        words = re.findall(r"[a-z0-9_]+", f"{problem} {resolution}".lower())
        entry: Entry = {
            "id": str(uuid.uuid4()),
            "problem": problem.strip(),
            "resolution": resolution.strip(),
            "tags": [each for tag in tags for each in note.split_list(tag)],
            "keywords": list({part: None for word in words for part in (word, *word.split("_")) if part}),
            "created_at": datetime.fromtimestamp(now, UTC).isoformat(),
            "memory_type": "knowledge_entry",
            "entry_type": entry_type,
        }
        with self.rewriting() as (_, rows):
            rows.append(Row(json.dumps(entry), entry))
        return entry

    def delete(self, id: str) -> Entry:
        """By id or by unique prefix."""
        with self.rewriting() as (_, rows):
            entries = {row.entry["id"]: row.entry for row in rows if row.entry}
            matching = [id] if id in entries else [each for each in entries if id and each.startswith(id)]
            if len(matching) > 1:
                raise Refusal("ambiguous", f"{len(matching)} legacy entries start with {id}.", "Give more of the id.")
            if not matching:
                raise unknown([id])
            rows[:] = [row for row in rows if row.id != matching[0]]
        return entries[matching[0]]


def gptme_path(config: Config) -> Path:
    return config.places.data.parent / "gptme/knowledge/entries.jsonl"


def parse(data: bytes) -> list[Row]:
    return [Row(line, _entry(line)) for line in text.split_lines(text.decode(data))]


def entries(data: bytes) -> list[Entry]:
    return [row.entry for row in parse(data) if row.entry]


def faults(data: bytes) -> list[str]:
    """A warning about the lines that are not entries, if there are any."""
    numbers = [str(number) for number, row in enumerate(parse(data), 1) if not row.entry and row.line.strip()]
    listed = ", ".join(numbers[:10]) + (", …" if len(numbers) > 10 else "")
    return [f"These lines of the legacy store are not entries, and are kept as they are: {listed}"] if numbers else []


def tags_of(entry: Entry) -> list[str]:
    tags = entry.get("tags")
    return [
        e for tag in (tags if isinstance(tags, list) else [tags]) if isinstance(tag, str) for e in note.split_list(tag)
    ]


def is_fixture(entry: Entry, weights: Weights) -> bool:
    """Whether a row says as little as those that tests leave behind, such as "pytest issue" and "use pytest -k"."""
    said = terms(f"{entry['problem']} {entry['resolution']}")
    words = [each for each in said if len(each) > 1 or not each.isascii()]  # a flag such as -k is no word
    return not says_enough(said, weights) or len(telling(words, weights) - {*terms(_STAND_INS)}) < 2


def markdown(entry: Entry) -> str:
    return f"# {' '.join(entry['problem'].split())}\n\n{entry['resolution'].strip()}\n"


def unknown(ids: Sequence[str]) -> Refusal:
    return Refusal(
        "not_found", f"The legacy store has no entry {', '.join(ids)}.", "See them with: sidecar legacy list"
    )


def _entry(line: str) -> Entry | None:
    try:
        value = json.loads(line)
        if "\\ud" in line.lower():
            value = json.loads(text.whole(json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None
    is_entry = isinstance(value, dict) and all(
        isinstance(value.get(key), str) for key in ("id", "problem", "resolution")
    )
    return value if is_entry else None
