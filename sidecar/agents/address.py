"""Where a running server answers the hook. Like the hook, this module imports next to nothing."""

import os
import stat
import zlib

from sidecar import __version__

_LONGEST_FOLDER = 70  # a socket's whole path may have about 100 bytes
_PREFIXES = ("SIDECAR_", "HF_HOME", "HF_HUB_CACHE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")


def environment() -> dict[str, str]:
    """The variables that bear on a result."""
    return {key: value for key, value in os.environ.items() if key == "HOME" or key.startswith(_PREFIXES)}


def folder(create: bool = False) -> str | None:
    """A folder that only this user can enter, or None if there can be none."""
    if not hasattr(os, "getuid"):
        return None
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    is_usable = os.path.isdir(runtime) and len(runtime) <= _LONGEST_FOLDER
    path = f"{runtime}/sidecar" if is_usable else f"/tmp/sidecar-{os.getuid()}"
    try:
        if create:
            os.makedirs(path, 0o700, exist_ok=True)
        status = os.lstat(path)
    except OSError:
        return None
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return path if is_private else None


def name(cwd: str) -> str:
    """Stands for the version and all that settings are resolved from, in the folder `cwd`.

    It only has to find likely servers: each one resolves the caller's settings in full before it answers.
    """
    environ = environment()
    config = environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    sources = [f"{config}/sidecar/config.toml"]
    at = os.path.realpath(cwd)
    while not os.path.isfile(f"{at}/sidecar.toml") and not os.path.exists(f"{at}/.git") and at != os.path.dirname(at):
        at = os.path.dirname(at)
    sources.append(f"{at}/sidecar.toml")
    checksum = zlib.crc32(ascii((__version__, sorted(environ.items()), sources)).encode())
    for source in filter(os.path.isfile, sources):
        with open(source, "rb") as stream:
            checksum = zlib.crc32(stream.read(), checksum)
    return f"{checksum:08x}"
