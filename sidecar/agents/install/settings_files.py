"""Another program's settings file, edited in memory with a record of what changed."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from sidecar import files, text
from sidecar.agents.install import json_edit, toml_edit
from sidecar.agents.install.json_edit import Keys
from sidecar.errors import Refusal
from sidecar.notes import secrets

T = TypeVar("T")

_SHAPES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
_OUR_COMMENT = "# Added by sidecar install"
_OUR_BLOCK = re.compile(rf"\n?^{_OUR_COMMENT}\n(?:.+\n?)+", re.MULTILINE)


class SettingsFile:
    """A settings file, with edits that are not yet saved.

    `diff` is built from the edits alone, since neighbouring lines may hold credentials.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.before = files.read_if_present(path)
        self.text = text.decode(self.before or b"").replace("\r\n", "\n")
        self.diff: list[str] = []

    def is_empty(self) -> bool:
        return not self.text.strip()

    def after(self) -> bytes | None:
        """Return the bytes to save, or None to remove an empty file. A link leads to someone's dotfile, and stays."""
        if self.is_empty() and not self.path.is_symlink():
            return None
        return text.encode_like(self.before or b"", self.text)

    def _record(self, sign: str, lines: str) -> None:
        self.diff += [sign + line for line in secrets.redact(lines).split("\n")]


class Rules(SettingsFile):
    """A file of blocks with blank lines between them, of which ours start with a comment that says so."""

    def add(self, block: str, replacing: str) -> None:
        """Add a block that is not there yet, in place of those of ours that hold the text `replacing`."""
        block = f"{_OUR_COMMENT}\n{block}"
        if block in self.text:
            return
        self.remove_ours(holding=replacing)
        self.text = f"{self.text.rstrip()}\n\n{block}\n".lstrip("\n")
        self._record("+", block)

    def remove_ours(self, holding: str = "") -> None:
        """Remove our blocks, or only those that hold some text."""
        for block in _OUR_BLOCK.findall(self.text):
            if holding in block:
                self._record("-", block.strip())
        self.text = _OUR_BLOCK.sub(lambda block: "" if holding in block[0] else block[0], self.text)


class Plugin(SettingsFile):
    """A file that is wholly ours."""

    def is_ours(self) -> bool:
        return self.text.startswith("// Added by sidecar install")

    def become(self, content: str) -> None:
        """Replace the whole text. Someone else's file of the same name is refused."""
        if self.text and not self.is_ours():
            raise Refusal("conflict", f"{self.path} is another plugin.", "Rename it and try again.")
        if content != self.text:
            self._record("+" if content else "-", (content or self.text).rstrip())
            self.text = content


class Tree(SettingsFile):
    """A JSON or TOML file."""

    def __init__(self, path: Path, *, comments: bool = False) -> None:
        super().__init__(path)
        self._is_toml = path.suffix == ".toml"
        self._allows_comments = comments
        self._heading = ""
        if not self._is_toml and not self.text.strip():
            self.text = "{}\n"
        self._parse()

    def is_empty(self) -> bool:
        return "".join(self.text.split()) in ("", "{}")

    def get(self, keys: Keys, shape: type[T]) -> T:
        """Return the value at `keys`, which is empty when absent. A value of another shape is refused."""
        value = self._at(keys)
        if value is not None and not isinstance(value, shape):
            raise self._unusable(f"{_dotted(keys) or 'the top level'} is not {_SHAPES[shape]}")
        return shape() if value is None else value

    def put(self, keys: Keys, value: Any) -> None:
        """Set the value at `keys`, and make the objects and lists that lead to it."""
        old = self._at(keys)
        if old == value:
            return
        self._record_place(keys)
        if old is not None:
            self._record("-", _shown(old))
        self._record("+", _shown(value))
        while len(keys) > 1 and self._at(keys[:-1]) is None:
            value = [value] if isinstance(keys[-1], int) else {keys[-1]: value}
            keys = keys[:-1]
        self._edit(keys, value)

    def append(self, keys: Keys, value: Any) -> None:
        self.put([*keys, len(self.get(keys, list))], value)

    def remove(self, keys: Keys) -> None:
        """Remove the value at `keys`, and the objects and lists that held nothing else."""
        self._record_place(keys)
        self._record("-", _shown(self._at(keys)))
        while len(keys) > 1 and len(self._at(keys[:-1])) == 1:
            keys = keys[:-1]
        self._edit(keys, None)

    def _record_place(self, keys: Keys) -> None:
        """Say in the diff where the next change is. Changes to the items of one list share a heading."""
        is_item = isinstance(keys[-1], int)
        heading = f"@@ {_dotted(keys[:-1] if is_item else keys)}"
        if heading != self._heading:
            self.diff.append(heading)
        self._heading = heading

    def _at(self, keys: Keys) -> Any:
        if not keys:
            return self._value
        key = keys[-1]
        if isinstance(key, str):
            return self.get(keys[:-1], dict).get(key)
        items = self.get(keys[:-1], list)
        return items[key] if key < len(items) else None

    def _edit(self, keys: Keys, value: Any) -> None:
        """Put a value into the text, or remove it if it is None."""
        editor = toml_edit if self._is_toml else json_edit
        if value is None:
            self.text = editor.remove(self.text, keys)
        else:
            self.text = editor.put(self.text, keys, value)
        self._parse()

    def _parse(self) -> None:
        try:
            if self._is_toml:
                self._value = tomllib.loads(self.text)
            elif self._allows_comments:
                self._value = json.loads(json_edit.without_comments(self.text))
            else:
                self._value = json.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise self._unusable(str(error)) from None
        if not isinstance(self._value, dict):
            raise self._unusable("the top level is not an object")

    def _unusable(self, why: str) -> Refusal:
        return Refusal("refused", f"{self.path} cannot be read as settings: {why}.", "Mend that file and try again.")


def save(edited_files: list[SettingsFile]) -> None:
    """Write all the files, once it is known that each can be encoded and written."""
    contents = [(edited, edited.after()) for edited in edited_files]
    for edited in edited_files:
        if not _is_writable(edited):
            raise Refusal("read_only", f"{edited.path} cannot be written.", "Check its permissions and its folder's.")
    for edited, content in contents:
        if content is None:
            files.remove(edited.path)
        else:  # the agent may later keep credentials in a file that is made here
            files.replace(edited.path, content, mode=0o600 if edited.before is None else None)


def _is_writable(file: SettingsFile) -> bool:
    real_path = Path(os.path.realpath(file.path))
    nearest_folder = next(parent for parent in real_path.parents if parent.exists())
    if not (nearest_folder.is_dir() and os.access(nearest_folder, os.W_OK)):
        return False
    return file.before is None or os.access(real_path, os.W_OK)


def _dotted(keys: Keys) -> str:
    """Return keys as a person reads them, such as `hooks.SessionStart[0]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def _shown(value: Any) -> str:
    """Return a value for the diff, without a server's variables, which may be credentials."""
    if isinstance(value, dict) and "env" in value:
        value = {**value, "env": "(not shown)"}
    return json.dumps(value, ensure_ascii=False, default=str)
