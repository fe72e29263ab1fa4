"""Changes one value in TOML text, and keeps the rest as it was written."""

import re
import tomllib
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from sidecar.agents.install.json_edit import Keys


def put(source: str, keys: Keys, value: Any) -> str:
    """Return the text with a value set at `keys`."""
    document = tomlkit.parse(source)
    _holder(document, keys)[keys[-1]] = value
    edited = tomlkit.dumps(document)
    if tomllib.loads(edited) == document.unwrap():
        return edited
    # Among dotted keys, tomlkit opens a table that swallows the keys after it.
    return f"{source.rstrip()}\n\n{tomlkit.dumps({str(keys[0]): {keys[1]: value}})}"


def remove(source: str, keys: Keys) -> str:
    """Return the text without the value at `keys`."""
    document = tomlkit.parse(source)
    del _holder(document, keys)[keys[-1]]
    edited = tomlkit.dumps(document)
    # tomlkit drops the comments above the next table too, so lines are cut instead wherever that means the same.
    name = ".".join(map(str, keys))
    header = rf"(?:(?<=\n)\n)?^\[{re.escape(name)}[.\]].*\n?"
    entry = r"(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s#\[].*\n?"
    cut = re.sub(f"{header}(?:{entry})*", "", source, flags=re.MULTILINE)
    with suppress(ValueError):
        if tomllib.loads(cut) == tomllib.loads(edited):
            return cut
    return edited


def _holder(document: Any, keys: Keys) -> Any:
    """Return the table that holds the last key."""
    return reduce(getitem, keys[:-1], document)
