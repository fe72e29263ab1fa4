"""Digests, stamps, atomic writes, and where a program is."""

import hashlib
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, int, int]
"""A file's size, modification time and change time. The change time catches tools that restore the other time."""

_RENAME_PAUSES = (0.01, 0.05, 0.2, 0.5, 1)


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_at(path: Path | str) -> Stamp | None:
    """Return the stamp of the regular file at `path`, or None if there is none."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return stamp_of(status) if stat.S_ISREG(status.st_mode) else None


def digest(data: bytes) -> str:
    """Return the SHA-256 of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def digest_or_none(data: bytes | None) -> str | None:
    """Return the digest of a file's bytes. None stands for no file, and gives None."""
    return None if data is None else digest(data)


def short_digest(text: str) -> int:
    """Return a 64-bit hash of `text` that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def folder_name(key: str) -> str:
    """Return a short, safe file name that stands for `key`."""
    return digest(os.fsencode(key))[:24]


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def can_write(path: Path) -> bool:
    """Whether this file or folder could be written, or else made."""
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.exists(place))
    return os.access(nearest, os.W_OK)


def find_program(name: str, search_path: str | None = None) -> str | None:
    """Return the file that a program's name stands for, such as `codex.cmd` for `codex` on Windows, or None.

    On Windows `shutil.which` looks in the current folder first, where a repository could have put a namesake.
    """
    if sys.platform != "win32":
        import shutil

        return shutil.which(name, path=search_path)
    endings = os.environ.get("PATHEXT", ".exe;.cmd").lower().split(os.pathsep)
    names = [name] if Path(name).suffix.lower() in endings else [name + ending for ending in endings]
    folders = [""] if os.path.dirname(name) else filter(None, (search_path or os.environ["PATH"]).split(os.pathsep))
    candidates = (os.path.join(folder, file_name) for folder in folders for file_name in names)
    return next(filter(os.path.isfile, candidates), None)


def replace(path: Path, data: bytes, *, mode: int | None = None, temporary: Path | None = None) -> None:
    """Make `path` hold `data`, durably, so that a reader or a crash sees the old bytes or the new.

    A symlink is written through, and an existing file keeps its permissions unless `mode` is given.
    `temporary` names the temporary file, for a caller that must find it again after a crash.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
    temporary = temporary or path.with_name(f".sidecar-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            if mode is not None:
                temporary.chmod(mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        _rename(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    _sync_folder(path.parent)


def _rename(temporary: Path, path: Path) -> None:
    """Rename a file over another. Windows refuses while another process has it open, which is mostly for a moment."""
    if sys.platform == "win32":
        for pause in _RENAME_PAUSES:
            with suppress(PermissionError):
                os.replace(temporary, path)
                return
            time.sleep(pause)
    os.replace(temporary, path)


def remove(path: Path) -> None:
    """Delete a file durably."""
    path.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network mounts cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
