"""`session.json`, written only when the consumer asks. It needs no store, settings or server."""

import json
import os
import re
import time
import warnings
from collections.abc import Mapping
from pathlib import Path

from sidecar import clock, files
from sidecar.errors import InvalidParams

_FIELDS = ("schemaVersion", "sessionId", "createdAt", "tags", "build", "launch")
_MAX_NAME_BYTES = 255
_UNSAFE = re.compile("[/\\\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def write_session_metadata(artifacts_dir: str | os.PathLike[str], metadata: Mapping[str, object]) -> Path:
    """Atomically write `<artifacts_dir>/<sessionId>/session.json`, and return its absolute path.

    Raises ValueError for a bad session id. Unknown fields are left out with a `UserWarning`.
    """
    path, left_out = write(artifacts_dir, metadata, time.time())
    for message in left_out:
        warnings.warn(message, stacklevel=2)
    return path


def write(artifacts_dir: str | os.PathLike[str], metadata: Mapping[str, object], now: float) -> tuple[Path, list[str]]:
    """Write `session.json`, and return its path with a warning for each field that was left out."""
    session_id = metadata.get("sessionId", "")
    if not isinstance(session_id, str) or not _is_folder_name(session_id):
        raise InvalidParams(f'Invalid session id: "{session_id}"')
    given = {key: value for key, value in metadata.items() if value is not None}
    fields = {"schemaVersion": 1, "createdAt": clock.timestamp(now), "tags": [], **given}
    tags = fields["tags"]
    if not isinstance(tags, list | tuple) or not all(isinstance(tag, str) for tag in tags):
        raise InvalidParams("`tags` must be a list of strings.")
    try:
        path = Path(os.path.abspath(artifacts_dir), session_id, "session.json")
        known = {key: fields[key] for key in _FIELDS if key in fields}
        text = json.dumps(known, indent=2, ensure_ascii=False, allow_nan=False)
        files.replace(path, f"{text}\n".encode())
    except (TypeError, ValueError) as error:
        raise InvalidParams(f"The metadata cannot be written: {error}") from None
    return path, [f"`{key}` is not session metadata, and was left out." for key in metadata if key not in _FIELDS]


def _is_folder_name(name: str) -> bool:
    """Whether the text can be the name of one folder, and leads nowhere else."""
    drive, _ = os.path.splitdrive(name)
    if name in ("", ".", "..") or _UNSAFE.search(name) or drive:
        return False
    return len(name.encode()) <= _MAX_NAME_BYTES
