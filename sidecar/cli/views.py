"""Each kind of result, as text for a person."""

import sys
from functools import singledispatch

import click

from sidecar.api import context, notes
from sidecar.cli import terminal
from sidecar.cli.terminal import say, styled


@singledispatch
def show(result: object) -> None:
    terminal.say_json(result)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aside(message: str) -> None:
    """For the person, and kept out of a pipe."""
    click.echo(styled(message, dim=True), err=True)


def table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@show.register
def _status(result: notes.Status) -> None:
    say(f"sidecar {result.version}, {'semantic' if result.semantic else 'lexical'} search")
    if result.workspace:
        say(f"workspace {result.workspace}")
    rows = []
    for bundle in result.bundles:
        access = "write target" if bundle.name == result.write_target else "writable"
        delivery = {"auto": "delivered", "explicit": "search only"}[bundle.delivery] if bundle.trusted else "untrusted"
        rows.append(
            [
                bundle.name,
                count(bundle.notes, "note"),
                access if bundle.writable else "read-only",
                delivery,
                bundle.path,
            ]
        )
    table(rows)


@show.register
def _synced(result: notes.Synced) -> None:
    for problem in result.problems:
        say(f"{problem.path}: {problem.message}", fg="yellow")
    say(f"{count(result.notes, 'note')} indexed, {'with' if result.semantic else 'without'} vectors.")


@show.register
def _hits(result: notes.Hits) -> None:
    for hit in result.hits:
        ref = f"{hit.ref}#{hit.section}" if hit.section else hit.ref
        mark = styled(f" [{hit.mark}]", fg="yellow") if hit.mark else ""
        click.echo(f"{styled(ref, fg='cyan')}{mark}  {styled(hit.title, bold=True)}")
        say(f"    {hit.snippet}")
    if not result.hits:
        aside("No note matches.")


@show.register
def _listing(result: notes.Listing) -> None:
    table([[each.ref, each.title + (f" [{each.mark}]" if each.mark else "")] for each in result.notes])
    if result.cursor:
        aside(f"There are more. Go on with: --cursor '{result.cursor}'")


@show.register
def _shown(result: notes.Shown) -> None:
    say(result.content.replace("\r\n", "\n").removesuffix("\n"))


@show.register
def _remembered(result: notes.Remembered) -> None:
    say(f"Remembered as {result.ref} in {result.path}")


@show.register
def _injection(result: context.Injection) -> None:
    if result.text:
        say(result.text)
    elif sys.stderr.isatty():
        aside("Nothing to deliver. See why with --explain.")


@show.register
def _explanation(result: context.Explanation) -> None:
    for each in result.candidates:
        verdict = styled((each.reason or "delivered").ljust(17), fg="yellow" if each.reason else "green")
        click.echo(f"{verdict} {styled(f'{each.ref}#{each.section}' if each.section else each.ref, fg='cyan')}")
        if evidence := each.evidence:
            cosine = "" if evidence.cosine is None else f", cosine {evidence.cosine:.2f}"
            scores = f"{evidence.score:.3f} of {evidence.threshold:.3f} needed{cosine}"
            say(
                f"{'':18}by {evidence.rule}: {scores}; matched {', '.join(evidence.matched) or 'no word'}",
                dim=True,
            )
            if evidence.sentence:
                say(f"{'':18}in: {evidence.sentence}", dim=True)
    if not result.candidates:
        say("No note comes near this prompt, or the prompt is too generic to need one.")
