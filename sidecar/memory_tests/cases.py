"""The file `sidecar.tests.toml`, and the cases in it."""

from pathlib import Path
from typing import Literal

import msgspec

from sidecar import files, text
from sidecar.config.load import BadSettings, parse_toml
from sidecar.config.workspace import TESTS_FILE_NAME
from sidecar.errors import Refusal
from sidecar.record import Record

FILE_NAME = TESTS_FILE_NAME


class Case(Record, forbid_unknown_fields=True):
    """A prompt, a command or a file, with the notes that it must and must not be given."""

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
        """The prompt, command or file on one line, by which reports know the case."""
        if self.prompt:
            subject = self.prompt
        elif self.command:
            subject = f"$ {self.command}"
        else:
            subject = f"file {self.file}"
        return " ".join(subject.split())[:200]

    @property
    def named_refs(self) -> tuple[str, ...]:
        """The refs of which the case expects something, as they are written."""
        return (*self.deliver, *self.lead, *self.withhold)


class Cases(Record, forbid_unknown_fields=True):
    """The whole file. `mode` says whether its cases run with the embedding model, or by words alone."""

    mode: Literal["model", "lexical"] | None = None
    case: tuple[Case, ...] = ()


def read(root: Path) -> Cases:
    """Return the cases of the workspace at `root`. There are none if it has no such file."""
    file = root / FILE_NAME
    try:
        return msgspec.convert(parse_toml(files.read_if_present(file) or b"", str(file)), Cases)
    except BadSettings as error:
        raise Refusal("refused", f"{error}.") from None
    except msgspec.ValidationError as error:
        raise Refusal("refused", f"{file}: {str(error).replace('$.', '')}.") from None


def append(root: Path, case: Case) -> None:
    """Add a case to the end of the file, which keeps its comments, its encoding and its line ends."""
    import tomlkit

    file = root / FILE_NAME
    if any(existing.name == case.name for existing in read(root).case):
        raise Refusal("duplicate", f"{file} already has that case.")
    old = files.read_if_present(file) or b""
    added = tomlkit.dumps({"case": [msgspec.json.decode(msgspec.json.encode(case))]})
    whole = f"{text.decode(old).rstrip()}\n\n{added}".replace("\r\n", "\n").lstrip()
    files.replace(file, text.encode_like(old, whole))
