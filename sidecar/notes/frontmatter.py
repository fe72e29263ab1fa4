"""A note's YAML header, read as its author meant it.

People write headers that are not valid YAML (`title: Deploy: first`), or that YAML reads as something else
(`1.10`, `NO`, `see #42`). So each top-level key is read alone, every scalar is text, and a line that cannot be
read is kept as prose.
"""

import re
from collections.abc import Iterator

from sidecar.errors import Refusal
from sidecar.notes import yaml_values
from sidecar.notes.yaml_values import Value
from sidecar.record import Record
from sidecar.text import split_lines

MAX_BYTES = 64 * 1024

_OPENING = re.compile(r"\ufeff?(?:\s*\n)?---[ \t]*\r?\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_BEFORE_BLANK_LINE = re.compile(r"\n(?=\r?\n)")
_KEY = re.compile(r"""["']?(\w[\w .-]{0,60}?)["']?[ \t]*:(?:\s|\Z)""")
_COMMENT = re.compile(r"(?:^|[ \t])#(?:\s|$)")
_COMMENT_LINE = re.compile(r"^(?:#|[ \t]+#(?!\S)).*", re.MULTILINE)


class Entry(Record):
    """A top-level key with the lines below it. Comments and stray prose are entries with no key."""

    key: str
    source: str
    start: int
    """Where it begins in the note's text."""

    @property
    def end(self) -> int:
        return self.start + len(self.source)


class Header(Record):
    fields: dict[str, Value]
    entries: list[Entry]
    start: int = 0
    """Where the first entry begins in the note's text."""
    end: int = 0
    """Where the body begins: 0 for a note with no header, or with one that is never closed."""
    problem: str | None = None

    def entry(self, key: str) -> Entry | None:
        """Of a repeated key the last, which is the one that counts."""
        return next((entry for entry in reversed(self.entries) if entry.key == key), None)

    def texts(self, *keys: str) -> list[str]:
        """The scalars under a key or a path of keys, whether written as one or as a list."""
        if keys[0] not in self.fields:
            return []
        value: Value = self.fields
        for key in keys:
            value = value.get(key, []) if isinstance(value, dict) else []
        return [item for item in map(str.strip, _scalars(value)) if item not in _NOTHING]

    def text(self, *keys: str) -> str:
        return " ".join(" ".join(self.texts(*keys)).split())


_NOTHING = ("", "~", "null")


def _scalars(value: Value) -> list[str]:
    """To YAML, the wiki link `[[a]]` is a list in a list."""
    if isinstance(value, list):
        return [item for each in value for item in _scalars(each)]
    return [value] if isinstance(value, str) else []


def canonical(key: str) -> str:
    """Makes `superseded_by`, `supersededBy` and `Superseded-By` one key."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def parse(text: str) -> Header:
    opening = _OPENING.match(text)
    if not opening:
        return Header({}, [])
    closing = _CLOSING.search(text, opening.end())
    source = text[opening.end() : closing.start() if closing else _paragraph_end(text, opening.end())]
    entries = list(_entries(source[:MAX_BYTES], opening.end()))
    if not source.strip() and closing:
        return Header({}, entries, opening.end(), closing.end())
    content = [entry for entry in entries if _is_content(entry)]
    if 2 * sum(bool(entry.key) for entry in content) < max(len(content), 1):  # a rule above prose, not a header
        return Header({}, [])
    if closing and len(source) > MAX_BYTES:
        raise Refusal("too_large", f"its frontmatter is over {MAX_BYTES // 1024} KiB")
    fields, unread = _fields(entries)
    if not closing:
        return Header(fields, [], opening.end(), problem="its frontmatter is never closed with ---")
    unread += [entry for entry in content if not entry.key]
    problem = f"its frontmatter is not valid YAML at {unread[0].source.strip()[:40]!r}" if unread else None
    return Header(fields, entries, opening.end(), closing.end(), problem)


def with_key(text: str, key: str, value: Value) -> str:
    """`text` with one key set, and every other character as it was. A header that was left open is closed."""
    header, newline = parse(text), _newline(text)
    if missing := missing_rule(text, header):
        at, rule = missing
        return with_key(text[:at] + rule + text[at:], key, value)
    line = yaml_values.render(key, value).replace("\n", newline)
    if not header.end:
        bom = "\ufeff" * text.startswith("\ufeff")
        return f"{bom}---{newline}{line}---{newline}{text[len(bom) :]}"
    if old := header.entry(canonical(key)):
        end = text.index("\n", old.start + len(old.source.rstrip("\r\n"))) + 1  # blank lines below it stay
        return text[: old.start] + line + text[end:]
    at = header.entries[-1].end if header.entries else header.start
    return text[:at] + line + text[at:]


def missing_rule(text: str, header: Header) -> tuple[int, str] | None:
    """For a header that was left open, where to close it and with what."""
    if header.end or not header.start:
        return None
    entries = _entries(text[header.start : _paragraph_end(text, header.start)], header.start)
    at, newline = max(entry.end for entry in entries if entry.key), _newline(text)
    return at, newline * (text[at - 1] != "\n") + "---" + newline


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _paragraph_end(text: str, start: int) -> int:
    return found.end() if (found := _BEFORE_BLANK_LINE.search(text, start)) else len(text)


def _plain(source: str) -> str:
    """What follows the key on its own line. Only `# ` opens a comment, so `see #42` stays whole."""
    return _COMMENT.split(source.partition("\n")[0].partition(":")[2], maxsplit=1)[0].strip()


def _is_content(entry: Entry) -> bool:
    return bool(entry.source.strip()) and not entry.source.lstrip().startswith("#")


def _entries(source: str, start: int) -> Iterator[Entry]:
    key, lines = "", list[str]()
    all_lines = split_lines(source)
    for number, line in enumerate(all_lines, 1):
        # An item at the margin continues only a key that has no value of its own.
        continues = line[0] in " \t\r\n]}" or (line[0] == "-" and not (lines and _plain(lines[0])))
        if line[0] == "#":  # a comment belongs to the key above when that key's value goes on below it
            continues = number < len(all_lines) and all_lines[number][0] in " \t-"
        if lines and not continues:
            yield (entry := Entry(key, "".join(lines), start))
            lines, start = [], entry.end
        if not lines:
            key = canonical(found[1]) if (found := _KEY.match(line)) else ""
        lines.append(line)
    if lines:
        yield Entry(key, "".join(lines), start)


def _fields(entries: list[Entry]) -> tuple[dict[str, Value], list[Entry]]:
    fields: dict[str, Value] = {}
    unread: list[Entry] = []
    reader = yaml_values.Reader()
    for entry in entries:
        if not entry.key:
            continue
        first, _, rest = entry.source.partition(":")[2].partition("\n")
        first, rest = first.strip(), _COMMENT_LINE.sub("", rest)
        plain = _plain(entry.source)
        if (plain and plain[0] not in "[{\"'|>&*!") or not (plain or rest.strip()):
            fields[entry.key] = " ".join([plain, *rest.split()])
        elif (value := reader.read(entry.source)) is not None:
            fields[entry.key] = value
        else:
            fields[entry.key] = " ".join([first, *rest.split()]).strip()
            if rest.strip() or first.count("[") != first.count("]"):
                unread.append(entry)
    return fields, unread
