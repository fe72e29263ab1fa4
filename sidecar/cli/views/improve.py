"""Runs of improve."""

from collections import Counter

from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, count, show, table
from sidecar.improve.jobs import Improvement

_MOST_LISTED = 40


@show.register
def _improvement(result: Improvement) -> None:
    taken, queued = count(len(result.planned), "note"), count(len(result.proposals), "proposal")
    say(f"{result.bundle}: {taken} taken, {queued} queued.")
    rows = [["taken", ref] for ref in result.planned[:_MOST_LISTED]]
    rows += [["queued", id] for id in result.proposals[:_MOST_LISTED]]
    for each in result.skipped[:_MOST_LISTED]:
        cause = f"{each.reason}: {each.detail}" if each.detail else each.reason
        rows.append(["skipped", "  ".join(filter(None, [each.ref, each.stage, cause]))])
    table(rows)
    if max(len(result.planned), len(result.skipped)) > _MOST_LISTED:
        reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(each.reason for each in result.skipped).items())
        aside(f"Skipped in all: {reasons}. --format json lists everything.")
    if result.proposals:
        aside("Decide them with: sidecar review")
