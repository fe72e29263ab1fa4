"""Status, search and notes."""

import click

from sidecar.api import notes
from sidecar.cli.terminal import say, styled
from sidecar.cli.views.layout import aside, count, more, show, table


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
    more(result.cursor)


@show.register
def _shown(result: notes.Shown) -> None:
    say(result.content.replace("\r\n", "\n").removesuffix("\n"))


@show.register
def _remembered(result: notes.Remembered) -> None:
    say(f"Remembered as {result.ref} in {result.path}")
