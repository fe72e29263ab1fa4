"""Runs the user's own git, in such a way that nothing which a repository or a URL names can run with it."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from sidecar import text
from sidecar.errors import Refusal

_SAFE = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=", "-c", "submodule.recurse=false")
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
"""Set when we run inside a git hook."""
_LONGEST = 600


class Repository:
    """Every failure is a `Refusal` with git's own words."""

    def __init__(self, folder: Path, environ: Mapping[str, str], *, is_bare: bool = False) -> None:
        self.folder = folder
        self._environ = {key: value for key, value in environ.items() if key not in _OF_ANOTHER_REPOSITORY}
        self._environ |= {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"} | (
            {"GIT_DIR": str(folder)} if is_bare else {}
        )

    def run(self, *arguments: str, input: bytes = b"", index: Path | None = None) -> bytes:
        environ = self._environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
        try:
            done = subprocess.run(
                ["git", *_SAFE, *arguments],
                cwd=self.folder,
                env=environ,
                input=input,
                capture_output=True,
                timeout=_LONGEST,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise Refusal("refused", f"git cannot be run: {error}") from None
        if done.returncode:
            said = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(text.decode(done.stderr).split()))
            raise Refusal("refused", f"git {arguments[0]} failed: {said[:400]}")
        return done.stdout

    def line(self, *arguments: str, input: bytes = b"", index: Path | None = None) -> str:
        return os.fsdecode(self.run(*arguments, input=input, index=index)).strip()

    def commit(self, revision: str) -> str | None:
        """Its full id, if the repository has it."""
        try:
            return self.line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except Refusal:
            return None

    def extract(self, commit: str, into: Path, is_wanted: Callable[[str], bool]) -> None:
        """Write a commit's plain files as they are stored: no link, no submodule and no filter."""
        listed = []
        for entry in self.run("ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
            about, _, name = entry.partition(b"\t")
            path = os.fsdecode(name)
            is_safe = not re.search(r"(?i)(?:^|[/\\])(?:\.\.?|\.git|)(?:[/\\]|$)|^\w:", path)
            if about.startswith(b"100") and is_safe and is_wanted(path):
                listed.append((path, about.split()[2]))
        into.mkdir(parents=True, exist_ok=True)
        for start in range(0, len(listed), 500):
            batch, at = listed[start : start + 500], 0
            output = self.run("cat-file", "--batch", input=b"".join(blob + b"\n" for _, blob in batch))
            for path, _ in batch:
                begin = output.index(b"\n", at) + 1
                at = begin + int(output[at:begin].split()[2]) + 1
                (into / path).parent.mkdir(parents=True, exist_ok=True)
                (into / path).write_bytes(output[begin : at - 1])
