"""A small file with the `commands` and `paths` of one workspace's notes, and with what their guards say.

Whoever has just scanned the bundles writes it, and the agents' hook reads it before it imports anything heavy. It
counts only while the settings, the folders and the notes that it names are unchanged.
"""

import marshal
import os
import zlib
from collections.abc import Iterable, Mapping

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from typing import Any

Triggers = list[tuple[tuple[str, ...], tuple[str, ...], bytes]]
"""Each note's `commands` and `paths`, and its encoded `ListedGuard`, which is empty if it has no guard in force."""
Stamp = tuple[int, int, int] | None
"""A file's size and its two times of change, or None if there is no such file."""

_FORMAT = 3
_VARIABLES = ("SIDECAR_", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
"""How the names begin of the environment variables that bear on the settings."""


class ListedGuard:
    """A guard that may be delivered, with all that the hook needs to answer a call and to record that it did."""

    def __init__(
        self,
        *,
        decision: str,
        expires: float | None,
        opening: tuple[str, str],
        element: tuple[str, str],
        keys: list[str],
        receipt: "dict[str, Any]",
        stamps: dict[str, Stamp],
    ) -> None:
        self.decision = decision
        self.expires = expires
        self.opening = opening
        """What goes before the first note: as it is, and for an agent that garbles angle brackets."""
        self.element = element
        """The note, in the same two forms."""
        self.keys = keys
        """What a session is marked as having had. Copies of a note share one."""
        self.receipt = receipt
        """The fields of a `Delivery` that are the same at every call."""
        self.stamps = stamps
        """The other files that bear on this guard. They are checked only when it matches."""

    @classmethod
    def decode(cls, data: bytes) -> "ListedGuard":
        return cls(**marshal.loads(data))

    def encode(self) -> bytes:
        return marshal.dumps(vars(self))

    def is_current(self) -> bool:
        return _are_unchanged(self.stamps)


class ActionList:
    """What the agents' hook needs to tell whether a tool call concerns the sidecar."""

    def __init__(self, root: str, version: list[int], triggers: Triggers, has_plugin: bool) -> None:
        self.root = root
        """Where globs start. It is empty where that is the caller's own folder."""
        self.version = version
        """The checksums of the catalogs and of the disputes. It is empty if the list was made without the index."""
        self.triggers = triggers
        self.has_plugin = has_plugin
        """Whether a plugin's hook answers `tool.pre`, and so must also see the calls that no note names."""


def path_for(cwd: str, environ: Mapping[str, str]) -> str:
    """Return where the list is kept. There is one for each project and environment."""
    home = environ.get("HOME") or os.path.expanduser("~")
    cache = environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(cache):
        cache = f"{home}/.cache"
    variables = sorted((name, value) for name, value in environ.items() if name.startswith(_VARIABLES))
    key = ascii((_FORMAT, project_of(cwd), home, variables)).encode()
    return os.path.join(cache, "sidecar", "actions", f"{zlib.crc32(key):08x}{zlib.adler32(key):08x}")


def project_of(cwd: str) -> str:
    """Return the nearest folder with a `sidecar.toml` or a `.git`, or an empty string if there is none."""
    folder = os.path.realpath(cwd)
    while not (os.path.isfile(f"{folder}/sidecar.toml") or os.path.exists(f"{folder}/.git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return ""
        folder = parent
    return folder


def encode(listed: ActionList, stamps: Mapping[str, Stamp], folders: Iterable[str]) -> bytes:
    """Return the file's content. It is out of date once a file in `stamps`, or what a folder holds, has changed."""
    listings = {folder: (stamp(folder), _names_checksum(folder)) for folder in folders}
    return marshal.dumps((listed.root, listed.version, listed.triggers, listed.has_plugin, dict(stamps), listings))


def read(path: str) -> ActionList | None:
    """Return the list, or None if it is missing or out of date."""
    try:
        with open(path, "rb") as stream:
            root, version, triggers, has_plugin, stamps, listings = marshal.loads(stream.read())
    except (OSError, ValueError, EOFError, TypeError):
        return None
    if not _are_unchanged(stamps):
        return None
    for folder, (old_stamp, old_checksum) in listings.items():
        if stamp(folder) != old_stamp and _names_checksum(folder) != old_checksum:
            return None
    return ActionList(root=root, version=version, triggers=triggers, has_plugin=has_plugin)


def stamp(path: str) -> Stamp:
    """Return a value that changes whenever the file or folder does."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _are_unchanged(stamps: Mapping[str, Stamp]) -> bool:
    return all(stamp(file) == old_stamp for file, old_stamp in stamps.items())


def _names_checksum(folder: str) -> int | None:
    """Return a checksum of the names that could be notes or folders of them, so that other files may come and go."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if _may_hold_notes(entry)]
    except OSError:
        return None
    return zlib.crc32(ascii(sorted(names)).encode())


def _may_hold_notes(entry: "os.DirEntry[str]") -> bool:
    return not entry.name.startswith(".") and (".m" in entry.name.lower() or entry.is_dir())
