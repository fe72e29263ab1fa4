"""One source of settings as plain data: parsed, checked, and with its paths made absolute."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from sidecar import text
from sidecar.config.settings import Settings

Layer = dict[str, Any]

BUNDLE_NAME = re.compile(r"\w[\w.-]*")


class BadSettings(Exception):
    """A source of settings cannot be used. The message names it and the cause."""


def parse_toml(content: bytes, source: str) -> Layer:
    import tomllib

    written = text.decode(content)
    try:
        return tomllib.loads(written)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadSettings(f"{source} is not valid TOML: {error}{_lookalike(written, str(error))}") from None


def _lookalike(written: str, error: str) -> str:
    """A no-break space or a curly quote looks right to the reader, so the position alone would not help."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        found = written.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f", where it has U+{ord(found):04X} {unicodedata.name(found, '')}".rstrip()
    return ""


def checked(raw: object, source: str, base: Path, home: Path, warnings: list[str]) -> Layer:
    """`raw` without its unknown keys, which become warnings. Relative paths start at `base`."""
    unknown: list[str] = []
    layer: Layer = _known(raw, Settings, "", unknown)
    warnings += [f"{source}: {message}" for message in unknown]
    try:
        msgspec.convert(layer, Settings)
    except msgspec.ValidationError as error:
        raise BadSettings(f"{source}: {str(error).replace('$.', '')}") from None
    for name in layer.get("bundles", {}):
        if not BUNDLE_NAME.fullmatch(name):
            raise BadSettings(f"{source}: {name!r} cannot name a bundle. Use letters, digits, _ . and -")
    paths = [(bundle, "path") for bundle in layer.get("bundles", {}).values()]
    for table, key in [*paths, (layer.get("semantic", {}), "model"), (layer.get("legacy", {}), "path")]:
        if table.get(key):
            try:
                table[key] = real_path(table[key], base, home)
            except ValueError as error:  # a NUL, or a letter that the locale's file names cannot hold
                raise BadSettings(f"{source}: {table[key]!r} cannot be a path here: {error}") from None
    return layer


def real_path(path: str, base: Path, home: Path) -> str:
    return os.path.realpath(home / path[2:] if path == "~" or path.startswith("~/") else base / path)


def merged(below: Layer, above: Layer) -> Layer:
    """Later sources win, key by key."""
    return below | {
        key: merged(below[key], value) if isinstance(below.get(key), dict) else value for key, value in above.items()
    }


def _known(raw: Any, shape: Any, prefix: str, unknown: list[str]) -> Any:
    is_table = get_origin(shape) is dict or hasattr(shape, "__struct_fields__")
    if is_table and raw == []:  # Lua cannot tell an empty table from an empty list
        return {}
    if not is_table or not isinstance(raw, dict):
        return raw
    if get_origin(shape) is dict:
        fields = dict.fromkeys(raw, get_args(shape)[1])
    else:
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
    unknown += [f"unknown key `{prefix}{key}`.{suggestion(key, fields)}" for key in raw if key not in fields]
    return {
        key: _known(value, fields[key], f"{prefix}{key}.", unknown)
        for key, value in raw.items()
        if key in fields and value is not None
    }


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or nothing."""
    import difflib

    by_fold = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_fold, n=1, cutoff=0.5)
    return f" Did you mean `{by_fold[nearest[0]]}`?" if nearest else ""
