"""What the views share."""

from functools import singledispatch

import click

from sidecar.cli import terminal
from sidecar.cli.terminal import say, styled


@singledispatch
def show(result: object) -> None:
    terminal.say_json(result)


@singledispatch
def failure(result: object, method: str) -> str | None:
    """Why a script should see this result as status 1."""
    return None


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
