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
    return Repository(config.places.checkouts(url) / "repository.git", config.environ, is_bare=True)


def newest(config: Config, url: str, revision: str | None = None) -> str:
    """Fetch, and give the commit of a branch or a tag, or else of the default branch."""
    with locks.lock(config.places.checkouts(url) / "lock", locks.LONGEST_WAIT):
        repository = _fetch(config, url, f"+{revision or 'HEAD'}:refs/upstream")
        return repository.commit("refs/upstream") or ""


def check_out(config: Config, url: str, commit: str) -> Path:
    """Gives the commit's folder, which appears whole or not at all. It fetches only what is missing."""
    folder, repository = config.places.checkouts(url) / commit, repository_of(config, url)
    with locks.lock(folder.with_name("lock"), locks.LONGEST_WAIT):
        if not folder.exists():
            if not repository.commit(commit):
                _fetch(config, url, "+refs/heads/*:refs/remotes/origin/*")
            if not repository.commit(commit):
                _fetch(config, url, commit)
            repository.run("update-ref", f"refs/kept/{commit}", commit)
            shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
            repository.extract(commit, draft, is_part_of_a_bundle)
            os.rename(draft, folder)
    return folder


def check_out_all(config: Config, bundles: Iterable[BundleSettings]) -> None:
    for each in bundles:
        if each.git and each.rev:
            check_out(config, each.git, each.rev)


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
