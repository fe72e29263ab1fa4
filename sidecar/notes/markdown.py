"""The structure of a note's body: its headings, sections, code blocks and links. This is the one Markdown parser.

markdown-it decides what is code, a comment or maths. It takes about a millisecond a note, so each part of a
`Markdown` is parsed only when it is asked for, and not at all where a quick look at the text gives the answer.
"""

import bisect
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from sidecar.notes import frontmatter
from sidecar.record import Record
from sidecar.text import fold

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

Span = tuple[int, int]

_LONGEST_HEADING = 200
_PLAIN_FIRST_HEADING = re.compile(r"(#{1,6}) +([^#\s](?:[^#\n]*[^#\s])?) *(?:\n|\Z)")
_MAY_HAVE_HEADING = re.compile(r"^ {0,3}(?:#|=+[ \t]*$|-+[ \t]*$)", re.MULTILINE)
_WIKI_LINK = re.compile(r"\[\[(?P<target>[^\[\]|\s][^\[\]|\n]{0,300}?)\\?(?:\|[^\[\]\n]{0,300})?\]\](?!\()")
_COMMENT_OPENING = re.compile(r"<!--|(?<!\S)%%|\{/\*")
_COMMENT_CLOSINGS = {"<!--": "-->", "%%": "%%", "{/*": "*/}"}
_PROPERTIES = re.compile(r"(?:[a-z][\w-]{0,40}: ?[^\n]{0,400}\n?){1,4}+")
_WIKI_MACROS = ("_TOC_", "_TOSP_", "TOC", "toc")
"""Wikis replace these with a table of contents."""
_FILE_TARGET = re.compile(r"[^:#]{1,300}\.(?i:md[cx]?|markdown)(?:#.{0,200})?")
_ANY_FILE_TARGET = re.compile(r"[^:#?]{1,300}(?:#.{0,200})?")
_OTHER_ANCHOR = re.compile(r"""\b(?:id|name)=["']?([\w-]+)|\{#([\w-]+)""")
_FULL_REF = re.compile(r"(?<![\w:/.@-])\w[\w.-]{0,60}//\w[\w./#-]{0,300}(?<![.-])")


MAX_SECTION_CHARS = 2_000
"""A note up to this size stays whole. Three such sections about fill the default budget."""


class Heading(Record):
    level: int
    text: str
    start: int


class Link(Record):
    """A place where a note names another. `start` and `end` enclose the target."""

    kind: Literal["wiki", "file", "ref", "key"]
    """A `ref` stands in prose, where `a//b` is one only if `a` is a bundle. A `key` stands in the frontmatter."""
    target: str
    start: int
    end: int
    is_label: bool = False
    """It is the `[text]` of a reference link. The definition, which holds the target, is a link of its own."""


