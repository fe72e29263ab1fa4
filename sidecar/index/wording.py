"""What can be told about a text without a model."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, product

from sidecar.index.terms import terms
from sidecar.index.vocabulary import Weights, substance
from sidecar.notes.markdown import Markdown
from sidecar.notes.note import Note
from sidecar.text import essence, fold

UNVERIFIED = re.compile(r"\bTODO\b\W{0,6}verify\b", re.IGNORECASE)
PLACEHOLDER = re.compile(
    r"\b(?:TBD|TBC|TBA|FIXME|XXX)\b|\?{3}|(?i:\btodo\b(?! (?:list|app|item))"
    r"|\bto be (?:determined|confirmed|decided|verified)\b"
    r"|[\[<(](?:insert|placeholder|fill in|needs verif|citation needed))"
)

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_NEGATION = re.compile(
    r"\b(?:not|no|never|none|nobody|nothing|neither|nor|without|cannot|avoid|dont|nicht|kein\w*|pas|non)\b"
    r"|n['’]t\b|[不没無无别勿]",
    re.IGNORECASE,
)
_AGAINST = re.compile(rf"{_NEGATION.pattern}|\b(?:disabled?|forbid(?:den)?|skip|stop|off|false)\b", re.IGNORECASE)
_FOR = re.compile(r"\b(?:always|must|should|do|enabled?|allow(?:ed)?|on|true)\b|\bdon(?=\W)")
_MOST_SENTENCES = 60
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b")
_TEMPLATE_PATH = re.compile(r"(?i)(?<![a-z])templat(?:es?|er)(?![a-z])[^/]*/|(?<![a-z])template\.\w+$")
_BLANK = re.compile(r"(?<![`$])\{\{[^{}\n]{1,60}\}\}(?!`)|<%[^\n]{1,200}%>")
_SKELETON_LINE = re.compile(r"#.*|[\W\d]*|[^:]{1,40}:\W*")
_BLOCK_START = re.compile(r"\n(?=[ \t]{0,20}(?:\n|[-*+|>#] |#|\d+[.)] ))")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b\w\.)\s+|(?<=[。？！])")
_TOOL_ERROR = re.compile(
    r"""traceback\ \(most | ^\W*(?:[\w.]*(?:error|exception)|fatal|panic|npm\ err!?)\b[:!\[ ]
    | (?-i:\bE(?:NO|ACC|PERM|CONN|ADDR|TIMED|PIPE)[A-Z]*\b)
    | \bfailed\ ?(?:[:(]|with\b) | ^\W*sidecar\ \w.{0,200}?\b(?:failed|not\ found|error|refused)\b
    | \b(?:not_found|invalid_ref)\b | there\ is\ no\ note
    | (?:could\ not|couldn't|unable\ to|failed\ to)\ (?:load|show|read|open|fetch)
    | command\ (?:not\ found|failed) | exit(?:ed\ with)?(?:\ non-zero)?\ (?:code|status) | no\ such\ file
    | permission\ denied | timed\ out | connection\ refused | segmentation\ fault | "(?:error|ok)":""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_ABOUT_THE_NOTE = re.compile(
    r"(?i)\b(?:(?<!load )(?<!show )(?<!read )(?<!open )th(?:e|is) note"
    r"|says|should|instead|wrong|outdated|out of date|stale|no longer|is now"
    r"|renamed|moved)\b"
)


def runs(text: str, length: int) -> set[int]:
    """The distinct runs of `length` words, hashed."""
    words = _WORD.findall(fold(text))
    return set(map(hash, zip(*(words[start:] for start in range(length)), strict=False)))


def statements(body: str) -> frozenset[tuple[bool, str]]:
    """A note's sentences and code blocks, each with whether it stands under a "don't".

    A line break inside a paragraph ends no sentence, or "Never\\nrestart it" would hold "restart it".
    """
    return frozenset((is_negated, statement) for is_negated, _, statement in _statements(body))


def is_template(note: Note) -> bool:
    """Whether it is a form to fill in: by its place, by its blanks, or by having only headings and empty items."""
    if _TEMPLATE_PATH.search(note.path) or _BLANK.search("".join(_prose_and_code(note.prose)[::2])):
        return True
    return bool(note.body) and all(map(_SKELETON_LINE.fullmatch, note.body.split("\n")))


def keeps_headings(part: str, whole: str) -> bool:
    """Whether `whole` has each statement of `part` under the same headings. Staging is not production."""
    ours, theirs = ({(each, said) for _, above, said in _statements(body) for each in above} for body in (part, whole))
    return ours <= theirs


def differ_in_fact(first: str, second: str) -> bool:
    """Whether a negation or a number sets two texts apart, however alike they read."""
    negations = len(_NEGATION.findall(first)) != len(_NEGATION.findall(second))
    return negations or numbers(first) != numbers(second)


def opposed(ours: str, theirs: str, weights: Weights) -> str | None:
    """Their sentence that is about the same as one of ours, and is set against it by its wording or a number."""

    def sentences(body: str) -> list[tuple[str, bool, set[str]]]:
        """Each with whether it forbids, and what it is about."""
        found = []
        for is_negated, _, said in islice(_statements(body), _MOST_SENTENCES):
            about = substance(terms(_NUMBER.sub(" ", _AGAINST.sub(" ", _FOR.sub(" ", said.lower())))), weights)
            found.append((said, (is_negated + len(_AGAINST.findall(said))) % 2 == 1, about))
        return found

    for (said, forbids, about), (other, other_forbids, other_about) in product(sentences(ours), sentences(theirs)):
        shared = len(about & other_about)
        if shared and 4 * shared >= 3 * min(len(about), len(other_about)) and 3 * shared >= len(about | other_about):
            has_other_numbers = numbers(said) and numbers(other) and not {*numbers(said)} <= {*numbers(other)}
            is_swapped = _preference(said) and _preference(said) == _preference(other)[::-1]
            if forbids != other_forbids or has_other_numbers or is_swapped:
                return other
    return None


def _preference(sentence: str) -> tuple[str, ...]:
    """The two things in "use pnpm, not npm"."""
    found = re.search(
        r"([\w.-]+)\W* (?:and )?(?:not|never|instead of|rather than|over) \W*([\w.-]*\w)", sentence.lower()
    )
    return found.groups() if found else ()


def adds_a_fact(part: str, whole: str) -> bool:
    """Whether `part` has a number or a negation that `whole` lacks, or is `whole` but for one."""
    if not {*numbers(part)} <= {*numbers(whole)} or len(_NEGATION.findall(part)) > len(_NEGATION.findall(whole)):
        return True
    return differ_in_fact(part, whole) and len(statements(whole)) <= len(statements(part))


def numbers(text: str) -> list[str]:
    return _NUMBER.findall(text.lower())


def is_tool_error(reason: str) -> bool:
    """Feedback that only pastes a failure says nothing about the note."""
    afterthought = reason.rpartition("; ")[2] if "\n" not in reason else reason
    is_remark = len(afterthought.split()) > 3 and not _TOOL_ERROR.search(afterthought)
    return bool(_TOOL_ERROR.search(reason)) and not (is_remark or _ABOUT_THE_NOTE.search(reason))


def _statements(body: str) -> Iterator[tuple[bool, tuple[str, ...], str]]:
    """Each with whether it is negated from above, and with the headings above it."""
    above: tuple[str, ...] = ()
    under_heading = under_lead = False
    for number, part in enumerate(_prose_and_code(body)):
        if number % 2:
            yield under_heading or under_lead, above, part
            continue
        for block in _BLOCK_START.split(part):
            block = block.strip()
            if block.startswith("#"):
                heading, _, block = block.partition("\n")
                above = tuple(each for each in above if _level(each) < _level(heading))
                yield False, above, essence(heading)
                above += (essence(heading),)
                under_heading, under_lead = bool(_NEGATION.search(heading)), False
            for sentence in filter(None, _SENTENCE_END.split(essence(block))):
                yield under_heading or under_lead, above, sentence.rstrip(".。")
                if sentence.rstrip("*").endswith(":"):
                    under_lead = bool(_NEGATION.search(sentence))


def _level(heading: str) -> int:
    return min(len(heading) - len(heading.lstrip("#")), 6)


def _prose_and_code(body: str) -> list[str]:
    """The two in turn, starting with prose."""
    cuts = [0, *(edge for span in Markdown(body).fenced_code for edge in span), len(body)]
    return [body[start:end].rstrip("\n") for start, end in pairwise(cuts)]
