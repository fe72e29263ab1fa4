"""Reads an instruction file for the paths and commands that it names, and for what it says of each."""

import bisect
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from sidecar.instructions import files
from sidecar.instructions.findings import CODES, LONE_RETURN
from sidecar.notes import frontmatter
from sidecar.notes.markdown import Markdown
from sidecar.record import Record

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "powershell", "pwsh")
_NEARBY_CHARS = 300
"""How far from a mention its sentence is read."""
_MARKER = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_PASSAGE = re.compile(rf"(?m)^[ \t]*+(?:[#|].*|\S.*(?:\n[ \t]*+(?![#|]|{_MARKER})\S.*)*)")
"""A heading, a table's row, a paragraph or a list item."""
_MENTION = re.compile(
    r"(?P<ticks>`++)(?P<code>[^`]{1,500})(?P=ticks)"
    r"|\]\((?P<link>[^()\s]{1,500})\)"
    r"|(?<![^\s(*])(?P<word>[\w.-]++(?:/[\w.-]+)+\.[a-z]{1,5})(?=[.,;:)*]*+(?:\s|$))"
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s")
_EXAMPLE = re.compile(
    r"(?i)\b(?:e\.g|examples?|for instance|such as|like|say|suppose|imagine|naming|named|patterns?|bad|wrong)\b|例"
)
_MAY_BE_NEW = re.compile(
    r"(?i)\b(?:produces?|emits?|outputs?|writes?|written|saves?d?|add|adding|new|no|not yet|planned|future|upstream"
    r"|(?:re)?generat(?:e[sd]?|ing))\b"
)
"""Words by which a sentence may speak of something that is still to be made."""
_MAY_BE_ABSENT = re.compile(
    r"(?i)\b(?:(?:re-?)?creat(?:e[sd]?|ing)|(?:re)?introduce|removed|deleted|renamed|moved"
    r"|replaced|former(?:ly)?|previously|used to|old|no longer|gone|optional|exists?|present|(?:git-?)?ignored"
    r"|untracked|instead of|rather than)\b|(?:\bnot|\bnever|n't) (?:use|run|commit|put|make|add|restore|bring)\b"
    r"|\b(?:not?|never)\s+_|创建|新建|删除"
)
"""Words by which a sentence allows that what it names is not there, even if it once was."""
_MOST_FOREIGN_LETTERS = 0.005
"""The share of letters outside ASCII up to which prose is taken for English. Spanish and German have over 1 in 100."""
_SILENCER = re.compile(r"<!--\s*sidecar-ignore\b(?P<codes>[^>]{0,200})-->")


class Mention(Record):
    """A piece of a file that may name a path or a command."""

    kind: Literal["code", "link", "word", "import", "shell"]
    text: str
    start: int
    is_example: bool = False
    """It may be an example, another project's or still to be made, so it counts only if it was once real."""


class Passage(Record):
    """A heading, a table's row, a paragraph or a list item."""

    text: str
    start: int


class Reading:
    """One file's text, taken apart. Every position is an offset into that text."""

    def __init__(self, written: str) -> None:
        written = LONE_RETURN.sub("\n", written)
        self.written = written
        markdown = Markdown.of_note(written)
        self._fences = markdown.fenced_code
        self._comments = markdown.comments
        header = (0, frontmatter.body_start(written))
        self._prose = _blanked(written, [header, *self._fences, *self._comments])
        self.passages = [Passage(text=found[0], start=found.start()) for found in _PASSAGE.finditer(self._prose)]

    def mentions(self) -> Iterator[Mention]:
        """Yield what the file names as if it were there. In another language, any of it may be an example."""
        letters = [letter for letter in unicodedata.normalize("NFC", self._prose) if letter.isalpha()]
        is_english = sum(not letter.isascii() for letter in letters) <= _MOST_FOREIGN_LETTERS * len(letters)
        for mention in self._mentions():
            is_judged_by_its_words = mention.kind not in ("link", "import")
            yield replace(mention, is_example=True) if is_judged_by_its_words and not is_english else mention

    def _mentions(self) -> Iterator[Mention]:
        heading = ""
        lead_in = ""
        for passage in self.passages:
            if passage.text.startswith("#"):
                heading = passage.text
            is_item = re.match(rf"\s*(?:{_MARKER}|\|)", passage.text)
            if not is_item:
                lead_in = ""
            yield from _in_passage(passage, heading, lead_in)
            if passage.text.rstrip("*\r ").endswith(":"):
                lead_in = _SENTENCE_END.split(passage.text)[-1]
        for found in files.imports(self._prose):
            yield Mention(kind="import", text=found["path"], start=found.start("path"))
        for start, end in self._fences:
            yield from self._in_fence(start, end)

    def is_silenced(self, at: int, code: str) -> bool:
        """Whether a comment silences a finding: on its line, or alone above its line or its block of code."""
        return any(first <= at < last for first, last in self._silenced[code])

    @cached_property
    def _silenced(self) -> dict[str, list[tuple[int, int]]]:
        """The spans in which each code is silenced."""
        spans: dict[str, list[tuple[int, int]]] = {code: [] for code in CODES}
        for start, end in self._comments:
            if silencer := _SILENCER.fullmatch(self.written, start, end):
                named = [code for code in CODES if code in silencer["codes"]]
                for code in named or CODES:
                    spans[code].append(self._reach_of(start, end))
        return spans

    def _reach_of(self, start: int, end: int) -> tuple[int, int]:
        """Return the span that a comment silences: its line, or if it stands alone the next line or block of code."""
        line_start = self.written.rfind("\n", 0, start) + 1
        rest, _, below = self.written[end:].partition("\n")
        if self.written[line_start:start].strip() or rest.strip():
            return line_start, end + len(rest)
        following = below.lstrip()
        next_start = len(self.written) - len(following)
        next_line_end = next_start + len(following.partition("\n")[0])
        fence_ends = [last for first, last in self._fences if first <= next_start < last]
        return next_start, max(fence_ends, default=next_line_end)

    def _in_fence(self, start: int, end: int) -> Iterator[Mention]:
        """Yield a block of code as one mention, if it is for a shell."""
        opening, _, script = self.written[start:end].partition("\n")
        if opening.strip("`~ \t\r").lower() in _SHELLS:
            lead_in = self._prose[max(start - _NEARBY_CHARS, 0) : start].rstrip().rpartition("\n")[2]
            is_example = bool(_EXAMPLE.search(lead_in))
            script = script.rstrip().rstrip("`~")
            yield Mention(kind="shell", text=script, start=start + len(opening) + 1, is_example=is_example)


def _in_passage(passage: Passage, heading: str, lead_in: str) -> Iterator[Mention]:
    """Yield a passage's mentions, but for those whose sentence allows that the thing is not there."""
    written = passage.text
    words = _MENTION.sub(lambda found: "_" * len(found[0]), written)
    lead_words = _MENTION.sub("_", lead_in)
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(words)), len(words)]
    for found in _MENTION.finditer(written):
        place = bisect.bisect(ends, found.start())
        first = max(ends[place - 1], found.start() - _NEARBY_CHARS)
        last = min(ends[place], found.end() + _NEARBY_CHARS)
        sentence = f"{lead_words} {words[first:last]}"
        if found["link"]:
            yield Mention(kind="link", text=found["link"], start=passage.start + found.start("link"))
            continue
        is_a_links_label = written.startswith("](", found.end())
        if is_a_links_label or _MAY_BE_ABSENT.search(sentence):
            continue
        kind: Literal["code", "word"] = "code" if found["code"] else "word"
        may_be_elsewhere = "://" in written[first:last]
        is_example = bool(may_be_elsewhere or _EXAMPLE.search(f"{heading} {sentence}") or _MAY_BE_NEW.search(sentence))
        yield Mention(kind=kind, text=found[kind], start=passage.start + found.start(kind), is_example=is_example)


def _blanked(written: str, spans: list[tuple[int, int]]) -> str:
    """Return a text with spaces in place of these spans, so that every offset and line stays."""
    characters = list(written)
    for start, end in spans:
        characters[start:end] = re.sub(r"[^\n]", " ", written[start:end])
    return "".join(characters)
