"""Search and notes."""

import click

from sidecar.api import notes
from sidecar.cli.terminal import say, styled
from sidecar.cli.views.layout import aside, more, show, table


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
    more(result.cursor)


@show.register
def _shown(result: notes.Shown) -> None:
    say(result.content.replace("\r\n", "\n").removesuffix("\n"))


@show.register
def _remembered(result: notes.Remembered) -> None:
    say(f"Remembered as {result.ref} in {result.path}")
