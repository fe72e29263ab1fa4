"""Cues that were written or asked for."""

from collections import Counter

from sidecar.api.improve import CueRun, CuesProposed
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, count, failure, show, table
from sidecar.improve.jobs import Skipped

_MOST_LISTED = 40
_NEXT = "Read them with `sidecar review --generator cues`, or take all: sidecar proposal accept --generator cues"


@show.register
def _run(result: CueRun) -> None:
    if result.brief:
        say(result.brief)
        aside(f"\nThis brief covers {len(result.batch)} of {count(len(result.planned), 'note')} without cues.")
        aside("Give it to your agent, or tell the agent: run `sidecar cues --brief` and do as it says.")
    else:
        say(f"{count(len(result.planned), 'note')} taken, {count(len(result.proposals), 'proposal')} queued.")
        table([["taken", ref] for ref in result.planned[:_MOST_LISTED]])
        _list([each for each in result.skipped if each.detail][:_MOST_LISTED])
    reasons = Counter(each.reason for each in result.skipped)
    if reasons:
        aside(f"Skipped: {', '.join(f'{n} {reason}' for reason, n in reasons.items())}. --format json lists each.")
    if reasons["engine_call_cap"]:
        aside("Run it again to go on, or raise --max-engine-calls.")
    if result.proposals or (reasons["already_pending"] and not result.brief):
        aside(_NEXT)


@show.register
def _proposed(result: CuesProposed) -> None:
    say(f"{count(len(result.proposals), 'proposal')} queued, for a person to review.")
    _list(result.skipped)


@failure.register
def _any_skipped(result: CuesProposed, method: str) -> str | None:
    return f"{count(len(result.skipped), 'note')} skipped." if result.skipped else None


def _list(skipped: list[Skipped]) -> None:
    table([["skipped", each.ref or "", ": ".join(filter(None, [each.reason, each.detail]))] for each in skipped])
