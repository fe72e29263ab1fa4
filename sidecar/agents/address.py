"""Where a running server answers the hook and commands. Like the hook, this module imports next to nothing."""

import os
import stat
import zlib

import sidecar

COMMAND_PREFIX = b"command "
"""How the request of a command begins. That of the hook is plain JSON."""
ACCEPTED = b"+"
"""What a server sends as soon as it has a command's request."""

_LONGEST_FOLDER = 70  # a socket's whole path may have about 100 bytes
_PREFIXES = ("SIDECAR_", "HF_HOME", "HF_HUB_CACHE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")


def environment() -> dict[str, str]:
    """Return the environment variables that bear on a result."""
    return {key: value for key, value in os.environ.items() if key == "HOME" or key.startswith(_PREFIXES)}


def installation() -> str:
    """Return what tells this copy of the program from another of the same version, or from one that replaces it."""
    status = os.stat(sidecar.__file__)
    return f"{status.st_ino} {status.st_mtime_ns}"


def sockets(cwd: str) -> list[str]:
    """Return the socket of each server that is likely to have the settings that hold in `cwd`."""
    parent = folder()
    if not parent:
        return []
    prefix = name(cwd)
    return [f"{parent}/{entry}" for entry in os.listdir(parent) if entry.startswith(prefix)]


def folder(create: bool = False) -> str | None:
    """Return the folder for sockets, which only this user can enter, or None if there can be none."""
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
    """Return how a socket's name starts: a checksum of the version and of what settings come from in `cwd`.

    It only has to find likely servers: each one resolves the caller's settings in full before it answers.
    """
    environ = environment()
    config = environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    sources = [f"{config}/sidecar/config.toml", f"{_workspace_root(cwd)}/sidecar.toml"]
    checksum = zlib.crc32(ascii((sidecar.__version__, sorted(environ.items()), sources)).encode())
    for source in filter(os.path.isfile, sources):
        with open(source, "rb") as stream:
            checksum = zlib.crc32(stream.read(), checksum)
    return f"{checksum:08x}"


def _workspace_root(cwd: str) -> str:
    """Return the nearest folder that holds sidecar.toml or .git, or else the top of the file system."""
    root = os.path.realpath(cwd)
    while root != os.path.dirname(root):
        if os.path.isfile(f"{root}/sidecar.toml") or os.path.exists(f"{root}/.git"):
            break
        root = os.path.dirname(root)
    return root
