"""The legacy store."""

from typing import Any

from sidecar.api import legacy
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, count, show, table


@show.register
def _one_entry(result: legacy.OneEntry) -> None:
    _entry(result.entry)


@show.register
def _entries(result: legacy.Entries) -> None:
    for entry in result.entries:
        _entry(entry)
    if not result.entries:
        aside("No entry matches.")


@show.register
def _migration(result: legacy.Migration) -> None:
    table(
        [[each.id, each.ref] for each in result.migrated]
        + [[each.id, f"skipped: {each.reason}"] for each in result.skipped]
    )
    if any(each.proposal_id for each in result.migrated):
        aside("These are proposals. Decide them with: sidecar review")


@show.register
def _quarantined(result: legacy.Quarantined) -> None:
    say(f"Removed {count(len(result.removed), 'row')}. Undo it with: sidecar legacy restore '{result.backup_path}'")


@show.register
def _restored(result: legacy.Restored) -> None:
    say(f"Restored {count(len(result.restored), 'row')}.")


def _entry(entry: dict[str, Any]) -> None:
    say(f"{entry['id']}  {' '.join(entry['problem'].split())}", bold=True)
    say("    " + entry["resolution"].replace("\n", "\n    "))
