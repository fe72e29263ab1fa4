"""Views of proposals, of what they change, and of decisions about them."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

import click

from sidecar.cli import terminal
from sidecar.cli.terminal import aside, count, more, one_line, say, table
from sidecar.cli.views.registry import view

if TYPE_CHECKING:
    from sidecar.api import brief, proposals, team
    from sidecar.api.impact import Impact
    from sidecar.review.bulk import Tally
    from sidecar.review.export import Exported

_MOST_QUOTES = 5
_LONGEST_PROMPT = 110


@view
def _proposal(result: proposals.Proposal) -> None:
    say(f"{result.id}  {result.kind} {result.ref}", bold=True)
    table(_detail_rows(result))
    for quote in result.evidence[-_MOST_QUOTES:]:
        say(f"typed {quote.at[:10]}: “{one_line(quote.quote)}”  ({quote.source}, turn {quote.turn})")
    if result.suggested_guard:
        say(f"To stop such calls, edit in: guard: {result.suggested_guard}", fg="yellow")
    if result.diff:
        say()
        _diff(result.diff)
    elif result.content:
        say("\nContent:", bold=True)
        say(result.content.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n"))


def _detail_rows(proposal: proposals.Proposal) -> list[list[str]]:
    rows = [["status", _status(proposal)], ["made", f"{proposal.created_at} by {_maker(proposal)}"]]
    if proposal.reason:
        rows.append(["reason", proposal.reason])
    if proposal.successor_ref:
        rows.append(["successor", proposal.successor_ref])
    if quality := proposal.quality:
        scores = ", ".join(f"{name} {score}" for name, score in quality.scores.items())
        rows.append(["quality", f"{quality.outcome}: {scores}"])
    for past in proposal.review_history:
        rows.append([past.outcome, f"{past.decided_at} {past.reason}"])
        rows.append(["reopened", f"{past.reopened_at} {past.reopen_reason or ''}"])
    if review := proposal.review:
        rows.append([review.outcome, f"{review.decided_at} {review.reason}"])
    return rows


def _maker(proposal: proposals.Proposal) -> str:
    return f"{proposal.generator} ({proposal.author})" if proposal.author else proposal.generator


def _status(proposal: proposals.Proposal) -> str:
    stale = " (stale)" if proposal.stale else ""
    draft = " (draft)" if proposal.has_draft else ""
    return proposal.status + stale + draft


@view
def _proposals(result: proposals.Proposals) -> None:
    if any(proposal.diff for proposal in result.proposals):
        for proposal in result.proposals:
            _proposal(proposal)
            say()
    else:
        table([_summary_row(proposal) for proposal in result.proposals])
    if not result.proposals:
        aside("No proposal matches.")
    more(result.cursor)


def _summary_row(proposal: proposals.Proposal) -> list[str]:
    return [proposal.id, _status(proposal), proposal.kind, _maker(proposal), proposal.ref]


@view
def _diff(result: proposals.Diff) -> None:
    click.echo(terminal.coloured(result.text))
    for note in result.related:
        pending = f" (proposal {note.proposal_id[:8]})" if note.proposal_id else ""
        say(f"related: {note.ref}{pending}  {note.title}", dim=True)
    if result.linked_from:
        say(f"linked from: {', '.join(result.linked_from)}", fg="yellow")


@view
def _brief(result: brief.Brief) -> None:
    table([[fact.label, fact.text] for fact in result.facts])


@view
def _impact(result: Impact) -> None:
    say(f"{result.verdict}: it {result.summary}.")
    for sign, differences in (("+", result.gains), ("-", result.losses)):
        for difference in differences:
            shell_mark = "$ " if difference.is_action else ""
            say(f"{sign} {shell_mark}{one_line(difference.text)[:_LONGEST_PROMPT]}")
            effect = f"{difference.guard or 'gets'} {', '.join(difference.refs)}"
            say(f"    {effect}  ({difference.source}, turn {difference.turn})", dim=True)
    table([["skipped", skipped.path or "", skipped.reason] for skipped in result.skipped])


@view
def _tally(result: Tally) -> None:
    decided = [[id, "accepted"] for id in result.accepted]
    decided += [[id, "rejected"] for id in result.rejected]
    deferred = [[deferral.id, f"deferred: {deferral.reason}"] for deferral in result.deferred]
    table(decided + deferred)
    aside(f"{count(len(decided), 'proposal')} decided, {len(deferred)} deferred.")


@view
def _exported(result: Exported) -> None:
    table([["skipped", skipped.id[:8], skipped.reason] for skipped in result.skipped])
    say(f"The branch {result.branch} has {count(len(result.exported), 'commit')}. Publish it with:")
    say(shlex.join(result.push))


@view
def _queue_moved(result: team.QueueMoved) -> None:
    ratings = count(result.feedback, "rating")
    events = count(result.events, "event")
    say(f"Moved {count(result.proposals, 'proposal')}, {ratings} and {events}.")
