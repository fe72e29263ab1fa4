"""`sidecar init`: from a folder to a trusted workspace with bundles."""

import json
import os
from contextlib import suppress
from pathlib import Path

import click

from sidecar import files
from sidecar.api import tasks
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import examples, offer, refusals_exit, usable_service, yes_option
from sidecar.cli.settings import ask_for_trust
from sidecar.cli.terminal import say
from sidecar.config import edit, git, workspace
from sidecar.config.load import Config
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.index import model
from sidecar.notes.scan import scan
from sidecar.review import memories

_PROJECT_FOLDER = "knowledge-base"
_DOCS_FOLDERS = ("docs", "doc", "documentation", "wiki", "adr", "runbooks")


@click.command(epilog=examples("init", "init --yes --no-model"))
@yes_option
@click.option("--no-model", is_flag=True, help="Do not fetch the embedding model.")
def init(yes: bool, no_model: bool) -> None:
    """Set up and trust a workspace here.

    It gets a project bundle to commit, and you get a personal one outside the repository.
    Folders of docs that are already there are offered as read-only bundles.
    """
    with refusals_exit():
        config = usable_service()[0].config
        if config.workspace:
            say(f"{config.workspace.file} is already there.")
            ask_for_trust(config, config.workspace, yes)
        else:
            _create_workspace(config, git.checkout_of(config.start) or config.start, yes)
        if "personal" not in config.settings.bundles:
            (personal := config.places.data / "personal").mkdir(parents=True, exist_ok=True)
            edit.set_key(config.places.config, ["bundles", "personal"], {"path": str(personal)})
            say(f"Added the bundle personal, in {personal}")
        semantic = config.settings.semantic
        is_wanted = semantic.enabled and not (no_model or semantic.model or model.locate(semantic, os.environ))
        if is_wanted and offer(f"Fetch {model.REPOSITORY} (23 MB), to search by meaning?", yes):
            try:
                model.pull()
            except Refusal as refusal:
                terminal.warn(f"{refusal.message} {refusal.hint}")
        if not config.workspace:
            _offer_task(yes)
    commands.run(METHODS["index/sync"], {}, "text")
    say("Try: sidecar inject 'a question about this project'")


def _offer_task(yes: bool) -> None:
    service = usable_service()[0]
    root, bundle = service.config.root, service.bundles.write_target_name
    name = f"improve-{memories.slug(root.name)[:40]}-{files.folder_name(str(root))[:4]}"
    if offer(f"Look for improvements to {bundle} each night? They only ever become proposals.", yes):
        with suppress(Refusal):  # it is there from an earlier workspace in this folder
            task = tasks.AddParams(name, "15 3 * * *", "improve/run", {"bundle": bundle, "skipIfLocked": True})
            tasks.add(service, task, terminal.Person())
        say(f"Added the task {name}. To let cron start it, run: sidecar task install")


def _create_workspace(config: Config, root: Path, yes: bool) -> None:
    taken = config.settings.bundles
    project = "project" if "project" not in taken else "workspace"
    lines = [f'defaultBundle = "{project}"', "", f"[bundles.{project}]", f'path = "{_PROJECT_FOLDER}"']
    if not (root / _PROJECT_FOLDER).resolve().is_relative_to(root):
        raise Refusal("refused", f"{root / _PROJECT_FOLDER} is a link that leads out of the workspace.")
    for folder in sorted(root.iterdir()):
        name = folder.name.lower()
        is_docs = name in _DOCS_FOLDERS and name not in taken and folder.is_dir() and not folder.is_symlink()
        notes = len(scan(folder).stamps) if is_docs else 0
        if notes and offer(f"Add {folder.name}/ ({notes} Markdown files) as a read-only bundle?", yes):
            lines += ["", f"[bundles.{name}]", f"path = {json.dumps(folder.name)}", "writable = false"]
            say(f"Added {folder.name}/ as the read-only bundle {name}.")
    created = Workspace(root, "\n".join([*lines, ""]).encode())
    if not (root / _PROJECT_FOLDER).exists():
        files.replace(root / _PROJECT_FOLDER / ".gitkeep", b"")
    files.replace(created.file, created.content)
    created.trust(config.places)
    say(f"Wrote and trusted {root / workspace.FILE_NAME}. Commit it with {_PROJECT_FOLDER}/.")
