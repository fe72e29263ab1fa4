"""Merges the sources of settings, and decides how much of a workspace's file has authority."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sidecar import files
from sidecar.config import git, layers, workspace
from sidecar.config.layers import BadSettings, Layer
from sidecar.config.places import Places
from sidecar.config.settings import BundleSettings, Settings
from sidecar.config.workspace import Workspace
from sidecar.errors import InvalidParams
from sidecar.record import Record

_TRUSTED_WORKSPACE_KEYS = ("defaultBundle", "defaultWriteTarget", "secrets", "injection")


class Config(Record):
    """Settings as resolved for one process."""

    start: Path
    places: Places
    environ: Mapping[str, str]
    settings: Settings = Settings()
    workspace: Workspace | None = None
    trusted: bool = False
    untrusted_bundles: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    error: str | None = None
    """Why the settings cannot be used. Going on with defaults could undo a restriction, so nothing runs."""

    @property
    def root(self) -> Path:
        """The folder that the paths of source files start from."""
        return self.workspace.root if self.workspace else git.checkout_of(self.start) or self.start

    @property
    def untrusted_workspace(self) -> Workspace | None:
        return None if self.trusted else self.workspace

    def path(self, written: str) -> Path:
        """A path as a caller wrote it."""
        try:
            return Path(layers.real_path(written, self.start, self.places.home))
        except ValueError as error:
            raise InvalidParams(f"{written!r} is not a path: {error}") from None

    def with_folder(self, folder: Path) -> tuple["Config", str]:
        """This configuration with `folder` as a bundle, and that bundle's name."""
        path, bundles = str(folder.resolve()), self.settings.bundles
        if known := next((name for name, bundle in bundles.items() if bundle.path == path), None):
            return self, known
        name = re.sub(r"[^\w.-]+", "-", Path(path).name).strip(".-") or "folder"
        while name in bundles:
            name += "_"
        return replace(self, settings=replace(self.settings, bundles=bundles | {name: BundleSettings(path)})), name


def load(start: Path, environ: Mapping[str, str], options: object = None) -> Config:
    """Resolve the settings that hold in the folder `start`. Faults are reported in the result."""
    start, places = start.resolve(), Places.of(environ)
    warnings: list[str] = []
    try:
        source = str(places.config)
        raw = layers.parse_toml(files.read_if_present(places.config) or b"", source)
        user = layers.checked(raw, source, places.config.parent, places.home, warnings)
        given = layers.checked(options or {}, "initializationOptions", start, places.home, warnings)
        found = workspace.find(start)
        trusted = found is not None and found.is_trusted(places)
        local = _workspace_layer(found, trusted, user, places, warnings) if found else {}
        settings = _combine(user, local, _environment_layer(environ), given)
    except (BadSettings, OSError) as error:
        return Config(start, places, environ, warnings=(*warnings, str(error)), error=str(error))
    vouched = {name for name, bundle in given.get("bundles", {}).items() if "path" in bundle}
    untrusted = frozenset(() if trusted else local.get("bundles", {}).keys() - vouched)
    config = Config(start, places, environ, settings, found, trusted, untrusted, tuple(warnings))
    if folder := environ.get("SIDECAR_BUNDLE_DIR"):
        config, name = config.with_folder(config.path(folder))
        target = config.settings.default_write_target or name
        config = replace(config, settings=replace(config.settings, default_write_target=target))
    return config


def fingerprint(start: Path, environ: Mapping[str, str]) -> object:
    """Changes whenever a file that `load` reads does, trust included."""
    places = Places.of(environ)
    try:
        found = workspace.find(start)
        return files.read_if_present(places.config), found, found and found.is_trusted(places)
    except OSError as error:
        return str(error)


def files_read(config: Config) -> list[Path]:
    """While none of these changes, neither does the fingerprint."""
    grants = [config.workspace.grant(config.places)] if config.workspace else []
    return [config.places.config, *workspace.candidates(config.start), *grants]


def _combine(*sources: Layer) -> Settings:
    combined: Layer = {}
    for source in sources:
        combined = layers.merged(combined, source)
    settings = msgspec.convert(combined, Settings)
    for name, bundle in settings.bundles.items():
        if not bundle.path:
            raise BadSettings(f"The settings give the bundle `{name}` no `path`.")
    return settings


def _environment_layer(environ: Mapping[str, str]) -> Layer:
    names = environ.get("SIDECAR_HOOK_ALLOWLIST", "")
    return {"hooks": {"allowlist": names.split(",")}} if names else {}


def _workspace_layer(found: Workspace, trusted: bool, user: Layer, places: Places, warnings: list[str]) -> Layer:
    """The part of a workspace's file that takes effect. Whatever is left out is named in a warning."""
    source = str(found.file)
    try:
        layer = layers.checked(layers.parse_toml(found.content, source), source, found.root, places.home, warnings)
    except BadSettings as error:
        # A cloned repository must not be able to switch off the user's own bundles.
        warnings.append(f"{error}. The file is ignored.")
        return {}
    if not trusted:
        warnings.append(
            f"{source} is not trusted, so its bundles are read-only and never delivered. Review it with: sidecar trust"
        )

    def ignore(key: str, why: str) -> None:
        warnings.append(f"{source}: `{key}` is ignored: {why}.")

    kept: Layer = {"bundles": {}}
    for name, bundle in layer.pop("bundles", {}).items():
        if name in user.get("bundles", {}):
            ignore(f"bundles.{name}", "your own settings hold that name")
        elif not bundle.get("path"):
            ignore(f"bundles.{name}", "it has no `path`")
        elif not trusted and not Path(bundle["path"]).is_relative_to(found.root):
            ignore(f"bundles.{name}", "it lies outside an untrusted workspace")
        else:
            kept["bundles"][name] = bundle
    for key, value in layer.items():
        is_switch = key == "semantic" and "model" not in value
        if key not in _TRUSTED_WORKSPACE_KEYS and not is_switch:
            ignore(key, f"only {places.config} may set it")
        elif not trusted:
            ignore(key, "the workspace is not trusted")
        else:
            kept[key] = value
    return kept
