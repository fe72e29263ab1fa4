"""A lesson as it is first found in some turns, by the rules or by a model, and the one validator that both pass."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence

import msgspec

from sidecar import clock, files, text
from sidecar.actions.matching import is_too_broad, simple_commands
from sidecar.errors import Refusal
from sidecar.history.transcripts.reading import Turn
from sidecar.learn.orders import standing_orders
from sidecar.notes import cues, globs, secrets
from sidecar.record import Record
from sidecar.state.lessons import Lesson
from sidecar.state.queue import Quote

MOST_CUES = 8
_MOST_TRIGGERS = 5
_SHORTEST_RULE = 8
_LONGEST_RULE = 1_800
"""A model is asked for at most 1,500 characters, and counts them only roughly."""
_SHORTEST_QUOTE = 4
_LONGEST_QUOTE = 1_000
_NAMED_CHARS = 300
_HOLDS_A_CREDENTIAL = "A lesson was dropped, since its words may hold a credential."
_FORBIDS = re.compile(r"(?i)\b(?:never|don['’]?t|do not|stop|not|no)\b")
_LIKE_A_KEY = re.compile(r"(?<![\w+])(?=[\w+]*?\d)(?=[\w+]*?[A-Za-z])[A-Za-z0-9+]{20,}")
_WORD = re.compile(r"\w+")


class Cited(Record):
    id: int
    quote: str


class Finding(Record):
    """A lesson before it is validated. Nothing in it is trusted."""

    rule: str
    quotes: list[Cited]
    cues: tuple[str, ...] = ()
    genre: str = "rule"
    commands: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    guard: bool = False


class Findings(Record):
    lessons: list[Finding]


def by_rules(turn: Turn) -> Iterator[Finding]:
    """Yield a turn's standing orders. They have no cues, and a trigger only for a call that the person names."""
    for order in standing_orders(turn.text):
        commands = _named_command(turn, order.quote)
        yield Finding(
            rule=order.rule,
            quotes=[Cited(id=0, quote=order.quote)],
            commands=commands,
            paths=() if commands else _named_file(turn, order.quote),
            guard=bool(commands and _FORBIDS.search(order.quote)),
        )


def finding_from(given: object) -> Finding:
    """Return the finding that an agent handed back. One of another shape is refused, with its words."""
    try:
        return msgspec.convert(given, Finding, strict=False)
    except msgspec.ValidationError as error:
        rule = given.get("rule") if isinstance(given, dict) else given
        words = rule if isinstance(rule, str) else json.dumps(given, ensure_ascii=False)
        raise Refusal("refused", _naming(f"A lesson was dropped, since it does not fit: {error}.", words)) from None


def validated(found: Finding, turns: Sequence[Turn], if_unquoted: str = "the person never typed its quotes") -> Lesson:
    """Return a finding as a lesson, without any bad quote, cue or trigger. Refuse one that cannot be a note."""
    evidence = _true_quotes(found, turns)
    if not evidence:
        raise Refusal("refused", f"A lesson was dropped, since {if_unquoted}.")
    rule = _tidied(found.rule)
    _refuse_unfit(rule)
    if secrets.find("\n".join([rule, *found.cues, *found.commands, *found.paths])):
        raise Refusal("secret", _HOLDS_A_CREDENTIAL)
    commands = tuple(filter(_is_command, found.commands[:_MOST_TRIGGERS]))
    paths = tuple(filter(_is_path, found.paths[:_MOST_TRIGGERS]))
    essence = text.fold(" ".join(rule.split())).rstrip(".!")
    return Lesson(
        id=files.digest(essence.encode())[:16],
        text=rule,
        evidence=evidence,
        genre="reference" if found.genre == "reference" else "rule",
        cues=tuple(filter(_is_cue, found.cues))[:MOST_CUES],
        commands=commands,
        paths=paths,
        guard="deny" if found.guard and (commands or paths) else None,
    )


