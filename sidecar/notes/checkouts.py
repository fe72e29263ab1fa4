"""Bundles from git. Each URL has one bare repository on this machine, and each commit in use a folder of its notes.

Only `bundle add`, `bundle update`, `trust` and `test` fetch, so no prompt ever uses the network.
"""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidecar import locks
from sidecar.config import pins
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.settings import BundleSettings
from sidecar.errors import Refusal
from sidecar.notes import refs

_UNFINISHED = "draft"
_LEFT_BY_A_KILL = ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*")


class CommitGone(Refusal):
    """The remote answers, and lacks a pinned commit, as after a force-push."""


def repository_of(config: Config, url: str) -> Repository:
    """Return this machine's bare repository for a URL. It may not exist yet."""
    return Repository(config.places.checkouts(url) / "repository.git", config.environ, is_bare=True)


def newest(config: Config, url: str, revision: str | None = None) -> str:
    """Fetch, and return the commit of a branch or a tag, or else of the default branch."""
    with _opened(config, url) as repository:
        _fetch(repository, url, f"+{revision or 'HEAD'}:refs/upstream")
        commit = repository.commit("refs/upstream")
    if not commit:
        raise Refusal("not_found", f"{url} gave no commit for {revision or 'its default branch'}.")
    return commit


def check_out(config: Config, url: str, commit: str) -> Path:
    """Return the folder of a commit's notes, which appears whole or not at all. Only what is missing is fetched."""
    folder = config.places.checkouts(url) / commit
    if folder.exists():
        return folder
    with _opened(config, url) as repository:
        if folder.exists():  # another process made it meanwhile
            return folder
        if not repository.has_whole(commit):
            _fetch(repository, url, "+refs/heads/*:refs/remotes/origin/*")
        if not repository.has_whole(commit):
            _fetch_unlisted(repository, url, commit)
        repository.run("update-ref", f"refs/kept/{commit}", commit)
        unfinished = folder.with_name(_UNFINISHED)
        shutil.rmtree(unfinished, ignore_errors=True)
        repository.extract(commit, unfinished, is_part_of_a_bundle)
        os.rename(unfinished, folder)
    return folder


def check_out_all(config: Config, bundles: Iterable[BundleSettings]) -> list[CommitGone]:
    """Check out the pinned commit of each of these bundles that comes from git, and return those that are gone."""
    gone = []
    for bundle in bundles:
        if bundle.git and bundle.rev:
            try:
                check_out(config, bundle.git, bundle.rev)
            except CommitGone as refusal:
                gone.append(refusal)
    return gone


def prune(config: Config, spared_seconds: float = 0) -> None:
    """Delete the checkouts that nothing pins, but for those made in the last `spared_seconds`. It waits for no lock.

    Their commits stay in the bare repository, so one that is wanted again needs no fetch.
    """
    found = [folder for folder in config.places.data.glob("checkouts/*/*") if pins.COMMIT.fullmatch(folder.name)]
    if not found:
        return
    try:
        pinned = pins.pinned_commits(config)
    except OSError:  # a file that cannot be read may pin any of them
        return
    for folder in found:
        if folder.name in pinned:
            continue
        with suppress(OSError, Refusal), locks.lock(folder.with_name("lock"), 0):
            if time.time() - folder.stat().st_mtime >= spared_seconds:
                unfinished = folder.with_name(_UNFINISHED)
                shutil.rmtree(unfinished, ignore_errors=True)
                os.rename(folder, unfinished)  # so that a crash leaves no half of it under its name
                shutil.rmtree(unfinished)


def is_part_of_a_bundle(path: str) -> bool:
    return refs.is_markdown(path) or path.rpartition("/")[2] == ".gitignore"


@contextmanager
def _opened(config: Config, url: str) -> Iterator[Repository]:
    """Yield the bare repository for a URL, locked, and mended of whatever a killed git has left in it."""
    repository = repository_of(config, url)
    with locks.lock(repository.folder.with_name("lock"), locks.LONGEST_WAIT):
        repository.folder.mkdir(0o700, exist_ok=True)
        for pattern in _LEFT_BY_A_KILL:
            for leftover in repository.folder.glob(pattern):
                leftover.unlink(missing_ok=True)
        repository.run("init", "--quiet", "--bare", "--template=")  # it adds only what is missing
        yield repository


def _fetch(repository: Repository, url: str, wanted: str) -> None:
    try:
        repository.fetch(url, wanted)
    except Refusal as refusal:
        message = f"{url} cannot be fetched. {refusal.message}"
        raise Refusal("refused", message, "Any earlier checkout goes on serving.") from None


def _fetch_unlisted(repository: Repository, url: str, commit: str) -> None:
    """Fetch a commit that is on no branch of a remote which has just answered."""
    try:
        repository.fetch(url, commit)
    except Refusal:
        message = f"{url} does not give the commit {commit[:12]}. Its history may have been rewritten."
        raise CommitGone("not_found", message, "Move on to its newest commit with: sidecar bundle update") from None
