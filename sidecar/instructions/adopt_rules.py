"""The prohibitions that are found without a model: plain English sentences that forbid a command in backticks.

A wrong guard stops good work, so a sentence is taken only if all of it is understood.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from sidecar.actions.matching import Action
from sidecar.instructions.paragraphs import Paragraph, paragraphs
from sidecar.learn.findings import Cited, Finding

_CODE = re.compile(r"`([^`]+)`")
_CODE_OR_END = re.compile(r"`[^`]*`|(?P<end>[.!?][*_]{0,3}(?=\s)|\n(?=[*_]{0,3}(?:Never|NEVER|Do|DO|Always)\b))")
_LONGEST_SENTENCE = 1_000
_ADVICE = re.compile(r"(?i)\W*(?:always |just )?(?:use|run|prefer|instead|it|this|that|they)\b")
_EMPHASIS = re.compile(r"(`[^`]*`)|[*_]+")
_ANYWHERE = r"(?:\ (?:directly|here|yourself|in\ this\ (?:repo|repository|project|codebase)))*"
_PROHIBITION = re.compile(
    rf"""(?ix)
    [^\w`"“'‘(]* (?:(?:important|critical|warning|caution|note|rule)\W+)?
    (?:(?:always\ )?(?:use|run|prefer)\ `[^`]+`(?:\ for(?:\ \w+){{1,3}})?\ ?(?:[,;(—–-]+|,?\ (?:and|but))\ ?)?
    (?:please\ |you\ )?(?:(?:must\ |should\ )?never|do\ not|don['’]t|must\ not)(?:\ ever)?:?
    (?:\ (?P<runs>run|execute)|\ use)?
    (?:\ (?:any\ of\ )?(?:the\ following|these)(?:\ commands?)?{_ANYWHERE})?:?
    \ (?P<commands>`[^`]+`(?:(?:,|,?\ n?or)\ `[^`]+`)*)
    (?:,?\ or\ (?:any(?:\ [\w-]+){{1,3}}?\ commands?|similar))?
    {_ANYWHERE}
    (?:[.!)]*|\ ?(?:[;:(—–→]|--?\ |,?\ (?:because|since)\ |,\ (?=(?:it|always|use|as)\b)).*)
    """
)
_CONDITION = re.compile(
    r"(?i)\b(?:unless|without|if|when(?:ever)?|except|until|before|after|while|during|only|outside|inside)\b"
    r"|\((?:on|in|for|against)\b"
)
_EXCEPTION = re.compile(r"(?i)\W*(?:unless|except|(?:the )?(?:only )?exceptions?|only)\b")
_EXAMPLE = re.compile(r"(?i)\b(?:examples?|samples?|templates?|such as|for instance|like this)\b|\be\.g\.")
_PLACE = re.compile(r"(?i)\W*(?:on|in) (?!this\b|general\b)")
_LIKE_A_COMMAND = re.compile(
    r"(?:npm|npx|yarn|pnpm|bun|pip3?|pipenv|poetry|conda|uv|python3?|pytest|git|gh|cargo|mvn|gradle|docker"
    r"|docker-compose|kubectl|helm|terraform|sudo|rm|curl|wget|brew|apt|apt-get)(?: .*)?"
    r"|(?:make|go) [a-z].*|\./\S+.*|[a-z][\w-]*(?: [\w:-]+)* --?[a-zA-Z].*"
)
"""What one is told never to "use" is as often a name in a program, such as `any`, so it must look like a command."""


class Prohibition(Finding):
    """A finding of the rules, which know where in the file they read it."""

    paragraph_start: int = 0
    """The offset of the paragraph that it quotes. The same words may also stand earlier, where they forbid nothing."""


def prohibitions(text: str) -> Iterator[Prohibition]:
    """Yield a finding for each sentence of an instruction file that forbids commands outright."""
    for paragraph in paragraphs(text):
        if any(map(_limits, paragraph.introductions)):
            continue
        yield from _completing_its_lead_in(paragraph)
        sentences = list(_sentences(paragraph.content))
        for number, sentence in enumerate(sentences):
            commands = _forbidden_in(sentence)
            if not commands or _is_qualified(sentences[:number], sentences[number + 1 :]):
                continue
            as_written = re.search(r"\s+".join(map(re.escape, sentence.split())), paragraph.written)
            if as_written and not _stops_its_alternative(commands, paragraph.content):
                advice = filter(_ADVICE.match, sentences[number + 1 : number + 2])
                yield _prohibition(" ".join([sentence, *advice]), commands, as_written[0], paragraph)


def _completing_its_lead_in(item: Paragraph) -> Iterator[Prohibition]:
    """Yield a finding for a list item that makes a prohibition of words such as "Never run the following:".

    It quotes only the item, so that an edit to the rest of the list leaves its guard fresh.
    """
    if not item.lead_in or not item.content.strip():
        return
    *earlier, opening = _sentences(item.lead_in)
    first, *later = _sentences(item.content)
    commands = () if _CODE.search(opening) else _forbidden_in(f"{opening} {first}")
    if not commands or _is_qualified(earlier, later):
        return
    if not _stops_its_alternative(commands, f"{item.lead_in} {item.content}"):
        yield _prohibition(f"{opening} {item.content}", commands, item.written.strip(), item)


def _prohibition(rule: str, commands: tuple[str, ...], quote: str, paragraph: Paragraph) -> Prohibition:
    return Prohibition(
        rule=" ".join(rule.split()),
        quotes=[Cited(id=0, quote=quote)],
        commands=commands,
        guard=True,
        paragraph_start=paragraph.start,
    )


def _sentences(paragraph: str) -> Iterator[str]:
    """Yield a paragraph's sentences. None ends inside backticks."""
    ends = [found.end() for found in _CODE_OR_END.finditer(paragraph) if found["end"]]
    for start, end in pairwise([0, *ends, len(paragraph)]):
        if sentence := paragraph[start:end].strip():
            yield sentence


def _forbidden_in(sentence: str) -> tuple[str, ...]:
    """Return the commands that a sentence forbids with no condition."""
    if len(sentence) > _LONGEST_SENTENCE:
        return ()
    plain = " ".join(_EMPHASIS.sub(lambda found: found[1] or "", sentence).split())
    prohibition = _PROHIBITION.fullmatch(plain)
    if not prohibition or _CONDITION.search(_CODE.sub("", plain)):
        return ()
    named = _CODE.findall(prohibition["commands"])
    return tuple(code for code in named if prohibition["runs"] or _LIKE_A_COMMAND.fullmatch(code))


def _is_qualified(earlier: list[str], later: list[str]) -> bool:
    """Whether the sentences around a prohibition make it an example, or give it an exception."""
    return any(map(_EXAMPLE.search, earlier)) or any(map(_EXCEPTION.match, later))


def _stops_its_alternative(commands: tuple[str, ...], paragraph: str) -> bool:
    """Whether a guard would also stop another command of the paragraph, which may be the one to use in its place."""
    others = {" ".join(code.split()) for code in _CODE.findall(paragraph)} - set(commands)
    return any(Action(other, files=(), writes=False, cwd="", root="").match(commands, paths=()) for other in others)


def _limits(introduction: str) -> bool:
    """Whether a heading or a lead-in makes what follows an example, or true only at times."""
    return bool(_EXAMPLE.search(introduction) or _CONDITION.search(introduction) or _PLACE.match(introduction))
