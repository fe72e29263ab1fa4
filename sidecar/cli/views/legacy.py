"""Views of gptme's deprecated store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sidecar.cli.terminal import aside, count, one_line, say, table
from sidecar.cli.views.registry import view

if TYPE_CHECKING:
    from sidecar.api import legacy


@view
def _one_entry(result: legacy.OneEntry) -> None:
    _show_entry(result.entry)


@view
def _entries(result: legacy.Entries) -> None:
    for entry in result.entries:
        _show_entry(entry)
    if not result.entries:
        aside("No entry matches.")


def _show_entry(entry: dict[str, Any]) -> None:
    say(f"{entry['id']}  {one_line(entry['problem'])}", bold=True)
    say("    " + entry["resolution"].replace("\n", "\n    "))


@view
def _migration(result: legacy.Migration) -> None:
    rows = [[entry.id, entry.ref] for entry in result.migrated]
    rows += [[entry.id, f"skipped: {entry.reason}"] for entry in result.skipped]
    table(rows)
    if any(entry.proposal_id for entry in result.migrated):
        aside("These are proposals. Decide them with: sidecar review")


@view
def _quarantined(result: legacy.Quarantined) -> None:
    say(f"Removed {count(len(result.removed), 'row')}. Undo it with: sidecar legacy restore '{result.backup_path}'")


@view
def _restored(result: legacy.Restored) -> None:
    say(f"Restored {count(len(result.restored), 'row')}.")
