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
from sidecar.patterns import lazy_pattern
from sidecar.record import Record
from sidecar.text import fold

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

Span = tuple[int, int]

_LONGEST_HEADING = 200
_PLAIN_FIRST_HEADING = lazy_pattern(r"(#{1,6}) +([^#\s](?:[^#\n]*[^#\s])?) *(?:\n|\Z)")
_MAY_HAVE_HEADING = lazy_pattern(r"^ {0,3}(?:#|=+[ \t]*$|-+[ \t]*$)", re.MULTILINE)
_WIKI_LINK = lazy_pattern(r"\[\[(?P<target>[^\[\]|\s][^\[\]|\n]{0,300}?)\\?(?:\|[^\[\]\n]{0,300})?\]\](?!\()")
_COMMENT_OPENING = lazy_pattern(r"<!--|(?<!\S)%%|\{/\*")
_COMMENT_CLOSINGS = {"<!--": "-->", "%%": "%%", "{/*": "*/}"}
_PROPERTIES = lazy_pattern(r"(?:[a-z][\w-]{0,40}: ?[^\n]{0,400}\n?){1,4}+")
_WIKI_MACROS = ("_TOC_", "_TOSP_", "TOC", "toc")
"""Wikis replace these with a table of contents."""
_FILE_TARGET = lazy_pattern(r"[^:#]{1,300}\.(?i:md[cx]?|markdown)(?:#.{0,200})?")
_ANY_FILE_TARGET = lazy_pattern(r"[^:#?]{1,300}(?:#.{0,200})?")
_OTHER_ANCHOR = lazy_pattern(r"""\b(?:id|name)=["']?([\w-]+)|\{#([\w-]+)""")
_FULL_REF = lazy_pattern(r"(?<![\w:/.@-])\w[\w.-]{0,60}//\w[\w./#-]{0,300}(?<![.-])")


MAX_SECTION_CHARS = 2_000
"""A note up to this size stays whole. Three such sections about fill the default budget."""


