"""A note's YAML or TOML header, read as its author meant it.

People write headers that are not valid YAML (`title: Deploy: first`), or that YAML reads as something else
(`1.10`, `NO`, `see #42`). So each top-level key is read alone, every scalar is text, and a line that cannot be
read is kept as prose.
"""

import re
from collections.abc import Collection, Iterator
from itertools import accumulate
from typing import TypeAlias

from sidecar.errors import Refusal
from sidecar.patterns import lazy_pattern
from sidecar.record import Record
from sidecar.text import split_lines

MAX_BYTES = 64 * 1024
GLOB_KEYS = ("paths", "globs", "applyto", "filematchpattern")
REF_KEYS = ("xrefs", "supersedes", "supersededby", "promotedfrom")
NO_REF = ("", "none", "false", "no", "n/a", "-")
"""What people write under such a key to say that there is no such note."""


_OPENING = lazy_pattern(r"\ufeff?(?:\s*\n)?---[ \t]*\r?\n")
_TOML_HEADER = lazy_pattern(r"(\ufeff?\+\+\+[ \t]*\r?\n)(.*?)^\+\+\+[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_TOML_KEY = lazy_pattern(r"""^(?:\[+)?["']?([\w-]+)[\w."']*(?:[ \t]*=|\])""", re.MULTILINE)
_CLOSING = lazy_pattern(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_BEFORE_BLANK_LINE = lazy_pattern(r"\n(?=\r?\n)")
_KEY = lazy_pattern(r"""["']?(\w[\w .-]{0,60}?)["']?[ \t]*:(?:\s|\Z)""")
_COMMENT = lazy_pattern(r"(?:^|[ \t])#(?:\s|$)")
_COMMENT_LINE = lazy_pattern(r"^(?:#|[ \t]+#(?!\S)).*", re.MULTILINE)


_NOTHING = ("", "~", "null")
_YAML_KEYWORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_YAML_VALUE_OPENERS = "[{\"'|>&*!"
"""A value that begins with one of these is not plain text to YAML."""


MAX_DEPTH = 32
MAX_NODES = 10_000
_MOST_OPEN = 200
"""The most brackets that may be left open. It is far above the depth limit, since those in a text do not nest."""

Value: TypeAlias = "str | list[Value] | dict[str, Value]"


class RawField(Record):
    """A top-level key with the lines below it. Comments and stray prose are entries with no key."""

    key: str
    source: str
    start: int
    """Where it begins in the note's text."""

    @property
    def end(self) -> int:
        return self.start + len(self.source)


class Header(Record):
    """A note's frontmatter: its values by canonical key, and where each key stands in the text."""

    fields: dict[str, Value]
    entries: list[RawField]
    start: int = 0
    """Where the first entry begins in the note's text."""
    end: int = 0
    """Where the body begins: 0 for a note with no header, or with one that is never closed."""
    problem: str | None = None
    is_toml: bool = False

    def entry(self, key: str) -> RawField | None:
        """Return the entry of a key. Of a repeated key it is the last, which is the one that counts."""
        return next((entry for entry in reversed(self.entries) if entry.key == key), None)

    def texts(self, *keys: str) -> list[str]:
        """Return the scalars under a key or a path of keys, whether written as one or as a list."""
        if keys[0] not in self.fields:
            return []
        value: Value = self.fields
        for key in keys:
            value = value.get(key, []) if isinstance(value, dict) else []
        return [item for item in map(str.strip, _scalars(value)) if item not in _NOTHING]

    def text(self, *keys: str) -> str:
        """Return the scalars under a key or a path of keys, as one line."""
        return " ".join(" ".join(self.texts(*keys)).split())


def _scalars(value: Value) -> list[str]:
    """Return the scalars in a value and in its nested lists. To YAML, the wiki link `[[a]]` is a list in a list."""
    if isinstance(value, list):
        return [scalar for item in value for scalar in _scalars(item)]
    return [value] if isinstance(value, str) else []


def canonical(key: str) -> str:
    """Return the spelling that makes `superseded_by`, `supersededBy` and `Superseded-By` one key."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def parse(text: str) -> Header:
    """Return the header of a note's text, which is empty if it has none. Refuse one that is past a limit."""
    text = _with_lf(text)
    if opening := _OPENING.match(text):
        return _parse_yaml(text, opening.end())
    if toml_header := _TOML_HEADER.match(text):
        return _parse_toml(toml_header)
    return Header(fields={}, entries=[])


def _parse_yaml(text: str, start: int) -> Header:
    """Return the header that begins at `start`, below its `---`. One that is never closed ends with its paragraph."""
    closing = _CLOSING.search(text, start)
    end = closing.start() if closing else _paragraph_end(text, start)
    source = text[start:end]
    entries = list(_entries(source[:MAX_BYTES], start))
    if closing and not source.strip():
        return Header(fields={}, entries=entries, start=start, end=closing.end())
    content = [entry for entry in entries if _is_content(entry)]
    keyless = [entry for entry in content if not entry.key]
    is_prose_below_a_rule = not content or 2 * len(keyless) > len(content)
    if is_prose_below_a_rule:
        return Header(fields={}, entries=[])
    if closing and len(source) > MAX_BYTES:
        raise _too_long()
    fields, unread = _fields(entries)
    if not closing:
        return Header(fields=fields, entries=[], start=start, problem="its frontmatter is never closed with ---")
    unread += keyless
    problem = f"its frontmatter is not valid YAML at {unread[0].source.strip()[:40]!r}" if unread else None
    return Header(fields=fields, entries=entries, start=start, end=closing.end(), problem=problem)


def with_key(text: str, key: str, value: Value) -> str:
    """Return `text` with one key set, and every other character as it was. A header that was left open is closed."""
    header = parse(text)
    newline = _newline(text)
    if newline == "\r":
        return with_key(_with_lf(text), key, value).replace("\n", "\r")
    if header.is_toml:
        return _with_toml_key(text, header, key, value)
    if missing := missing_rule(text, header):
        at, rule = missing
        return with_key(text[:at] + rule + text[at:], key, value)
    line = render(key, value).replace("\n", newline)
    if not header.end:
        bom = "\ufeff" if text.startswith("\ufeff") else ""
        return f"{bom}---{newline}{line}---{newline}{text[len(bom) :]}"
    if old := header.entry(canonical(key)):
        end = text.index("\n", old.start + len(old.source.rstrip("\r\n"))) + 1  # blank lines below it stay
        return text[: old.start] + line + text[end:]
    at = header.entries[-1].end if header.entries else header.start
    return text[:at] + line + text[at:]


def without_keys(text: str, keys: Collection[str]) -> str:
    """Return `text` without these canonical keys. A header that held nothing else goes with them."""
    header = parse(text)
    removed = [entry for entry in header.entries if entry.key in keys]
    if removed and removed == header.entries and not parse(text[header.end :]).start:
        bom = "\ufeff" if text.startswith("\ufeff") else ""
        return bom + text[header.end :]
    for entry in reversed(removed):
        text = text[: entry.start] + text[entry.end :]
    return text


def _parse_toml(found: re.Match[str]) -> Header:
    """Return the header between two `+++` lines, as Hugo and Zola write it."""
    import tomllib

    source = found[2]
    start = found.start(2)
    if len(source) > MAX_BYTES:
        raise _too_long()
    keys = list(_TOML_KEY.finditer(source))
    ends = [*(key.start() for key in keys[1:]), len(source)]
    entries = [
        RawField(key=canonical(key[1]), source=source[key.start() : end], start=start + key.start())
        for key, end in zip(keys, ends, strict=False)
    ]
    try:
        fields = {canonical(key): _as_text(value) for key, value in tomllib.loads(source).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        if not keys:
            return Header(fields={}, entries=[])
        problem = f"its frontmatter is not valid TOML: {error}"
        return Header(fields={}, entries=entries, start=start, end=found.end(), problem=problem, is_toml=True)
    return Header(fields=fields, entries=entries, start=start, end=found.end(), is_toml=True)


def _as_text(value: object) -> Value:
    """Return a TOML value with each of its scalars as text."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def _with_toml_key(text: str, header: Header, key: str, value: Value) -> str:
    import tomlkit

    if header.problem:
        raise Refusal("refused", f"A key cannot be set in this note, since {header.problem}.")
    end = text.rindex("+++", 0, header.end)
    document = tomlkit.parse(text[header.start : end].replace("\r\n", "\n"))
    document[key] = value
    return text[: header.start] + tomlkit.dumps(document).replace("\n", _newline(text)) + text[end:]


def missing_rule(text: str, header: Header) -> tuple[int, str] | None:
    """Return where to close a header that was left open and with what text, or None for any other header."""
    if header.end or not header.start:
        return None
    newline = _newline(text)
    text = _with_lf(text)
    entries = _entries(text[header.start : _paragraph_end(text, header.start)], header.start)
    at = max(entry.end for entry in entries if entry.key)
    rule = f"---{newline}" if text[at - 1] == "\n" else f"{newline}---{newline}"
    return at, rule


def _newline(text: str) -> str:
    if "\r" in text and "\n" not in text:
        return "\r"
    return "\r\n" if "\r\n" in text else "\n"


def _with_lf(text: str) -> str:
    """Return a text whose lines all end in CR alone with LF instead, and any other as it is. No offset changes."""
    return text if "\n" in text else text.replace("\r", "\n")


def _paragraph_end(text: str, start: int) -> int:
    found = _BEFORE_BLANK_LINE.search(text, start)
    return found.end() if found else len(text)


def _plain(source: str) -> str:
    """Return what follows the key on its own line. Only `# ` opens a comment, so `see #42` stays whole."""
    first_line = source.partition("\n")[0]
    after_key = first_line.partition(":")[2]
    return _COMMENT.split(after_key, maxsplit=1)[0].strip()


def _is_content(entry: RawField) -> bool:
    """Return whether an entry is more than blank lines or a comment."""
    return bool(entry.source.strip()) and not entry.source.lstrip().startswith("#")


def _entries(source: str, start: int) -> Iterator[RawField]:
    """Yield each top-level key of a YAML header with its lines. `start` is where `source` stands in the note."""
    key = ""
    lines: list[str] = []
    all_lines = split_lines(source)
    for number, line in enumerate(all_lines, 1):
        if line[0] == "#":  # a comment belongs to the key above when that key's value goes on below it
            continues = number < len(all_lines) and all_lines[number][0] in " \t-"
        elif line[0] == "-":  # an item at the margin continues only a key that has no value of its own
            continues = not (lines and _plain(lines[0]))
        else:
            continues = line[0] in " \t\r\n]}"
        if lines and not continues:
            entry = RawField(key=key, source="".join(lines), start=start)
            yield entry
            lines = []
            start = entry.end
        if not lines:
            found = _KEY.match(line)
            key = canonical(found[1]) if found else ""
        lines.append(line)
    if lines:
        yield RawField(key=key, source="".join(lines), start=start)


def _fields(entries: list[RawField]) -> tuple[dict[str, Value], list[RawField]]:
    """Return each key's value, and the entries that are not valid YAML. Their values are kept as text."""
    fields: dict[str, Value] = {}
    unread: list[RawField] = []
    reader = _YamlReader()
    for entry in entries:
        if not entry.key:
            continue
        first_line, _, below = entry.source.partition(":")[2].partition("\n")
        below = _COMMENT_LINE.sub("", below)
        plain = _plain(entry.source)
        needs_yaml = plain[0] in _YAML_VALUE_OPENERS if plain else bool(below.strip())
        if not needs_yaml:
            fields[entry.key] = " ".join([plain, *below.split()])
            continue
        value = reader.read(entry.source)
        if value is None:
            value = " ".join([first_line.strip(), *below.split()]).strip()
            was_meant_as_yaml = below.strip() or first_line.count("[") != first_line.count("]")
            if was_meant_as_yaml and entry.key not in GLOB_KEYS:
                unread.append(entry)
        fields[entry.key] = value
    return fields, unread


class _YamlReader:
    """A reader that builds values from YAML's events, so that depth and aliases are bounded as they grow."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Value, int]] = {}
        self._nodes = 0

    def read(self, source: str) -> "Value | None":
        """Return the value of a one-key mapping, or None if the source is not one."""
        import yaml

        if source.count("[") + source.count("{") > _MOST_OPEN and _nesting(source) > _MOST_OPEN:
            raise _too_deep()  # before YAML's scanner, which is quadratic in it
        events = yaml.parse(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            next(events)  # the start of the stream
            next(events)  # the start of the document
            document = self._value(events, 0)
            next(events)  # the end of the document
        except (yaml.YAMLError, KeyError, StopIteration):
            return None
        return next(iter(document.values()), None) if isinstance(document, dict) else None

    def _value(self, events: Iterator[object], depth: int) -> "Value | None":
        """Return the next value, or None at the end of a collection."""
        import yaml

        event = next(events)
        nodes_before = self._nodes
        if depth > MAX_DEPTH:
            raise _too_deep()
        value: Value
        if isinstance(event, yaml.AliasEvent):
            value, size = self._anchors[event.anchor or ""]
            self._count(size)
            return value
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.CollectionStartEvent):
            value = self._items(events, depth + 1)
            if isinstance(event, yaml.MappingStartEvent):
                value = {key: item for key, item in zip(value[::2], value[1::2], strict=True) if isinstance(key, str)}
        else:
            return None
        self._count(1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - nodes_before
        return value

    def _items(self, events: Iterator[object], depth: int) -> "list[Value]":
        """Return the values up to the end of a collection. A mapping gives its keys and values by turns."""
        items: list[Value] = []
        while True:
            item = self._value(events, depth)
            if item is None:
                return items
            items.append(item)

    def _count(self, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise Refusal("too_large", f"its frontmatter expands to more than {MAX_NODES:,} values")


def render(key: str, value: Value) -> str:
    """Return one key with its value, as lines of YAML."""
    if isinstance(value, dict) and value:
        return f"{key}:\n" + "".join(f"  {_flow(name)}: {_flow(item)}\n" for name, item in value.items())
    return f"{key}: {_flow(value)}\n"


def _flow(value: Value) -> str:
    """Return a value as YAML on one line, in quotes unless it is a word that YAML reads as text."""
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    is_one_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    if is_one_word and str(value).lower() not in _YAML_KEYWORDS:
        return str(value)
    import json

    # JSON is YAML, once the characters that YAML takes for line breaks or controls are escaped too.
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", quoted)


def _nesting(source: str) -> int:
    """Return the most brackets that are open at once."""
    brackets = re.findall(r"[\[\]{}]", source)
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets))


def _too_long() -> Refusal:
    return Refusal("too_large", f"its frontmatter is over {MAX_BYTES // 1024} KiB")


def _too_deep() -> Refusal:
    return Refusal("too_large", f"its frontmatter is nested more than {MAX_DEPTH} deep")


def body_start(text: str) -> int:
    """Return where a note's body begins. A header that is past a limit counts as body."""
    try:
        return parse(text).end
    except Refusal:
        return 0
