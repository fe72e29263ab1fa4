"""Which proposals were exported from this machine as a git branch, and may come back merged."""

from collections.abc import Iterable

from sidecar.record import Record
from sidecar.state.database import Database


class ExportedBranch(Record):
    name: str
    base: str
    """The commit that it starts at."""


class Exports:
    """The branch to which each proposal was last exported."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of_bundle(self, bundle: str) -> dict[str, ExportedBranch]:
        """Return the branches by their proposals' ids."""
        rows = self._database.rows("SELECT proposal, branch, base FROM exports WHERE bundle = ?", [bundle])
        return {proposal: ExportedBranch(name=name, base=base) for proposal, name, base in rows}

    def add(self, bundle: str, proposals: Iterable[str], branch: ExportedBranch) -> None:
        rows = [(proposal, bundle, branch.name, branch.base) for proposal in proposals]
        with self._database.write() as db:
            db.executemany("INSERT OR REPLACE INTO exports (proposal, bundle, branch, base) VALUES (?, ?, ?, ?)", rows)

    def remove(self, proposal: str) -> None:
        with self._database.write(durable=False) as db:
            db.execute("DELETE FROM exports WHERE proposal = ?", (proposal,))
