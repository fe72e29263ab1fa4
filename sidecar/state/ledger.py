"""What engines have answered and what came of it, so that no input is paid for twice."""

from sidecar.record import Record
from sidecar.state.database import Database


class LedgerRow(Record):
    key: str
    stage: str
    path: str
    outcome: str
    detail: str
    at: str


class Ledger:
    """`CachedEngine` keeps its replies here, by bundle and a key for the question."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, bundle: str, key: str) -> LedgerRow | None:
        query = "SELECT key, stage, path, outcome, detail, at FROM ledger WHERE bundle = ? AND key = ?"
        return next((LedgerRow(*row) for row in self._database.rows(query, [bundle, key])), None)

    def put(self, bundle: str, row: LedgerRow) -> None:
        with self._database.write(durable=False) as db:
            db.execute(
                "INSERT OR REPLACE INTO ledger (bundle, key, stage, path, outcome, detail, at) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (bundle, row.key, row.stage, row.path, row.outcome, row.detail, row.at),
            )
