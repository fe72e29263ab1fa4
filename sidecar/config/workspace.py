"""A folder with a `sidecar.toml`, and the user's trust in that file's content."""

import os
from pathlib import Path

from sidecar import files
from sidecar.config import git
from sidecar.config.places import Places
from sidecar.record import Record

FILE_NAME = "sidecar.toml"


class Workspace(Record):
    root: Path
    content: bytes
    """The file as it was read. Trust is checked against, and granted to, these very bytes."""

    @property
    def file(self) -> Path:
        return self.root / FILE_NAME

    def is_trusted(self, places: Places) -> bool:
        return os.path.exists(self._grant(places))

    def trust(self, places: Places) -> None:
        files.replace(self._grant(places), os.fsencode(self.file) + b"\n")

    def distrust(self, places: Places) -> None:
        for grant in self._grant(places).parent.glob("*"):
            files.remove(grant)

    def _grant(self, places: Places) -> Path:
        return places.data / "trust" / files.folder_name(git.identity(self.root)) / files.digest(self.content)


def find(start: Path) -> Workspace | None:
    """The nearest workspace from `start` up to the git root."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if os.path.isfile(folder / FILE_NAME):
            return Workspace(folder, (folder / FILE_NAME).read_bytes())
        if os.path.exists(folder / ".git"):
            break
    return None
