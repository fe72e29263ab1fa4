"""Writing to a person's terminal or to a pipe. Users' text is only ever shown, never obeyed."""

import re
import sys
from typing import Any

import click
import msgspec

from sidecar.caller import Caller
from sidecar.text import visible

_BAR_WIDTH = 24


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
