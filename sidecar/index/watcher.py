"""Follows changes made to bundles from outside."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial

from sidecar.caller import Caller
from sidecar.errors import Cancelled
from sidecar.index.index import Index
from sidecar.notes import refs
from sidecar.notes.scan import Admission, Scan

Report = Callable[[str, str | None, BaseException | None], None]
"""A function that is told how some work went: the work's name, and a message and an exception if it failed."""

_QUIET_MS = 200  # also how often an idle watcher wakes
_LONGEST_BURST_MS = 200
_TICK_MS = 500
_MOST_NAMED = 200
"""Past so many changed files, as in a branch switch, one scan is quicker and misses nothing."""


def follow(indexes: list[Index], caller: Caller, stopped: threading.Event, report: Report) -> None:
    """Scan, then apply changes as they come.

    Returns when the folders cannot be watched as they are, so that calling it in a loop comes down to polling.
    """
    refresh = partial(_refresh, caller, report)
    for index in indexes:
        if not index.scanned:
            refresh(index)
    source = f"watcher of {[index.bundle.root for index in indexes]}"
    try:
        _watch(indexes, stopped, refresh, lambda: report(source, None, None))
    except Cancelled:
        raise
    except Exception as error:  # such as no inotify watches left, or a file name that is not UTF-8
        report(source, f"A server cannot watch its bundles, and polls them instead: {error}", error)
    if not stopped.is_set():
        for index in indexes:
            refresh(index)


def _refresh(caller: Caller, report: Report, index: Index, changed: Iterable[str] | None = None) -> None:
    """Bring the `changed` files into an index, or scan if they are not known.

    A bundle that cannot be indexed says so, holds up no other, and is tried again at the next tick.
    """
    source = f"index of {index.bundle.location}"
    try:
        notes = None if changed is None or index.fault else _changed_notes(index, changed)
        if notes is None:
            index.refresh(caller)
        elif notes:
            index.update(notes)
    except Cancelled:
        raise
    except Exception as error:
        index.fail(str(error))
        report(source, f"The bundle {index.bundle.name} cannot be indexed: {error}", error)
    else:
        index.fault = None
        report(source, None, None)


def _watch(
    indexes: list[Index],
    stopped: threading.Event,
    refresh: Callable[[Index, Iterable[str] | None], None],
    on_working: Callable[[], None],
) -> None:
    """Pass each batch of changes to `refresh`, until told to stop or a bundle's folder comes, goes or is replaced.

    A bundle that is a single file is looked at on each tick, since its folder may be a whole repository.
    """
    import watchfiles

    roots = _inodes(indexes)
    single_files = _single_files(indexes)
    if not roots:
        return
    with ExitStack() as held:
        for root in roots:
            with suppress(OSError):  # while a folder is open, one that takes its place cannot get its inode
                held.callback(os.close, os.open(root, os.O_RDONLY))
        batches = watchfiles.watch(
            *roots,
            watch_filter=None,
            debounce=_LONGEST_BURST_MS,
            step=_QUIET_MS,
            rust_timeout=_TICK_MS,
            stop_event=stopped,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            is_first = number == 0
            # The first time, it takes a scan to see what changed before the watch began.
            changed = None if is_first else [path for _, path in batch]
            for index in indexes:
                refresh(index, changed)
            if not is_first:
                on_working()
            if _inodes(indexes) != roots or _single_files(indexes) != single_files:
                return


def _changed_notes(index: Index, changed: Iterable[str]) -> set[str] | None:
    """Return the notes among the changed files, or None if it takes a scan to tell.

    What the bundle ignores, such as a build's output, costs next to nothing.
    """
    if index.bundle.only_file:
        return set()
    root = f"{index.bundle.root}{os.sep}"
    notes: set[str] = set()
    paths = [file.removeprefix(root).replace(os.sep, "/") for file in changed if file.startswith(root)]
    admission = Admission(index.bundle.root, index.bundle.exclude)
    for path in paths:
        folder, _, name = path.rpartition("/")
        if not admission.admits_folder(folder):
            continue
        may_affect_other_files = (
            name == ".gitignore"
            or os.path.islink(root + path)
            or (os.path.isdir(root + path) and admission.admits_folder(path))
        )
        if may_affect_other_files:
            return None
        if refs.is_markdown(name) and admission.admits(path):
            notes.add(path)
        is_removed_folder = not os.path.lexists(root + path) and index.has_files_under(path)
        if is_removed_folder:
            return None
    return notes if len(notes) <= _MOST_NAMED else None


def _single_files(indexes: list[Index]) -> list[Scan]:
    """Return the scan of each bundle that is a single file."""
    return [index.bundle.scan() for index in indexes if index.bundle.only_file]


def _inodes(indexes: list[Index]) -> dict[str, int]:
    """Return the inode of each bundle's folder that exists. A folder that was replaced needs a new watch."""
    found = {}
    for root in sorted({str(index.bundle.root) for index in indexes if not index.bundle.only_file}):
        with suppress(OSError):
            found[root] = os.stat(root).st_ino
    return found
