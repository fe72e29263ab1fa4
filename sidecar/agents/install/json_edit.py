"""Edits JSON by splicing its text, so that every byte outside the edit stays as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Keys = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_FILLER = re.compile(r"[\s,:]*")
_SPACE = " \t\r\n"  # any other kind of space is part of a comment
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """Comments become spaces, so that positions hold for both texts."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def put(text: str, keys: Keys, value: Any) -> str:
    """Replace a member, or add it at the end of its object or array, which must exist."""
    bare = without_comments(text)
    opening, members, closing = _container(bare, keys[:-1])
    if old := _named(members, keys[-1]):
        return text[: old.value] + json.dumps(value, ensure_ascii=False) + text[old.end :]
    label = f"{json.dumps(keys[-1], ensure_ascii=False)}: " if isinstance(keys[-1], str) else ""
    at = opening + len(text[opening:closing].rstrip(_SPACE))  # past a comment, which belongs to the member before it
    before = text[: members[-1].end] + "," + text[members[-1].end : at] if members else text[:at]
    if members and "\n" not in text[opening:closing]:
        return f"{before} {label}{json.dumps(value, ensure_ascii=False)}{text[at:]}"
    step = found[1] if (found := re.search(r'\n([ \t]+)"', bare)) else "  "
    outer = _indent(text, opening)
    inner = _indent(text, members[-1].start) if members else outer + step
    added = f"\n{label}{json.dumps(value, ensure_ascii=False, indent=step)}".replace("\n", "\n" + inner)
    return before + added + ("" if "\n" in text[opening:closing] else "\n" + outer) + text[at:]


def remove(text: str, keys: Keys) -> str:
    """Take out a member with its comma. Comments around it stay."""
    bare = without_comments(text)
    opening, members, closing = _container(bare, keys[:-1])
    member = _named(members, keys[-1])
    assert member
    start, end = len(text[: member.start].rstrip(_SPACE)), member.end
    if bare[start - 1].isspace() and not re.match(r"\s*?\n|,\s*?\n", text[end:]):
        start = member.start  # the line break ends a comment, which would otherwise swallow what follows
    if member is not members[-1]:
        comma = bare.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = bare.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[end:]
    inside = text[opening + 1 : start] + text[end:closing]
    return text[: opening + 1] + (inside if inside.strip() else "") + text[closing:]


def _container(bare: str, keys: Keys) -> tuple[int, list[_Member], int]:
    """Where the object or array at `keys` opens, its members, and where it closes."""
    opening = _skip(bare, 0)
    if keys:
        parent = _named(_container(bare, keys[:-1])[1], keys[-1])
        assert parent
        opening = parent.value
    members: list[_Member] = []
    at = opening + 1
    while bare[start := _skip(bare, at)] not in "]}":
        key, at = _DECODER.raw_decode(bare, start) if bare[opening] == "{" else (len(members), start)
        value = _skip(bare, at)
        at = _DECODER.raw_decode(bare, value)[1]
        members.append(_Member(key, start, value, at))
    return opening, members, start


def _named(members: list[_Member], key: str | int) -> _Member | None:
    """Of a repeated key, parsers keep the last."""
    return next((member for member in reversed(members) if member.key == key), None)


def _skip(bare: str, at: int) -> int:
    filler = _FILLER.match(bare, at)
    assert filler
    return filler.end()


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