class Markdown:
    """The Markdown in `text` from `start` on. Every position is an offset into the whole of `text`.

    With `any_file`, images and links to files that are not Markdown count as links too.
    """

    def __init__(self, text: str, start: int = 0, *, any_file: bool = False) -> None:
        self.text, self._start = text, start
        self._file_target = _ANY_FILE_TARGET if any_file else _FILE_TARGET
        self._definitions: dict[str, Any] = {}

    @classmethod
    def of_note(cls, content: str) -> "Markdown":
        """All that follows a file's frontmatter."""
        return cls(content, frontmatter.body_start(content))

    @cached_property
    def headings(self) -> list[Heading]:
        """Those of the note itself, and not of a quotation or a list item."""
        if not _MAY_HAVE_HEADING.search(self.text, self._start):
            return []
        return [
            Heading(int(token.tag[1]), " ".join(inline.content.split())[:_LONGEST_HEADING], self._span(token)[0])
            for token, inline in zip(self._blocks, self._blocks[1:], strict=False)
            if token.type == "heading_open" and token.level == 0 and inline.content
        ]

    @property
    def first_heading(self) -> Heading | None:
        """A plain heading on the very first line cannot be inside anything, so most notes need no parse for a title."""
        if plain := _PLAIN_FIRST_HEADING.match(self.text, self._start):
            return Heading(len(plain[1]), " ".join(plain[2].split())[:_LONGEST_HEADING], self._start)
        return next(iter(self.headings), None)

    @property
    def fenced_code(self) -> list[Span]:
        """Each block with its fences."""
        has_fence = "```" in self.text or "~~~" in self.text
        return [self._span(token) for token in self._blocks if token.type == "fence"] if has_fence else []

    @cached_property
    def links(self) -> list[Link]:
        """Wiki links, links to Markdown files, and full refs, in order."""
        if not may_have_links(self.text):
            return []
        inlines = (token for token in self._blocks if token.type == "inline" and may_have_links(token.content))
        found = [link for token in inlines for link in self._links_in(token)]
        for definition in self._definitions.get("references", {}).values():
            first, last = (self._line_starts[line] for line in definition["map"])
            if self._file_target.fullmatch(target := definition["href"]):
                span = self._find(target, self.text.find("]:", first), last)
                found.append(Link("file", target, *span or (first, last)))
        hidden = self.comments if "%%" in self.text else []
        shown = (link for link in found if not any(start <= link.start < end for start, end in hidden))
        return sorted(shown, key=lambda link: link.start)

    @cached_property
    def comments(self) -> list[Span]:
        """HTML's, Obsidian's and MDX's, outside code. One that is never closed is text."""
        found: list[Span] = []
        at, unclosed = self._start, set[str]()
        while opening := _COMMENT_OPENING.search(self.text, at):
            closing, at = _COMMENT_CLOSINGS[opening[0]], opening.end()
            if closing not in unclosed and not self._is_code(opening.start()):
                if (end := self.text.find(closing, at)) < 0:
                    unclosed.add(closing)
                else:
                    found.append((opening.start(), at := end + len(closing)))
        return found

    def _is_code(self, at: int) -> bool:
        before = bisect.bisect(self._code, (at, len(self.text)))
        return before > 0 and at < self._code[before - 1][1]

    @cached_property
    def _code(self) -> list[Span]:
        """Blocks and spans, in order."""
        found = []
        for block in self._blocks:
            if block.type in ("fence", "code_block", "math_block"):
                found.append(self._span(block))
            elif block.type == "inline" and "`" in block.content and _COMMENT_OPENING.search(block.content):
                at, end = self._span(block)
                for token in _parser().inline.parse(block.content, _parser(), self._definitions, []):
                    if span := self._find(token.content, at, end):
                        at = span[1]
                        found += [span] if token.type == "code_inline" else []
        return found

    def _links_in(self, paragraph: "Token") -> Iterator[Link]:
        """markdown-it gives an inline token no position, so each is looked for from where the one before it ended."""
        at, end = self._span(paragraph)
        opened, opened_at = None, at
        for token in _parser().inline.parse(paragraph.content, _parser(), self._definitions, []):
            if token.type == "link_open":
                opened, opened_at = token, self.text.find("[", at, end)
            elif token.type == "link_close" and opened:
                target, is_label = str(opened.attrs["href"]), "label" in opened.meta
                span = None if is_label else self._find(target, at, end)
                if self._file_target.fullmatch(target):
                    yield Link("file", target, *span or (max(opened_at, 0), at), is_label)
                opened, at = None, span[1] if span else at
            elif token.type == "image" and (
                span := self._find(str(token.attrs["src"]), self._after_text(at, end), end)
            ):
                at = span[1]
                if self._file_target.fullmatch(source := str(token.attrs["src"])):
                    yield Link("file", source, *span)
            elif span := self._find(token.content, at, end):
                at = span[1]
                if token.type == "wiki_link":
                    yield Link("wiki", token.content.strip(), *span)
                elif token.type == "text" and "//" in token.content:
                    yield from (Link("ref", each[0], *each.span()) for each in _FULL_REF.finditer(self.text, *span))

    def _after_text(self, at: int, end: int) -> int:
        """Where the next inline target may begin, or `end` if there is none."""
        return found if (found := self.text.find("](", at, end)) >= 0 else end

    def place_of(self, fragment: str) -> int | None:
        """Where a link's `#fragment` leads, as on GitHub or in Obsidian. A block or a line counts as the top."""
        last = fragment.rpartition("#")[2]
        if re.fullmatch(r"|top|\^.*|L\d+(?:-L\d+)?", last):
            return 0
        wanted = {_letters(last), _letters(re.sub(r"-\d+$", "", last))}  # a repeated heading is numbered
        for token, inline in pairwise(self._blocks):
            if token.type == "heading_open" and wanted & {_letters(inline.content), _letters(plain(inline.content))}:
                return self._span(token)[0]
        return next((each.start() for each in _OTHER_ANCHOR.finditer(self.text) if last in each.groups()), None)

    @cached_property
    def _blocks(self) -> list["Token"]:
        """The text within each block is left unparsed."""
        tokens: list[Token] = []
        source = re.sub(r"\r\n?", "\n", self.text[self._start :].removeprefix("\ufeff"))
        _parser().block.parse(source, _parser(), self._definitions, tokens)
        return tokens

    @cached_property
    def _line_starts(self) -> list[int]:
        ends = re.compile(r"\r\n?|\n").finditer(self.text, self._start)
        return [self._start, *(each.end() for each in ends), len(self.text), len(self.text)]

    def _span(self, block: "Token") -> Span:
        first, last = block.map or (0, 0)
        return self._line_starts[first], self._line_starts[last]

    def _find(self, wanted: str, start: int, end: int) -> Span | None:
        at = self.text.find(wanted, start, end) if wanted else -1
        return (at, at + len(wanted)) if at >= 0 else None


