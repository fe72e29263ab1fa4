"""Colours a diff's text, and marks the words that changed within its lines."""

import re
from itertools import groupby

import click

from sidecar.review.diff import edits

_MOST_MARKED = 20_000
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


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