class Heading(Record):
    """A heading, with the offset of its line."""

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
        self.text = text
        self._start = start
        self._file_target = _ANY_FILE_TARGET if any_file else _FILE_TARGET
        self._definitions: dict[str, Any] = {}

    @classmethod
    def of_note(cls, content: str) -> "Markdown":
        """Return the Markdown that follows a file's frontmatter."""
        return cls(content, frontmatter.body_start(content))

    @cached_property
    def headings(self) -> list[Heading]:
        """The headings of the note itself, without those in a quotation or a list item."""
        if not _MAY_HAVE_HEADING.search(self.text, self._start):
            return []
        return [
            Heading(level=int(token.tag[1]), text=_heading_text(inline.content), start=self._span(token)[0])
            for token, inline in pairwise(self._blocks)
            if token.type == "heading_open" and token.level == 0 and inline.content
        ]

    @property
    def first_heading(self) -> Heading | None:
        """The first heading, if there is one.

        A plain heading on the very first line cannot be inside anything, so most notes need no parse for a title.
        """
        if plain := _PLAIN_FIRST_HEADING.match(self.text, self._start):
            return Heading(level=len(plain[1]), text=_heading_text(plain[2]), start=self._start)
        return next(iter(self.headings), None)

    @property
    def fenced_code(self) -> list[Span]:
        """The span of each fenced block of code, with its fences."""
        has_fence = "```" in self.text or "~~~" in self.text
        if not has_fence:
            return []
        return [self._span(token) for token in self._blocks if token.type == "fence"]

    @cached_property
    def links(self) -> list[Link]:
        """The wiki links, links to Markdown files and full refs, in order."""
        if not may_have_links(self.text):
            return []
        inlines = (token for token in self._blocks if token.type == "inline" and may_have_links(token.content))
        found = [link for token in inlines for link in self._links_in(token)]
        for definition in self._definitions.get("references", {}).values():
            first, last = (self._line_starts[line] for line in definition["map"])
            target = definition["href"]
            if self._file_target.fullmatch(target):
                start, end = self._find(target, self.text.find("]:", first), last) or (first, last)
                found.append(Link(kind="file", target=target, start=start, end=end))
        hidden = self.comments if "%%" in self.text else []
        shown = (link for link in found if not any(start <= link.start < end for start, end in hidden))
        return sorted(shown, key=lambda link: link.start)

    @cached_property
    def comments(self) -> list[Span]:
        """The comments of HTML, Obsidian and MDX, outside code. One that is never closed is text."""
        found: list[Span] = []
        missing_closings: set[str] = set()
        at = self._start
        while opening := _COMMENT_OPENING.search(self.text, at):
            closing = _COMMENT_CLOSINGS[opening[0]]
            at = opening.end()
            if closing in missing_closings or self._is_code(opening.start()):
                continue
            closing_at = self.text.find(closing, at)
            if closing_at < 0:
                missing_closings.add(closing)
            else:
                at = closing_at + len(closing)
                found.append((opening.start(), at))
        return found

    def _is_code(self, at: int) -> bool:
        before = bisect.bisect(self._code, (at, len(self.text)))
        return before > 0 and at < self._code[before - 1][1]

    @cached_property
    def _code(self) -> list[Span]:
        """The blocks of code, and the inline code that may hold the opening of a comment, in order."""
        found = []
        for block in self._blocks:
            if block.type in ("fence", "code_block", "math_block"):
                found.append(self._span(block))
            elif block.type == "inline" and "`" in block.content and _COMMENT_OPENING.search(block.content):
                found += self._inline_code_in(block)
        return found

    def _inline_code_in(self, paragraph: "Token") -> Iterator[Span]:
        at, end = self._span(paragraph)
        for token in self._inline_tokens(paragraph):
            if span := self._find(token.content, at, end):
                at = span[1]
                if token.type == "code_inline":
                    yield span

    def _inline_tokens(self, paragraph: "Token") -> list["Token"]:
        return _parser().inline.parse(paragraph.content, _parser(), self._definitions, [])

    def _links_in(self, paragraph: "Token") -> Iterator[Link]:
        """Yield the links in a paragraph.

        markdown-it gives an inline token no position, so each is looked for from where the one before it ended.
        """
        at, end = self._span(paragraph)
        opened = None
        opened_at = at
        for token in self._inline_tokens(paragraph):
            if token.type == "link_open":
                opened = token
                opened_at = max(self.text.find("[", at, end), 0)
            elif token.type == "link_close" and opened:
                target = str(opened.attrs["href"])
                is_label = "label" in opened.meta
                span = None if is_label else self._find(target, at, end)
                yield from self._file_link(target, span or (opened_at, at), is_label)
                opened = None
                if span:
                    at = span[1]
            elif span := self._image_source(token, at, end):
                at = span[1]
                yield from self._file_link(str(token.attrs["src"]), span)
            elif span := self._find(token.content, at, end):
                at = span[1]
                if token.type == "wiki_link":
                    yield Link(kind="wiki", target=token.content.strip(), start=span[0], end=span[1])
                elif token.type == "text" and "//" in token.content:
                    for ref in _FULL_REF.finditer(self.text, *span):
                        yield Link(kind="ref", target=ref[0], start=ref.start(), end=ref.end())

    def _file_link(self, target: str, span: Span, is_label: bool = False) -> Iterator[Link]:
        """Yield the link to `target`, if that is a file of a kind that counts."""
        if self._file_target.fullmatch(target):
            yield Link(kind="file", target=target, start=span[0], end=span[1], is_label=is_label)

    def _image_source(self, token: "Token", at: int, end: int) -> Span | None:
        """Return where an image's source is written, or None if the token is no inline image."""
        if token.type != "image":
            return None
        return self._find(str(token.attrs["src"]), self._after_text(at, end), end)

    def _after_text(self, at: int, end: int) -> int:
        """Return where the next inline target may begin, or `end` if there is none."""
        found = self.text.find("](", at, end)
        return found if found >= 0 else end

    def place_of(self, fragment: str) -> int | None:
        """Return where a link's `#fragment` leads, as on GitHub or in Obsidian. A block or a line counts as the top."""
        last = fragment.rpartition("#")[2]
        if re.fullmatch(r"|top|\^.*|L\d+(?:-L\d+)?", last):
            return 0
        wanted = {_letters(last), _letters(re.sub(r"-\d+$", "", last))}  # a repeated heading is numbered
        for token, inline in pairwise(self._blocks):
            if token.type == "heading_open" and wanted & {_letters(inline.content), _letters(plain(inline.content))}:
                return self._span(token)[0]
        for other_anchor in _OTHER_ANCHOR.finditer(self.text):
            if last in other_anchor.groups():
                return other_anchor.start()
        return None

    @cached_property
    def _blocks(self) -> list["Token"]:
        """The tokens of the blocks. The text within each block is left unparsed."""
        tokens: list[Token] = []
        source = re.sub(r"\r\n?", "\n", self.text[self._start :].removeprefix("\ufeff"))
        _parser().block.parse(source, _parser(), self._definitions, tokens)
        return tokens

    @cached_property
    def _line_starts(self) -> list[int]:
        ends = re.compile(r"\r\n?|\n").finditer(self.text, self._start)
        return [self._start, *(end.end() for end in ends), len(self.text), len(self.text)]

    def _span(self, block: "Token") -> Span:
        first, last = block.map or (0, 0)
        return self._line_starts[first], self._line_starts[last]

    def _find(self, wanted: str, start: int, end: int) -> Span | None:
        at = self.text.find(wanted, start, end) if wanted else -1
        return (at, at + len(wanted)) if at >= 0 else None


