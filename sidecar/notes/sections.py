"""Cuts a long note into the sections by which it is indexed and delivered."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sidecar.notes.markdown import Heading, Markdown
from sidecar.record import Record
from sidecar.text import fold

MAX_CHARS = 2_000
"""A note up to this size stays whole. Three such sections about fill the default budget."""


class Section(Record):
    heading: str
    """Empty for a whole note, and for what stands above a long note's first heading."""
    text: str


def split(markdown: Markdown) -> list[Section]:
    body = markdown.text
    if len(body) <= MAX_CHARS:
        return [Section("", body)]
    marks = [Heading(0, "", 0), *markdown.headings, Heading(0, "", len(body))]
    sections: list[Section] = []
    start = 0
    for heading, following in pairwise(marks):
        own = body[heading.start : following.start].strip()
        if following.level and (not own or (heading.level and "\n" not in own)):
            continue  # a heading with nothing under it introduces the next one
        sections += [Section(heading.text, piece) for piece in _pieces(body[start : following.start])]
        start = following.start
    return sections


def under(body: str, wanted: str) -> Section | None:
    """All that stands under a heading, which is named by its text or its anchor."""
    marks = Markdown(body).headings
    for number, heading in enumerate(marks):
        if anchor(heading.text) == anchor(wanted):
            end = next((each.start for each in marks[number + 1 :] if each.level <= heading.level), len(body))
            return Section(heading.text, body[heading.start : end].strip())
    return None


def anchor(heading: str) -> str:
    return "-".join(re.findall(r"\w+", fold(heading)))


def _pieces(text: str) -> Iterator[str]:
    """Pieces of about equal size, each ending at the strongest break near its limit."""
    text, start = text.strip("\n").rstrip(), 0
    while (left := len(text) - start) > MAX_CHARS:
        limit = start + min(MAX_CHARS, left // 2 + MAX_CHARS // 4)
        breaks = (text.rfind(mark, start + MAX_CHARS // 4, limit) for mark in ("\n\n", "\n", ". ", "。", " "))
        end = next((at + 1 for at in breaks if at > 0), limit)
        yield text[start:end].strip("\n")
        start = end
    yield text[start:].strip("\n")
