"""Counts of deliveries and leads by note and day, which outlive the receipts that they are made of.

The database adds a receipt to them as it is deleted, so delivering records nothing more than the receipt.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from sidecar import clock, files
from sidecar.errors import Refusal
from sidecar.record import Record
from sidecar.state.database import PROMPT_TIMEOUT, Database

_KEPT = 730 * clock.DAY
_SHOWN_WITHIN = 3_600
"""Seconds after a lead in which `show` counts as opening it. `show` does not know which session calls it."""


class Sum(Record, gc=False):
    """What was counted for one path, or on one day."""

    key: str
    stopped: int
    delivered: int
    leads: int
    opened: int
    chars: int


class UnopenedLead(Record, gc=False):
    """A lead that a session was given, and is not known to have opened."""

    receipt: str
    at: str
    session: str
    bundle: str
    """The bundle's key, or empty for a lead into history."""
    path: str
    ref: str


class Counts:
    """The store of counts. The report reads it, and `show` and history mark the leads that were opened."""

    def __init__(self, database: Database, now: clock.Clock) -> None:
        self._database = database
        self._now = now

    def sums(self, bundle: str, workspace: str, by: Literal["path", "day"]) -> list[Sum]:
        """Return a bundle's counts. The empty key gives what came from no bundle, unless in another workspace."""
        query = f"""SELECT {by}, sum(stopped), sum(delivered), sum(leads), sum(opened), sum(chars) FROM counts
                    WHERE bundle = ? AND workspace IN (?, '') GROUP BY {by}"""
        return [Sum(*row) for row in self._database.rows(query, [bundle, workspace])]

    def misfires(self, bundle: str) -> list[tuple[int, str, str]]:
        """Return a number, the note's path and the time, for each time that a note was said not to be relevant."""
        return self._database.rows("SELECT seq, path, at FROM irrelevance WHERE bundle = ?", [bundle])

    def pseudonym(self, name: str) -> str:
        """Return a word that always stands for `name` on this machine, and from which the name cannot be guessed."""
        [(salt,)] = self._database.rows("SELECT value FROM meta WHERE key = 'salt'")
        return files.folder_name(f"{salt} {name}")

    def mark_shown(self, bundle: str, path: str) -> None:
        """Mark the newest lead to something as opened, if it is recent. It never raises, and hardly waits."""
        if not self._database.exists():
            return
        since = clock.timestamp(self._now() - _SHOWN_WITHIN)
        newest = """SELECT rowid, opened FROM lead_receipts WHERE at >= ? AND bundle = ? AND path = ?
                    ORDER BY at DESC LIMIT 1"""
        with suppress(Refusal, OSError):
            for row, is_opened in self._database.rows(newest, [since, bundle, path], timeout=PROMPT_TIMEOUT):
                if not is_opened:
                    with self._database.write(durable=False, timeout=PROMPT_TIMEOUT) as db:
                        db.execute("UPDATE lead_receipts SET opened = 1 WHERE rowid = ?", (row,))

    def unopened_leads(self) -> list[UnopenedLead]:
        query = (
            "SELECT receipt, at, session, bundle, path, ref FROM lead_receipts WHERE session NOT NULL AND NOT opened"
        )
        return [UnopenedLead(*row) for row in self._database.rows(query)]

    def mark_opened(self, leads: Collection[UnopenedLead]) -> None:
        rows = [(lead.at, lead.receipt, lead.ref) for lead in leads]
        with self._database.write(durable=False) as db:
            db.executemany("UPDATE lead_receipts SET opened = 1 WHERE at = ? AND receipt = ? AND ref = ?", rows)

    def prune(self) -> None:
        """Delete the counts of days that are more than two years past."""
        oldest_day = clock.timestamp(self._now() - _KEPT)[:10]
        with self._database.write(durable=False, timeout=0) as db:
            db.execute("DELETE FROM daily_counts WHERE day < ?", (oldest_day,))