def _heading_text(written: str) -> str:
    return " ".join(written.split())[:_LONGEST_HEADING]


def without_comments(text: str) -> str:
    """Return a text without its comments."""
    may_have_comments = "<!--" in text or "%%" in text or "{/*" in text
    if not may_have_comments:
        return text
    comments = Markdown(text).comments
    if not comments:
        return text
    cuts = [0, *(edge for span in comments for edge in span), len(text)]
    kept = "\0".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return re.sub(r"(?m)^[ \t]*+\x00[ \t\x00]*+\n|\x00", "", kept)  # a comment on a line of its own takes the line


def plain(text: str) -> str:
    """Return the words without their markup, with each block on a line of its own."""
    blocks = (_words(token).strip() for token in _parser().parse(without_comments(text)))
    return "\n".join(block for block in blocks if block)


def _words(token: "Token") -> str:
    if token.children is not None:
        return "".join(map(_words, token.children))
    if token.type.endswith("break"):
        return " "
    return "" if token.type.startswith("html") else token.content


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold(heading))


def may_have_links(text: str) -> bool:
    """Return whether a text is worth parsing for links."""
    return "[" in text or "//" in text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = MarkdownIt("commonmark", {"store_labels": True})
    # A target stays as it was written, so that it can be found in the text.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    return parser


def _wiki_link(state: "StateInline", silent: bool) -> bool:
    """Read a wiki link at the parser's position, and return whether there is one. It is a rule for markdown-it."""
    found = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        token_type = "wiki_macro" if found["target"] in _WIKI_MACROS else "wiki_link"
        token = state.push(token_type, "", 0)
        token.content = found["target"]
    state.pos = found.end()
    return True


class Section(Record):
    """A part of a note that is indexed and delivered on its own."""

    heading: str
    """Empty for a whole note, and for what stands above a long note's first heading."""
    text: str


def split_sections(markdown: Markdown) -> list[Section]:
    """Return a short note as one section, and a long one cut at its headings and to `MAX_SECTION_CHARS`."""
    body = markdown.text
    if len(body) <= MAX_SECTION_CHARS:
        return [Section("", body)]
    top = Heading(level=0, text="", start=0)
    bottom = Heading(level=0, text="", start=len(body))
    sections: list[Section] = []
    start = 0
    for heading, following in pairwise([top, *markdown.headings, bottom]):
        own_text = body[heading.start : following.start].strip()
        if following is not bottom and _only_introduces(heading, own_text):
            continue
        sections += [Section(heading.text, piece) for piece in _pieces(body[start : following.start])]
        start = following.start
    return sections


def _only_introduces(heading: Heading, own_text: str) -> bool:
    """Return whether a part belongs with the next one: it is a bare heading, or the properties at a note's top."""
    if heading.level:
        return "\n" not in own_text
    return not own_text or bool(_PROPERTIES.fullmatch(own_text))


def section_under(body: str, wanted: str) -> Section | None:
    """Return all that stands under a heading, which is named by its text or its anchor."""
    headings = Markdown(body).headings
    for number, heading in enumerate(headings):
        if anchor(heading.text) == anchor(wanted):
            ends = (later.start for later in headings[number + 1 :] if later.level <= heading.level)
            end = next(ends, len(body))
            return Section(heading.text, body[heading.start : end].strip())
    return None


def anchor(heading: str) -> str:
    """Return the form of a heading that stands after `#` in a link."""
    return "-".join(re.findall(r"\w+", fold(heading)))


def _pieces(text: str) -> Iterator[str]:
    """Yield a text in pieces of about equal size, each ending at the strongest break near its limit."""
    text = text.strip("\n").rstrip()
    start = 0
    while len(text) - start > MAX_SECTION_CHARS:
        remaining = len(text) - start
        limit = start + min(MAX_SECTION_CHARS, remaining // 2 + MAX_SECTION_CHARS // 4)
        breaks = (text.rfind(mark, start + MAX_SECTION_CHARS // 4, limit) for mark in ("\n\n", "\n", ". ", "。", " "))
        end = next((at + 1 for at in breaks if at > 0), limit)
        yield text[start:end].strip("\n")
        start = end
    yield text[start:].strip("\n")
