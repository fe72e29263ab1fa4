"""Feedback and the log."""

from sidecar.api import history
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, show, table


@show.register
def _rated(result: history.Rated) -> None:
    say(
        f"Recorded feedback on {result.ref}" + (f", for prompts like: {' '.join(result.terms)}" if result.terms else "")
    )


@show.register
def _log(result: history.Log) -> None:
    table([[e.at, e.type, e.ref or "", e.signal or (e.proposal_id or "")[:8], e.reason or ""] for e in result.events])
    aside(f"For what comes after: --cursor {result.cursor}")


@show.register
def _reconnected(result: history.Reconnected) -> None:
    say(f"The bundle {result.bundle} has its history back.")
