"""A step of a run: planned from the survey alone, and done later or never."""

from collections.abc import Callable

from sidecar.improve.consultant import Consultant
from sidecar.record import Record
from sidecar.review.drafting import Draft

Work = Callable[[Consultant], Draft]


class Job(Record):
    stage: str
    paths: tuple[str, ...]
    work: Work | str
    """Gives a proposal or raises `Skip`. A string is the reason why the plan already skips it."""
    needs_engine: bool = False