def why_dropped(refusal: Refusal, found: Finding, turns: Sequence[Turn]) -> str:
    """Return the reason for which a finding was refused, and its words without credentials."""
    if refusal.kind != "secret":
        return _naming(refusal.message, found.rule)
    # Some credentials are known only by what stands around them in the prompt.
    typed = "\n".join(turn.text for turn in turns)
    hidden = set(_WORD.findall(typed)) - set(_WORD.findall(without_credentials(typed)))
    words = _WORD.sub(lambda word: secrets.STAND_IN if word[0] in hidden else word[0], without_credentials(found.rule))
    return _naming(refusal.message, words)


def without_credentials(said: str) -> str:
    """Return a text without credentials. Paths and names with a digit stay, unlike in `secrets.without_suspects`."""
    return _LIKE_A_KEY.sub(secrets.STAND_IN, secrets.redact(said))


def _naming(reason: str, rule: str) -> str:
    words = " ".join(without_credentials(text.UNSEEN.sub("", rule)).split())
    rest = "…" if len(words) > _NAMED_CHARS else ""
    return f"{reason} The lesson: {words[:_NAMED_CHARS]}{rest}"


def _true_quotes(found: Finding, turns: Sequence[Turn]) -> tuple[Quote, ...]:
    """Return one quote for each turn that holds one word for word. The turn that a quote cites is tried first."""
    evidence = {}
    for cited in found.quotes:
        quote = cited.quote.strip()
        cited_turns = [turns[cited.id]] if 0 <= cited.id < len(turns) else []
        turn = next((turn for turn in (*cited_turns, *turns) if quote in turn.text), None)
        if not turn or len(quote) < _SHORTEST_QUOTE:
            continue
        if quote not in without_credentials(turn.text):
            raise Refusal("secret", _HOLDS_A_CREDENTIAL)
        evidence[turn.source, turn.number] = Quote(
            source=turn.source, turn=turn.number, quote=quote[:_LONGEST_QUOTE], at=clock.timestamp(turn.at)
        )
    return tuple(evidence.values())


def _tidied(rule: str) -> str:
    """Return a rule without unseen characters and spare white space. Its lines and their indents stay."""
    lines = [text.UNSEEN.sub("", line).rstrip() for line in rule.splitlines()]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _refuse_unfit(rule: str) -> None:
    if len(rule) > _LONGEST_RULE:
        size = f"it has {len(rule):,} characters, and the most is {_LONGEST_RULE:,}"
        raise Refusal("too_large", f"A lesson was dropped, since it is too long: {size}.")
    if len(rule) < _SHORTEST_RULE:
        raise Refusal("refused", "A lesson was dropped, since it is too short to be a rule.")
    if "sidecar-context" in rule or "sidecar-leads" in rule:
        raise Refusal("refused", "A lesson was dropped, since it holds the marker of a delivery.")


def _is_cue(written: str) -> bool:
    try:
        return bool(cues.checked([written], None, ())) and secrets.STAND_IN not in written
    except Refusal:
        return False


def _is_command(written: str) -> bool:
    return written.isprintable() and not is_too_broad(written)


def _is_path(written: str) -> bool:
    return written.isprintable() and bool(globs.literals(written)) and not written.startswith(("/", "~"))


def _named_command(turn: Turn, quote: str) -> tuple[str, ...]:
    """Return the newest command that the person names, if any, cut down to the words that they name."""
    named = set(_WORD.findall(quote.lower()))

    def is_named(word: str) -> bool:
        parts = _WORD.findall(word.lower())
        return bool(parts) and len(word) > 2 and " " not in word and set(parts) <= named

    for call in reversed(turn.calls):
        for program, *arguments in simple_commands(call.command or ""):
            kept = list(filter(is_named, arguments))
            is_meant = is_named(program) or (len(kept) > 1 and kept[0] == arguments[0])
            command = " ".join([program, *kept])
            if is_meant and not is_too_broad(command):
                return (command,)
    return ()


def _named_file(turn: Turn, quote: str) -> tuple[str, ...]:
    """Return the newest file that the agent wrote and the person names, if any."""
    written = [file for call in turn.calls if call.writes for file in call.files]
    return tuple(file for file in written if posixpath.basename(file) in quote)[-1:]
