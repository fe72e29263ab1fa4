"""Reads each source of settings, merges them, and decides how much of a workspace's file has authority."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec.structs import replace

from sidecar import files, text
from sidecar.config import git, workspace
from sidecar.config.settings import BundleSettings, Places, Settings
from sidecar.config.workspace import Workspace
from sidecar.errors import InvalidParams
from sidecar.record import Record

_TRUSTED_WORKSPACE_KEYS = ("defaultBundle", "defaultWriteTarget", "secrets", "injection")


Layer = dict[str, Any]

BUNDLE_NAME = re.compile(r"\w[\w.-]*")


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
            return Path(real_path(written, self.start, self.places.home))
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
        raw = parse_toml(files.read_if_present(places.config) or b"", source)
        user = checked_layer(raw, source, places.config.parent, places.home, warnings)
        given = checked_layer(options or {}, "initializationOptions", start, places.home, warnings)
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
        combined = _merged(combined, source)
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
        layer = checked_layer(parse_toml(found.content, source), source, found.root, places.home, warnings)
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


class BadSettings(Exception):
    """A source of settings cannot be used. The message names it and the cause."""


def parse_toml(content: bytes, source: str) -> Layer:
    import tomllib

    written = text.decode(content)
    try:
        return tomllib.loads(written)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadSettings(f"{source} is not valid TOML: {error}{_lookalike(written, str(error))}") from None


def _lookalike(written: str, error: str) -> str:
    """A no-break space or a curly quote looks right to the reader, so the position alone would not help."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        found = written.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f", where it has U+{ord(found):04X} {unicodedata.name(found, '')}".rstrip()
    return ""


def checked_layer(raw: object, source: str, base: Path, home: Path, warnings: list[str]) -> Layer:
    """`raw` without its unknown keys, which become warnings. Relative paths start at `base`."""
    unknown: list[str] = []
    layer: Layer = _known(raw, Settings, "", unknown)
    warnings += [f"{source}: {message}" for message in unknown]
    try:
        msgspec.convert(layer, Settings)
    except msgspec.ValidationError as error:
        raise BadSettings(f"{source}: {str(error).replace('$.', '')}") from None
    for name in layer.get("bundles", {}):
        if not BUNDLE_NAME.fullmatch(name):
            raise BadSettings(f"{source}: {name!r} cannot name a bundle. Use letters, digits, _ . and -")
    paths = [(bundle, "path") for bundle in layer.get("bundles", {}).values()]
    for table, key in [*paths, (layer.get("semantic", {}), "model"), (layer.get("legacy", {}), "path")]:
        if table.get(key):
            try:
                table[key] = real_path(table[key], base, home)
            except ValueError as error:  # a NUL, or a letter that the locale's file names cannot hold
                raise BadSettings(f"{source}: {table[key]!r} cannot be a path here: {error}") from None
    return layer


def real_path(path: str, base: Path, home: Path) -> str:
    return os.path.realpath(home / path[2:] if path == "~" or path.startswith("~/") else base / path)


def _merged(below: Layer, above: Layer) -> Layer:
    """Later sources win, key by key."""
    return below | {
        key: _merged(below[key], value) if isinstance(below.get(key), dict) else value for key, value in above.items()
    }


def _known(raw: Any, shape: Any, prefix: str, unknown: list[str]) -> Any:
    is_table = get_origin(shape) is dict or hasattr(shape, "__struct_fields__")
    if is_table and raw == []:  # Lua cannot tell an empty table from an empty list
        return {}
    if not is_table or not isinstance(raw, dict):
        return raw
    if get_origin(shape) is dict:
        fields = dict.fromkeys(raw, get_args(shape)[1])
    else:
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
    unknown += [f"unknown key `{prefix}{key}`.{suggestion(key, fields)}" for key in raw if key not in fields]
    return {
        key: _known(value, fields[key], f"{prefix}{key}.", unknown)
        for key, value in raw.items()
        if key in fields and value is not None
    }


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or nothing."""
    import difflib

    by_fold = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_fold, n=1, cutoff=0.5)
    return f" Did you mean `{by_fold[nearest[0]]}`?" if nearest else ""
