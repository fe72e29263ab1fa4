"""Regular expressions that are compiled at first use.

Compiling a module's patterns is much of the time that it takes to import, and a short command uses few of them.
"""

import re
from typing import Any, AnyStr, cast


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(source, flags)`. Call its methods, since `re`'s functions do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Return an attribute of the compiled pattern, and keep it, so that the next use does not come here."""
        value = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, value)
        return value
