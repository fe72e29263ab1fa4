"""Writing to a person's terminal or to a pipe. Users' text is only ever shown, never obeyed."""

import re
import sys
from itertools import groupby
from typing import Any

import click
import msgspec

from sidecar.caller import Caller
from sidecar.review.diff import edits
from sidecar.text import visible

_BAR_WIDTH = 24


_MOST_MARKED = 20_000
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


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

    def waiting(self, message: str) -> None:
        aside(f"{message} Ctrl-C gives up.")

    def progress(self, title: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            bar = ("█" * (_BAR_WIDTH * done // max(total, 1))).ljust(_BAR_WIDTH, "░")
            line = f"{visible(title)} {bar} {done:,}/{total:,}" if done < total else ""
            click.echo(f"\r\x1b[K{line}", nl=False, err=True)


def coloured(text: str) -> str:
    """`text` is a diff's `text`, which is already safe to print."""
    lines = text.removesuffix("\n").split("\n")
    start = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
    out = [click.style(line, bold=not number, fg=_alarm(line)) for number, line in enumerate(lines[:start])]
    for is_change, group in groupby(lines[start:], key=lambda line: line[:1] in "-+"):
        run = list(group)
        out += _marked(run) if is_change else [click.style(line, fg=_COLOURS.get(line[0])) for line in run]
    return "\n".join(out)


def _alarm(line: str) -> str | None:
    return "yellow" if line.startswith("continuity risk") else None


def _marked(run: list[str]) -> list[str]:
    sides = {sign: re.findall(r"\w+|.|\n", "\n".join(line[1:] for line in run if line[0] == sign)) for sign in "-+"}
    if not all(sides.values()) or sum(map(len, sides.values())) > _MOST_MARKED:
        return [click.style(line, fg=_COLOURS[line[0]]) for line in run]
    changes = edits(sides["-"], sides["+"])
    changed = {"-": {at for edit in changes for at in edit.old}, "+": {at for edit in changes for at in edit.new}}
    lines = []
    for sign, words in sides.items():
        colour = _COLOURS[sign]
        lines.append(click.style(sign, fg=colour))
        for at, word in enumerate(words):
            if word == "\n":
                lines.append(click.style(sign, fg=colour))
            else:
                lines[-1] += click.style(word, fg=colour, reverse=at in changed[sign] or None)
    return lines


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aside(message: str) -> None:
    """For the person, and kept out of a pipe."""
    click.echo(styled(message, dim=True), err=True)


def table(rows: list[list[str]]) -> None:
    rows = [[" ".join(cell.split("\n")) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def more(cursor: str | None) -> None:
    if cursor:
        aside(f"There are more. Go on with: --cursor '{cursor}'")
