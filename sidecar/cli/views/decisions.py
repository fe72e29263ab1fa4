"""Decisions in bulk. A single one is shown as its proposal."""

import sidecar.cli.views.proposals  # noqa: F401
from sidecar.cli.views.layout import aside, count, show, table
from sidecar.review.bulk import Tally


@show.register
def _tally(result: Tally) -> None:
    rows = [[id, "accepted"] for id in result.accepted] + [[id, "rejected"] for id in result.rejected]
    table(rows + [[each.id, f"deferred: {each.reason}"] for each in result.deferred])
    aside(f"{count(len(rows), 'proposal')} decided, {len(result.deferred)} deferred.")
