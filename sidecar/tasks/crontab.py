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
_CARRIED = r"XDG_(CONFIG|DATA|CACHE|STATE)_HOME|HF_HOME|HF_HUB_CACHE"


def line(environ: Mapping[str, str]) -> str:
    """cron starts with a bare environment, so the line carries what locates the user's files."""
    places = [f"{key}={shlex.quote(value)}" for key, value in sorted(environ.items()) if re.fullmatch(_CARRIED, key)]
    command = " ".join([*places, shlex.quote(sys.executable), "-P -m sidecar task run --due >/dev/null"])
    if "\n" in command:
        raise Refusal("refused", "A path with a line break in it cannot go into a crontab.")
    escaped = command.replace("%", r"\%")
    return f"*/5 * * * * {escaped} {_MARK}"


def is_available() -> bool:
    return shutil.which("crontab") is not None


def set_line(ours: str | None) -> bool:
    """Put the line in, or with None take it out, and keep all others. False if it already was so."""
    listed = _crontab("-l")
    if (
        listed.returncode
        and b"no crontab" not in listed.stderr.lower()
        and b"no such file" not in listed.stderr.lower()
    ):
        raise Refusal("refused", f"Your crontab cannot be read: {os.fsdecode(listed.stderr).strip()}")
    before = os.fsdecode(listed.stdout).removesuffix("\n").split("\n") if listed.stdout else []
    if [each for each in before if each.endswith(_MARK)] == ([ours] if ours else []):
        return False
    after = [each for each in before if not each.endswith(_MARK)] + ([ours] if ours else [])
    written = _crontab("-", os.fsencode("".join(each + "\n" for each in after)))
    if written.returncode:
        raise Refusal("refused", f"Your crontab cannot be written: {os.fsdecode(written.stderr).strip()}")
    return True


def _crontab(argument: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["crontab", argument], input=given, capture_output=True, env=os.environ | {"LC_ALL": "C"})
