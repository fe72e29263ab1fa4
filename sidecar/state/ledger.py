"""What engines have answered and what came of it, so that no input is paid for twice."""

from sidecar.record import Record
from sidecar.state.database import Connection


class LedgerRow(Record):
    key: str
    stage: str
    path: str
    outcome: str
    detail: str
    at: str


def get(db: Connection, bundle: str, key: str) -> LedgerRow | None:
    query = "SELECT key, stage, path, outcome, detail, at FROM ledger WHERE bundle = ? AND key = ?"
    row = db.execute(query, (bundle, key)).fetchone()
    return LedgerRow(*row) if row else None


def put(db: Connection, bundle: str, row: LedgerRow) -> None:
    db.execute(
        "INSERT OR REPLACE INTO ledger (bundle, key, stage, path, outcome, detail, at) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (bundle, row.key, row.stage, row.path, row.outcome, row.detail, row.at),
    )
