"""`sidecar bundle add`, `list` and `remove`, which spare people the TOML."""

import os
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from sidecar import files
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import FORMAT, examples, refusals_exit, usable_service, yes_option
from sidecar.cli.terminal import count, say
from sidecar.config import edit, git, load
from sidecar.config.load import BUNDLE_NAME, Config
from sidecar.config.workspace import FILE_NAME, Workspace
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes.scan import scan
from sidecar.notes.scopes import RULE_FOLDERS


@click.command(epilog=examples("bundle add .cursor/rules", "bundle add ~/vault --user --name vault"))
@click.argument("folder")
@click.option("--name", help="What refs call it. By default it is named for the folder.")
@click.option("--read-only/--writable", default=None, help="By default, only another tool's rules are read-only.")
@click.option("--user", is_flag=True, help="Add it to your own settings, for every project.")
@yes_option
def add(folder: str, name: str | None, read_only: bool | None, user: bool, yes: bool) -> None:
    """Use a folder of notes where it is, in this workspace. What you add is trusted."""
    with refusals_exit():
        config = usable_service()[0].config
        if not (path := config.path(folder)).is_dir():
            raise Refusal("not_found", f"There is no folder {path}.")
        if known := next((each for each, b in config.settings.bundles.items() if b.path == str(path)), None):
            raise Refusal("duplicate", f"{path} is already the bundle {known}.")
        name = checked_name(name, config) if name else name_for(path, config.settings.bundles)
        is_rules = path.as_posix().endswith(tuple(RULE_FOLDERS))
        rights = {"writable": False} if (is_rules if read_only is None else read_only) else {}
        is_in_project = config.workspace or (git.checkout_of(config.start) and path.is_relative_to(config.root))
        if user or not is_in_project:
            edit.set_key(file := config.places.config, ["bundles", name], {"path": str(path), **rights})
        else:
            with editing_workspace(config) as file:
                edit.set_key(
                    file, ["bundles", name], {"path": Path(os.path.relpath(path, config.root)).as_posix(), **rights}
                )
        say(f"Added the bundle {name}, with {count(len(scan(path).stamps), 'note')}, to {file}")


@click.command("list", params=[FORMAT])
def list_bundles(output: str) -> None:
    """List the bundles, with their rights and folders."""
    commands.run(METHODS["sidecar/status"], {}, output)


@click.command(epilog=examples("bundle remove docs"))
@click.argument("name")
@yes_option
def remove(name: str, yes: bool) -> None:
    """Stop using a bundle. Its files and its history stay."""
    with refusals_exit():
        service = usable_service()[0]
        config, bundle = service.config, service.bundles.named(name)
        own = load.parse_toml(files.read_if_present(config.places.config) or b"", str(config.places.config))
        if name in own.get("bundles", {}):
            _remove_from(file := config.places.config, name)
        elif config.workspace and name in load.parse_toml(config.workspace.content, FILE_NAME).get("bundles", {}):
            _remove_from(file := config.workspace.file, name)
        else:
            raise Refusal("refused", f"The bundle {name} comes from SIDECAR_BUNDLE_DIR.", "Unset that variable.")
        say(f"Removed the bundle {name} from {file}. Its notes are still in {bundle.root}")


def _remove_from(file: Path, name: str) -> None:
    edit.remove_key(file, ["bundles", name])
    for key, value in load.parse_toml(file.read_bytes(), str(file)).items():
        if key in ("defaultBundle", "defaultWriteTarget") and value == name:
            edit.remove_key(file, [key])
            terminal.warn(f"It was the `{key}`, so writes now go elsewhere. `sidecar bundle list` shows where.")


@contextmanager
def editing_workspace(config: Config) -> Iterator[Path]:
    """The workspace's file, made if need be. The edit is trusted, and so it must not carry others' grants along."""
    if config.trust_warning:
        raise Refusal("read_only", config.trust_warning)
    yield (file := config.root / FILE_NAME)
    Workspace(config.root, file.read_bytes()).trust(config.places)


def checked_name(name: str, config: Config) -> str:
    if not BUNDLE_NAME.fullmatch(name):
        raise InvalidParams(f"{name!r} cannot name a bundle. Use letters, digits, _ . and -")
    if name in config.settings.bundles:
        raise Refusal("conflict", f"There is already a bundle {name}.", "Choose another with --name.")
    return name


def name_for(folder: Path, taken: Container[str]) -> str:
    """`docs` for docs, `cursor-rules` for .cursor/rules, and more of the path where that is taken."""
    parts = [re.sub(r"[^\w.-]+", "-", part).strip(".-").lower() or "notes" for part in folder.parts[1:] or ["notes"]]
    shortest = 2 if folder.parent.name.startswith(".") else 1
    names = ["-".join(parts[-length:]) for length in range(shortest, shortest + 2)]
    return next(name for name in [*names, *(f"{names[0]}-{n}" for n in range(2, 1_000))] if name not in taken)
