"""Changes one key of a settings file, keeping its comments and layout."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sidecar import files, text
from sidecar.errors import Refusal


def set_key(path: Path, keys: Sequence[str], value: object) -> None:
    """Set a key. `keys` names the tables that lead to it, and then the key itself."""
    _change(path, keys, lambda _: value)


def add_to_list(path: Path, keys: Sequence[str], item: str) -> None:
    """Append `item` to the list under a key, unless it is there already."""
    _change(path, keys, lambda items: list(dict.fromkeys([*(items or ()), item])))


def remove_key(path: Path, keys: Sequence[str]) -> None:
    _change(path, keys, lambda _: None)


def _change(path: Path, keys: Sequence[str], change: Callable[[Any], object]) -> None:
    """Give a key the value that `change` makes of its old one. None stands for a key that is absent."""
    import tomlkit

    original = files.read_if_present(path) or b""
    try:
        document = tomlkit.parse(text.decode(original).replace("\r\n", "\n"))
    except ValueError as error:
        raise Refusal("refused", f"{path} is not valid TOML: {error}", "Mend it and try again.") from None
    table: Any = document
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    value = change(table.get(keys[-1]))
    if value is None:
        table.pop(keys[-1], None)
    else:
        table[keys[-1]] = value
    files.replace(path, text.encode_like(original, tomlkit.dumps(document)))
