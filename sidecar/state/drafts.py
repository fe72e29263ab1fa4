"""A reviewer's edits to proposals that are not yet decided. They stay on this machine."""

from sidecar.state.database import Database


class Drafts:
    """The text of each edit, by its proposal's id."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, proposal: str) -> str | None:
        rows = self._database.rows("SELECT content FROM drafts WHERE proposal = ?", [proposal])
        return str(rows[0][0]) if rows else None

    def ids(self) -> set[str]:
        """Return the ids of the proposals that have a draft."""
        return {id for (id,) in self._database.rows("SELECT proposal FROM drafts")}

    def save(self, proposal: str, content: str) -> None:
        with self._database.write() as db:
            db.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?)", (proposal, content))

    def discard(self, proposal: str) -> None:
        if self.get(proposal) is not None:
            with self._database.write() as db:
                db.execute("DELETE FROM drafts WHERE proposal = ?", (proposal,))
