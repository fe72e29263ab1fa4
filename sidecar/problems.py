"""What is amiss without stopping a call. Code tells problems apart by their kind, and a door puts them into words."""

from collections.abc import Iterable
from typing import Literal, cast, get_args

from sidecar.record import Record

NoticeKind = Literal["indexing", "not_recorded", "private_index", "pins_left_out", "trust"]
"""Nothing is broken. These names are on the wire."""

SetupKind = Literal["settings", "cue_file", "ignored_until_trusted", "team_queue"]
"""A part of the set-up is left out or out of reach, and the rest works."""

FailureKind = Literal["unusable_settings", "library", "hook_failed", "hook_warning", "not_delivered"]
"""Notes that should be found or delivered may not be."""


class Notice(Record):
    """A warning about something that is not broken."""

    kind: NoticeKind
    message: str


class Problem(Record):
    """One thing that is amiss."""

    kind: NoticeKind | SetupKind | FailureKind
    message: str
    remedy: str | None = None
    """A sentence that says what to do, where the message does not."""

    @property
    def text(self) -> str:
        """The problem as a person reads it."""
        return f"{self.message} {self.remedy}" if self.remedy else self.message

    @property
    def is_failure(self) -> bool:
        return self.kind in get_args(FailureKind)

    @property
    def awaits_trust(self) -> bool:
        """Whether trusting the workspace's file is all that it takes to end the problem."""
        return self.kind in ("trust", "ignored_until_trusted")


def as_warnings(problems: Iterable[Problem]) -> list[str]:
    """Return the `warnings` of a result: the text of every problem, once."""
    return list(dict.fromkeys(problem.text for problem in problems))


def as_notices(problems: Iterable[Problem]) -> tuple[Notice, ...]:
    """Return the `notices` of a result: the problems in which nothing is broken, once."""
    return tuple(
        Notice(cast(NoticeKind, problem.kind), problem.text)
        for problem in dict.fromkeys(problems)
        if problem.kind in get_args(NoticeKind)
    )
