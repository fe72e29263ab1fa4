"""Writes the action list, by which the agents' hook lets a call that no note names go at once."""

from contextlib import suppress
from pathlib import Path

from sidecar import files
from sidecar.actions import action_list
from sidecar.actions.action_list import ActionList, Stamp, Triggers
from sidecar.config import load
from sidecar.config.load import Config
from sidecar.index.catalog import Snapshot
from sidecar.recall.library import Library

_FEW_NOTES = 1_000
"""Up to so many, every note is checked at each call. Past that, only those that already have triggers are."""
_MOST_FOLDERS = 1_000
"""How many of a bundle's folders are checked for new notes at each call. Those with the shortest paths are."""


def publish(library: Library, has_plugin: bool) -> None:
    """Bring the hook's list up to date, if these are the settings that a hook here would have, and all is indexed.

    `has_plugin` says that a plugin's hook answers `tool.pre`.
    """
    config = library.config
    if config.error or not all(index.is_whole for index in library.indexes.values()):
        return
    path = action_list.path_for(str(config.start), config.environ)
    snapshots = library.snapshots()
    version = [snapshot.catalog.checksum for snapshot in snapshots]
    published = action_list.read(path)
    if published and published.version == version and published.has_plugin == has_plugin:
        return

    is_in_project = bool(action_list.project_of(str(config.start)))
    # The settings are stamped before they are compared, so that a change in between outdates the list.
    stamps = _settings_stamps(config, is_in_project)
    if not _has_settings_of_a_hook(config):
        return

    triggers: Triggers = []
    folders: list[str] = []
    has_few_notes = sum(len(snapshot.notes) for snapshot in snapshots) <= _FEW_NOTES
    for snapshot in snapshots:
        if not snapshot.bundle.trusted or snapshot.bundle.explicit:
            continue
        with_triggers = {path: facts for path, facts in snapshot.facts.items() if facts.commands or facts.paths}
        triggers += [(facts.commands, facts.paths) for facts in with_triggers.values()]
        checked_paths = snapshot.notes if has_few_notes else with_triggers
        stamps |= {f"{snapshot.bundle.root}/{path}": snapshot.notes[path].stamp for path in checked_paths}
        folders += _checked_folders(snapshot)

    listed = ActionList(
        root=str(config.root) if is_in_project else "", version=version, triggers=triggers, has_plugin=has_plugin
    )
    with suppress(OSError):
        files.replace(Path(path), action_list.encode(listed, stamps, folders), mode=0o600)


def _settings_stamps(config: Config, is_in_project: bool) -> dict[str, Stamp]:
    """Return the stamps of the settings files. Folders that are in no project share a list, and the user's settings."""
    paths = load.files_read(config) if is_in_project else [config.places.config]
    return {str(path): action_list.stamp(str(path)) for path in paths}


def _has_settings_of_a_hook(config: Config) -> bool:
    """Whether a hook that started here would load the same settings. A client may have given its server others."""
    loaded = load.load(config.start, config.environ)
    return loaded.settings == config.settings and loaded.untrusted_bundles == config.untrusted_bundles


def _checked_folders(snapshot: Snapshot) -> list[str]:
    folders = sorted({"", *snapshot.folders}, key=len)
    return [f"{snapshot.bundle.root}/{folder}" for folder in folders[:_MOST_FOLDERS]]
