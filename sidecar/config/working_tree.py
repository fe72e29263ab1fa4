"""A person's own git checkout: which of its files are uncommitted, and a commit of some that leaves the rest alone."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from sidecar.config.repository import Repository
from sidecar.config.settings import BRANCH_NAME
from sidecar.errors import InvalidParams, Refusal
from sidecar.record import Record

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
"""What git keeps in its directory while an operation is unfinished, with the name of that operation."""
_USUAL_MAIN_BRANCHES = ("main", "master")


class Uncommitted(Record):
    """A file that is not as the last commit has it. An id is that of a blob, and is empty where there is no file."""

    committed_id: str = ""
    staged_id: str = ""
    is_partly_staged: bool = False
    """Whether the index holds a version that neither the last commit nor the disk has."""


class Status(Record):
    """What git says of some files, by their paths from the top of the checkout."""

    uncommitted: dict[str, Uncommitted]
    ignored: list[str]
    """Files, and folders with a slash at the end."""

    def ignores(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{ignored.removesuffix('/')}/") for ignored in self.ignored)


class WorkingTree:
    """The checkout at `top`. Paths start there, and are never taken for patterns."""

    def __init__(self, top: Path, environ: Mapping[str, str]) -> None:
        self.top = top
        self._git = Repository(top, {**environ, "GIT_OPTIONAL_LOCKS": "0"})

    def status(self, places: Iterable[str]) -> Status:
        """Return the status of these files and folders."""
        options = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
        uncommitted: dict[str, Uncommitted] = {}
        ignored = []
        for entry in map(os.fsdecode, self._git.fields("status", *options, "--", *_literally(places))):
            kind, _, rest = entry.partition(" ")
            if kind == "!":
                ignored.append(rest)
            elif kind == "?":
                is_staged_for_removal = rest in uncommitted
                known = uncommitted.get(rest, Uncommitted())
                uncommitted[rest] = Uncommitted(committed_id=known.committed_id, is_partly_staged=is_staged_for_removal)
            elif kind == "1":
                sides, _, _, _, _, committed_id, staged_id, path = rest.split(" ", 7)
                uncommitted[path] = Uncommitted(
                    committed_id=_unless_zero(committed_id),
                    staged_id=_unless_zero(staged_id),
                    is_partly_staged="." not in sides,
                )
            elif kind == "u":  # a conflict, which the index holds as several versions
                uncommitted[rest.split(" ", 9)[-1]] = Uncommitted(is_partly_staged=True)
        return Status(uncommitted=uncommitted, ignored=ignored)

    def blobs(self, ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each id with its blob's content."""
        return zip(ids, self._git.read_blobs([id.encode() for id in ids]), strict=False)

    def branch(self) -> str:
        """Return the name of the current branch, which is empty if HEAD is detached."""
        return self._git.line("branch", "--show-current")

    def remote(self) -> str | None:
        """Return the remote to push to: `origin`, or else the first."""
        remotes = self._git.line("remote").split()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def is_main(self, branch: str, remote: str) -> bool:
        """Whether pull requests go to this branch."""
        main = self._git.line("for-each-ref", "--format=%(symref:lstrip=3)", f"refs/remotes/{remote}/HEAD")
        return branch == main if main else branch in _USUAL_MAIN_BRANCHES

    def unfinished_operation(self) -> str | None:
        """Return the name of the operation that is under way, such as a merge or a rebase, or None."""
        directory = Path(self._git.line("rev-parse", "--absolute-git-dir"))
        return next((operation for name, operation in _UNDER_WAY.items() if (directory / name).exists()), None)

    def check_can_commit(self, branch: str | None) -> None:
        """Refuse if a commit on the current branch, or on this new one, would fail or would be easy to lose."""
        if operation := self.unfinished_operation():
            raise Refusal("conflict", f"A {operation} is under way.", "Finish or abort it first.")
        current = self.branch()
        if branch is None and not current:
            raise Refusal("conflict", "No branch is checked out.", "Switch to one, or name a new one with `branch`.")
        if branch is not None and not self._is_branch_name(branch):
            raise InvalidParams(f"{branch!r} cannot name a branch.")
        if branch not in (None, current) and self._git.commit(f"refs/heads/{branch}"):
            raise Refusal("conflict", f"The branch {branch} exists.", "Switch to it first, or choose another name.")
        try:
            self._git.run("var", "GIT_AUTHOR_IDENT")
            self._git.run("var", "GIT_COMMITTER_IDENT")
        except Refusal:
            hint = "Set user.name and user.email with: git config --global"
            raise Refusal("refused", "git does not know who you are.", hint) from None

    def commit(self, files: Mapping[str, Uncommitted], message: str, branch: str | None) -> str:
        """Commit these files as they are on the disk, with the person's own hooks, and return the commit's id.

        A `branch` is made and switched to first. If the commit fails, the branches and the index are as they were.
        """
        untracked = [path for path, file in files.items() if not (file.committed_id or file.staged_id)]
        from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as undoing:
            if branch and branch != self.branch():
                self._start_branch(branch, undoing)
            if untracked:  # `commit --only` takes only files that the index knows
                removal = ("update-index", "--force-remove", "-z", "--stdin")
                undoing.callback(self._git.run, *removal, input=_nul_terminated(untracked))
                self._git.run("add", "--intent-to-add", *from_input, input=_nul_terminated(_literally(untracked)))
            message_file = Path(scratch, "message")
            message_file.write_bytes(os.fsencode(message))
            options = ("--only", f"--file={message_file}", *from_input)
            self._git.run("commit", *options, input=_nul_terminated(_literally(files)), with_hooks=True)
            undoing.pop_all()
        return self._git.line("rev-parse", "HEAD")

    def _start_branch(self, branch: str, undoing: ExitStack) -> None:
        current = self.branch()
        if current:
            going_back = ["symbolic-ref", "HEAD", f"refs/heads/{current}"]
        else:
            going_back = ["update-ref", "--no-deref", "HEAD", self._git.line("rev-parse", "HEAD")]
        self._git.run("switch", "--no-track", "--create", branch)
        undoing.callback(self._git.run, "update-ref", "-d", f"refs/heads/{branch}")
        undoing.callback(self._git.run, *going_back)

    def _is_branch_name(self, name: str) -> bool:
        try:
            return bool(re.fullmatch(BRANCH_NAME, name) and self._git.line("check-ref-format", "--branch", name))
        except Refusal:
            return False


def _literally(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


def _nul_terminated(fields: Iterable[str]) -> bytes:
    """Return fields as git reads them with `-z`."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)


def _unless_zero(id: str) -> str:
    return id if id.strip("0") else ""
