"""What a person plainly states as lasting, found by its wording alone. It prefers silence, and reads only English."""

import re
from collections.abc import Iterator
from itertools import groupby

from sidecar.record import Record

_MOST_CHARS = 3_000
"""What comes later in a prompt is mostly pasted."""
_LONGEST = 400
_PASTED = re.compile(r"(?ms)^[ \t]*```.*?(?:^[ \t]*```|\Z)|^(?:[>#|]| {4}|\t)[^\n]*|^-{3,}$.*|<(\w[\w-]*)>.*?</\1>")
_SENTENCE = re.compile(r"\S.*?(?:(?<!\be\.g)(?<!\bi\.e)(?<!\.)[.?!]+(?=\s|$)(?<!\.\.)|$)", re.MULTILINE)
_FILLER = r"no(?=[,.!])|nope|ok|okay|yes|also|and|but|so|please|actually|again|wait|hey|btw|just|important|note"
_LEAD = rf"[-*\d.)\s]*+(?:(?:{_FILLER})\b[\s,.:;!]++)*"
_OPENING = rf"(?:^|[,;:] |\.\.\.| - ){_LEAD}"
_ONWARD = r"from now on|from here on(?: out)?|going forward|in future|(?:for )?next time|as a rule|for future reference"
_IMPERATIVE = r"(?!mind\b|\w+[^e]ed\b|\w+[^su]s\b|(?:been|seen|got|get|came|had|heard|thought|saw|said|the|end)\b)\S"
_HERE = r"\b(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|team)\b"
_NOT = r"(?:don['’]?t|do not)"
_LASTING = (
    rf"{_OPENING}(?:always|never|{_NOT} ever) {_IMPERATIVE}",
    rf"\b(?:should|must|to|please|we|sure you) (?:always|never) {_IMPERATIVE}",
    rf"^{_LEAD}{_HERE}.*\b(?:always|never|we)\b|\b(?:always|never|we (?:only )?use|{_NOT})\b.*{_HERE}",
    rf"{_OPENING}(?:{_ONWARD}|in the future,)|\b(?:from now on|going forward|in all cases|no matter what)\b",
    rf"{_OPENING}(?:remember(?: that| to|[:,])|(?:our|the) (?:convention|rule|policy) is)",
    rf"{_OPENING}(?:we (?:only |{_NOT} )?(?:use|prefer)|I prefer)\b.*(?:\bhere\b|, not |instead of|\bover\b)",
    r"\bavoid\b.*\b(?:as much as|whenever|where) possible",
    r"\b(?:must|should) (?:be|have|use|go)\b[^,]{3,60}, not \S",
    r"\b(?:make|add|write|create) a rule (?:that|to|saying)\b.{20}",
    r"\b(?:all|every) (?:\w+ ){1,2}(?:must|should)\b|\bwe must (?:not )?use\b",
    rf"{_OPENING}(?:use|run|prefer|we (?:want|need) to) (?!.*\b(?:this|that|these|it|here)\b).{{2,60}}, not \S",
    r"\b(?:I(?:['’]ve)? (?:already |just )?told you|I keep telling you|how many times)\b.{15}",
)
_CORRECTING = (
    rf"{_OPENING}(?:{_NOT} (?!worry|know|think|like|see|care|bother|do (?:that|it|any))|stop \w+ing )",
    rf"{_OPENING}no \w+s (?:for|in) ",
    r"\b(?:use|using|run|with|prefer)\b.{2,60}(?:, not | instead of | rather than )",
)
_IS_LASTING, _IS_CORRECTING = (re.compile("|".join(each), re.IGNORECASE) for each in (_LASTING, _CORRECTING))
_WORTH_A_LOOK = re.compile(
    r"always|never|not|n['’]?t |now on|here|forward|future|next time|rule|cases|no |remember|convention|policy|prefer"
    r"|instead|rather|avoid|stop|this |our |must|should|told|telling|many times"
)
_POINTS_BACK = re.compile(
    rf"(?i){_LEAD}(?:remember|keep) (?:that|this|it)(?: in mind)?(?: (?:{_ONWARD}))?(?:,? please)?\W*$"
)
_PASSING = re.compile(
    r"(?i)\?\W*$|\b(?:for now|this time|this once|today|yet|for this (?:one|task|pr|change))\b"
    r"|^\W*(?:if|why|what|how) (?!you|many times)"
    r"|\b(?:do|happen) (?:this|that|it) again\b|\b(?:error|warning|hint)\b:|\w\(\w*\) ?[{;]"
)
_ONLY_TALK = re.compile(rf"(?i)^{_LEAD}(?:(?:{_ONWARD}|remember(?: that| to)?)\b[\s,:]*+{_LEAD})?")


class Statement(Record):
    quote: str
    rule: str
    """The quote without what ties it to its conversation."""
    is_plain: bool
    """False for a correction that may have been meant for that moment, and counts only if it is repeated."""


def statements(prompt: str) -> Iterator[Statement]:
    """Neighbouring sentences that both instruct are one statement."""
    own = prompt[:_MOST_CHARS]
    if not _WORTH_A_LOOK.search(own.lower()):
        return
    own = _PASTED.sub(lambda found: "\n" * len(found[0]), own)
    for paragraph in re.finditer(r"\S(?:.|\n(?![\n*-]|\d+[.)]))*", own):
        sentences = list(_SENTENCE.finditer(own, *paragraph.span()))
        kinds = [_kind(each[0]) for each in sentences]
        for at in range(1, len(kinds)):
            if _POINTS_BACK.match(sentences[at][0]):
                kinds[at - 1 : at + 1] = "" if _PASSING.search(sentences[at - 1][0]) else "plain", ""
        for instructs, run in groupby(zip(sentences, kinds, strict=True), lambda each: bool(each[1])):
            said = list(run)
            rule = " ".join(_as_rule(each[0]) for each, _ in said)
            if instructs and len(rule) <= _LONGEST and len(rule.split()) > 2:
                quote = prompt[said[0][0].start() : said[-1][0].end()]
                yield Statement(quote, rule, any(kind == "plain" for _, kind in said))


def looks_like_a_correction(prompt: str) -> bool:
    return any(each.is_plain or _IS_CORRECTING.match(each.quote) for each in statements(prompt))


def _kind(sentence: str) -> str:
    if (
        len(sentence) > _LONGEST
        or not (_WORTH_A_LOOK.search(sentence.lower()))
        or _PASSING.search(sentence)
        or _POINTS_BACK.match(sentence)
    ):
        return ""
    unquoted = re.sub(r'"[^"]*"|“[^”]*”', "X", sentence)
    return "plain" if _IS_LASTING.search(unquoted) else "correction" if _IS_CORRECTING.search(unquoted) else ""


def _as_rule(sentence: str) -> str:
    rule = re.sub(rf"(?i),? (?:{_ONWARD})\W*$", "", _ONLY_TALK.sub("", sentence)).strip()
    return rule[:1].upper() + rule[1:] + ("" if rule.endswith((".", "!")) else ".")
