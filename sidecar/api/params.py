"""The types of parameters that several methods share."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any

from msgspec import Meta

from sidecar import text
from sidecar.config.load import suggestion
from sidecar.errors import InvalidParams
from sidecar.notes import secrets
from sidecar.notes.note import Genre, Guard
from sidecar.problems import Notice
from sidecar.record import Record

_MOST_UNKNOWN_NAMED = 20
_LONGEST_NAME = 80


def doc(description: str, **limits: Any) -> Meta:
    """Return a field's description and limits, for the schema, the reference and `--help` alike."""
    return Meta(description=description, **limits)


OnlyBundle = Annotated[str | None, doc("Only this bundle.")]
WriteTarget = Annotated[str | None, doc("The bundle to write to, instead of the default write target.")]
Cursor = Annotated[str | None, doc("Go on from where an earlier result's `cursor` left off.")]
Remark = Annotated[str, Meta(max_length=10_000)]
NewCues = Annotated[tuple[str, ...], doc("Things that someone would type to an agent when the note is needed.")]
NewGenre = Annotated[Genre | None, doc("What kind of text the note is.")]
NewCommands = Annotated[tuple[str, ...], doc("Commands at which the note is delivered, such as `npm install`.")]
NewPaths = Annotated[tuple[str, ...], doc("Globs of files at which the note is delivered, from the workspace's root.")]
NewGuard = Annotated[Guard | None, doc("Stop a matching command or write, or ask the person first.")]
Notices = Annotated[tuple[Notice, ...], doc("Those of the warnings that are no fault, each with its kind.")]
DryRun = Annotated[bool, doc("Show what would happen, and change nothing.")]
PageSize = Annotated[int, doc("The most to return.", ge=1, le=1_000_000)]


def position(cursor: str | None) -> int:
    """Return the number of the row at which a cursor stands, or 0 without one."""
    if not cursor:
        return 0
    is_row_number = cursor.isascii() and cursor.isdigit() and len(cursor) < 29
    if not is_row_number:
        raise InvalidParams(f"{cursor[:40]!r} is not a cursor from this method.")
    return int(cursor)


def unknown_argument_warnings(given: Iterable[str], known: Collection[str]) -> list[str]:
    """Return a warning for each given argument that is not known, which offers the nearest one that is."""
    unknown = [name for name in given if name not in known]
    warnings = []
    for name in unknown[:_MOST_UNKNOWN_NAMED]:
        shown = text.visible(" ".join(secrets.redact(name)[:_LONGEST_NAME].split()))
        warnings.append(f"The unknown argument `{shown}` was ignored.{suggestion(shown, known)}")
    if len(unknown) > _MOST_UNKNOWN_NAMED:
        warnings.append(f"{len(unknown) - _MOST_UNKNOWN_NAMED:,} more unknown arguments were ignored.")
    return warnings


class NoParams(Record):
    pass
