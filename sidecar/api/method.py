"""What a row of the method table holds."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from sidecar.caller import Caller
from sidecar.record import Record

if TYPE_CHECKING:
    from sidecar.api.service import Service


def doc(description: str, **limits: Any) -> Meta:
    """Describes a field, for the schema, the reference and `--help` alike."""
    return Meta(description=description, **limits)


OnlyBundle = Annotated[str | None, doc("Only this bundle.")]
WriteTarget = Annotated[str | None, doc("The bundle to write to, instead of the default write target.")]
Cursor = Annotated[str | None, doc("Go on from where an earlier result's `cursor` left off.")]
PageSize = Annotated[int, doc("The most to return.", ge=1, le=1_000_000)]


class NoParams(Record):
    pass


@dataclass(frozen=True)
class Method:
    name: str
    handler: Callable[["Service", Any, Caller], Record]
    command: str
    """Its words on the command line, then its positional parameters in capitals."""
    examples: tuple[str, ...] = ()
    slow: bool = False
    """It may run for minutes, so a server keeps it off the threads that quick calls need."""
    fails_open: bool = False
    """It answers even when the settings are broken, and reports that in its result."""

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
