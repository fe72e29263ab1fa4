"""The commits that settings on this machine pin for bundles from git."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import files
from sidecar.config import git
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.workspace import FILE_NAME
from sidecar.errors import Refusal

COMMIT = re.compile(r"[0-9a-f]{64}|[0-9a-f]{40}")


def pinned_commits(config: Config) -> set[str]:
    """Return every commit that the user's settings or a trusted workspace names.

    The files are searched as text, so that one with a mistake in it still keeps its checkouts.
    """
    sources = [files.read_if_present(config.places.config)]
    for trust_folder in config.places.data.glob("trust/*/"):
        sources += _versions_in_use(config, trust_folder)
    return {commit for source in sources for commit in COMMIT.findall(os.fsdecode(source or b""))}


def _versions_in_use(config: Config, trust_folder: Path) -> Iterator[bytes | None]:
    """Yield a workspace's file as each worktree and each local branch has it, and as it was last trusted.

    The last serves while a newer version waits for trust, and stands in for a workspace that is out of reach.
    """
    copies = list(trust_folder.glob("*.toml"))
    if copies:
        yield max(copies, key=lambda copy: copy.stat().st_mtime_ns).read_bytes()
    marks = [files.read_if_present(copy.with_suffix("")) for copy in copies]
    for root in {Path(os.fsdecode(mark).removesuffix("\n")).parent for mark in marks if mark}:
        for worktree in git.worktrees_of(root):
            yield files.read_if_present(worktree / FILE_NAME)
        with suppress(Refusal):  # it is in no repository, or no branch has such a line
            yield _on_local_branches(Repository(root, config.environ))


def _on_local_branches(repository: Repository) -> bytes:
    """Return the lines of the workspace's file that set a `rev`, from the tip of each local branch."""
    tips = repository.line("for-each-ref", "--format=%(objectname)", "refs/heads").split()
    return repository.run("grep", "-h", "-e", "rev", *set(tips), "--", FILE_NAME)
