"""What a run took, queued and skipped."""

from sidecar.record import Record


class Skipped(Record):
    reason: str
    ref: str | None = None
    stage: str | None = None
    detail: str | None = None


class Improvement(Record):
    bundle: str
    planned: list[str]
    proposals: list[str]
    skipped: list[Skipped]
    warnings: list[str]
