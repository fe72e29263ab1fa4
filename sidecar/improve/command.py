"""An engine that is a program, such as an agent's headless mode: it reads the prompt and prints the reply."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from sidecar import text
from sidecar.caller import Caller
from sidecar.notes import secrets
from sidecar.sessions.formats import ENGINE_MARK

_MOST_BYTES = 2 * 1024 * 1024


def run(command: Sequence[str], prompt: str, environ: Mapping[str, str], timeout: float, caller: Caller) -> str:
    """Raises OSError with the cause. It runs with no shell, in an empty folder, and our hooks are silent inside it."""
    with (
        tempfile.TemporaryDirectory(prefix="sidecar-engine-") as folder,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        given.write(f"{ENGINE_MARK}\n{prompt}".encode())
        given.seek(0)
        inside = {**environ, "SIDECAR_ENGINE_CALL": "1", "PWD": folder}
        process = subprocess.Popen(
            command, stdin=given, stdout=output, stderr=errors, cwd=folder, env=inside, start_new_session=True
        )
        try:
            end = time.monotonic() + timeout
            while process.poll() is None:
                caller.checkpoint()
                if time.monotonic() > end:
                    raise TimeoutError(f"it gave no answer within {timeout:g} s")
                if os.fstat(output.fileno()).st_size > _MOST_BYTES:
                    raise OSError("its reply is too large")
                time.sleep(0.02)
        finally:
            with suppress(ProcessLookupError):  # with all that it started
                process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            said = " ".join(secrets.redact(text.decode(errors.read(_MOST_BYTES))).split())[-200:]
            raise OSError(f"it exited with status {process.returncode} {said}".strip())
        return text.decode(output.read(_MOST_BYTES))
