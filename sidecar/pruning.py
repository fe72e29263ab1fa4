"""Deletes what nothing needs any more, and says how much disk is in use.

Servers and the agents' hook prune once a day, and `sidecar index` each time. Nothing here waits for a lock.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from sidecar import clock, locks
from sidecar.config.settings import Places
from sidecar.errors import Refusal
from sidecar.index import catalog
from sidecar.index.store import ROOT_FILE
from sidecar.state.stores import State

_UNCHANGED_INDEX_KEPT = 90 * clock.DAY
"""For the index of a folder that is still there, such as one made under an earlier `exclude`."""


def prune_if_due(places: Places, state: State) -> None:
    if abs(_age(places.cache / "pruned")) > clock.DAY:  # the clock may once have been ahead
        prune(places, state)


def prune(places: Places, state: State) -> None:
    with suppress(OSError):
        (places.cache / "pruned").touch()
    with suppress(OSError, Refusal):
        if state.exists():
            state.prune()
    for folder in places.cache.glob("index-*/*/"):
        with suppress(OSError, Refusal, ValueError):
            if folder.is_dir() and _is_unused(folder):
                with locks.lock(folder.with_suffix(".lock"), 0):
                    shutil.rmtree(folder)
                    folder.with_suffix(".lock").unlink()
                folder.parent.rmdir()
    for file in [*places.cache.glob("diffs/*"), *places.cache.glob("scans/*"), *places.cache.glob("weights-[1-5].*")]:
        with suppress(OSError):
            if _age(file) > clock.DAY:
                file.unlink()
    for file in places.cache.glob("actions/*"):
        if _age(file) > _UNCHANGED_INDEX_KEPT:
            with suppress(OSError):
                file.unlink()
    with suppress(OSError, Refusal):
        _prune_vectors(places.cache)


def disk_use(places: Places) -> dict[str, int]:
    """In bytes, by what takes them."""
    parts = {
        "history": places.data.glob("state.db*"),
        "indexes": places.cache.glob("index-*/**/*"),
        "vectors": places.cache.glob("vectors-*/**/*"),
    }
    return {name: sum(map(_size, files)) for name, files in parts.items()}


def _is_unused(folder: Path) -> bool:
    """A later format's index is for that later version to judge."""
    format = int(folder.parent.name.removeprefix("index-"))
    if format != catalog.FORMAT:
        return format < catalog.FORMAT
    return not os.path.isdir((folder / ROOT_FILE).read_bytes()) or _age(folder) > _UNCHANGED_INDEX_KEPT


def _prune_vectors(cache: Path) -> None:
    if not (folders := [each.parent for each in cache.glob("vectors-1/*/keys")]):
        return
    from sidecar.index.embeddings import VectorCache

    wanted: set[int] = set()
    for file in cache.glob(f"index-{catalog.FORMAT}/*/catalog"):
        for entry in catalog.entries_of(saved).values() if (saved := catalog.load_catalog(file)) else ():
            wanted.update(entry.sections, (entry.cues, entry.card))
    if wanted:  # or else the indexes were deleted, and will want their vectors back
        for folder in folders:
            VectorCache(folder).keep_only(wanted)


def _age(file: Path) -> float:
    with suppress(OSError):
        return time.time() - file.stat().st_mtime
    return float("inf")


def _size(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_size
    return 0
