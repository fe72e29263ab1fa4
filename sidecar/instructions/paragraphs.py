"""An instruction file's paragraphs, each with the headings and lead-ins that it stands under.

A lead-in is a paragraph that ends in a colon.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from sidecar.notes import frontmatter
from sidecar.record import Record

_AFTER_A_LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


class Paragraph(Record):
    """A paragraph, or the start of a list item."""

    content: str
    written: str
    """Its lines in the file."""
    start: int
    """The offset of those lines."""
    lead_in: str
    """For a list item, the lead-in of its list."""
    introductions: list[str]
    """All the headings and lead-ins that it stands under."""


def paragraphs(text: str) -> Iterator[Paragraph]:
    """Yield each paragraph and list item. Code, comments and quotations are left out."""
    from markdown_it import MarkdownIt

    body_start = frontmatter.body_start(text)
    body = text[body_start:]
    lines = _AFTER_A_LINE_END.split(body)
    line_starts = list(accumulate(map(len, lines), initial=body_start))
    tokens = MarkdownIt().enable("table").parse(body)
    headings: dict[int, str] = {}  # by rank
    lead_ins: dict[int, str] = {}  # by the level of nesting of their words
    quotation_depth = 0
    for number, token in enumerate(tokens):
        if token.tag == "blockquote":
            quotation_depth += token.nesting
        if token.type == "fence":  # the lead-in beside it was for this code
            lead_ins = _up_to(token.level, lead_ins)
        if token.type != "inline" or not token.map:
            continue
        opening = tokens[number - 1]
        if opening.type == "heading_open":
            rank = int(opening.tag.removeprefix("h"))
            headings = _up_to(rank - 1, headings) | {rank: token.content}
            lead_ins = {}
        elif opening.type == "paragraph_open":
            if not quotation_depth:
                item = tokens[number - 2]
                first_line, end_line = token.map
                yield Paragraph(
                    content=token.content,
                    written="".join(lines[first_line:end_line]),
                    start=line_starts[first_line],
                    lead_in=lead_ins.get(item.level, "") if item.type == "list_item_open" else "",
                    introductions=[*headings.values(), *_up_to(token.level, lead_ins).values()],
                )
            lead_ins = _up_to(token.level - 1, lead_ins)
            if token.content.rstrip("*_").endswith(":"):
                lead_ins[token.level] = token.content


def _up_to(deepest: int, by_depth: dict[int, str]) -> dict[int, str]:
    """Return the headings or lead-ins that lie no deeper than `deepest`."""
    return {depth: words for depth, words in by_depth.items() if depth <= deepest}
