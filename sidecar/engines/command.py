"""An engine that is a program, such as an agent's headless mode: it reads the prompt and prints the reply."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from sidecar import text
from sidecar.caller import Caller
from sidecar.engines.replies import MOST_BYTES, NoReply
from sidecar.history.transcripts.items import ENGINE_MARK
from sidecar.notes import secrets

_SECONDS_BETWEEN_POLLS = 0.02


def probe(command: Sequence[str], environ: Mapping[str, str]) -> None:
    """Raise OSError if the command's program is not installed."""
    program = command[0]
    if not shutil.which(program, path=environ.get("PATH")):
        raise OSError(f"there is no program {program}")


def run(command: Sequence[str], prompt: str, environ: Mapping[str, str], timeout: float, caller: Caller) -> str:
    """Return what the command prints for `prompt`. Raises OSError if it fails, and `NoReply` if it prints nothing.

    It runs with no shell, in an empty folder, and our hooks are silent inside it.
    """
    try:
        printed = _output_of(command, prompt, environ, timeout, caller)
    except ValueError as error:  # such as a NUL in an argument
        raise OSError(str(error)) from None
    if not printed.strip():
        raise NoReply("it printed nothing")
    return printed


def _output_of(command: Sequence[str], prompt: str, environ: Mapping[str, str], timeout: float, caller: Caller) -> str:
    with (
        tempfile.TemporaryDirectory(prefix="sidecar-engine-") as folder,
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        stdin.write(f"{ENGINE_MARK}\n{prompt}".encode())
        stdin.seek(0)
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env={**environ, "SIDECAR_ENGINE_CALL": "1", "PWD": folder},
            start_new_session=True,
        )
        try:
            _wait_for(process, stdout, timeout, caller)
        finally:
            _kill(process)
        if process.returncode:
            complaint = " ".join(secrets.redact(_written_to(stderr)).split())
            raise OSError(f"it exited with status {process.returncode} {complaint[-200:]}".strip())
        return _written_to(stdout)


def _wait_for(process: subprocess.Popen[bytes], stdout: IO[bytes], timeout: float, caller: Caller) -> None:
    """Wait until the process ends. Raises OSError if it takes too long or prints too much."""
    deadline = time.monotonic() + timeout
    while process.poll() is None:
        caller.checkpoint()
        if time.monotonic() > deadline:
            raise TimeoutError(f"it gave no answer within {timeout:g} s")
        if os.fstat(stdout.fileno()).st_size > MOST_BYTES:
            raise OSError("its reply is too large")
        time.sleep(_SECONDS_BETWEEN_POLLS)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """End the process and, except on Windows, all that it started."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _written_to(file: IO[bytes]) -> str:
    file.seek(0)
    return text.decode(file.read(MOST_BYTES))
