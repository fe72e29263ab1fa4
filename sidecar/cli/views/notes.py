"""Views of the results of finding, writing and rating notes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from sidecar.cli.terminal import aside, more, say, styled, table
from sidecar.cli.views.registry import view

if TYPE_CHECKING:
    from sidecar.api import changes, feedback, notes


@view
def _hits(result: notes.Hits) -> None:
    for hit in result.hits:
        ref = f"{hit.ref}#{hit.section}" if hit.section else hit.ref
        mark = styled(f" [{hit.mark}]", fg="yellow") if hit.mark else ""
        click.echo(f"{styled(ref, fg='cyan')}{mark}  {styled(hit.title, bold=True)}")
        say(f"    {hit.snippet}")
    if not result.hits:
        aside("No note matches.")


@view
def _listing(result: notes.Listing) -> None:
    rows = []
    for note in result.notes:
        mark = f" [{note.mark}]" if note.mark else ""
        rows.append([note.ref, note.title + mark])
    table(rows)
    more(result.cursor)


@view
def _remembered(result: notes.Remembered) -> None:
    say(f"Remembered as {result.ref} in {result.path}")


@view
def _changed(result: changes.Changed) -> None:
    say(f"Changed {result.ref}. {_how_to_undo(result.proposal_id)}")
    _show_links(result)


@view
def _forgotten(result: changes.Forgotten) -> None:
    say(f"Forgot {result.ref}. {_how_to_undo(result.proposal_id)}")
    _show_links(result)


def _show_links(result: changes.Changed) -> None:
    if result.linked_from:
        say(f"These notes link to it: {', '.join(result.linked_from)}", fg="yellow")


@view
def _excluded(result: changes.Excluded) -> None:
    say(f"Excluded {result.ref}. To undo that, remove {result.pattern} from `exclude` in {result.file}")


@view
def _moved(result: changes.Moved) -> None:
    rows = [["relinked", ref] for ref in result.relinked]
    rows += [["proposal", id[:8]] for id in result.proposals]
    table(rows)
    if result.proposal_id:
        say(f"Moved to {result.ref}. {_how_to_undo(result.proposal_id)}")
    else:
        say(f"It would move to {result.ref}.")


def _how_to_undo(proposal_id: str) -> str:
    return f"Undo it with: sidecar proposal revert {proposal_id[:8]}"


@view
def _rated(result: feedback.Rated) -> None:
    scope = f", for prompts like: {' '.join(result.terms)}" if result.terms else ""
    say(f"Recorded feedback on {result.ref}{scope}")


@view
def _log(result: feedback.Log) -> None:
    rows = []
    for event in result.events:
        detail = event.signal or (event.proposal_id or "")[:8]
        rows.append([event.at, event.type, event.ref or "", detail, event.author or "", event.reason or ""])
    table(rows)
    aside(f"For what comes after: --cursor {result.cursor}")


@view
def _reconnected(result: feedback.Reconnected) -> None:
    say(f"The bundle {result.bundle} has its history back.")
