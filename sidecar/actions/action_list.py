"""A small file with the `commands` and `paths` of one workspace's notes, which lets most tool calls go at once.

Whoever has just scanned the bundles writes it, and the agents' hook reads it before it imports anything heavy. It
counts only while the settings, the folders and the notes that it names are unchanged.
"""

import marshal
import os
import zlib
from collections.abc import Iterable, Mapping

Triggers = list[tuple[tuple[str, ...], tuple[str, ...]]]
"""Each note's `commands` and `paths`."""
Stamp = tuple[int, int, int] | None

_FORMAT = 1
_VARIABLES = ("SIDECAR_", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


class ActionList:
    def __init__(self, root: str, version: list[int], triggers: Triggers) -> None:
        self.root, self.version, self.triggers = root, version, triggers
        """`root` is where globs start, and is empty where that is the caller's own folder."""


def path_for(cwd: str, environ: Mapping[str, str]) -> str:
    """One for each project and environment."""
    home, cache = environ.get("HOME") or os.path.expanduser("~"), environ.get("XDG_CACHE_HOME", "")
    key = ascii(
        (_FORMAT, project_of(cwd), home, sorted(each for each in environ.items() if each[0].startswith(_VARIABLES)))
    )
    name = f"{zlib.crc32(key.encode()):08x}{zlib.adler32(key.encode()):08x}"
    return os.path.join(cache if os.path.isabs(cache) else f"{home}/.cache", "sidecar", "actions", name)


def project_of(cwd: str) -> str:
    """The nearest folder with a `sidecar.toml` or a `.git`, or else nothing."""
    at = os.path.realpath(cwd)
    while not (os.path.isfile(f"{at}/sidecar.toml") or os.path.exists(f"{at}/.git")):
        if at == (at := os.path.dirname(at)):
            return ""
    return at


def encode(listed: ActionList, stamps: Mapping[str, Stamp], folders: Iterable[str]) -> bytes:
    listings = {folder: (stamp(folder), _listing(folder)) for folder in folders}
    return marshal.dumps((listed.root, listed.version, listed.triggers, dict(stamps), listings))


def read(path: str) -> ActionList | None:
    """None if it is missing or out of date."""
    try:
        with open(path, "rb") as stream:
            root, version, triggers, stamps, listings = marshal.loads(stream.read())
    except (OSError, ValueError, EOFError, TypeError):
        return None
    is_current = all(stamp(file) == old for file, old in stamps.items()) and all(
        stamp(folder) == old or _listing(folder) == names for folder, (old, names) in listings.items()
    )
    return ActionList(root, version, triggers) if is_current else None


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _listing(folder: str) -> int | None:
    """A checksum of what could be notes or folders of them, so that other files may come and go."""
    try:
        names = [each for each in os.listdir(folder) if "." not in each or ".m" in each.lower()]
    except OSError:
        return None
    return zlib.crc32(ascii(sorted(names)).encode())
