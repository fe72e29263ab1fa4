"""A folder with a `sidecar.toml`, and the versions of that file which the user has trusted."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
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
    """The file as it was read. Trust is checked against, and given to, these very bytes."""

    @property
    def file(self) -> Path:
        return self.root / FILE_NAME

    def trust_folder(self, places: Places) -> Path:
        """It has a file named for each trusted version's hash, and beside it a copy of that version."""
        return places.data / "trust" / files.folder_name(git.identity(self.root))

    def trusted_versions(self, places: Places) -> list[bytes]:
        """The newest first."""
        mark = self.trust_folder(places) / files.digest(self.content)
        if os.path.exists(mark):
            if not os.path.exists(copy := mark.with_suffix(".toml")):  # release 0.1.0 kept only the hash
                with suppress(OSError):
                    files.replace(copy, self.content)
            return [self.content]
        copies = [each for each in mark.parent.glob("*.toml") if each.with_suffix("").exists()]
        return [each.read_bytes() for each in sorted(copies, key=lambda each: -each.stat().st_mtime_ns)]

    def trust(self, places: Places) -> None:
        mark = self.trust_folder(places) / files.digest(self.content)
        files.replace(mark.with_suffix(".toml"), self.content)
        files.replace(mark, os.fsencode(self.file) + b"\n")

    def distrust(self, places: Places) -> None:
        for file in self.trust_folder(places).glob("*"):
            files.remove(file)


def find(start: Path) -> Workspace | None:
    """The nearest workspace from `start` up to the git root, or from a submodule its parent's."""
    for file in candidates(start.resolve()):
        if os.path.isfile(file):
            return Workspace(file.parent, file.read_bytes())
    return None


def candidates(start: Path) -> Iterator[Path]:
    """Where a workspace's file could lie, nearest first."""
    for folder in (start, *start.parents):
        yield folder / FILE_NAME
        if os.path.exists(folder / ".git") and not _is_submodule(folder):
            return


def _is_submodule(checkout: Path) -> bool:
    if checkout == checkout.parent or not (parent := git.checkout_of(checkout.parent)):
        return False
    listed = os.fsdecode(files.read_if_present(parent / ".gitmodules") or b"")
    return checkout.relative_to(parent).as_posix() in re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', listed)
