"""`sidecar bundle add`, `update`, `list` and `remove`, which spare people the TOML."""

import os
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click

from sidecar import files
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import FORMAT, confirm, examples, refusals_exit, usable_service, yes_option
from sidecar.cli.terminal import count, say
from sidecar.config import edit, git, load
from sidecar.config.load import BUNDLE_NAME, Config
from sidecar.config.settings import BRANCH_NAME
from sidecar.config.workspace import FILE_NAME, Workspace
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import checkouts
from sidecar.notes.bundles import read_file
from sidecar.notes.scan import scan
from sidecar.notes.scopes import RULE_FOLDERS
from sidecar.review import diff, export


@click.command(
    epilog=examples(
        "bundle add .cursor/rules", "bundle add ~/vault --user", "bundle add https://example.org/notes.git --folder kb"
    )
)
@click.argument("source", metavar="PATH_OR_URL")
@click.option("--name", help="What refs call it. By default it is named for the folder.")
@click.option("--read-only/--writable", default=None, help="By default, only another tool's rules are read-only.")
@click.option("--user", is_flag=True, help="Add it to your own settings, for every project.")
@click.option("--folder", default="", help="For a URL: the folder of notes in that repository.")
@click.option("--branch", help="For a URL: the branch or tag to follow, if not the default one.")
@yes_option
def add(
    source: str, name: str | None, read_only: bool | None, user: bool, folder: str, branch: str | None, yes: bool
) -> None:
    """Use a folder of notes where it is, or a git repository at its newest commit. What you add is trusted."""
    with refusals_exit():
        config = usable_service()[0].config
        name = checked_name(name, config) if name else None
        entry: dict[str, object]
        if re.search(r"://|::|^[^/]+@[^/]+:", source):
            entry, path = _from_git(config, source, folder.strip("/"), branch)
            named_for = Path(re.sub(r"\.git$", "", source.rstrip("/").replace(":", "/")))
            is_own = user or not (config.workspace or git.checkout_of(config.start))
        elif folder or branch:
            raise InvalidParams("--folder and --branch go only with a URL.")
        else:
            if not (named_for := (path := config.path(source))).is_dir():
                raise Refusal("not_found", f"There is no folder {path}.")
            is_own = user or not (
                config.workspace or (git.checkout_of(config.start) and path.is_relative_to(config.root))
            )
            entry = {"path": str(path) if is_own else Path(os.path.relpath(path, config.root)).as_posix()}
            is_rules = path.as_posix().endswith(tuple(RULE_FOLDERS))
            entry |= {"writable": False} if (is_rules if read_only is None else read_only) else {}
        for known, other in config.settings.bundles.items():
            if other.path == str(path) or (other.git, other.folder) == (source, folder.strip("/")):
                raise Refusal("duplicate", f"{source} is already the bundle {known}.")
        name, notes = name or name_for(named_for, config.settings.bundles), count(len(scan(path).stamps), "note")
        if "git" in entry and terminal.is_interactive():
            confirm(f"Let its {notes}, now in {path}, reach your agents' prompts?", yes)
        with nullcontext(config.places.config) if is_own else editing_workspace(config) as file:
            edit.set_key(file, ["bundles", name], entry)
        say(f"Added the bundle {name}, with {notes}, to {file}")


def _from_git(config: Config, url: str, folder: str, branch: str | None) -> tuple[dict[str, object], Path]:
    """Its settings, and its checkout."""
    if problem := load.git_problem({"git": url, "rev": "to come", "folder": folder}):
        raise Refusal("refused", f"A bundle from git {problem}.")
    if branch and not re.fullmatch(BRANCH_NAME, branch):
        raise InvalidParams(f"{branch!r} cannot name a branch.")
    commit = checkouts.newest(config, url, branch)
    if not (path := checkouts.check_out(config, url, commit) / folder).is_dir():
        raise Refusal("not_found", f"That repository has no notes in {folder}.")
    return {
        key: value for key, value in {"git": url, "rev": commit, "folder": folder, "branch": branch}.items() if value
    }, path


@click.command(epilog=examples("bundle update", "bundle update org --yes"))
@click.argument("names", nargs=-1)
@yes_option
def update(names: tuple[str, ...], yes: bool) -> None:
    """Show how the notes of bundles from git have changed upstream, and move to that commit."""
    with refusals_exit():
        service = usable_service()[0]
        if service.config.trust_warning:
            raise Refusal("read_only", service.config.trust_warning)
        if local := [name for name in names if not service.bundles.named(name).upstream]:
            raise Refusal("refused", f"The bundle {local[0]} is a folder, and does not come from git.")
        if not (names := names or tuple(each.name for each in service.bundles if each.upstream)):
            say("No bundle comes from git. Add one with: sidecar bundle add URL")
        for name in names:
            _update(service.config, name, yes)


def _update(config: Config, name: str, yes: bool) -> None:
    settings = config.settings.bundles[name]
    assert settings.git and settings.rev
    commit = checkouts.newest(config, settings.git, settings.branch)
    old, new = (checkouts.check_out(config, settings.git, each) / settings.folder for each in (settings.rev, commit))
    if commit == settings.rev:
        say(f"{name} is up to date.")
        return
    sides = [{path: read_file(root / path) for path in scan(root, settings.exclude).stamps} for root in (old, new)]
    changed = [path for path in sorted({*sides[0], *sides[1]}) if sides[0].get(path) != sides[1].get(path)]
    for path in changed:
        kind = "new" if path not in sides[0] else "changed" if path in sides[1] else "removed"
        heading = terminal.styled(f"{name}//{path} ({kind})")
        click.echo(terminal.coloured(f"{heading}\n{diff.readable(sides[0].get(path), sides[1].get(path))}"))
    confirm(f"Move {name} to {commit[:12]}, which changes {count(len(changed), 'note')}?", yes)
    with nullcontext(config.places.config) if _is_own(config, name) else editing_workspace(config) as file:
        edit.set_key(file, ["bundles", name, "rev"], commit)
    say(f"Moved {name} to {commit[:12]} in {file}")
    service = usable_service()[0]
    if merged := export.close_merged(service.queue, service.bundles.named(name)):
        say(f"{count(merged, 'proposal')} had been merged upstream.")


def _is_own(config: Config, name: str) -> bool:
    own = load.parse_toml(files.read_if_present(config.places.config) or b"", str(config.places.config))
    return name in own.get("bundles", {})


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
        if _is_own(config, name):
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
