"""A lesson as it is first found in some turns, by the rules or by a model, and the one validator that both pass."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from sidecar import clock, files, text
from sidecar.actions.matching import is_too_broad, simple_commands
from sidecar.errors import Refusal
from sidecar.history.transcripts.reading import Turn
from sidecar.notes import cues, globs, secrets
from sidecar.record import Record
from sidecar.sessions.statements import statements
from sidecar.state.lessons import Lesson
from sidecar.state.queue import Quote

MOST_CUES = 8
_LONGEST_RULE = 600
_TYPED_CHARS = 2_000
_FORBIDS = re.compile(r"(?i)\b(?:never|don['’]?t|do not|stop|not|no)\b")


class Cited(Record):
    id: int
    quote: str


class Finding(Record):
    """Nothing in it is trusted."""

    rule: str
    quotes: list[Cited]
    cues: tuple[str, ...] = ()
    genre: str = "rule"
    commands: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    guard: bool = False


class Findings(Record):
    lessons: list[Finding]


def by_rules(turn: Turn) -> Iterator[tuple[Finding, bool]]:
    """Each cites the turn as 0, and comes with whether it was plainly stated as lasting."""
    for said in statements(turn.text):
        commands, paths = _commands(turn, said.quote), _paths(turn, said.quote)
        asked = re.split(r"(?<=[.?!])\s|\n", _safe(turn.previous))[0].strip()
        is_cue = 2 < len(asked.split()) < 25 and len(asked) <= cues.LONGEST_CUE and not any(statements(asked))
        own = [asked] if is_cue else [" ".join(said.rule.split()[:12]).rstrip(".,")]
        guard = bool(commands and _FORBIDS.search(said.quote))
        yield (
            Finding(said.rule, [Cited(0, said.quote)], tuple(own), "rule", commands, () if commands else paths, guard),
            said.is_plain,
        )


def shown(turns: Sequence[Turn]) -> list[dict[str, object]]:
    """What a model gets of each turn. Its id is its place in the list."""
    return [
        {
            "id": id,
            "said": _safe(turn.reply)[-400:],
            "calls": [_safe(each.command or " ".join(each.files))[:200] for each in turn.calls[-2:]],
            "typed": _safe(turn.text)[:_TYPED_CHARS],
        }
        for id, turn in enumerate(turns)
    ]


def validated(found: Finding, turns: Mapping[int, Turn]) -> Lesson:
    """Refuses a finding that has no true quote or that cannot be a note. A bad quote, cue or trigger is left out."""
    evidence = {}
    for cited in found.quotes:
        quote = cited.quote.strip()
        places = [turns[cited.id]] if cited.id in turns else []
        turn = next((each for each in (*places, *turns.values()) if quote in each.text), None)
        if turn and len(quote) > 3:
            if quote not in _safe(turn.text):
                raise Refusal("secret", "A lesson was dropped, since its words may hold a credential.")
            evidence[turn.source, turn.number] = Quote(
                turn.source, turn.number, quote[:1_000], clock.timestamp(turn.at)
            )
    rule = " ".join(text.UNSEEN.sub("", found.rule).split())
    if not evidence:
        raise Refusal("refused", "A lesson was dropped, since the person never typed its quotes.")
    if not 8 <= len(rule) <= _LONGEST_RULE or "sidecar-context" in rule or "sidecar-leads" in rule:
        raise Refusal("refused", "A lesson was dropped, since it is not one short rule.")
    if secrets.find("\n".join([rule, *found.cues, *found.commands, *found.paths])):
        raise Refusal("secret", "A lesson was dropped, since its words may hold a credential.")
    commands = tuple(each for each in found.commands[:5] if each.isprintable() and not is_too_broad(each))
    paths = tuple(
        each for each in found.paths[:5] if each.isprintable() and globs.literals(each) and each[:1] not in "/~"
    )
    return Lesson(
        files.digest(text.fold(rule).rstrip(".!").encode())[:16],
        rule,
        tuple(evidence.values()),
        "reference" if found.genre == "reference" else "rule",
        tuple(filter(_is_cue, found.cues))[:MOST_CUES] or (" ".join(rule.split()[:12])[: cues.LONGEST_CUE],),
        commands,
        paths,
        "deny" if found.guard and (commands or paths) else None,
    )


def finding_from(given: object) -> Finding:
    try:
        return msgspec.convert(given, Finding, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal("refused", f"A lesson was dropped, since it does not fit: {error}") from None


def _safe(said: str) -> str:
    """Paths and names with a digit stay, which `secrets.without_suspects` would take too."""
    return re.sub(
        r"(?<![\w+])(?=[\w+]*?\d)(?=[\w+]*?[A-Za-z])[A-Za-z0-9+]{20,}", secrets.STAND_IN, secrets.redact(said)
    )


def _is_cue(written: str) -> bool:
    try:
        return bool(cues.checked([written], None, ())) and secrets.STAND_IN not in written
    except Refusal:
        return False


def _commands(turn: Turn, quote: str) -> tuple[str, ...]:
    """The newest command that the person names, cut down to the words that they name."""
    named = set(re.findall(r"\w+", quote.lower()))

    def is_named(word: str) -> bool:
        parts = re.findall(r"\w+", word.lower())
        return bool(parts) and len(word) > 2 and " " not in word and set(parts) <= named

    for call in reversed(turn.calls):
        for program, *arguments in simple_commands(call.command) if call.command else ():
            kept = [each for each in arguments if is_named(each)]
            is_meant = is_named(program) or (len(kept) > 1 and kept[0] == arguments[0])
            if is_meant and not is_too_broad(entry := " ".join([program, *kept])):
                return (entry,)
    return ()


def _paths(turn: Turn, quote: str) -> tuple[str, ...]:
    """A file that was just written, if the person names it, and its like in its folder if they object to it."""
    for call in reversed(turn.calls):
        edited = [each[-1] for each in simple_commands(call.command) if "-i" in each] if " -i" in call.command else []
        for file in (*edited, *call.files) if call.writes else ():
            folder, name = posixpath.split(file)
            if name in quote:
                return (file,)
            if folder and _FORBIDS.match(quote):
                return (f"{folder}/*{posixpath.splitext(name)[1]}",)
    return ()
