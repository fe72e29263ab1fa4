"""What engines have answered and what came of it, so that no input is paid for twice."""

from sidecar.record import Record
from sidecar.state.database import Database


class LedgerRow(Record):
    """What came of one question to an engine about one note."""

    key: str
    stage: str
    path: str
    outcome: str
    detail: str
    at: str


class Ledger:
    """The store in which `CachedEngine` keeps its replies, by bundle and a key for the question."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, bundle: str, key: str) -> LedgerRow | None:
        query = "SELECT key, stage, path, outcome, detail, at FROM ledger WHERE bundle = ? AND key = ?"
        rows = self._database.rows(query, [bundle, key])
        return LedgerRow(*rows[0]) if rows else None

    def put(self, bundle: str, row: LedgerRow) -> None:
        with self._database.write(durable=False) as db:
            db.execute(
                "INSERT OR REPLACE INTO ledger (bundle, key, stage, path, outcome, detail, at) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (bundle, row.key, row.stage, row.path, row.outcome, row.detail, row.at),
            )
