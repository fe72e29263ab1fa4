"""Cuts a long note into the sections by which it is indexed and delivered."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sidecar.record import Record
from sidecar.text import fold

MAX_CHARS = 2_000
"""A note up to this size stays whole. Three such sections about fill the default budget."""

_FENCE_OR_HEADING = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}|~{3,})(?P<info>.*)|(?P<marks>#{1,6})[ \t]+(?P<atx>\S.*))$"
    r"|(?:\A|(?<=\n\n))(?P<setext>\w.{0,200})\n(?P<rule>={3,}|-{3,})[ \t]*$",
    re.MULTILINE,
)


class Heading(Record):
    level: int
    text: str
    start: int


class Section(Record):
    heading: str
    """Empty for a whole note, and for what stands above a long note's first heading."""
    text: str


def headings(body: str) -> Iterator[Heading]:
    """The headings outside fenced code."""
    fence = ""
    for match in _FENCE_OR_HEADING.finditer(body):
        if match["fence"]:
            if not fence and "`" not in match["info"]:
                fence = match["fence"]
            elif match["fence"].startswith(fence) and not match["info"].strip():
                fence = ""
        elif not fence:
            level = len(match["marks"]) if match["marks"] else 1 + (match["rule"][0] == "-")
            text = (match["atx"] or match["setext"]).strip()
            bare = text.rstrip("#")
            yield Heading(level, (bare.strip() if bare.endswith(" ") else text)[:200], match.start())


def split(body: str) -> list[Section]:
    if len(body) <= MAX_CHARS:
        return [Section("", body)]
    marks = [Heading(0, "", 0), *headings(body), Heading(0, "", len(body))]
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
    marks = list(headings(body))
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
