"""Runs the user's own git, in such a way that nothing which a repository or a URL names can run with it."""

import io
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.caller import current_caller
from sidecar.errors import Refusal

_SAFE_OPTIONS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=", "-c", "submodule.recurse=false")
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
"""The variables that git sets when we run inside a git hook."""
_TIMEOUT_SECONDS = 600
_PATIENCE = 30
"""Seconds for which a fetch may report nothing."""
_PATIENCE_AT_A_TERMINAL = 120
"""There git may be asking for a password, and the person can give up sooner."""
_POLL_SECONDS = 0.1
_SILENT_SECONDS = 1.0
_PROGRESS_LINE = re.compile(rb"(?<![^\r\n])[^\r\n]*% \((\d+)/(\d+)\)[^\r\n]*")
_FILES_PER_BATCH = 500
_CHUNK_BYTES = 1 << 16
_UNSAFE_PATH = re.compile(r"(?i)(?:^|[/\\])(?:\.\.?|\.git|)(?:[/\\]|$)|^\w:")
"""A path with a part that is empty, `.`, `..` or `.git`, or with a drive letter."""
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class Repository:
    """A git repository in which to run commands. Every failure is a `Refusal` with git's own words."""

    def __init__(self, folder: Path, environ: Mapping[str, str], *, is_bare: bool = False) -> None:
        self.folder = folder
        self._environ = {key: value for key, value in environ.items() if key not in _OF_ANOTHER_REPOSITORY}
        self._environ["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
        if is_bare:
            self._environ["GIT_DIR"] = str(folder)

    def run(self, *arguments: str, input: bytes = b"", index: Path | None = None, with_hooks: bool = False) -> bytes:
        """Run a git command and return its output. `index` names a file to use in place of git's own index.

        `with_hooks` is for a commit that a person asked for in their own checkout, where their checks must run.
        """
        options = () if with_hooks else _SAFE_OPTIONS
        environ = self._environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
        try:
            done = subprocess.run(
                ["git", *options, *arguments],
                cwd=self.folder,
                env=environ,
                input=input,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise Refusal("refused", f"git cannot be run: {error}") from None
        if done.returncode:
            raise _failure(arguments[0], done.stderr)
        return done.stdout

    def fields(self, *arguments: str, input: bytes = b"") -> Iterator[bytes]:
        """Run a git command and yield its NUL-ended fields as they come. A partial clone fetches nothing for it."""
        environ = self._environ | {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_FLUSH": "0"}
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.write(input)
            stdin.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", *_SAFE_OPTIONS, *arguments],
                    cwd=self.folder,
                    env=environ,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                )
            except (OSError, ValueError) as error:
                raise Refusal("refused", f"git cannot be run: {error}") from None
            with process:
                assert process.stdout
                unfinished = b""
                while chunk := process.stdout.read(_CHUNK_BYTES):
                    *finished, unfinished = (unfinished + chunk).split(b"\0")
                    yield from finished
            if process.returncode:
                stderr.seek(0)
                raise _failure(arguments[0], stderr.read())

    def fetch(self, url: str, refspec: str) -> None:
        """Fetch from a URL, telling the caller how it goes. Give up on a remote that falls silent."""
        patience = _PATIENCE_AT_A_TERMINAL if os.isatty(0) else _PATIENCE
        options = (
            *_SAFE_OPTIONS,
            *("-c", "fetch.unpackLimit=1"),  # a pack arrives whole or not at all, and reports its progress
            *("-c", "http.lowSpeedLimit=1"),  # with the next, this ends git's helper once git itself is gone
            *("-c", f"http.lowSpeedTime={patience + 5}"),
        )
        flags = ("--progress", "--prune", "--update-shallow", "--no-tags", "--no-recurse-submodules")
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "stderr")
            try:
                with open(log, "wb") as stderr:
                    process = subprocess.Popen(
                        ["git", *options, "fetch", *flags, "--", url, refspec],
                        cwd=self.folder,
                        env=self._environ,
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=stderr,
                    )
            except (OSError, ValueError) as error:
                raise Refusal("refused", f"git cannot be run: {error}") from None
            with process:
                try:
                    _follow_fetch(process, log, url, patience)
                finally:
                    process.terminate()
            if process.returncode:
                raise _failure("fetch", _PROGRESS_LINE.sub(b"", log.read_bytes()))

    def has_whole(self, commit: str) -> bool:
        """Whether the repository has a commit with all its files. A fetch that was killed may have left only some."""
        try:
            self.run("rev-list", "--objects", "--quiet", f"{commit}^{{commit}}", "--not", "--all")
        except Refusal:
            return False
        return True

    def line(self, *arguments: str, input: bytes = b"", index: Path | None = None) -> str:
        """Run a git command and return its one line of output as text."""
        return os.fsdecode(self.run(*arguments, input=input, index=index)).strip()

    def commit(self, revision: str) -> str | None:
        """Return the full id of the commit that `revision` names, or None if the repository lacks it."""
        try:
            return self.line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except Refusal:
            return None

    def extract(self, commit: str, into: Path, is_wanted: Callable[[str], bool]) -> None:
        """Write a commit's plain files as they are stored: no link, no submodule and no filter."""
        wanted = [(path, blob_id) for path, blob_id in self._plain_files(commit) if is_wanted(path)]
        into.mkdir(parents=True, exist_ok=True)
        for start in range(0, len(wanted), _FILES_PER_BATCH):
            batch = wanted[start : start + _FILES_PER_BATCH]
            contents = self.read_blobs([blob_id for _, blob_id in batch])
            for (path, _), content in zip(batch, contents, strict=True):
                file = into / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def _plain_files(self, commit: str) -> Iterator[tuple[str, bytes]]:
        """Yield the path and the blob's id of each regular file of a commit whose path is safe to write."""
        listing = self.run("ls-tree", "-r", "-z", "--full-tree", commit)
        for entry in listing.split(b"\0")[:-1]:
            header, _, name = entry.partition(b"\t")
            mode, _, blob_id = header.split()
            path = os.fsdecode(name)
            is_regular_file = mode.startswith(b"100")
            if is_regular_file and not _UNSAFE_PATH.search(path):
                yield path, blob_id

    def read_blobs(self, blob_ids: list[bytes]) -> Iterator[bytes]:
        """Yield the content of each blob, from one run of git."""
        requests = b"".join(blob_id + b"\n" for blob_id in blob_ids)
        output = io.BytesIO(self.run("cat-file", "--batch", input=requests))
        for _ in blob_ids:
            size = int(output.readline().split()[2])  # the line holds the id, the type and the size
            yield output.read(size)
            output.readline()


def _follow_fetch(process: "subprocess.Popen[bytes]", log: Path, url: str, patience: float) -> None:
    """Wait for a fetch, and pass on the progress that it writes to `log`. Refuse once that stands still too long."""
    caller = current_caller.get()
    started = time.monotonic()
    last_news = started
    said = b""
    has_told_caller = False
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return
            caller.checkpoint()
            now = time.monotonic()
            if not has_told_caller and now - started > _SILENT_SECONDS:
                has_told_caller = True
                caller.waiting(f"Fetching {url}.")
            if log.stat().st_size > len(said):
                last_news = now
                said = log.read_bytes()
                if reports := _PROGRESS_LINE.findall(said):
                    done, total = reports[-1]
                    caller.progress("Fetching", int(done), int(total))
            elif now - last_news > patience:
                raise Refusal("refused", f"It gave no answer for {patience:g} s.")
    finally:
        caller.progress("Fetching", 1, 1)


def _failure(command: str, stderr: bytes) -> Refusal:
    """Return the error for a git command that failed: git's words on one line, without a URL's credentials."""
    one_line = " ".join(text.decode(stderr).split())
    cause = _URL_CREDENTIALS.sub("", one_line)
    return Refusal("refused", f"git {command} failed: {cause[:400]}")
