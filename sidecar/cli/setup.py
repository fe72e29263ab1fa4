"""Commands that change the user's own settings. They have no method: a client must not grant itself trust."""

import json
import os
from contextlib import suppress
from pathlib import Path

import click

from sidecar import files, text
from sidecar.api import tasks
from sidecar.api.table import METHODS
from sidecar.cli import methods, terminal
from sidecar.cli.invocation import confirm, examples, refusals_exit, usable_service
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

yes_option = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question.")


def offer(question: str, yes: bool) -> bool:
    """A question whose default is yes, which is also what a script gets."""
    return yes or not terminal.is_interactive() or click.confirm(terminal.styled(question), default=True)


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
            _trust(config, config.workspace, yes)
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
    methods.run(METHODS["index/sync"], {}, "text")
    say("Try: sidecar inject 'a question about this project'")


@click.command(epilog=examples("trust", "trust --revoke"))
@yes_option
@click.option("--revoke", is_flag=True, help="Take the trust back.")
def trust(yes: bool, revoke: bool) -> None:
    """Trust this workspace's sidecar.toml, as it stands now."""
    with refusals_exit():
        config = usable_service()[0].config
        if not config.workspace:
            raise Refusal("not_found", "There is no sidecar.toml here.", "Make one with: sidecar init")
        if revoke:
            config.workspace.distrust(config.places)
            say(f"{config.workspace.file} is no longer trusted.")
        else:
            _trust(config, config.workspace, yes)


@click.command()
def pull() -> None:
    """Fetch the embedding model, which lets search and injection go by meaning."""
    with refusals_exit():
        say(f"The model is in {model.pull()}")


@click.command(epilog=examples("secret allow 3fa2c81b09de"))
@click.argument("fingerprint")
def allow(fingerprint: str) -> None:
    """Declare that what looked like a credential is not one. The refusal gives its fingerprint."""
    if len(fingerprint) != 12 or fingerprint.strip("0123456789abcdef"):
        raise click.UsageError("A fingerprint is 12 hexadecimal digits, not the text itself.")
    with refusals_exit():
        config = usable_service()[0].config
        edit.add_to_list(config.places.config, ["secrets", "allow"], fingerprint)
        say(f"Allowed {fingerprint} in {config.places.config}")


def _offer_task(yes: bool) -> None:
    service = usable_service()[0]
    root, bundle = service.config.root, service.bundles.write_target_name
    name = f"improve-{memories.slug(root.name)[:40]}-{files.folder_name(str(root))[:4]}"
    if offer(f"Look for improvements to {bundle} each night? They only ever become proposals.", yes):
        with suppress(Refusal):  # it is there from an earlier workspace in this folder
            task = tasks.AddParams(name, "15 3 * * *", "improve/run", {"bundle": bundle, "skipIfLocked": True})
            tasks.add(service, task, terminal.Person())
        say(f"Added the task {name}. To let cron start it, run: sidecar task install")


def _trust(config: Config, found: Workspace, yes: bool) -> None:
    if not config.trusted:
        say(f"{found.file}:\n", bold=True)
        say(text.decode(found.content).replace("\r\n", "\n"))
        say("Once trusted, these bundles reach your agents' prompts, with the standing of an AGENTS.md.")
        confirm("Trust this workspace?", yes)
        found.trust(config.places)
    say(f"{found.file} is trusted.")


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
