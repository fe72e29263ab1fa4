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
    """One member of an object or array, with its positions in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    """An object or array, with the positions of its brackets."""

    opening: int
    members: list[_Member]
    closing: int


def without_comments(text: str) -> str:
    """Return the text with spaces in place of comments, so that positions hold for both texts."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def put(text: str, keys: Keys, value: Any) -> str:
    """Replace a member, or add it at the end of its object or array, which must exist."""
    bare = without_comments(text)
    opening, members, closing = _container(bare, keys[:-1])
    if old := _named(members, keys[-1]):
        return text[: old.value_start] + json.dumps(value, ensure_ascii=False) + text[old.end :]

    label = f"{json.dumps(keys[-1], ensure_ascii=False)}: " if isinstance(keys[-1], str) else ""
    # The new member goes past any comment, which belongs to the member before it.
    position = opening + len(text[opening:closing].rstrip(_SPACE))
    before = text[:position]
    after = text[position:]
    if members:
        last_end = members[-1].end
        before = before[:last_end] + "," + before[last_end:]
    is_on_one_line = "\n" not in text[opening:closing]
    if members and is_on_one_line:
        return f"{before} {label}{json.dumps(value, ensure_ascii=False)}{after}"

    first_indented_key = re.search(r'\n([ \t]+)"', bare)
    step = first_indented_key[1] if first_indented_key else "  "
    outer_indent = _indent(text, opening)
    inner_indent = _indent(text, members[-1].start) if members else outer_indent + step
    added = f"\n{label}{json.dumps(value, ensure_ascii=False, indent=step)}".replace("\n", "\n" + inner_indent)
    if is_on_one_line:
        added += "\n" + outer_indent
    return before + added + after


def remove(text: str, keys: Keys) -> str:
    """Take out a member with its comma. Comments around it stay."""
    bare = without_comments(text)
    opening, members, closing = _container(bare, keys[:-1])
    member = _named(members, keys[-1])
    assert member
    start = len(text[: member.start].rstrip(_SPACE))
    end = member.end
    follows_a_comment = bare[start - 1].isspace()
    ends_its_line = re.match(r"\s*?\n|,\s*?\n", text[end:])
    if follows_a_comment and not ends_its_line:
        start = member.start  # the line break ends a comment, which would otherwise swallow what follows
    if member is not members[-1]:
        comma = bare.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = bare.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[end:]
    inside = text[opening + 1 : start] + text[end:closing]
    return text[: opening + 1] + (inside if inside.strip() else "") + text[closing:]


def _container(bare: str, keys: Keys) -> _Container:
    """Return the object or array at `keys`, in a text without comments."""
    opening = _skip(bare, 0)
    if keys:
        parent = _named(_container(bare, keys[:-1]).members, keys[-1])
        assert parent
        opening = parent.value_start
    members: list[_Member] = []
    start = _skip(bare, opening + 1)
    while bare[start] not in "]}":
        key: str | int = len(members)
        value_start = start
        if bare[opening] == "{":
            key, key_end = _DECODER.raw_decode(bare, start)
            value_start = _skip(bare, key_end)
        _, end = _DECODER.raw_decode(bare, value_start)
        members.append(_Member(key=key, start=start, value_start=value_start, end=end))
        start = _skip(bare, end)
    return _Container(opening=opening, members=members, closing=start)


def _named(members: list[_Member], key: str | int) -> _Member | None:
    """Return the member with a key. Of a repeated key that is the last, which is the one that parsers keep."""
    return next((member for member in reversed(members) if member.key == key), None)


def _skip(bare: str, at: int) -> int:
    """Return the first position from `at` on that is not a space, a comma or a colon."""
    filler = _FILLER.match(bare, at)
    assert filler
    return filler.end()


def _indent(text: str, at: int) -> str:
    """Return the indentation of the line that holds a position."""
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
