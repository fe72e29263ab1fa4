"""Reads each source of settings, merges them, and decides how much of a workspace's file has authority."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec.structs import replace

from sidecar import files, text
from sidecar.config import git, grants, workspace
from sidecar.config.grants import Layer
from sidecar.config.settings import BundleSettings, Places, Settings
from sidecar.config.workspace import Workspace
from sidecar.errors import InvalidParams
from sidecar.patterns import lazy_pattern
from sidecar.problems import Problem, as_warnings
from sidecar.record import Record

_TRUSTED_WORKSPACE_KEYS = ("defaultBundle", "defaultWriteTarget", "secrets", "injection")

_HOST = r"(?:\w[\w.-]*|\[[0-9a-f:]+\])"
_REST = r"[^\x00-\x1f]*"
_GIT_URL = lazy_pattern(
    rf"(?:https?|ssh|git)://(?:\w[\w.-]{{0,30}}@)?{_HOST}(?::\d+)?/{_REST}|file:///{_REST}|\w[\w.-]*@{_HOST}:[^-:]{_REST}"
)
"""The URL of a repository. It matches nothing that git could take for an option or a helper."""
BUNDLE_NAME = lazy_pattern(r"\w[\w.-]*")


class Config(Record):
    """The settings as resolved for one process."""

    start: Path
    places: Places
    environ: Mapping[str, str]
    settings: Settings = Settings()
    workspace: Workspace | None = None
    trusted: bool = False
    """Whether the user has trusted some version of the workspace's file."""
    workspace_bundles: frozenset[str] = frozenset()
    """The names of the bundles that the workspace's file declares."""
    untrusted_bundles: frozenset[str] = frozenset()
    problems: tuple[Problem, ...] = ()
    error: str | None = None
    """Why the settings cannot be used. Going on with defaults could undo a restriction, so nothing runs."""
    waiting: tuple[str, ...] = ()
    """The workspace's grants that await trust, in words."""
    write_target_is_unclear: bool = False
    """The workspace's file would choose where a write goes, if it were trusted or could be read."""
    is_workspace_broken: bool = False
    """The workspace's file cannot be read as settings, so it is ignored."""

    @property
    def root(self) -> Path:
        """The folder that the paths of source files start from."""
        if self.workspace:
            return self.workspace.root
        return git.checkout_of(self.start) or self.start

    @property
    def warnings(self) -> tuple[str, ...]:
        """The problems in words, as a plugin may put them into its answer."""
        return tuple(as_warnings(self.problems))

    @property
    def trust_warning(self) -> str | None:
        """The trust problem in words."""
        problem = self.trust_problem
        return problem.text if problem else None

    @property
    def trust_problem(self) -> Problem | None:
        """What is amiss if the workspace's file, or a part of it, awaits trust."""
        if not self.workspace or (self.trusted and not self.waiting):
            return None
        if self.trusted:
            cause = f"now also asks for {', '.join(self.waiting)}, which waits"
        else:
            cause = "is not trusted, so its bundles are read-only and never delivered"
        return Problem("trust", f"{self.workspace.file} {cause}.", "Review it with: sidecar trust")

    def path(self, written: str) -> Path:
        """Return the real path for one that a caller wrote."""
        try:
            return Path(real_path(written, self.start, self.places.home))
        except ValueError as error:
            raise InvalidParams(f"{written!r} is not a path: {error}") from None

    def with_folder(self, folder: Path) -> tuple["Config", str]:
        """Return this configuration with `folder` as a bundle, and that bundle's name."""
        path = str(folder.resolve())
        bundles = self.settings.bundles
        if known := next((name for name, bundle in bundles.items() if bundle.path == path), None):
            return self, known
        name = re.sub(r"[^\w.-]+", "-", Path(path).name).strip(".-") or "folder"
        while name in bundles:
            name += "_"
        settings = replace(self.settings, bundles=bundles | {name: BundleSettings(path=path)})
        return replace(self, settings=settings), name


def load(start: Path, environ: Mapping[str, str], options: object = None) -> Config:
    """Return the configuration that holds in the folder `start`. Faults are reported in the result."""
    unresolved = Config(start=start.resolve(), places=Places.of(environ), environ=environ)
    problems: list[Problem] = []
    try:
        return _resolved(unresolved, options, problems)
    except (BadSettings, OSError) as error:
        problems.append(Problem("unusable_settings", str(error)))
        return replace(unresolved, problems=tuple(problems), error=str(error))


