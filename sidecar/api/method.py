"""What a row of the method table holds."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from sidecar.caller import Caller
from sidecar.errors import InvalidParams
from sidecar.notes.note import Genre
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.api.service import Service


def doc(description: str, **limits: Any) -> Meta:
    """Describes a field, for the schema, the reference and `--help` alike."""
    return Meta(description=description, **limits)


OnlyBundle = Annotated[str | None, doc("Only this bundle.")]
WriteTarget = Annotated[str | None, doc("The bundle to write to, instead of the default write target.")]
Cursor = Annotated[str | None, doc("Go on from where an earlier result's `cursor` left off.")]
Remark = Annotated[str, Meta(max_length=10_000)]
NewCues = Annotated[tuple[str, ...], doc("Things that someone would type to an agent when the note is needed.")]
NewGenre = Annotated[Genre | None, doc("What kind of text the note is.")]
DryRun = Annotated[bool, doc("Show what would happen, and change nothing.")]
PageSize = Annotated[int, doc("The most to return.", ge=1, le=1_000_000)]


def position(cursor: str | None) -> int:
    """Where a cursor over numbered rows stands."""
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 18):
        raise InvalidParams(f"{cursor[:40]!r} is not a cursor from this method.")
    return int(cursor or 0)


class NoParams(Record):
    pass


@dataclass(frozen=True)
class Method:
    name: str
    implementation: str
    """A function in `sidecar.api`, as `module.name`. It is imported at first use, to keep start-up short."""
    command: str
    """Its words on the command line, then its positional parameters in capitals."""
    examples: tuple[str, ...] = ()
    slow: bool = False
    """It may run for minutes, so a server keeps it off the threads that quick calls need."""
    fails_open: bool = False
    """It answers even when the settings are broken, and reports that in its result."""

    @cached_property
    def handler(self) -> Callable[["Service", Any, Caller], Record]:
        module, name = self.implementation.split(".")
        function: Callable[[Service, Any, Caller], Record] = getattr(import_module(f"sidecar.api.{module}"), name)
        return function

    @property
    def words(self) -> list[str]:
        return [word for word in self.command.split() if word.islower()]

    @property
    def params(self) -> type[Record]:
        shape: type[Record] = self.handler.__annotations__["params"]
        return shape

    @property
    def result(self) -> type[Record]:
        shape: type[Record] = self.handler.__annotations__["return"]
        return shape

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.handler.__doc__ or "")
