"""Deletes what nothing needs any more, and says how much disk is in use.

Servers and the agents' hook prune once a day, and `sidecar index` each time. Nothing here waits for a lock.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sidecar import clock, locks
from sidecar.config.load import Config
from sidecar.config.settings import Places
from sidecar.errors import Refusal
from sidecar.history import archive
from sidecar.index import catalog
from sidecar.index.store import ROOT_FILE
from sidecar.state.stores import State

_UNCHANGED_INDEX_KEPT = 90 * clock.DAY
"""For the index of a folder that is still there, such as one made under an earlier `exclude`."""


def prune_if_due(config: Config, state: State) -> None:
    """Prune, unless that was done within the last day."""
    if abs(_age(config.places.cache / "pruned")) > clock.DAY:  # the clock may once have been ahead
        prune(config, state)


def prune(config: Config, state: State) -> None:
    """Delete old state, sessions and checkouts, and the unused indexes, files and vectors in the cache."""
    places = config.places
    with suppress(OSError):
        (places.cache / "pruned").touch()
    with suppress(OSError, Refusal):
        if state.exists():
            state.prune()
            state.counts.prune()
    _expire_sessions(config)
    _prune_checkouts(config)
    _prune_indexes(places.cache)
    for pattern in ("diffs/*", "scans/*", "weights-[1-6].*"):
        _delete_older(places.cache.glob(pattern), clock.DAY)
    _delete_older(places.cache.glob("actions/*"), _UNCHANGED_INDEX_KEPT)
    with suppress(OSError, Refusal):
        _prune_vectors(places.cache)


def disk_use(places: Places) -> dict[str, int]:
    """Return the bytes that each kind of stored data takes, under the names that users are shown."""
    parts = {
        "state": places.data.glob("state.db*"),
        "history": places.data.glob(f"{archive.FOLDER}/**/*"),
        "checkouts": places.data.glob("checkouts/**/*"),
        "indexes": places.cache.glob("index-*/**/*"),
        "vectors": places.cache.glob("vectors-*/**/*"),
    }
    return {name: sum(map(_size, files)) for name, files in parts.items()}


def _expire_sessions(config: Config) -> None:
    """Expire the sessions of every repository, since one that nobody works in has no sync to do it."""
    if config.error:  # the default of `history.keepDays` could expire what the person wants kept
        return
    for folder in config.places.data.glob(f"{archive.FOLDER}/*/"):
        from sidecar.history.sync import expire

        with suppress(OSError, Refusal):
            expire(archive.Archive(folder, config.settings.history.keep_days))


def _prune_checkouts(config: Config) -> None:
    if os.path.isdir(config.places.data / "checkouts"):
        from sidecar.notes import checkouts

        checkouts.prune(config, spared_seconds=clock.DAY)  # a command may be showing a new one to its person


def _prune_indexes(cache: Path) -> None:
    for folder in cache.glob("index-*/*/"):
        with suppress(OSError, Refusal, ValueError):
            if folder.is_dir() and _is_unused(folder):
                import shutil

                lock_file = folder.with_suffix(".lock")
                with locks.lock(lock_file, 0):
                    shutil.rmtree(folder)
                    lock_file.unlink()
                folder.parent.rmdir()  # fails while it holds another index


def _is_unused(folder: Path) -> bool:
    """Whether an index has an older format, has lost its bundle, or has long been unchanged.

    An index in a later format is for that later version to judge.
    """
    index_format = int(folder.parent.name.removeprefix("index-"))
    if index_format != catalog.FORMAT:
        return index_format < catalog.FORMAT
    bundle_root = (folder / ROOT_FILE).read_bytes()
    return not os.path.isdir(bundle_root) or _age(folder) > _UNCHANGED_INDEX_KEPT


def _delete_older(files: Iterable[Path], seconds: float) -> None:
    for file in files:
        with suppress(OSError):
            if _age(file) > seconds:
                file.unlink()


def _prune_vectors(cache: Path) -> None:
    """Delete the vectors that no index refers to."""
    folders = [keys_file.parent for keys_file in cache.glob("vectors-1/*/keys")]
    if not folders:
        return
    from sidecar.index.embeddings import VectorCache

    wanted: set[int] = set()
    for file in cache.glob(f"index-{catalog.FORMAT}/*/catalog"):
        saved = catalog.load_catalog(file)
        if not saved:
            continue
        for entry in catalog.entries_of(saved).values():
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