def _resolved(config: Config, options: object, problems: list[Problem]) -> Config:
    """Return `config` with the settings of every source. What is amiss is added to `problems` on the way."""
    places = config.places
    source = str(places.config)
    raw = parse_toml(files.read_if_present(places.config) or b"", source)
    user = checked_layer(raw, source, places.config.parent, places, problems)
    given = checked_layer(options or {}, "initializationOptions", config.start, places, problems)

    found = workspace.find(config.start)
    asked: Layer | None = {"bundles": {}}
    trusted_layers: list[Layer | None] = []
    if found:
        asked = _workspace_layer(found, found.content, user, places, problems)
        trusted_layers = [
            _workspace_layer(found, content, user, places, []) for content in found.trusted_versions(places)
        ]
    root = found.root if found else config.start
    granted = grants.granted(asked or {"bundles": {}}, [layer for layer in trusted_layers if layer], root)

    settings = _combine(user, granted.layer, _environment_layer(config.environ), given)
    if_trusted = _combine(user, asked or {}, given) if granted.waiting else settings
    placed_by_client = {name for name, bundle in given.get("bundles", {}).items() if "path" in bundle}
    config = replace(
        config,
        settings=settings,
        workspace=found,
        trusted=bool(trusted_layers),
        workspace_bundles=frozenset(granted.layer["bundles"]),
        untrusted_bundles=frozenset(granted.untrusted_bundles - placed_by_client),
        waiting=tuple(granted.waiting),
        is_workspace_broken=asked is None,
    )
    config = _with_write_target(config, if_trusted)

    if found and asked is not None:
        if config.trust_problem:
            problems.insert(0, config.trust_problem)
        if not config.trusted:
            problems += _ignored_until_trusted(found, asked, granted.layer)
        problems += _missing_bundles(found, granted.layer)
    return replace(config, problems=tuple(problems))


def _with_write_target(config: Config, if_trusted: Settings) -> Config:
    """Return `config` with the bundle that SIDECAR_BUNDLE_DIR names, and with whether its write target is clear."""
    settings = config.settings
    if folder := config.environ.get("SIDECAR_BUNDLE_DIR"):
        config, name = config.with_folder(config.path(folder))
        return replace(
            config,
            settings=replace(config.settings, default_write_target=settings.default_write_target or name),
            write_target_is_unclear=settings.default_write_target != if_trusted.default_write_target,
        )
    target = settings.default_write_target or settings.default_bundle
    target_if_trusted = if_trusted.default_write_target or if_trusted.default_bundle
    broken_file_may_choose = config.is_workspace_broken and not settings.default_write_target
    return replace(config, write_target_is_unclear=target != target_if_trusted or broken_file_may_choose)


def _ignored_until_trusted(found: Workspace, asked: Layer, granted: Layer) -> Iterator[Problem]:
    """Yield a problem for each thing that an untrusted workspace asks for and does not get."""
    for name in asked["bundles"]:
        if name not in granted["bundles"]:
            message = f"{found.file}: `bundles.{name}` is ignored: it lies outside an untrusted workspace."
            yield Problem("ignored_until_trusted", message)
    for key in asked:
        if key not in granted:
            yield Problem("ignored_until_trusted", f"{found.file}: `{key}` is ignored: the workspace is not trusted.")


def _missing_bundles(found: Workspace, granted: Layer) -> Iterator[Problem]:
    """Yield a problem for each bundle outside the workspace whose folder is not there."""
    for name, bundle in granted["bundles"].items():
        path = bundle["path"]
        if Path(path).is_relative_to(found.root) or os.path.exists(path):
            continue
        if "git" in bundle:
            yield Problem("settings", f"The bundle {name} is not checked out on this machine.", "Run: sidecar trust")
        else:
            yield Problem(
                "settings",
                f"The bundle {name} is {path}, which is outside the workspace and missing, so a write makes a stray "
                "folder.",
                "To share notes between repositories, use: sidecar bundle add URL",
            )


def as_asked(config: Config, found: Workspace) -> Settings:
    """Return the settings of a workspace's file alone, as if it were trusted. Raises `BadSettings`."""
    try:
        layer = _allowed_layer(found, found.content, {}, config.places, [])
    except BadSettings as error:
        raise BadSettings(f"{error}.") from None
    return _combine(layer)


