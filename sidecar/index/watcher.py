"""Follows changes made to bundles from outside."""

import os
import threading
from collections.abc import Iterable

from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.index.index import Index
from sidecar.notes import refs

_QUIET_MS = 200  # also how often an idle watcher wakes
_LONGEST_BURST_MS = 200
_TICK_MS = 500
_MOST_NAMED = 200
"""Past so many changed files, as in a branch switch, one scan is quicker and misses nothing."""


def follow(indexes: list[Index], caller: Caller, stopped: threading.Event) -> None:
    """Scan, then apply changes as they come.

    Returns when the folders cannot be watched as they are, so that calling it in a loop comes down to polling.
    """
    for index in indexes:
        if not index.scanned:
            _refresh(index, caller)
    import watchfiles

    roots = _identities(indexes)
    missed = True  # whatever changed before the watch began
    try:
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
        for batch in batches if roots else ():
            for index in indexes:
                _apply(index, (path for _, path in batch), missed, caller)
            missed = False
            if _identities(indexes) != roots:
                break
    except (OSError, RuntimeError):  # out of inotify watches, or a file name that is not UTF-8
        pass
    if not stopped.is_set():
        for index in indexes:
            _refresh(index, caller)


def _refresh(index: Index, caller: Caller) -> None:
    """A bundle that cannot be indexed says so, and holds up no other."""
    try:
        index.refresh(caller)
        index.fault = None
    except (OSError, Refusal) as error:
        index.fault = str(error)


def _apply(index: Index, changed: Iterable[str], rescan: bool, caller: Caller) -> None:
    root = f"{index.bundle.root}{os.sep}"
    notes = set()
    for path in (each[len(root) :].replace(os.sep, "/") for each in changed if each.startswith(root)):
        *folders, name = path.split("/")
        if any(folder.startswith(".") or folder == "node_modules" for folder in folders):
            continue
        if refs.is_markdown(name) and os.path.isfile(root + path) and not os.path.islink(root + path):
            notes.add(path)
        elif name == ".gitignore" or not (name.startswith(".") or os.path.isfile(root + path)):
            rescan = True  # a folder, a link, or something that is gone and may have been either
    if rescan or index.fault or len(notes) > _MOST_NAMED:
        _refresh(index, caller)
    if not index.fault and 0 < len(notes) <= _MOST_NAMED:
        index.update(notes)


def _identities(indexes: list[Index]) -> dict[str, int]:
    """The roots that exist, each with its inode: a folder that was replaced needs a new watch."""
    roots = {str(index.bundle.root) for index in indexes}
    return {root: os.stat(root).st_ino for root in sorted(roots) if os.path.isdir(root)}
