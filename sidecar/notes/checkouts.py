"""Bundles from git. Each URL has one bare repository on this machine, and each commit in use a folder of its notes.

Only `bundle add`, `bundle update`, `trust` and `test` come here, so no prompt ever uses the network.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from sidecar import locks
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.settings import BundleSettings
from sidecar.errors import Refusal
from sidecar.notes import refs


def repository_of(config: Config, url: str) -> Repository:
    """Return this machine's bare repository for a URL. It may not exist yet."""
    return Repository(config.places.checkouts(url) / "repository.git", config.environ, is_bare=True)


def newest(config: Config, url: str, revision: str | None = None) -> str:
    """Fetch, and return the commit of a branch or a tag, or else of the default branch."""
    with locks.lock(config.places.checkouts(url) / "lock", locks.LONGEST_WAIT):
        repository = _fetch(config, url, f"+{revision or 'HEAD'}:refs/upstream")
        return repository.commit("refs/upstream") or ""


def check_out(config: Config, url: str, commit: str) -> Path:
    """Return the folder of a commit's notes, which appears whole or not at all. Only what is missing is fetched."""
    folder = config.places.checkouts(url) / commit
    repository = repository_of(config, url)
    with locks.lock(folder.with_name("lock"), locks.LONGEST_WAIT):
        if folder.exists():
            return folder
        if not repository.commit(commit):
            _fetch(config, url, "+refs/heads/*:refs/remotes/origin/*")
        if not repository.commit(commit):
            _fetch(config, url, commit)
        repository.run("update-ref", f"refs/kept/{commit}", commit)
        unfinished = folder.with_name("draft")
        shutil.rmtree(unfinished, ignore_errors=True)
        repository.extract(commit, unfinished, is_part_of_a_bundle)
        os.rename(unfinished, folder)
    return folder


def check_out_all(config: Config, bundles: Iterable[BundleSettings]) -> None:
    """Check out the pinned commit of each of these bundles that comes from git."""
    for bundle in bundles:
        if bundle.git and bundle.rev:
            check_out(config, bundle.git, bundle.rev)


def is_part_of_a_bundle(path: str) -> bool:
    return refs.is_markdown(path) or path.rpartition("/")[2] == ".gitignore"


def _fetch(config: Config, url: str, wanted: str) -> Repository:
    repository = repository_of(config, url)
    if not (repository.folder / "HEAD").exists():
        repository.folder.mkdir(0o700, parents=True, exist_ok=True)
        repository.run("init", "--quiet", "--bare", "--template=")
    try:
        repository.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url, wanted)
    except Refusal as refusal:
        raise Refusal(
            "refused", f"{url} cannot be fetched. {refusal.message}", "Any earlier checkout goes on serving."
        ) from None
    return repository
