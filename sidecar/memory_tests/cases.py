"""The file `sidecar.tests.toml`, and the cases in it."""

from pathlib import Path
from typing import Literal

import msgspec

from sidecar import files, text
from sidecar.config.load import BadSettings, parse_toml
from sidecar.errors import Refusal
from sidecar.record import Record

FILE_NAME = "sidecar.tests.toml"


class Case(Record, forbid_unknown_fields=True):
    prompt: str = ""
    command: str = ""
    file: str = ""
    reply: str = ""
    deliver: tuple[str, ...] = ()
    withhold: tuple[str, ...] = ()
    silent: bool = False
    """Nothing is delivered. Leads do not count."""
    lead: tuple[str, ...] = ()
    """Notes that are delivered, or at least led to."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.prompt, self.command, self.file))) != 1:
            raise ValueError("A case needs one of `prompt`, `command` and `file`")
        if self.silent and self.deliver:
            raise ValueError("A case cannot be `silent` and `deliver` a note")

    @property
    def name(self) -> str:
        return " ".join((self.prompt or (f"$ {self.command}" if self.command else f"file {self.file}")).split())[:200]


class Cases(Record, forbid_unknown_fields=True):
    mode: Literal["model", "lexical"] | None = None
    case: tuple[Case, ...] = ()


def read(root: Path) -> Cases:
    """Empty where there is no file."""
    file = root / FILE_NAME
    try:
        return msgspec.convert(parse_toml(files.read_if_present(file) or b"", str(file)), Cases)
    except BadSettings as error:
        raise Refusal("refused", f"{error}.") from None
    except msgspec.ValidationError as error:
        raise Refusal("refused", f"{file}: {str(error).replace('$.', '')}.") from None


def append(root: Path, case: Case) -> None:
    import tomlkit

    if any(each.name == case.name for each in read(root).case):
        raise Refusal("duplicate", f"{root / FILE_NAME} already has that case.")
    old = files.read_if_present(root / FILE_NAME) or b""
    added = tomlkit.dumps({"case": [msgspec.json.decode(msgspec.json.encode(case))]})
    whole = f"{text.decode(old).rstrip()}\n\n{added}".replace("\r\n", "\n").lstrip()
    files.replace(root / FILE_NAME, text.encode_like(old, whole))
