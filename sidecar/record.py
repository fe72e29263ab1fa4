"""The base of all data that crosses the wire or is stored."""

from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Immutable, with camelCase keys. A field that holds its default is left out when encoded."""
