"""The notes that name a tool call, and the list by which the agents' hook lets other calls go at once."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import files
from sidecar.config import load
from sidecar.errors import Refusal
from sidecar.index.catalog import Snapshot, catalog_of, entry_of
from sidecar.notes import action_list, note
from sidecar.notes.action_list import ActionList
from sidecar.notes.actions import Action
from sidecar.notes.bundles import Bundle, read_file
from sidecar.notes.note import Note
from sidecar.notes.reasons import Reason
from sidecar.recall.library import Library
from sidecar.record import Record

_FEW_NOTES = 1_000
"""Up to so many, every note is checked at each call. Past that, only those that already have triggers are."""
_MAY_MATTER = re.compile(rb"(?im)^\W*(?:commands|paths|globs|applyto|filematchpattern|supersedes)\W*[:=]|\x00")


class Named(Record):
    """A note that names the call, as it is on disk now."""

    snapshot: Snapshot
    note: Note
    matched: str
    is_guarded: bool
    """False for a file that is only read."""
    reason: Reason | None


def naming(library: Library, action: Action, bundle: str | None = None) -> Iterator[Named]:
    for each in library.bundles.selected(bundle):
        index = library.indexes[each.name]
        snapshot = index.current() if index.scanned else _from_files(each)
        for path, facts in snapshot.facts.items():
            if (facts.commands or facts.paths) and action.match(facts.commands, facts.paths):
                yield from _confirmed(library, snapshot, path, action)


def _confirmed(library: Library, snapshot: Snapshot, path: str, action: Action) -> Iterator[Named]:
    """The index may be behind, and a note must never guard by its old text."""
    with suppress(OSError, Refusal):
        parsed = note.parse(path, snapshot.bundle.read(path) or b"")
        if found := action.match(parsed.facts.commands, parsed.facts.paths):
            yield Named(snapshot, parsed, *found, library.eligibility.delivery_reason(snapshot, path, parsed.facts))


def _from_files(bundle: Bundle) -> Snapshot:
    """Of just the notes that may matter. It needs no index, and writes nothing."""
    entries = {}
    for path, stamp in bundle.scan().stamps.items():
        with suppress(OSError, Refusal):
            if (data := read_file(f"{bundle.root}/{path}")) and _MAY_MATTER.search(data, 0, 64 * 1024):
                parsed = note.parse(path, data)
                entries[path] = entry_of(parsed, stamp, [])
    return Snapshot(bundle, catalog_of(entries, {}))


def publish(library: Library) -> None:
    """Bring the hook's list up to date, if these are the settings that a hook here would have, and all is indexed."""
    config = library.config
    if config.error or not all(index.is_whole for index in library.indexes.values()):
        return
    path, snapshots = action_list.path_for(str(config.start), config.environ), library.snapshots()
    version = [each.catalog.checksum for each in snapshots]
    if (old := action_list.read(path)) and old.version == version:
        return
    stamps = {str(each): action_list.stamp(str(each)) for each in load.files_read(config)}
    if not action_list.project_of(str(config.start)):  # the list serves every folder that is in no project
        stamps = {str(config.places.config): stamps[str(config.places.config)]}
    own = load.load(config.start, config.environ)
    if (own.settings, own.untrusted_bundles) != (config.settings, config.untrusted_bundles):
        return
    triggers, folders = action_list.Triggers(), list[str]()
    are_few = sum(len(each.notes) for each in snapshots) <= _FEW_NOTES
    for snapshot in [each for each in snapshots if each.bundle.trusted and not each.bundle.explicit]:
        named = {path: facts for path, facts in snapshot.facts.items() if facts.commands or facts.paths}
        triggers += [(facts.commands, facts.paths) for facts in named.values()]
        root = snapshot.bundle.root
        stamps |= {f"{root}/{each}": snapshot.notes[each].stamp for each in (snapshot.notes if are_few else named)}
        folders += [f"{root}/{each}" for each in sorted({"", *snapshot.folders}, key=len)[:_FEW_NOTES]]
    start = str(config.root) if action_list.project_of(str(config.start)) else ""
    with suppress(OSError):
        files.replace(Path(path), action_list.encode(ActionList(start, version, triggers), stamps, folders), mode=0o600)
