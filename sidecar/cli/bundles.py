"""`sidecar bundle add`, `update`, `list` and `remove`, which spare people the TOML."""

import os
import re
from collections.abc import Container
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import click

from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import FORMAT, confirm, examples, refusals_exit, usable_config, usable_service, yes_option
from sidecar.cli.terminal import count, say
from sidecar.config import bundle_settings, edit, git, load
from sidecar.config.load import BUNDLE_NAME, Config
from sidecar.config.settings import BRANCH_NAME, BundleSettings
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import checkouts, refs
from sidecar.notes.bundles import is_single_file, read_file
from sidecar.notes.scan import scan, scan_file
from sidecar.notes.scopes import RULE_FOLDERS
from sidecar.review import diff

_GIT_URL = r"://|::|^[^/]+@[^/]+:"


@dataclass(frozen=True)
class _NewBundle:
    """A bundle that is about to be added."""

    settings: dict[str, object]
    path: Path
    """The folder that holds its notes, or its single file."""
    named_for: Path
    """The path from which it takes its name, unless the person gives one."""
    is_users: bool
    """Whether it goes into the user's own settings, and not into the workspace's."""


@click.command(
    epilog=examples(
        "bundle add .cursor/rules",
        "bundle add .cursorrules",
        "bundle add ~/vault --user",
        "bundle add https://example.org/notes.git --folder kb",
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
    """Use a folder of notes, a rule file, or a git repository at its newest commit. What you add is trusted."""
    with refusals_exit():
        config = usable_config()
        if name:
            _check_name(name, config)
        is_url = re.search(_GIT_URL, source)
        if not is_url and (folder or branch):
            raise InvalidParams("--folder and --branch go only with a URL.")
        folder = folder.strip("/")
        if is_url:
            bundle = _from_git(config, source, folder, branch, user)
        else:
            bundle = _from_disk(config, source, read_only, user)
        for known_name, known in config.settings.bundles.items():
            if known.path == str(bundle.path) or (known.git == source and known.folder == folder):
                raise Refusal("duplicate", f"{source} is already the bundle {known_name}.")
        name = name or name_for(bundle.named_for, config.settings.bundles)
        found = scan_file(bundle.path) if is_single_file(bundle.path) else scan(bundle.path)
        notes = count(len(found.stamps), "note")
        if is_url and terminal.is_interactive():
            confirm(f"Let its {notes}, now in {bundle.path}, reach your agents' prompts?", yes)
        editing = nullcontext(config.places.config) if bundle.is_users else bundle_settings.editing_workspace(config)
        with editing as file:
            edit.set_key(file, ["bundles", name], bundle.settings)
        say(f"Added the bundle {name}, with {notes}, to {file}")


def _from_disk(config: Config, source: str, read_only: bool | None, user: bool) -> _NewBundle:
    path = config.path(source)
    if not path.exists():
        raise Refusal("not_found", f"There is no folder or file {path}.")
    is_file = not path.is_dir()
    if is_file and not (path.is_file() and is_single_file(path)):
        raise Refusal("refused", f"{path} is neither a Markdown file nor a rule file such as .cursorrules.")
    if is_file and read_only is False:
        raise Refusal("refused", f"{path} is a single file, which can only be a read-only bundle.")
    belongs_to_project = config.workspace or (git.checkout_of(config.start) and path.is_relative_to(config.root))
    is_users = user or not belongs_to_project
    written_path = str(path) if is_users else Path(os.path.relpath(path, config.root)).as_posix()
    settings: dict[str, object] = {"path": written_path}
    holds_another_tools_rules = path.as_posix().endswith(tuple(RULE_FOLDERS))
    if is_file or read_only or (read_only is None and holds_another_tools_rules):
        settings["writable"] = False
    return _NewBundle(settings=settings, path=path, named_for=path, is_users=is_users)


def _from_git(config: Config, url: str, folder: str, branch: str | None, user: bool) -> _NewBundle:
    """Check out the newest commit of a repository, and return it as a bundle."""
    if problem := load.git_problem({"git": url, "rev": "to come", "folder": folder}):
        raise Refusal("refused", f"A bundle from git {problem}.")
    if branch and not re.fullmatch(BRANCH_NAME, branch):
        raise InvalidParams(f"{branch!r} cannot name a branch.")
    commit = checkouts.newest(config, url, branch)
    path = checkouts.check_out(config, url, commit) / folder
    if not path.is_dir():
        raise Refusal("not_found", f"That repository has no notes in {folder}.")
    settings = {"git": url, "rev": commit, "folder": folder, "branch": branch}
    is_in_project = config.workspace or git.checkout_of(config.start)
    return _NewBundle(
        settings={key: value for key, value in settings.items() if value},
        path=path,
        named_for=Path(url.rstrip("/").replace(":", "/").removesuffix(".git")),
        is_users=user or not is_in_project,
    )


@click.command(epilog=examples("bundle update", "bundle update org --yes"))
@click.argument("names", nargs=-1)
@yes_option
def update(names: tuple[str, ...], yes: bool) -> None:
    """Show how the notes of bundles from git have changed upstream, and move to that commit."""
    with refusals_exit():
        service, _ = usable_service()
        if service.config.trust_warning:
            raise Refusal("read_only", service.config.trust_warning)
        if local := [name for name in names if not service.bundles.named(name).upstream]:
            raise Refusal("refused", f"The bundle {local[0]} is a folder, and does not come from git.")
        if not names:
            names = tuple(bundle.name for bundle in service.bundles if bundle.upstream)
        if not names:
            say("No bundle comes from git. Add one with: sidecar bundle add URL")
        for name in names:
            _update(service.config, name, yes)


def _update(config: Config, name: str, yes: bool) -> None:
    settings = config.settings.bundles[name]
    assert settings.git and settings.rev
    commit = checkouts.newest(config, settings.git, settings.branch)
    new = _notes_at(config, settings, commit)
    if commit == settings.rev:
        say(f"{name} is up to date.")
        return
    try:
        old = _notes_at(config, settings, settings.rev)
    except checkouts.CommitGone as gone:
        terminal.warn(f"{gone.message} So every note is shown as new.")
        old = {}
    changed = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]
    for path in changed:
        _show_change(f"{name}//{path}", old.get(path), new.get(path))
    confirm(f"Move {name} to {commit[:12]}, which changes {count(len(changed), 'note')}?", yes)
    checkouts.check_out(config, settings.git, commit)  # another command may have pruned it while the person read
    with bundle_settings.editing(config, name) as file:
        edit.set_key(file, ["bundles", name, "rev"], commit)
    say(f"Moved {name} to {commit[:12]} in {file}")
    service, _ = usable_service()
    if merged := service.queue.close_merged(service.bundles.named(name), only_exported=False):
        say(f"{count(merged, 'proposal')} had been merged upstream.")
    checkouts.prune(config)


def _notes_at(config: Config, settings: BundleSettings, commit: str) -> dict[str, bytes | None]:
    """Return, by path, the notes that a bundle from git has at a commit."""
    assert settings.git
    root = checkouts.check_out(config, settings.git, commit) / settings.folder
    return {path: read_file(root / path) for path in scan(root, settings.exclude).stamps}


def _show_change(label: str, before: bytes | None, after: bytes | None) -> None:
    if before is None:
        kind = "new"
    elif after is None:
        kind = "removed"
    else:
        kind = "changed"
    heading = terminal.styled(f"{label} ({kind})")
    click.echo(terminal.coloured(f"{heading}\n{diff.readable(before, after)}"))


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
        service, _ = usable_service()
        config = service.config
        bundle = service.bundles.named(name)
        file = bundle_settings.file_declaring(config, name)
        if not file:
            raise Refusal("refused", f"The bundle {name} comes from SIDECAR_BUNDLE_DIR.", "Unset that variable.")
        _remove_from(file, name)
        say(f"Removed the bundle {name} from {file}. Its notes are still in {bundle.location}")


def _remove_from(file: Path, name: str) -> None:
    edit.remove_key(file, ["bundles", name])
    for key, value in load.parse_toml(file.read_bytes(), str(file)).items():
        if key in ("defaultBundle", "defaultWriteTarget") and value == name:
            edit.remove_key(file, [key])
            terminal.warn(f"It was the `{key}`, so writes now go elsewhere. `sidecar bundle list` shows where.")


def _check_name(name: str, config: Config) -> None:
    if not BUNDLE_NAME.fullmatch(name):
        raise InvalidParams(f"{name!r} cannot name a bundle. Use letters, digits, _ . and -")
    if name in config.settings.bundles:
        raise Refusal("conflict", f"There is already a bundle {name}.", "Choose another with --name.")


def name_for(location: Path, taken: Container[str]) -> str:
    """Return a free name for the bundle in a folder or file: `docs` for docs, and `cursor-rules` for .cursor/rules.

    Where that is taken, one more part of the path is used, and after that a number.
    """
    if location.is_file():
        location = location.with_name(refs.name_of(location.name))
    parts = [_name_part(part) for part in location.parts[1:]] or ["notes"]
    length = 2 if location.parent.name.startswith(".") else 1
    short_name = "-".join(parts[-length:])
    longer_name = "-".join(parts[-length - 1 :])
    numbered_names = [f"{short_name}-{number}" for number in range(2, 1_000)]
    return next(name for name in [short_name, longer_name, *numbered_names] if name not in taken)


def _name_part(folder_name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", folder_name).strip(".-").lower() or "notes"
