"""An engine that is a program, such as an agent's headless mode: it reads the prompt and prints the reply."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from sidecar import files, text
from sidecar.caller import Caller
from sidecar.config.settings import EngineSettings
from sidecar.engines.replies import MOST_BYTES, NoReply
from sidecar.history.transcripts.items import ENGINE_MARK
from sidecar.notes import secrets

_SECONDS_BETWEEN_POLLS = 0.02
_KEPT_BYTES = 64 * 1024
_COMPLAINT_CHARS = 250


def run(settings: EngineSettings, prompt: str, environ: Mapping[str, str], caller: Caller) -> str:
    """Return what the command prints for `prompt`. Raises OSError if it fails, and `NoReply` if it prints nothing.

    It runs with no shell, in a folder of its own, and our hooks are silent inside it.
    """
    try:
        # Windows does not delete a folder while a process that the command left behind is in it.
        own_folder = tempfile.TemporaryDirectory(prefix="sidecar-engine-", ignore_cleanup_errors=True)
        with _exiting_on_signals(), own_folder as folder:
            _write_files(settings.files, Path(folder))
            printed = _output_of(settings, prompt, folder, environ, caller)
    except ValueError as error:  # such as a NUL in an argument
        raise OSError(str(error)) from None
    if not printed.strip():
        raise NoReply("it printed nothing")
    return printed


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Turn the signals that would end this process at once into an exit, which ends the command on its way out."""
    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda received, _: sys.exit(128 + received))
                    restoring.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _write_files(contents: Mapping[str, str], folder: Path) -> None:
    for name, content in contents.items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise OSError(f"{name}, in its `files`, is outside the folder where it runs")
        files.replace(path, content.encode())


def _output_of(settings: EngineSettings, prompt: str, folder: str, environ: Mapping[str, str], caller: Caller) -> str:
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
        stdin.write(f"{ENGINE_MARK}\n{prompt}".encode())
        stdin.seek(0)
        name, *arguments = settings.command
        program = files.find_program(name, environ.get("PATH"))
        if not program:
            raise OSError(f"there is no program {name}")
        process = subprocess.Popen(
            [program, *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=folder,
            env={**environ, **settings.env, "SIDECAR_ENGINE_CALL": "1", "PWD": folder},
            start_new_session=True,
        )
        stderr_end = bytearray()
        reader = threading.Thread(target=_keep_end, args=(process.stderr, stderr_end), daemon=True)
        try:
            reader.start()
            _wait_for(process, stdout, settings.timeout_seconds, caller)
        finally:
            _kill(process)
        if process.returncode:
            reader.join(timeout=1)  # a daemon that it started may hold the pipe open
            complaints = [_last_words(_written_to(stdout)), _last_words(text.decode(bytes(stderr_end)))]
            raise OSError(" ".join(filter(None, [f"it exited with status {process.returncode}", *complaints])))
        return _written_to(stdout)


def _keep_end(stream: IO[bytes], end: bytearray) -> None:
    """Read a stream until it closes, and keep only its last bytes in `end`."""
    with stream:
        while chunk := os.read(stream.fileno(), _KEPT_BYTES):
            end += chunk
            del end[:-_KEPT_BYTES]


def _last_words(printed: str) -> str:
    return " ".join(secrets.redact(printed[-_KEPT_BYTES:]).split())[-_COMPLAINT_CHARS:]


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
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second if all of the group have ended
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _written_to(file: IO[bytes]) -> str:
    file.seek(0)
    return text.decode(file.read(MOST_BYTES))
