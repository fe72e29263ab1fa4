"""Writing to a person's terminal or to a pipe. Users' text is only ever shown, never obeyed."""

import re
import sys
from itertools import groupby
from typing import Any

import click
import msgspec

from sidecar.caller import Caller
from sidecar.review.diff import edits
from sidecar.text import count as count
from sidecar.text import visible

_BAR_WIDTH = 24
_MOST_MARKED_WORDS = 20_000
"""In a longer run of changed lines, the words that changed are not marked."""
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_CONTROLS_LEFT_BY_JSON = "[\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def styled(text: str, **style: Any) -> str:
    """Return text that is safe to print, in a style of click's. click drops the style outside a terminal."""
    return click.style(visible(text), **style) if style else visible(text)


def say(text: str = "", **style: Any) -> None:
    """Print a line to standard output."""
    click.echo(styled(text, **style))


def aside(message: str) -> None:
    """Print a remark for the person to standard error, which keeps it out of a pipe."""
    click.echo(styled(message, dim=True), err=True)


def warn(message: str, label: str = "warning") -> None:
    """Print a message to standard error, after a coloured label."""
    colour = "red" if label == "error" else "yellow"
    click.echo(f"{styled(label + ':', fg=colour)} {visible(message)}", err=True)


def say_json(value: object) -> None:
    """Print a value as indented JSON, with every character that could steer a terminal escaped."""
    encoded = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(re.sub(_CONTROLS_LEFT_BY_JSON, lambda found: f"\\u{ord(found[0]):04x}", encoded))


def table(rows: list[list[str]]) -> None:
    """Print rows in columns that line up, whatever the script of their text."""
    shown_rows = [[visible(cell.replace("\n", " ")) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*shown_rows, strict=True)]
    for row in shown_rows:
        cells = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        click.echo("  ".join(cells).rstrip())


def _width(text: str) -> int:
    """Return how many columns a text takes in a terminal."""
    if text.isascii() and text.isprintable():  # a tab is ASCII, but takes more than one column
        return len(text)
    import wcwidth  # slow to import

    return wcwidth.width(text)


def more(cursor: str | None) -> None:
    """Tell the person how to get the next page, if there is one."""
    if cursor:
        aside(f"There are more. Go on with: --cursor '{cursor}'")


def one_line(text: str) -> str:
    """Return text with each run of white space as one space."""
    return " ".join(text.split())


def is_interactive() -> bool:
    """Return whether a person is there to read a question and answer it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


class Person(Caller):
    """The caller of a command. Progress is drawn on standard error, if that is a terminal."""

    def __init__(self) -> None:
        self.told: set[str] = set()
        """What was printed during the call."""

    def waiting(self, message: str) -> None:
        self.told.add(message)
        aside(f"{message} Ctrl-C gives up.")

    def progress(self, title: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        filled = _BAR_WIDTH * done // max(total, 1)
        bar = ("█" * filled).ljust(_BAR_WIDTH, "░")
        line = f"{visible(title)} {bar} {done:,}/{total:,}" if done < total else ""
        click.echo(f"\r\x1b[K{line}", nl=False, err=True)


def coloured(diff_text: str) -> str:
    """Return a diff in colour, with the words that changed marked. `diff_text` must already be safe to print."""
    lines = diff_text.removesuffix("\n").split("\n")
    first_hunk = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
    shown = []
    for number, line in enumerate(lines[:first_hunk]):
        colour = "yellow" if line.startswith("continuity risk") else None
        shown.append(click.style(line, bold=number == 0, fg=colour))
    for is_change, run in groupby(lines[first_hunk:], key=lambda line: line[:1] in "-+"):
        if is_change:
            shown += _with_changed_words_marked(list(run))
        else:
            shown += map(_in_colour, run)
    return "\n".join(shown)


def _in_colour(line: str) -> str:
    return click.style(line, fg=_COLOURS.get(line[0]))


def _with_changed_words_marked(run: list[str]) -> list[str]:
    """Return a run of removed and added lines in colour, with the words that differ in reverse video."""
    removed = _words_of_side(run, "-")
    added = _words_of_side(run, "+")
    if not removed or not added or len(removed) + len(added) > _MOST_MARKED_WORDS:
        return [_in_colour(line) for line in run]
    changes = edits(removed, added)
    old_lines = _marked_lines("-", removed, changed={at for edit in changes for at in edit.old})
    new_lines = _marked_lines("+", added, changed={at for edit in changes for at in edit.new})
    return old_lines + new_lines


def _words_of_side(run: list[str], sign: str) -> list[str]:
    """Return the words of the lines that start with `sign`. Any other character counts as a word of its own."""
    side = "\n".join(line[1:] for line in run if line[0] == sign)
    return re.findall(r"\w+|.|\n", side)


def _marked_lines(sign: str, words: list[str], changed: set[int]) -> list[str]:
    colour = _COLOURS[sign]
    lines = [click.style(sign, fg=colour)]
    for at, word in enumerate(words):
        if word == "\n":
            lines.append(click.style(sign, fg=colour))
        elif at in changed:
            lines[-1] += click.style(word, fg=colour, reverse=True)
        else:
            lines[-1] += click.style(word, fg=colour)
    return lines