def without_comments(text: str) -> str:
    if not ("<!--" in text or "%%" in text or "{/*" in text) or not (comments := Markdown(text).comments):
        return text
    cuts = [0, *(edge for span in comments for edge in span), len(text)]
    kept = "\0".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return re.sub(r"(?m)^[ \t]*+\x00[ \t\x00]*+\n|\x00", "", kept)  # a comment on a line of its own takes the line


def plain(text: str) -> str:
    """The words without their markup, and each block on a line of its own."""

    def words(token: "Token") -> str:
        if token.children is not None:
            return "".join(map(words, token.children))
        return " " if token.type.endswith("break") else "" if token.type.startswith("html") else token.content

    return "\n".join(filter(None, (words(token).strip() for token in _parser().parse(without_comments(text)))))


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def may_have_links(text: str) -> bool:
    return "[" in text or "//" in text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            """A target stays as it was written, so that it can be found in the text."""
            return url

    parser = Parser("commonmark", {"store_labels": True})
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    return parser


def _wiki_link(state: "StateInline", silent: bool) -> bool:
    """An inline rule for markdown-it."""
    if not (found := _WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("wiki_macro" if found["target"] in _WIKI_MACROS else "wiki_link", "", 0).content = found["target"]
    state.pos = found.end()
    return True


class Section(Record):
    heading: str
    """Empty for a whole note, and for what stands above a long note's first heading."""
    text: str


def split_sections(markdown: Markdown) -> list[Section]:
    body = markdown.text
    if len(body) <= MAX_SECTION_CHARS:
        return [Section("", body)]
    marks = [Heading(0, "", 0), *markdown.headings, Heading(0, "", len(body))]
    sections: list[Section] = []
    start = 0
    for heading, following in pairwise(marks):
        own = body[heading.start : following.start].strip()
        if following.level and (not own or ("\n" not in own if heading.level else _PROPERTIES.fullmatch(own))):
            continue  # a heading with nothing under it introduces the next one, and so do the note's properties
        sections += [Section(heading.text, piece) for piece in _pieces(body[start : following.start])]
        start = following.start
    return sections


def section_under(body: str, wanted: str) -> Section | None:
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
    while (left := len(text) - start) > MAX_SECTION_CHARS:
        limit = start + min(MAX_SECTION_CHARS, left // 2 + MAX_SECTION_CHARS // 4)
        breaks = (text.rfind(mark, start + MAX_SECTION_CHARS // 4, limit) for mark in ("\n\n", "\n", ". ", "。", " "))
        end = next((at + 1 for at in breaks if at > 0), limit)
        yield text[start:end].strip("\n")
        start = end
    yield text[start:].strip("\n")
