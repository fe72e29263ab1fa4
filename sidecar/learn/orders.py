"""The rules: the standing orders in a prompt, known by their wording alone. They prefer silence, and read English."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from sidecar.record import Record

_MOST_CHARS = 3_000
"""What comes later in a prompt is mostly pasted."""
_LONGEST_SENTENCE = 400
_FEWEST_WORDS = 3

_PASTED = re.compile(r"(?ms)^[ \t]*```.*?(?:^[ \t]*```|\Z)|^(?:[>#|]| {4}|\t)[^\n]*|^-{3,}$.*|<(\w[\w-]*)>.*?</\1>")
_ITEM = r"[ \t]*(?:[-*]|\d+[.)]) "
_PARAGRAPH = re.compile(rf"\S(?:.|\n(?!\s*\n|{_ITEM}))*")
_SENTENCE = re.compile(r"\S.*?(?:(?<!\be\.g)(?<!\bi\.e)(?<!\.)[.?!]+(?=\s|$)(?<!\.\.)|$)", re.MULTILINE)
_LIST = re.compile(rf"\s*?(?:\n{_ITEM}.*)+")

_FILLER = r"no(?=[,.!])|nope|ok|okay|yes|also|and|but|so|please|actually|again|btw|important|note|remember(?: to)?"
_LEAD = rf"[-*\d.)\s]*+(?:(?:{_FILLER})\b[\s,.:;!—–-]++)*"
_ONWARD = r"(?:from now on|from here on(?: out)?|going forward)"
_HERE = r"in (?:this|our) (?:repo|repository|project|codebase)"
_NOT = r"(?:don['’]?t|do not)"
_NO_IMPERATIVE = (
    r"(?:\w+[^e]ed|\w+[^su]s|\w{3,}ing|been|seen|got|had|heard|thought|saw|said|knew"
    r"|mind|again|the|an?|I|good|nice|happy|glad|better|best)\b"
)
"""What follows "always" or "never" in a remark, as in "Never seen that" or "Always fails"."""
_ALWAYS_OR_NEVER = rf"(?:always|never|{_NOT} ever) (?!{_NO_IMPERATIVE})\S"
_WORDINGS = (
    rf"(?:{_HERE}[,:]? (?:we )?|you (?:should|must) )?{_ALWAYS_OR_NEVER}",
    rf"{_ONWARD}\b",
    rf"(?:use|run|write|keep|put|{_NOT}) .* {_ONWARD}\W*$",
    r"use [^,]+, never \S",
    rf"(?:we (?:only |{_NOT} )?use|{_NOT} (?:use|run|call)) [^,]+ {_HERE}(?:\W*$|, not )",
)
_ORDER = re.compile(rf"(?i){_LEAD}(?:{'|'.join(_WORDINGS)})")
_FOR_THE_MOMENT = re.compile(r"(?i)\?\W*$|\b(?:for now|this time|this once|today|for this (?:one|task|pr|change))\b")
_POINTS_ELSEWHERE = re.compile(r"(?i)^(?:\S+ ){1,3}(?:it|this|that|these|those|them)\b(?! (?:repo|project|codebase))")
"""As in "Never do that again", which says nothing without its conversation."""
_REMEMBER_THAT = re.compile(rf"(?i)(?:please )?remember (?:that|this) (?:for next time|{_ONWARD})\W*$")
_ONLY_TALK = re.compile(rf"(?i)^{_LEAD}(?:{_ONWARD}\b[\s,:]*+{_LEAD})?")
_CORRECTION = re.compile(
    rf"(?i){_LEAD}(?:(?:don['’]?t|do not) (?!worry|know|think|see|care|bother)|stop \w+ing "
    r"|(?:we )?(?:use|run|prefer)\b.{2,60}(?:, not | instead of | rather than )|I(?:['’]ve)? (?:already )?told you)"
)


class Order(Record):
    """Something that a person plainly wants from then on."""

    quote: str
    rule: str
    """The quote without the words that tie it to its conversation."""


def standing_orders(prompt: str) -> Iterator[Order]:
    """Yield the standing orders in a prompt. Neighbouring ones are one order, and so is one with its list."""
    own = _own_words(prompt)
    for paragraph in _PARAGRAPH.finditer(own):
        sentences = list(_SENTENCE.finditer(own, *paragraph.span()))
        orders = {sentence for sentence in sentences if _is_order(sentence[0])}
        orders.update(said for said, after in pairwise(sentences) if _is_to_be_remembered(said[0], after[0]))
        for are_orders, neighbours in groupby(sentences, orders.__contains__):
            if are_orders:
                yield from _as_one_order(list(neighbours), prompt)


def looks_like_a_correction(prompt: str) -> bool:
    """Return whether a prompt may correct the agent. It is only a reason to ask the agent, which judges."""
    sentences = _SENTENCE.findall(_own_words(prompt))
    lasting = (sentence for sentence in sentences if not _FOR_THE_MOMENT.search(sentence))
    return any(standing_orders(prompt)) or any(map(_CORRECTION.match, lasting))


def _own_words(prompt: str) -> str:
    """Return the start of a prompt with what was pasted blanked out, so that the rest keeps its place."""
    return _PASTED.sub(lambda pasted: "\n" * len(pasted[0]), prompt[:_MOST_CHARS])


def _is_order(sentence: str) -> bool:
    return bool(_ORDER.match(sentence)) and _can_last(sentence)


def _is_to_be_remembered(sentence: str, next_sentence: str) -> bool:
    return bool(_REMEMBER_THAT.match(next_sentence)) and _can_last(sentence)


def _can_last(sentence: str) -> bool:
    """Return whether a sentence would still mean something in another task."""
    if len(sentence) > _LONGEST_SENTENCE or _FOR_THE_MOMENT.search(sentence):
        return False
    rule = _as_rule(sentence)
    announces_a_list = rule.endswith(":")
    stands_alone = len(rule.split()) >= _FEWEST_WORDS and not _POINTS_ELSEWHERE.match(rule)
    return announces_a_list or stands_alone


def _as_one_order(sentences: list[re.Match[str]], prompt: str) -> Iterator[Order]:
    """Yield the order that neighbouring sentences give, unless it announces something that is no list."""
    rule = " ".join(_as_rule(sentence[0]) for sentence in sentences)
    end = sentences[-1].end()
    if rule.endswith(":"):
        items = _LIST.match(prompt, end)
        if not items:
            return
        rule += items[0]
        end = items.end()
    yield Order(quote=prompt[sentences[0].start() : end], rule=rule)


def _as_rule(sentence: str) -> str:
    rule = re.sub(rf"(?i),? {_ONWARD}\W*$", "", _ONLY_TALK.sub("", sentence)).strip()
    ending = "" if rule.endswith((".", "!", ":")) else "."
    return rule[:1].upper() + rule[1:] + ending
