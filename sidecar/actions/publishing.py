"""Makes the action list, by which the agents' hook stops a guarded call, or lets any other go, at once."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sidecar import files
from sidecar.actions import action_list
from sidecar.actions.action_list import ActionList, ListedGuard, Stamp, Triggers
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.index.catalog import Snapshot
from sidecar.notes.bundles import Bundle
from sidecar.notes.scan import Admission
from sidecar.recall.library import Library
from sidecar.record import Record

GuardOf = Callable[[Snapshot, str], ListedGuard | None]
"""Returns the guard of the note at a path, if it is in force."""

_FEW_NOTES = 1_000
"""Up to so many, every note is checked at each call. Past that, only those that already have triggers are."""
_MOST_FOLDERS = 1_000
"""How many of a bundle's folders are checked for new notes at each call. Those with the shortest paths are."""
_MOST_BARE_FOLDERS = 100
"""How many folders that hold no note yet are checked as well."""


class Draft(Record):
    """An action list that is not saved yet."""

    listed: ActionList
    path: str
    content: bytes

    def save(self) -> None:
        with suppress(OSError):
            files.replace(Path(self.path), self.content, mode=0o600)


class _Scanned(Record):
    """A bundle as it goes into the list."""

    snapshot: Snapshot
    """It holds at least the notes that bear on a tool call."""
    paths: Collection[str]
    """Those of all the bundle's notes."""
    stamp_of: Callable[[str], Stamp]


def publish(library: Library, has_plugin: bool, guard_of: GuardOf) -> None:
    """Bring the hook's list up to date, if these are the settings that a hook here would have, and all is indexed.

    `has_plugin` says that a plugin's hook answers `tool.pre`.
    """
    config = library.config
    if config.error or not all(index.is_whole for index in library.indexes.values()):
        return
    snapshots = library.snapshots()
    guarding = [snapshot for snapshot in snapshots if any(facts.guard for facts in snapshot.facts.values())]
    disputed = [sorted(library.ratings.of(snapshot).disputed) for snapshot in guarding]
    version = [*(snapshot.catalog.checksum for snapshot in snapshots), files.short_digest(ascii(disputed))]
    published = action_list.read(action_list.path_for(str(config.start), config.environ))
    if published and published.version == version and published.has_plugin == has_plugin:
        return
    bundles = [_from_index(snapshot) for snapshot in snapshots if _is_delivered(snapshot.bundle)]
    if draft := _draft(config, bundles, version, has_plugin, guard_of):
        draft.save()


def draft_from_files(library: Library, has_plugin: bool, guard_of: GuardOf) -> Draft | None:
    """Return the list as the notes' files give it, with no index, or None if the settings cannot be used."""
    if library.config.error:
        return None
    bundles = [_from_files(bundle) for bundle in library.bundles if _is_delivered(bundle)]
    return _draft(library.config, bundles, [], has_plugin, guard_of)


def _is_delivered(bundle: Bundle) -> bool:
    return bundle.trusted and not bundle.explicit


def _from_index(snapshot: Snapshot) -> _Scanned:
    return _Scanned(snapshot=snapshot, paths=snapshot.notes, stamp_of=lambda path: snapshot.notes[path].stamp)


def _from_files(bundle: Bundle) -> _Scanned:
    from sidecar.actions import lookup  # which `sidecar index` has no use for

    stamps = bundle.scan().stamps
    return _Scanned(snapshot=lookup.snapshot_from_files(bundle, stamps), paths=stamps, stamp_of=stamps.__getitem__)


def _draft(
    config: Config, bundles: list[_Scanned], version: list[int], has_plugin: bool, guard_of: GuardOf
) -> Draft | None:
    """Return the list for these bundles, or None if a hook here would have other settings."""
    is_in_project = bool(action_list.project_of(str(config.start)))
    # The settings are stamped before they are compared, so that a change in between outdates the list.
    stamps = _settings_stamps(config, is_in_project)
    if not _has_settings_of_a_hook(config):
        return None

    triggers: Triggers = []
    folders: list[str] = []
    has_few_notes = sum(len(scanned.paths) for scanned in bundles) <= _FEW_NOTES
    for scanned in bundles:
        snapshot = scanned.snapshot
        with_triggers = {path: facts for path, facts in snapshot.facts.items() if facts.commands or facts.paths}
        for path, facts in with_triggers.items():
            guard = guard_of(snapshot, path) if facts.guard else None
            triggers.append((facts.commands, facts.paths, guard.encode() if guard else b""))
        successors = [path for path, facts in snapshot.facts.items() if facts.supersedes]
        checked_paths = scanned.paths if has_few_notes else [*with_triggers, *successors]
        stamps |= {f"{snapshot.bundle.root}/{path}": scanned.stamp_of(path) for path in checked_paths}
        folders += _checked_folders(snapshot.bundle, scanned.paths)

    listed = ActionList(
        root=str(config.root) if is_in_project else "", version=version, triggers=triggers, has_plugin=has_plugin
    )
    return Draft(
        listed=listed,
        path=action_list.path_for(str(config.start), config.environ),
        content=action_list.encode(listed, stamps, folders),
    )


def _settings_stamps(config: Config, is_in_project: bool) -> dict[str, Stamp]:
    """Return the stamps of the settings files. Folders that are in no project share a list, and the user's settings."""
    paths = load.files_read(config) if is_in_project else [config.places.config]
    return {str(path): action_list.stamp(str(path)) for path in paths}


def _has_settings_of_a_hook(config: Config) -> bool:
    """Whether a hook that started here would load the same settings. A client may have given its server others."""
    loaded = load.load(config.start, config.environ)
    return loaded.settings == config.settings and loaded.untrusted_bundles == config.untrusted_bundles


def _checked_folders(bundle: Bundle, paths: Collection[str]) -> list[str]:
    """Return the folders in which the hook looks for new notes."""
    if bundle.only_file:
        return [] if paths else [f"{bundle.root}/"]
    parents = {path.rpartition("/")[0] for path in paths}
    with_notes = {parent.rsplit("/", depth)[0] for parent in parents for depth in range(parent.count("/") + 1)}
    folders = sorted({"", *with_notes}, key=len)[:_MOST_FOLDERS]
    bare_folders = islice(_bare_folders(bundle, folders, with_notes), _MOST_BARE_FOLDERS)
    return [f"{bundle.root}/{folder}" for folder in (*folders, *bare_folders)]


def _bare_folders(bundle: Bundle, tops: list[str], with_notes: set[str]) -> Iterator[str]:
    """Yield the folders under `tops` that hold no note but could, the nearest first."""
    admission = Admission(bundle.root, bundle.exclude)
    pending = list(tops)
    for parent in pending:
        with suppress(OSError), os.scandir(bundle.root / parent) as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
            for name in names:
                folder = f"{parent}/{name}".removeprefix("/")
                if folder not in with_notes and admission.admits_folder(folder):
                    pending.append(folder)
                    yield folder
