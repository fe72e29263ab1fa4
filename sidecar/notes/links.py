"""Where a note names another: wiki links, Markdown links, full refs, and the frontmatter keys that hold refs."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote

from sidecar.notes import refs
from sidecar.notes.frontmatter import Header
from sidecar.record import Record
from sidecar.text import fold

REF_KEYS = ("xrefs", "supersedes", "supersededby", "promotedfrom")
NO_REF = ("", "none", "false", "no", "n/a", "-")
"""What people write under such a key to say that there is no such note."""

_IN_BODY = (  # Code comes first, and links to nothing. This is compiled at first use.
    r"""(?xm)^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?s:.*?)(?:^[ \t]*+(?P=fence)|\Z) | `[^`\n]{1,300}`
    | (?<=\n\n)(?:(?:\ {4}|\t)(?![ \t]*+[-*+\d])[^\n]*+\n?)++
    | \[\[(?P<wiki>[^\[\]|\s][^\[\]|\n]{0,300}?)\\?(?:\|[^\[\]\n]{0,300})?\]\]
    | \]\(<?(?P<file>[^\s:()<>]{1,300}?\.(?i:md|markdown)(?:\#[^\s()<>]{0,200})?)>?[\s)]
    | (?<![\w:/.@-])(?P<ref>\w[\w.-]{0,60}//\w[\w./#-]{0,300}(?<![.-]))"""
)
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|canvas|base|mp[34]|excalidraw)\b", re.IGNORECASE)


class Link(Record):
    kind: Literal["wiki", "file", "ref", "key"]
    """A `ref` stands in prose, where `a//b` is one only if `a` is a bundle. A `key` stands in the frontmatter."""
    target: str
    start: int
    end: int


def links(text: str, header: Header) -> Iterator[Link]:
    for entry in header.entries:
        if entry.key in REF_KEYS:
            for item in (each for written in header.texts(entry.key) for each in written.split(",")):
                target = item.strip(" []").partition("|")[0]
                start = text.find(target, entry.start + entry.source.index(":"), entry.end)
                if target.lower() not in NO_REF and start >= 0:
                    yield Link("key", target, start, start + len(target))
    if "[[" in text or "](" in text or "//" in text:
        for match in re.compile(_IN_BODY).finditer(text, header.end):
            for kind in ("wiki", "file", "ref"):
                if match[kind] and not _ATTACHMENT.search(match[kind]):
                    yield Link(kind, match[kind].strip(), *match.span(kind))


def tail(target: str) -> str:
    """The last part of a name, which all ways of linking to one note share."""
    name = unquote(target.partition("#")[0])
    return fold((refs.name_of(name) if refs.is_markdown(name) else name).rpartition("/")[2])