def fingerprint(start: Path, environ: Mapping[str, str]) -> object:
    """Return a value that changes whenever a file that `load` reads does, trust included."""
    places = Places.of(environ)
    try:
        found = workspace.find(start)
        return files.read_if_present(places.config), found, found and found.trusted_versions(places)
    except OSError as error:
        return str(error)


def files_read(config: Config) -> list[Path]:
    """Return the files to watch: while none of them changes, neither does the fingerprint."""
    trust = [config.workspace.trust_folder(config.places)] if config.workspace else []
    return [config.places.config, *workspace.candidates(config.start), *trust]


def _combine(*sources: Layer) -> Settings:
    """Return the settings that the sources give together. A later source wins."""
    combined: Layer = {}
    for source in sources:
        combined = _merged(combined, source)
    settings = msgspec.convert(combined, Settings)
    for name, bundle in settings.bundles.items():
        if not bundle.path:
            raise BadSettings(f"The settings give the bundle `{name}` no `path`.")
    shared_ids = [bundle.id for bundle in settings.bundles.values() if bundle.id in settings.queue.ids]
    for id in shared_ids:
        if shared_ids.count(id) > 1:
            raise BadSettings(f"Two bundles have the id `{id}`, so they would share one team's queue.")
    return settings


def _environment_layer(environ: Mapping[str, str]) -> Layer:
    """Return the settings that environment variables give."""
    layer: Layer = {"queue": {}}
    if url := environ.get("SIDECAR_QUEUE_URL"):
        layer["queue"]["url"] = url
    if ids := environ.get("SIDECAR_QUEUE_IDS"):
        layer["queue"]["ids"] = ids.replace(",", " ").split()
    if names := environ.get("SIDECAR_HOOK_ALLOWLIST"):
        layer["hooks"] = {"allowlist": names.split(",")}
    return layer


def _workspace_layer(
    found: Workspace, content: bytes, user: Layer, places: Places, problems: list[Problem]
) -> Layer | None:
    """Return what one version of a workspace's file may ask for, or None if it is broken."""
    try:
        return _allowed_layer(found, content, user, places, problems)
    except BadSettings as error:
        # A cloned repository must not be able to switch off the user's own bundles.
        problems.append(Problem("settings", f"{error}. The file is ignored."))
        return None


def _allowed_layer(found: Workspace, content: bytes, user: Layer, places: Places, problems: list[Problem]) -> Layer:
    """Return the keys of `content` that a workspace may set, and add a problem for every other."""
    source = str(found.file)
    layer = checked_layer(parse_toml(content, source), source, found.root, places, problems)

    def ignore(key: str, why: str) -> None:
        problems.append(Problem("settings", f"{source}: `{key}` is ignored: {why}."))

    kept: Layer = {"bundles": {}}
    for name, bundle in layer.pop("bundles", {}).items():
        if name in user.get("bundles", {}):
            ignore(f"bundles.{name}", "your own settings hold that name")
        elif not bundle.get("path"):
            ignore(f"bundles.{name}", "it has no `path`")
        else:
            kept["bundles"][name] = bundle
    for key, value in layer.items():
        only_switches_the_model = key == "semantic" and "model" not in value
        if key in _TRUSTED_WORKSPACE_KEYS or only_switches_the_model:
            kept[key] = value
        else:
            ignore(key, f"only {places.config} may set it")
    return kept


class BadSettings(Exception):
    """A source of settings cannot be used. The message names it and the cause."""


def parse_toml(content: bytes, source: str) -> Layer:
    """Return the tables of a TOML file. Raises `BadSettings`, which names `source`."""
    import tomllib

    written = text.decode(content)
    try:
        return tomllib.loads(written)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadSettings(f"{source} is not valid TOML: {error}{_lookalike(written, str(error))}") from None


