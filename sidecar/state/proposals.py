"""Proposals as they are stored."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

import msgspec

from sidecar.record import Record
from sidecar.state.database import Connection, marks, where

Kind = Literal["create", "update", "retire"]
Status = Literal["pending", "accepted", "rejected", "reverted", "expired"]
CUE_FILE_ORIGIN = "cue-file"


class Review(Record):
    outcome: Status
    reason: str
    decided_at: str


class PastReview(Review):
    reopened_at: str
    reopen_reason: str | None = None


class Quality(Record):
    outcome: Literal["passed", "review_needed"]
    scores: dict[str, int]


class Retiring(Record):
    successor_path: str
    successor_hash: str
    judge_label: str | None = None
    cosine: float | None = None
    continuity_risk: bool = False


class StoredProposal(Record, rename=None):
    """Each field is a column."""

    id: str
    bundle: str
    """The bundle's key."""
    path: str
    kind: Kind
    status: Status
    generator: str
    created_at: str
    queued_at: str
    """When it was made or last reopened. Its age counts from here."""
    base_hash: str | None
    content_hash: str | None
    reason: str | None = None
    origin: str | None = None
    """Names the input that a generator made it from, so that the same input is not proposed twice."""
    retirement: Retiring | None = None
    quality: Quality | None = None
    review: Review | None = None
    review_history: tuple[PastReview, ...] = ()
    seq: int | None = None

    @property
    def is_cue_entry(self) -> bool:
        """Whether it changes the note's entry in the cue file, and not the note."""
        return (self.origin or "").startswith(f"{CUE_FILE_ORIGIN}:")

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path, self.retirement.successor_path) if self.retirement else (self.path,)


_COLUMNS = StoredProposal.__struct_fields__
_NESTED = ("retirement", "quality", "review", "review_history")
_SAVE = (
    f"INSERT INTO proposals ({', '.join(_COLUMNS)}) VALUES ({marks(_COLUMNS)}) ON CONFLICT (id) DO UPDATE SET "
    + ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS if column not in ("id", "seq"))
)


def save(db: Connection, proposal: StoredProposal) -> None:
    values = msgspec.structs.asdict(proposal) | {"seq": None}
    for column in _NESTED:
        if values[column] is not None:
            values[column] = msgspec.json.encode(values[column]).decode()
    db.execute(_SAVE, tuple(values.values()))


def find(
    db: Connection,
    bundles: Collection[str],
    *,
    statuses: Collection[Status] = (),
    id_prefix: str | None = None,
    paths: Collection[str] = (),
    involving: Collection[str] = (),
    kinds: Collection[Kind] = (),
    generator: str | None = None,
    queued_by: str | None = None,
    after: int = 0,
    limit: int = -1,
) -> list[StoredProposal]:
    """The proposals in these bundles that pass every given filter, oldest first."""
    # A `+` keeps SQLite off that column's index, where another narrows the search more.
    lists = {"+status" if paths else "status": statuses, "path": paths, "kind": kinds}
    clauses, values = where(
        {"bundle" if paths else "+bundle": bundles} | {column: each for column, each in lists.items() if each},
        {"generator =": generator, "queued_at <=": queued_by, "seq >": after or None}
        | ({} if id_prefix is None else {"id >=": id_prefix, "id <": id_prefix + "~"}),
    )
    if involving:
        listed = marks(involving)
        clauses += f" AND (path IN ({listed}) OR json_extract(retirement, '$.successorPath') IN ({listed}))"
        values += [*involving, *involving]
    # Left to itself, SQLite would walk all proposals of a status to spare itself a sort.
    table = "proposals INDEXED BY proposals_by_age" if statuses and kinds else "proposals"
    rows = db.execute(
        f"SELECT {', '.join(_COLUMNS)} FROM {table} WHERE {clauses} ORDER BY seq LIMIT ?", [*values, limit]
    )
    return [_proposal(row) for row in rows]


def count_pending(db: Connection, bundles: Collection[str]) -> int:
    clauses, values = where({"+bundle": bundles}, {"status =": "pending"})
    return int(db.execute(f"SELECT count(*) FROM proposals WHERE {clauses}", values).fetchone()[0])


def _proposal(row: Sequence[Any]) -> StoredProposal:
    values = dict(zip(_COLUMNS, row, strict=True))
    for column in _NESTED:
        values[column] = values[column] and msgspec.json.decode(values[column])
    return msgspec.convert(values, StoredProposal)
