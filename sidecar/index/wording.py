"""What can be told about a text without a model."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sidecar.notes.markdown import Markdown
from sidecar.notes.note import Note
from sidecar.text import essence, fold

_MARK_START = r"(?<![^\W_])(?<![^\W_]_)"
_MARK_END = r"(?!_*[^\W_])"
"""Like word boundaries, but `_TODO_` is a word in emphasis, and `TODO_LIMIT` is another word."""
UNVERIFIED = re.compile(rf"{_MARK_START}to[-‐‑–_ ]?do[\W_]{{1,6}}verify{_MARK_END}", re.IGNORECASE)
PLACEHOLDER = re.compile(
    rf"""{_MARK_START} (?: TBD | TBC | TBA | FIXME | XXX | TO\ DO
        | (?i: to[-‐‑–_]?do (?![ -](?:list|app|item)) | to\ be\ (?:determined|confirmed|decided|verified) )
    ) {_MARK_END}
    | {_MARK_START} (?i: (?<!\w\ ) to\ do [*_`]* \ ? [-:–—] | to\ do [*_`]* : [\W_]{{0,4}} verify )  # not "what to do:"
    | \?{{3}}
    | (?i: [\[<(] (?:insert|placeholder|fill\ in|needs\ verif|citation\ needed) )""",
    re.VERBOSE,
)

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nobody|nothing|neither|nor|without|cannot|avoid|dont|nicht|kein\w*|pas|non)\b"
    r"|n['’]t\b|[不没無无别勿]",
    re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"\A(?:[-*+]|\d+[.)]) ")
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b")
_TEMPLATE_PATH = re.compile(r"(?i)(?<![a-z])templat(?:es?|er)(?![a-z])[^/]*/|(?<![a-z])template\.\w+$")
_BLANK = re.compile(r"(?<![`$])\{\{[^{}\n]{1,60}\}\}(?!`)|<%[^\n]{1,200}%>")
_SKELETON_LINE = re.compile(r"#.*|[\W\d]*|[^:]{1,40}:\W*")
_BLOCK_START = re.compile(r"\n(?=[ \t]{0,20}(?:\n|[-*+|>#] |#|\d+[.)] ))")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b\w\.)\s+|(?<=[。？！])")


class _Statement(NamedTuple):
    """A sentence, a heading or a block of code."""

    text: str
    headings: tuple[str, ...]
    """The headings that it stands under."""
    is_negated: bool
    """Whether it stands under a heading or a lead-in such as "Don't:"."""


def runs(text: str, length: int) -> set[int]:
    """Return the hash of each distinct run of `length` words."""
    words = _WORD.findall(fold(text))
    return set(map(hash, zip(*(words[start:] for start in range(length)), strict=False)))


def statements(body: str) -> frozenset[tuple[bool, str]]:
    """Return a note's sentences and code blocks, each after whether it stands under a "don't".

    A line break inside a paragraph ends no sentence, or "Never\\nrestart it" would hold "restart it".
    """
    return frozenset((statement.is_negated, statement.text) for statement in _statements(body))


def plain_form(text: str) -> str:
    """Return what identical texts share: all but letter case, spacing and final punctuation."""
    return " ".join(fold(text).split()).rstrip(".!。 ")


def holds(whole: str, part: str) -> bool:
    """Whether each sentence of `part` stands in `whole` with identical text, be it in a list or in a paragraph."""
    wanted = _plain_statements(part)
    return bool(wanted) and wanted <= _plain_statements(whole)


def _plain_statements(body: str) -> set[tuple[bool, str]]:
    return {(is_negated, plain_form(_LIST_MARKER.sub("", text))) for is_negated, text in statements(body)}


def is_template(note: Note) -> bool:
    """Whether a note is a form to fill in: by its place, by its blanks, or by having only headings and empty items."""
    if _TEMPLATE_PATH.search(note.path):
        return True
    prose = "".join(_prose_and_code(note.prose)[::2])
    if _BLANK.search(prose):
        return True
    return bool(note.body) and all(map(_SKELETON_LINE.fullmatch, note.body.split("\n")))


def keeps_headings(part: str, whole: str) -> bool:
    """Whether `whole` has each statement of `part` under the same headings.

    A step under "Staging" says something else under "Production".
    """
    return _under_headings(part) <= _under_headings(whole)


def _under_headings(body: str) -> set[tuple[str, str]]:
    """Return each pair of a heading and a statement under it."""
    return {(heading, statement.text) for statement in _statements(body) for heading in statement.headings}


def differ_in_fact(first: str, second: str) -> bool:
    """Whether a negation or a number sets two texts apart, however alike they read."""
    negations = len(_NEGATION.findall(first)) != len(_NEGATION.findall(second))
    return negations or numbers(first) != numbers(second)


def adds_a_fact(part: str, whole: str) -> bool:
    """Whether `part` has a number or a negation that `whole` lacks, or differs in one and is no shorter."""
    has_new_number = not set(numbers(part)) <= set(numbers(whole))
    has_more_negations = len(_NEGATION.findall(part)) > len(_NEGATION.findall(whole))
    if has_new_number or has_more_negations:
        return True
    return differ_in_fact(part, whole) and len(statements(whole)) <= len(statements(part))


def numbers(text: str) -> list[str]:
    """Return the numbers in a text, whether in digits or as small words such as "twice"."""
    return _NUMBER.findall(text.lower())


def _statements(body: str) -> Iterator[_Statement]:
    """Yield a text's headings, sentences and blocks of code, in order."""
    headings: tuple[str, ...] = ()
    heading_negates = False
    lead_in_negates = False
    for number, part in enumerate(_prose_and_code(body)):
        is_code = number % 2 == 1
        if is_code:
            yield _Statement(text=part, headings=headings, is_negated=heading_negates or lead_in_negates)
            continue
        for block in _BLOCK_START.split(part):
            prose = block.strip()
            if prose.startswith("#"):
                heading, _, prose = prose.partition("\n")
                headings = tuple(outer for outer in headings if _level(outer) < _level(heading))
                yield _Statement(text=essence(heading), headings=headings, is_negated=False)
                headings += (essence(heading),)
                heading_negates = bool(_NEGATION.search(heading))
                lead_in_negates = False
            for sentence in filter(None, _SENTENCE_END.split(essence(prose))):
                is_negated = heading_negates or lead_in_negates
                yield _Statement(text=sentence.rstrip(".。"), headings=headings, is_negated=is_negated)
                is_lead_in = sentence.rstrip("*").endswith(":")
                if is_lead_in:
                    lead_in_negates = bool(_NEGATION.search(sentence))


def _level(heading: str) -> int:
    return min(len(heading) - len(heading.lstrip("#")), 6)


def _prose_and_code(body: str) -> list[str]:
    """Return a text's stretches of prose and of fenced code in turn, starting with prose."""
    cuts = [0, *(edge for span in Markdown(body).fenced_code for edge in span), len(body)]
    return [body[start:end].rstrip("\n") for start, end in pairwise(cuts)]
