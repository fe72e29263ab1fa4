"""The types of parameters that several methods share."""

from typing import Annotated, Any

from msgspec import Meta

from sidecar.errors import InvalidParams
from sidecar.notes.note import Genre
from sidecar.problems import Notice
from sidecar.record import Record


def doc(description: str, **limits: Any) -> Meta:
    """Describes a field, for the schema, the reference and `--help` alike."""
    return Meta(description=description, **limits)


OnlyBundle = Annotated[str | None, doc("Only this bundle.")]
WriteTarget = Annotated[str | None, doc("The bundle to write to, instead of the default write target.")]
Cursor = Annotated[str | None, doc("Go on from where an earlier result's `cursor` left off.")]
Remark = Annotated[str, Meta(max_length=10_000)]
NewCues = Annotated[tuple[str, ...], doc("Things that someone would type to an agent when the note is needed.")]
NewGenre = Annotated[Genre | None, doc("What kind of text the note is.")]
Notices = Annotated[tuple[Notice, ...], doc("Those of the warnings that are no fault, each with its kind.")]
DryRun = Annotated[bool, doc("Show what would happen, and change nothing.")]
PageSize = Annotated[int, doc("The most to return.", ge=1, le=1_000_000)]


def position(cursor: str | None) -> int:
    """Where a cursor over numbered rows stands."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 29):
        raise InvalidParams(f"{cursor[:40]!r} is not a cursor from this method.")
    return int(cursor or 0)


class NoParams(Record):
    pass