def _lookalike(written: str, error: str) -> str:
    """Return a clause that names the character at a TOML error, if it is not ASCII.

    A no-break space or a curly quote looks right to the reader, so the position alone would not help.
    """
    place = re.search(r"line (\d+), column (\d+)", error)
    if not place:
        return ""
    line = written.split("\n")[int(place[1]) - 1]
    column = int(place[2]) - 1
    character = line[column : column + 1]
    if character.isascii():
        return ""
    return f", where it has U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def checked_layer(raw: object, source: str, base: Path, places: Places, problems: list[Problem]) -> Layer:
    """Return `raw` without its unknown keys, which become problems. Relative paths start at `base`."""
    unknown: list[str] = []
    layer: Layer = _known_keys(raw, Settings, "", unknown)
    problems += [Problem("settings", f"{source}: {message}") for message in unknown]
    try:
        msgspec.convert(layer, Settings)
    except msgspec.ValidationError as error:
        raise BadSettings(f"{source}: {str(error).replace('$.', '')}") from None
    for name in layer.get("bundles", {}):
        if not BUNDLE_NAME.fullmatch(name):
            raise BadSettings(f"{source}: {name!r} cannot name a bundle. Use letters, digits, _ . and -")
    _resolve_paths(layer, source, base, places)
    return layer


def _resolve_paths(layer: Layer, source: str, base: Path, places: Places) -> None:
    """Make every path in `layer` absolute, and give each bundle from git the path of its checkout."""
    for name, bundle in layer.get("bundles", {}).items():
        if "git" in bundle:
            if problem := git_problem(bundle):
                raise BadSettings(f"{source}: the bundle `{name}` {problem}.")
            checkout = places.checkouts(bundle["git"]) / bundle["rev"]
            bundle |= {"path": str(checkout / bundle.get("folder", "")), "writable": False}
    paths = [(bundle, "path") for bundle in layer.get("bundles", {}).values()]
    for table, key in [*paths, (layer.get("semantic", {}), "model"), (layer.get("legacy", {}), "path")]:
        if table.get(key):
            try:
                table[key] = real_path(table[key], base, places.home)
            except ValueError as error:  # a NUL, or a letter that the locale's file names cannot hold
                raise BadSettings(f"{source}: {table[key]!r} cannot be a path here: {error}") from None


def git_problem(bundle: Layer) -> str | None:
    """Return what keeps a bundle from git from being used. It never repeats the URL, which may hold a password."""
    if not _GIT_URL.fullmatch(bundle["git"]):
        return (
            "needs a URL such as https://host/path, ssh://host/path, user@host:path or file:///path, with no password"
        )
    if "path" in bundle or not bundle.get("rev"):
        return "needs a `rev`, and `folder` in place of `path`"
    if re.search(r"^/|\\|:|(?:^|/)\.\.", bundle.get("folder", "")):
        return "has a `folder` outside its repository"
    return None


def real_path(path: str, base: Path, home: Path) -> str:
    """Return `path` as an absolute one without symlinks. A relative path starts at `base`, and `~` is `home`."""
    if path == "~" or path.startswith("~/"):
        return os.path.realpath(home / path[2:])
    return os.path.realpath(base / path)


def _merged(below: Layer, above: Layer) -> Layer:
    """Return two layers as one, in which `above` wins key by key, at every depth."""
    merged = dict(below)
    for key, value in above.items():
        if isinstance(below.get(key), dict):
            merged[key] = _merged(below[key], value)
        else:
            merged[key] = value
    return merged


def _known_keys(raw: Any, shape: Any, prefix: str, unknown: list[str]) -> Any:
    """Return `raw` with only the keys that the type `shape` has, and add a message to `unknown` for each other."""
    takes_any_key = get_origin(shape) is dict
    is_table = takes_any_key or hasattr(shape, "__struct_fields__")
    if is_table and raw == []:  # Lua cannot tell an empty table from an empty list
        return {}
    if not is_table or not isinstance(raw, dict):
        return raw
    fields = dict.fromkeys(raw, get_args(shape)[1]) if takes_any_key else _types_by_key(shape)
    unknown += [f"unknown key `{prefix}{key}`.{suggestion(key, fields)}" for key in raw if key not in fields]
    return {
        key: _known_keys(value, fields[key], f"{prefix}{key}.", unknown)
        for key, value in raw.items()
        if key in fields and value is not None
    }


@cache
def _types_by_key(record: type[Record]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(record)}


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of the `known` names, or an empty string."""
    import difflib

    by_fold = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_fold, n=1, cutoff=0.5)
    return f" Did you mean `{by_fold[nearest[0]]}`?" if nearest else ""
