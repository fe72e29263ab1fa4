"""Writing to a person's terminal or to a pipe. Users' text is only ever shown, never obeyed."""

import re
import sys
import unicodedata
from typing import Any

import click
import msgspec

from sidecar.caller import Caller

_NOT_PLAIN = re.compile(r"[^\n\t -~]")
_BLANK_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"
_BAR_WIDTH = 24


def visible(text: str) -> str:
    """`text` with control and invisible characters spelled out, as in `<U+202E>`."""

    def spell(match: re.Match[str]) -> str:
        character, before = match[0], match.string[match.start() - 1 : match.start()]
        is_selector = "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"
        if character in "\u200c\u200d\ufe0f" and before > "\xff" and before not in (character, "\u200c", "\u200d"):
            return character  # it shapes an emoji or a word
        category = unicodedata.category(character)
        hidden = is_selector or character in _BLANK_LETTERS or category in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return f"<U+{ord(character):04X}>" if hidden else character

    return _NOT_PLAIN.sub(spell, text)


def styled(text: str, **style: Any) -> str:
    """Safe to print. click drops the colours again when the output is not a terminal."""
    return click.style(visible(text), **style) if style else visible(text)


def say(text: str = "", **style: Any) -> None:
    click.echo(styled(text, **style))


def warn(message: str, label: str = "warning") -> None:
    click.echo(f"{styled(label + ':', fg='red' if label == 'error' else 'yellow')} {visible(message)}", err=True)


def say_json(value: object) -> None:
    encoded = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", encoded))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


class Person(Caller):
    """Draws progress on standard error, if that is a terminal."""

    def progress(self, title: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            bar = ("█" * (_BAR_WIDTH * done // max(total, 1))).ljust(_BAR_WIDTH, "░")
            line = f"{visible(title)} {bar} {done:,}/{total:,}" if done < total else ""
            click.echo(f"\r\x1b[K{line}", nl=False, err=True)
