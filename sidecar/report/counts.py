"""What is counted, and the file in which one machine's counts travel to whoever adds up a team's."""

import operator
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from sidecar import text
from sidecar.errors import Refusal
from sidecar.record import Record

FORMAT: Final = "sidecar-counts"
VERSION = 1
_HOW_TO_WRITE = "Its owner can write a new one with: sidecar report --counts FILE"

Count = Annotated[int, Meta(ge=0, le=10**15)]


class Tally(Record, gc=False, forbid_unknown_fields=True):
    """The counts of one note, one week, or everything."""

    stopped: Count = 0
    delivered: Count = 0
    leads: Count = 0
    opened: Count = 0
    typed_before: Count = 0
    typed_since: Count = 0
    chars: Count = 0
    disputes: Count = 0
    irrelevant: Count = 0
    stale: Count = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(operator.add, astuple(self), astuple(other)))

    @property
    def tokens(self) -> int:
        return self.chars // text.CHARS_A_TOKEN


class Mark(Record, forbid_unknown_fields=True):
    """One dispute, or one mark of "not relevant". Through a team's queue several machines may know the same one."""

    id: str
    kind: Literal["dispute", "irrelevant"]
    note: str
    day: date


class BundleCounts(Record, forbid_unknown_fields=True):
    """One machine's counts for one bundle. Notes go by their names within it, which are the same in every clone."""

    source: str
    """A pseudonym for this machine's clone of the bundle."""
    name: str
    """Empty for what came from no bundle, such as leads into history."""
    weeks: dict[date, Tally]
    """By each week's Monday."""
    notes: dict[str, Tally]
    marks: list[Mark]
    id: str | None = None


class CountsFile(Record, forbid_unknown_fields=True):
    """All that one machine has counted for one workspace."""

    format: str
    version: int
    machine: str
    """A pseudonym."""
    written_at: Annotated[datetime, Meta(tz=True)]
    bundles: list[BundleCounts]


class _Heading(Record):
    """What every version of the file starts with."""

    format: str = ""
    version: int = VERSION


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*map(astuple, tallies), strict=True)))


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def encode(counts: CountsFile) -> bytes:
    """Return the file's bytes, laid out so that its owner can read what they hand on."""
    return msgspec.json.format(msgspec.json.encode(counts), indent=1) + b"\n"


def read(path: Path) -> CountsFile:
    """Return the counts in a file. The refusal names the file and what is wrong with it."""
    try:
        content = text.decode(path.read_bytes())
        heading = msgspec.json.decode(content, type=_Heading)
    except (msgspec.DecodeError, RecursionError, Refusal) as error:
        raise Refusal("refused", f"{path} is damaged, or is not a file of counts: {error}", _HOW_TO_WRITE) from None
    if heading.format != FORMAT:
        raise Refusal("refused", f"{path} is not a file of counts.", "Write one with: sidecar report --counts FILE")
    if heading.version > VERSION:
        message = f"{path} has version {heading.version} of the counts' format, and this sidecar reads {VERSION}."
        raise Refusal("refused", message, "Upgrade the sidecar to read a newer file.")
    try:
        return msgspec.json.decode(content, type=CountsFile)
    except msgspec.DecodeError as error:
        raise Refusal("refused", f"{path} is damaged: {error}", _HOW_TO_WRITE) from None
