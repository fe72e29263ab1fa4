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
TESTS_FILE_NAME = "sidecar.tests.toml"
CUE_FILE_NAME = "sidecar.cues.toml"
CUE_FOLDER_NAME = "sidecar.cues"
NOT_TRUSTED = "this workspace is not trusted, so its notes are not delivered (sidecar trust)"


class Workspace(Record):
    """A folder with a `sidecar.toml`."""

    root: Path
    content: bytes
    """The file as it was read. Trust is checked against, and given to, these very bytes."""

    @property
    def file(self) -> Path:
        return self.root / FILE_NAME

    def trust_folder(self, places: Places) -> Path:
        """Return the folder that records trust: a file named for each trusted version's hash, and a copy beside it."""
        return places.data / "trust" / files.folder_name(git.identity(self.root))

    def trusted_versions(self, places: Places) -> list[bytes]:
        """Return the trusted versions of the file, the newest first, or only the present one if that is trusted."""
        mark = self.trust_folder(places) / files.digest(self.content)
        if os.path.exists(mark):
            own_copy = mark.with_suffix(".toml")
            if not os.path.exists(own_copy):  # release 0.1.0 kept only the hash
                with suppress(OSError):
                    files.replace(own_copy, self.content)
            return [self.content]
        copies = [copy for copy in mark.parent.glob("*.toml") if copy.with_suffix("").exists()]
        copies.sort(key=lambda copy: copy.stat().st_mtime_ns, reverse=True)
        return [copy.read_bytes() for copy in copies]

    def trusted_elsewhere(self, places: Places) -> list[Path]:
        """Return the roots of the other workspaces in which a file with these very bytes was trusted."""
        own_folder = self.trust_folder(places)
        marks = own_folder.parent.glob(f"*/{files.digest(self.content)}")
        written = [mark.read_bytes().removesuffix(b"\n") for mark in marks if mark.parent != own_folder]
        return [Path(os.fsdecode(file)).parent for file in written]

    def trust(self, places: Places) -> None:
        """Record that the user trusts this version of the file."""
        mark = self.trust_folder(places) / files.digest(self.content)
        files.replace(mark.with_suffix(".toml"), self.content)
        files.replace(mark, os.fsencode(self.file) + b"\n")

    def distrust(self, places: Places) -> None:
        """Withdraw trust from every version of the file."""
        for file in self.trust_folder(places).glob("*"):
            files.remove(file)


def find(start: Path) -> Workspace | None:
    """Return the nearest workspace from `start` up to the git root, or from a submodule its parent's."""
    for file in candidates(start.resolve()):
        if os.path.isfile(file):
            return Workspace(root=file.parent, content=file.read_bytes())
    return None


def candidates(start: Path) -> Iterator[Path]:
    """Yield the places where a workspace's file could lie, nearest first."""
    for folder in (start, *start.parents):
        yield folder / FILE_NAME
        if os.path.exists(folder / ".git") and not _is_submodule(folder):
            return


def _is_submodule(checkout: Path) -> bool:
    if checkout == checkout.parent:
        return False
    parent = git.checkout_of(checkout.parent)
    if not parent:
        return False
    listed = os.fsdecode(files.read_if_present(parent / ".gitmodules") or b"")
    return checkout.relative_to(parent).as_posix() in re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', listed)
