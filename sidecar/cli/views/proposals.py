"""Proposals and their diffs."""

import click

from sidecar.api import proposals
from sidecar.cli import diffs
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, more, show, table


@show.register
def _proposal(result: proposals.Proposal) -> None:
    say(f"{result.id}  {result.kind} {result.ref}", bold=True)
    rows = [["status", _status(result)], ["made", f"{result.created_at} by {result.generator}"]]
    rows += [[name, value] for name, value in (("reason", result.reason), ("successor", result.successor_ref)) if value]
    if quality := result.quality:
        rows.append(["quality", f"{quality.outcome}: {', '.join(f'{key} {n}' for key, n in quality.scores.items())}"])
    for past in result.review_history:
        rows.append([past.outcome, f"{past.decided_at} {past.reason}"])
        rows.append(["reopened", f"{past.reopened_at} {past.reopen_reason or ''}"])
    if review := result.review:
        rows.append([review.outcome, f"{review.decided_at} {review.reason}"])
    table(rows)
    if result.content:
        say("\nContent:", bold=True)
        say(result.content.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n"))


@show.register
def _proposals(result: proposals.Proposals) -> None:
    table([[each.id, _status(each), each.kind, each.generator, each.ref] for each in result.proposals])
    if not result.proposals:
        aside("No proposal matches.")
    more(result.cursor)


@show.register
def _diff(result: proposals.Diff) -> None:
    click.echo(diffs.coloured(result.text))


def _status(proposal: proposals.Proposal) -> str:
    return proposal.status + " (stale)" * proposal.stale
