"""A folder with a `sidecar.toml`, and the user's trust in that file's content."""

import os
from collections.abc import Iterator
from pathlib import Path

from sidecar import files
from sidecar.config import git
from sidecar.config.settings import Places
from sidecar.record import Record

FILE_NAME = "sidecar.toml"
CUE_FILE_NAME = "sidecar.cues.toml"


class Workspace(Record):
    root: Path
    content: bytes
    """The file as it was read. Trust is checked against, and granted to, these very bytes."""

    @property
    def file(self) -> Path:
        return self.root / FILE_NAME

    def is_trusted(self, places: Places) -> bool:
        return os.path.exists(self.grant(places))

    def trust(self, places: Places) -> None:
        files.replace(self.grant(places), os.fsencode(self.file) + b"\n")

    def distrust(self, places: Places) -> None:
        for grant in self.grant(places).parent.glob("*"):
            files.remove(grant)

    def grant(self, places: Places) -> Path:
        """The file whose existence says that this content is trusted."""
        return places.data / "trust" / files.folder_name(git.identity(self.root)) / files.digest(self.content)


def find(start: Path) -> Workspace | None:
    """The nearest workspace from `start` up to the git root."""
    for file in candidates(start.resolve()):
        if os.path.isfile(file):
            return Workspace(file.parent, file.read_bytes())
    return None


def candidates(start: Path) -> Iterator[Path]:
    """Where a workspace's file could lie, nearest first."""
    for folder in (start, *start.parents):
        yield folder / FILE_NAME
        if os.path.exists(folder / ".git"):
            return
