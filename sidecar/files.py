"""Digests, stamps and atomic writes."""

import hashlib
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, int, int]
"""Size, modification time and change time. The last one catches tools that restore the second."""


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_at(path: Path | str) -> Stamp | None:
    """None unless a regular file is there."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return stamp_of(status) if stat.S_ISREG(status.st_mode) else None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def short_digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def folder_name(key: str) -> str:
    """A short, safe file name that stands for `key`."""
    return digest(os.fsencode(key))[:24]


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def can_write(path: Path) -> bool:
    """Whether this file or folder could be written, or else made."""
    nearest = path if os.path.exists(path) else next(each for each in path.absolute().parents if os.path.exists(each))
    return os.access(nearest, os.W_OK)


def replace(path: Path, data: bytes, *, mode: int | None = None, draft: Path | None = None) -> None:
    """Make `path` hold `data`, durably, so that a reader or a crash sees the old bytes or the new.

    A symlink is written through, and an existing file keeps its permissions unless `mode` is given.
    `draft` names the temporary file, for a caller that must find it again after a crash.
    """
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
    draft = draft or path.with_name(f".sidecar-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if mode is not None:
                draft.chmod(mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        _rename(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    _sync_folder(path.parent)


def _rename(draft: Path, path: Path) -> None:
    """Windows refuses while another process has the file open, which is mostly for a moment."""
    for pause in (0.01, 0.05, 0.2, 0.5, 1) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(pause)
    return os.replace(draft, path)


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
