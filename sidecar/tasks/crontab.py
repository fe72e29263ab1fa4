"""The one marked line in the user's crontab."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping

from sidecar.errors import Refusal

_MARK = "# knowledge-sidecar"
_CARRIED_VARIABLES = r"XDG_(CONFIG|DATA|CACHE|STATE)_HOME|HF_HOME|HF_HUB_CACHE"


def line(environ: Mapping[str, str]) -> str:
    """Return the line that runs due tasks. cron has a bare environment, so it carries what locates the user's files."""
    places = [
        f"{key}={shlex.quote(value)}" for key, value in sorted(environ.items()) if re.fullmatch(_CARRIED_VARIABLES, key)
    ]
    command = " ".join([*places, shlex.quote(sys.executable), "-P -m sidecar task run --due >/dev/null"])
    if "\n" in command:
        raise Refusal("refused", "A path with a line break in it cannot go into a crontab.")
    escaped = command.replace("%", r"\%")
    return f"*/5 * * * * {escaped} {_MARK}"


def is_available() -> bool:
    return shutil.which("crontab") is not None


def set_line(ours: str | None) -> bool:
    """Put our line in, or with None take it out, and keep all others. Return whether that changed the crontab."""
    lines = _read_lines()
    wanted = [ours] if ours else []
    marked = [entry for entry in lines if entry.endswith(_MARK)]
    if marked == wanted:
        return False
    others = [entry for entry in lines if not entry.endswith(_MARK)]
    content = "".join(entry + "\n" for entry in others + wanted)
    written = _crontab("-", os.fsencode(content))
    if written.returncode:
        raise Refusal("refused", f"Your crontab cannot be written: {os.fsdecode(written.stderr).strip()}")
    return True


def _read_lines() -> list[str]:
    listed = _crontab("-l")
    complaint = listed.stderr.lower()
    has_no_crontab = b"no crontab" in complaint or b"no such file" in complaint
    if listed.returncode and not has_no_crontab:
        raise Refusal("refused", f"Your crontab cannot be read: {os.fsdecode(listed.stderr).strip()}")
    if not listed.stdout:
        return []
    return os.fsdecode(listed.stdout).removesuffix("\n").split("\n")


def _crontab(argument: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["crontab", argument], input=given, capture_output=True, env=os.environ | {"LC_ALL": "C"})
