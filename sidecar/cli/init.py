"""`sidecar init`: from a folder to a trusted workspace with bundles."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import click

from sidecar import files
from sidecar.api import tasks
from sidecar.api.table import METHODS, call_by_name
from sidecar.cli import commands, terminal
from sidecar.cli.bundles import editing_workspace, name_for
from sidecar.cli.commands import examples, offer, refusals_exit, usable_service, yes_option
from sidecar.cli.settings import ask_for_trust
from sidecar.cli.terminal import say
from sidecar.config import edit, git, workspace
from sidecar.config.load import Config
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.health.doctor import unused_folders
from sidecar.index import model
from sidecar.notes.discovery import SINGLE_FILES
from sidecar.review import memories
from sidecar.sessions import transcripts

_PROJECT_FOLDER = "knowledge-base"
_MOST_TRIES = 10


@click.command(epilog=examples("init", "init --yes --no-model"))
@yes_option
@click.option("--no-model", is_flag=True, help="Do not fetch the embedding model.")
def init(yes: bool, no_model: bool) -> None:
    """Set up and trust a workspace here.

    It gets a project bundle to commit, and you get a personal one outside the repository.
    Folders of rules and docs that are already there are offered as read-only bundles.
    """
    with refusals_exit():
        config = usable_service()[0].config
        if config.workspace:
            say(f"{config.workspace.file} is already there.")
            ask_for_trust(config, config.workspace, yes)
        else:
            _create_workspace(config, git.checkout_of(config.start) or config.start)
            _offer_folders(yes)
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
        if not config.workspace and (yes or terminal.is_interactive()):
            _offer_task(yes)
    commands.run(METHODS["index/sync"], {}, "text")
    with refusals_exit():
        _show_a_delivery()
    # Never under --yes: past sessions are read only when a person says so.
    question = "Read your past agent sessions in this project for corrections? Nothing leaves this machine."
    if not yes and terminal.is_interactive() and _has_transcripts() and click.confirm(question, default=False):
        commands.run(METHODS["session/learn"], {"max_engine_calls": 0}, "text")


def _has_transcripts() -> bool:
    """By their names alone."""
    return bool(transcripts.of_workspace(usable_service()[0].config))


def _offer_task(yes: bool) -> None:
    service = usable_service()[0]
    root, bundle = service.config.root, service.bundles.write_target_name
    name = f"improve-{memories.slug(root.name)[:40]}-{files.folder_name(str(root))[:4]}"
    if offer(f"Look for improvements to {bundle} each night? They only ever become proposals.", yes):
        with suppress(Refusal):  # it is there from an earlier workspace in this folder
            task = tasks.AddParams(name, "15 3 * * *", "improve/run", {"bundle": bundle, "skipIfLocked": True})
            tasks.add(service, task, terminal.Person())
        say(f"Added the task {name}. To let cron start it, run: sidecar task install")


def _create_workspace(config: Config, root: Path) -> None:
    project = "project" if "project" not in config.settings.bundles else "workspace"
    if not (root / _PROJECT_FOLDER).resolve().is_relative_to(root):
        raise Refusal("refused", f"{root / _PROJECT_FOLDER} is a link that leads out of the workspace.")
    id = f"{re.sub(r'[^a-z0-9]+', '-', root.name.lower()).strip('-')[:40] or 'notes'}-{os.urandom(4).hex()}"
    created = Workspace(
        root, f'defaultBundle = "{project}"\n\n[bundles.{project}]\npath = "{_PROJECT_FOLDER}"\nid = "{id}"\n'.encode()
    )
    if not (root / _PROJECT_FOLDER).exists():
        files.replace(root / _PROJECT_FOLDER / ".gitkeep", b"")
    files.replace(created.file, created.content)
    created.trust(config.places)
    say(f"Wrote and trusted {root / workspace.FILE_NAME}. Commit it with {_PROJECT_FOLDER}/.")


def _offer_folders(yes: bool) -> None:
    service = usable_service()[0]
    config, taken = service.config, {*service.config.settings.bundles, "personal"}
    for folder in unused_folders(service.library):
        if offer(f"Add {folder.description} as a read-only bundle?", yes):
            taken.add(name := name_for(config.root / folder.path, taken))
            with editing_workspace(config) as file:
                edit.set_key(file, ["bundles", name], {"path": folder.path, "writable": False})
            say(f"Added {folder.description} as the read-only bundle {name}.")
    for path in [each for each in SINGLE_FILES if (config.root / each).is_file()]:
        say(f"{path} is not read, since a bundle is a folder of notes.")


def _show_a_delivery() -> None:
    """Asks about the first notes in their own words, until one arrives. Nothing is recorded."""
    service = usable_service()[0]
    for snapshot in service.library.snapshots():
        for path in snapshot.paths[:_MOST_TRIES]:
            if not service.library.eligibility.delivery_reason(snapshot, path) and (
                first := snapshot.reader.section(path, 0)
            ):
                opening = " ".join(re.sub(r"(?m)^\w+: ?|[#*`>\"]", "", first.text).split()[:10])
                for prompt in filter(None, [*first.cues[:1], opening, first.title]):
                    if text := call_by_name(service, "context/explain", {"prompt": prompt, "limit": 1})["text"]:
                        say(
                            f"\nAn agent would now get this, and you can try it: sidecar inject {shlex.quote(prompt)}\n"
                        )
                        lines = text.split("\n")
                        say("\n".join(lines if len(lines) <= 12 else [*lines[:10], "…", lines[-1]]), dim=True)
                        say("\nConnect an agent with: sidecar install AGENT")
                        return
    say("Store a first note with: sidecar remember 'Staging deploys need the VPN'")
