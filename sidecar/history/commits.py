"""Reads the checked-out branch's commits from git, and tells which of them are a stranger's.

A branch is compared with the hashes that are held, and not with a former head. That also serves after a rebase, a
garbage collection, or a sync that was killed.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from sidecar import text
from sidecar.config import git
from sidecar.config.repository import Repository
from sidecar.errors import Refusal
from sidecar.history.records import Commit
from sidecar.record import Record

_LOG = ("log", "-z", "--encoding=UTF-8", "--no-show-signature", "--no-notes", "--no-mailmap", "--no-color")
_WITH_FILES = ("--name-only", "--root", "--no-renames", "--no-relative", "--no-ext-diff", "--no-textconv")
_MOST_FILES = 200
"""A commit that changes more, such as an import of a whole tree, says nothing about any one file."""
_MOST_FETCHED = 10_000
_USUAL_DEFAULTS = ("main", "master", "trunk")

# How git's reflog names the ways in which a commit comes to be.
_WRITES = re.compile(r"commit(?: \((?:initial|merge)\))?:|revert:|(?:merge|pull)[^:]*: Merge made by")
_AMENDS = re.compile(r"commit \(amend\):|(?:rebase|pull)[^:]* \(reword\):")
_COPIES = re.compile(r"commit|cherry-pick:|(?:rebase|pull)[^:]* \((?:pick|edit|squash|fixup|continue|merge)\):")
_REBASE_STEP = re.compile(r"(?:rebase|pull)[^:]* \((start|finish|abort)\):")
_QUOTED_COMMIT = re.compile(r"^(?:This reverts commit|commit) ([0-9a-f]{40,64})\b", re.MULTILINE)
"""How git names a commit whose words it has put into the message of a revert or of a squashed merge."""


class Changes(Record):
    """How the branch differs from the commits that are held."""

    added: tuple[str, ...]
    """Newest first."""
    gone: tuple[str, ...]


class _Move(Record):
    """One entry of a reflog."""

    hash: str
    action: str
    message: str


class Branch:
    """The checked-out branch as it is when first asked about. A folder with no repository or no commit has none."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self._repository = Repository(root, environ)

    @cached_property
    def checkout(self) -> Path | None:
        """The top folder of the working tree."""
        return git.checkout_of(self._repository.folder)

    @cached_property
    def hashes(self) -> list[str]:
        """The hashes of all its commits, newest first."""
        return self._repository.line("rev-list", self.head, "--").split() if self.head else []

    @cached_property
    def head(self) -> str | None:
        """The hash of the checked-out commit."""
        return self._repository.commit("HEAD")

    @cached_property
    def stamp(self) -> str:
        """A text that changes whenever the commits do, or the strangers among them. It costs no walk of the branch."""
        if not self.head:
            return ""
        shallow = self._repository.folder / self._repository.line("rev-parse", "--git-path", "shallow")
        deepened_at = shallow.stat().st_mtime_ns if shallow.exists() else 0
        return f"{self.head} {self._default_head} {deepened_at}"

    def changes(self, held: Collection[str]) -> Changes:
        """Return what the branch has gained and lost, compared with the full hashes in `held`."""
        known = set(held)
        return Changes(
            added=tuple(commit for commit in self.hashes if commit not in known),
            gone=tuple(known.difference(self.hashes)),
        )

    def read(self, hashes: Sequence[str]) -> Iterator[Commit]:
        """Yield the commits with these full hashes, in the same order, as git prints them."""
        done = 0
        try:
            for commit in self._log(hashes, _WITH_FILES):
                yield commit
                done += 1
        except Refusal:
            # A clone made with --filter=tree:0 has the messages, but not the lists of files.
            yield from self._log(hashes[done:], ())

    def strangers(self) -> set[str]:
        """Return the hashes of the commits that are neither on the default branch nor made in this clone."""
        if not self.head:
            return set()
        unmerged = set(self._repository.line("rev-list", self.head, *self._not_merged, "--").split())
        return unmerged - self._made_here() if unmerged else unmerged

    def files_changed_by(self, hashes: Collection[str]) -> set[Path]:
        """Return every file that these commits change, with what a merge adds of its own."""
        checkout = self.checkout
        if not (hashes and checkout):
            return set()
        arguments = (*_LOG, *_WITH_FILES, "-c", "--format=", "--no-walk=unsorted", "--stdin", "--")
        try:
            names = set(self._repository.fields(*arguments, input="\n".join(hashes).encode() + b"\n"))
        except Refusal:  # a clone without their trees cannot tell which files they spared
            names = set(self._repository.fields("ls-files", "-z", "--full-name", ":/"))
        return {checkout / os.fsdecode(name) for name in names if name}

    def _log(self, hashes: Sequence[str], options: Sequence[str]) -> Iterator[Commit]:
        """Yield commits from one run of git, in whose output an empty field comes before each."""
        if not hashes:
            return
        arguments = (*_LOG, *options, "--format=%x00%H %at%n%B", "--no-walk=unsorted", "--stdin", "--")
        fields: list[bytes] = []
        for field in self._repository.fields(*arguments, input="\n".join(hashes).encode() + b"\n"):
            if field:
                fields.append(field)
            elif fields:
                yield _commit(fields)
                fields = []
        if fields:
            yield _commit(fields)

    @cached_property
    def _default_head(self) -> str | None:
        """The hash at the tip of the default branch: the remote's if this clone knows it, or else the local one."""
        listing = self._repository.line(
            "for-each-ref", "--format=%(refname) %(objectname) %(upstream)", "refs/heads", "refs/remotes"
        )
        tips = {}
        upstreams = {}
        for line in filter(None, listing.split("\n")):
            ref, _, rest = line.partition(" ")
            tips[ref], _, upstreams[ref] = rest.partition(" ")
        local = [f"refs/heads/{name}" for name in _USUAL_DEFAULTS]
        candidates = [f"refs/remotes/origin/{name}" for name in ("HEAD", *_USUAL_DEFAULTS)]
        # Any other remote may be a contributor's fork, unless the local default branch follows it.
        candidates += [upstreams.get(ref, "") for ref in local]
        candidates += local
        is_only_branch = len(tips) == 1 and not self._repository.line("remote")
        if is_only_branch:
            candidates += tips
        return next((tips[ref] for ref in candidates if ref in tips), None)

    @property
    def _not_merged(self) -> list[str]:
        """The arguments with which git leaves out what the default branch has."""
        return [f"^{self._default_head}"] if self._default_head else []

    def _made_here(self) -> set[str]:
        """Return the commits whose words were written in this clone, through any amends, rebases and cherry-picks."""
        written = []
        amends = []
        copies = []
        for moves in self._reflogs():
            is_rebasing = False
            former = ""
            for move in moves:
                step = _REBASE_STEP.match(move.action)
                if step:
                    is_rebasing = step[1] == "start"
                # After a conflict, a plain `git commit` carries on the commit that was being rebased.
                elif _WRITES.match(move.action) and not is_rebasing:
                    written.append(move)
                elif _AMENDS.match(move.action):
                    amends.append((former, move))
                elif _COPIES.match(move.action):
                    copies.append(move)
                former = move.hash

        fetched = self._fetched_messages({move.hash for move in written + copies + [move for _, move in amends]})
        written = [move for move in written if move.message.strip() not in fetched]
        own = {move.hash: move.message for move in written if not _QUOTED_COMMIT.search(move.message)}
        quoting = [move for move in written if move.hash not in own]
        while True:
            own_lines = {line for message in own.values() for line in message.splitlines()}
            found = [move for former, move in amends if former in own]
            found += [move for move in copies if own_lines.issuperset(filter(None, move.message.splitlines()))]
            found += [move for move in quoting if move.hash not in own and self._quotes_no_stranger(move, own)]
            if all(move.hash in own for move in found):
                return set(own)
            own.update((move.hash, move.message) for move in found)

    def _fetched_messages(self, local: Collection[str]) -> set[str]:
        """Return the messages of the unmerged commits from elsewhere, which `git commit` can be made to reuse."""
        unmerged = (f"--max-count={_MOST_FETCHED}", "--all", "--reflog", *self._not_merged)
        arguments = (*_LOG, "--format=%H%n%B", *unmerged, "--")
        entries = (text.decode(field).partition("\n") for field in self._repository.fields(*arguments))
        return {message.strip() for commit, _, message in entries if commit not in local}

    def _quotes_no_stranger(self, move: _Move, own: Collection[str]) -> bool:
        """Whether each commit that a revert or a squashed merge quotes is our own or on the default branch."""
        quoted = [commit for commit in _QUOTED_COMMIT.findall(move.message) if commit not in own]
        if not quoted:
            return True
        try:
            return not self._repository.line("rev-list", "-1", *quoted, *self._not_merged, "--")
        except Refusal:  # the quoted commit is gone
            return False

    def _reflogs(self) -> list[list[_Move]]:
        """Return the reflog of each branch and of each worktree's HEAD, oldest entry first."""
        arguments = (*_LOG, "--walk-reflogs", "--format=%H %gD%n%gs%n%B", "--exclude=refs/remotes/*", "--all", "--")
        moves_by_ref = defaultdict(list)
        for field in self._repository.fields(*arguments):
            header, action, message = text.decode(field).split("\n", 2)
            commit, _, selector = header.partition(" ")
            ref, _, _ = selector.partition("@{")
            moves_by_ref[ref].append(_Move(hash=commit, action=action, message=message))
        return [moves[::-1] for moves in moves_by_ref.values()]


def _commit(fields: list[bytes]) -> Commit:
    """Return the commit that git printed as a header and message, and then a field for each file."""
    header, _, message = fields[0].partition(b"\n")
    commit, _, seconds = header.decode().partition(" ")
    names = fields[1 : 1 + _MOST_FILES]
    if names:
        names[0] = names[0].removeprefix(b"\n")
    return Commit(
        hash=commit,
        at=float(seconds or 0),
        message=text.decode(message).strip(),
        files=tuple(text.decode(name) for name in names),
    )
