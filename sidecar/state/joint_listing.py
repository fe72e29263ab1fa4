"""One listing of the rows in the team's store and in the local one, with one cursor that pages through both."""

import heapq
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from sidecar.state.queue import LOCAL_SEQS, StoredEvent, StoredProposal

Row = TypeVar("Row", StoredProposal, StoredEvent)


def joint_seq(*, team: int, local: int) -> int:
    """Return one number that holds a position in each store."""
    return team * LOCAL_SEQS + local


def team_seq(joint: int) -> int:
    """Return the position in the team's store that a `joint_seq` holds."""
    return joint // LOCAL_SEQS


def merged(local: list[Row], shared: list[Row], after: int, time_of: Callable[[Row], str]) -> list[Row]:
    """Return both stores' rows, oldest first. Each gets a `joint_seq`, from which a listing can go on after it."""
    shared_seq, local_seq = divmod(after, LOCAL_SEQS)
    shared_rows = [(row, True) for row in shared]
    local_rows = [(row, False) for row in local]
    rows = []
    for row, is_shared in heapq.merge(shared_rows, local_rows, key=lambda pair: time_of(pair[0])):
        if is_shared:
            shared_seq = row.seq or 0
        else:
            local_seq = row.seq or 0
        rows.append(replace(row, seq=joint_seq(team=shared_seq, local=local_seq)))
    return rows
