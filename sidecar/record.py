"""The base of all data that crosses the wire or is stored."""

from collections.abc import Callable
from typing import TypeVar, dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """An immutable struct with camelCase keys. A field that holds its default is left out when encoded."""


_RecordClass = TypeVar("_RecordClass", bound=type[Record])


def published_as(name: str) -> Callable[[_RecordClass], _RecordClass]:
    """Return a class decorator that gives a record another name in the schema and the generated clients."""

    def rename(record: _RecordClass) -> _RecordClass:
        record.__name__ = name
        return record

    return rename
