"""`sidecar init`: from a folder to a trusted workspace with bundles."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from sidecar import files
from sidecar.api import adopt, tasks
from sidecar.api.instruction_check import InstructionsCheckParams
from sidecar.api.service import Service
from sidecar.api.table import METHODS, call_by_name
from sidecar.cli import commands, terminal, views
from sidecar.cli.bundles import name_for
from sidecar.cli.commands import examples, offer, refusals_exit, usable_config, usable_service, yes_option
from sidecar.cli.engines import offer_engine
from sidecar.cli.history import offer_history
from sidecar.cli.settings import ask_for_trust
from sidecar.cli.terminal import say
from sidecar.config import edit, git, workspace
from sidecar.config.bundle_settings import editing_workspace
from sidecar.config.load import Config
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.health.doctor import unused_folders
from sidecar.history import consent
from sidecar.history.transcripts import sources
from sidecar.index import model
from sidecar.review import memories

_PROJECT_FOLDER = "knowledge-base"
_MOST_TRIES = 10
_MOST_LINES = 12
_LEARN_QUESTION = "Read your past agent sessions in this project for corrections? Nothing leaves this machine."


@click.command(epilog=examples("init", "init --yes --no-model"))
@yes_option
@click.option("--no-model", is_flag=True, help="Do not fetch the embedding model.")
def init(yes: bool, no_model: bool) -> None:
    """Set up and trust a workspace here.

    It gets a project bundle to commit, and you get a personal one outside the repository.
    Rules and docs that are already there are offered as read-only bundles.
    Instruction files, such as AGENTS.md, are checked.
    """
    with refusals_exit():
        config = usable_config()
        if config.workspace:
            say(f"{config.workspace.file} is already there.")
            ask_for_trust(config, config.workspace, yes)
        else:
            _create_workspace(config, git.checkout_of(config.start) or config.start)
            _offer_folders(yes)
        if "personal" not in config.settings.bundles:
            _add_personal_bundle(config)
        if not no_model:
            _offer_model(config, yes)
        if not config.workspace and (yes or terminal.is_interactive()):
            _offer_task(yes)
    commands.run(METHODS["index/sync"], {}, "text")
    with refusals_exit():
        _show_a_delivery()
    may_ask = not yes and terminal.is_interactive()
    if may_ask:  # past sessions are read only when a person says so
        with refusals_exit():
            offer_engine()
        _offer_learning()
        offer_history()
    with refusals_exit():
        _check_instructions(may_ask)


def _add_personal_bundle(config: Config) -> None:
    folder = config.places.data / "personal"
    folder.mkdir(parents=True, exist_ok=True)
    edit.set_key(config.places.config, ["bundles", "personal"], {"path": str(folder)})
    say(f"Added the bundle personal, in {folder}")


def _offer_model(config: Config, yes: bool) -> None:
    semantic = config.settings.semantic
    is_missing = semantic.enabled and not semantic.model and not model.locate(semantic, os.environ)
    if is_missing and offer(f"Fetch {model.REPOSITORY} (23 MB), to search by meaning?", yes):
        try:
            model.pull()
        except Refusal as refusal:
            terminal.warn(f"{refusal.message} {refusal.hint}")


def _offer_learning() -> None:
    """Offer to learn from this project's past sessions. Until the person agrees, only the files' names are read."""
    config = usable_config()
    if not sources.of_workspace(config):
        return
    if config.settings.engines:
        say("To have your engine read this project's past sessions for corrections, run: sidecar learn")
    elif click.confirm(_LEARN_QUESTION, default=False):
        commands.run(METHODS["session/learn"], {"max_engine_calls": 0}, "text")


def _check_instructions(may_ask: bool) -> None:
    """Show the check of the instruction files, if there are any, and offer to adopt their rules."""
    service, _ = usable_service()
    checked = commands.call(service, "instructions/check", InstructionsCheckParams())
    if not checked.files:
        return
    say("\nYour agents' instruction files, as `sidecar instructions check` sees them:\n")
    views.show(checked)
    if not may_ask:
        say("To propose guards from what they forbid, run: sidecar instructions adopt")
    else:
        _offer_adopting(service)


def _offer_adopting(service: Service) -> None:
    """Ask whether to propose guards. If the files would go to a new destination, the question names it."""
    reader = "Your engine reads them" if service.settings.engines else "Nothing leaves this machine"
    question = f"Propose guards from what these files forbid? {reader}, and they are not edited."
    notice = None
    with suppress(Refusal):  # the run reports an engine that cannot be used
        notice = adopt.sending_notice(service, adopt.AdoptParams())
    if not click.confirm(terminal.styled(f"{notice.text}\n{question}" if notice else question), default=False):
        return
    if notice:
        consent.of(service.config, service.state).allow_sending(notice.destination)
    commands.run(METHODS["instructions/adopt"], {}, "text")


def _offer_task(yes: bool) -> None:
    service, _ = usable_service()
    root = service.config.root
    bundle = service.bundles.write_target_name
    name = f"improve-{memories.slug(root.name)[:40]}-{files.folder_name(str(root))[:4]}"
    if offer(f"Look for improvements to {bundle} each night? They only ever become proposals.", yes):
        params = {"bundle": bundle, "skipIfLocked": True}
        task = tasks.AddParams(name=name, schedule="15 3 * * *", method="improve/run", params=params)
        with suppress(Refusal):  # it is there from an earlier workspace in this folder
            commands.call(service, "task/add", task)
        say(f"Added the task {name}. To let cron start it, run: sidecar task install")


def _create_workspace(config: Config, root: Path) -> None:
    """Write and trust a settings file in `root`, with one bundle for the project."""
    name = "workspace" if "project" in config.settings.bundles else "project"
    folder = root / _PROJECT_FOLDER
    if not folder.resolve().is_relative_to(root):
        raise Refusal("refused", f"{folder} is a link that leads out of the workspace.")
    slug = re.sub(r"[^a-z0-9]+", "-", root.name.lower()).strip("-")[:40] or "notes"
    id = f"{slug}-{os.urandom(4).hex()}"
    content = f'defaultBundle = "{name}"\n\n[bundles.{name}]\npath = "{_PROJECT_FOLDER}"\nid = "{id}"\n'
    created = Workspace(root, content.encode())
    if not folder.exists():
        files.replace(folder / ".gitkeep", b"")
    files.replace(created.file, created.content)
    created.trust(config.places)
    say(f"Wrote and trusted {root / workspace.FILE_NAME}. Commit it with {_PROJECT_FOLDER}/.")


def _offer_folders(yes: bool) -> None:
    service, _ = usable_service()
    config = service.config
    taken = {*config.settings.bundles, "personal"}
    for folder in unused_folders(service.library):
        if offer(f"Add {folder.description} as a read-only bundle?", yes):
            name = name_for(config.root / folder.path, taken)
            taken.add(name)
            with editing_workspace(config) as file:
                edit.set_key(file, ["bundles", name], {"path": folder.path, "writable": False})
            say(f"Added {folder.description} as the read-only bundle {name}.")


def _show_a_delivery() -> None:
    """Show a prompt that gets a note, and what an agent would be given for it. Nothing is recorded."""
    service, _ = usable_service()
    for prompt in _sample_prompts(service):
        delivery = call_by_name(service, "context/explain", {"prompt": prompt, "limit": 1})["text"]
        if delivery:
            say(f"\nAn agent would now get this, and you can try it: sidecar inject {shlex.quote(prompt)}\n")
            say(_shortened(delivery), dim=True)
            say("\nConnect an agent with: sidecar install AGENT")
            return
    say("Store a first note with: sidecar remember 'Staging deploys need the VPN'")
    say("Connect an agent with: sidecar install AGENT")


def _sample_prompts(service: Service) -> Iterator[str]:
    """Yield prompts in the words of each bundle's first notes: a cue, the opening words, and the title."""
    for snapshot in service.library.snapshots():
        for path in snapshot.paths[:_MOST_TRIES]:
            if service.library.eligibility.delivery_reason(snapshot, path):
                continue
            section = snapshot.reader.section(path, 0)
            if section:
                words = re.sub(r"(?m)^\w+: ?|[#*`>\"]", "", section.text).split()
                opening = " ".join(words[:10])
                yield from filter(None, [*section.cues[:1], opening, section.title])


def _shortened(text: str) -> str:
    lines = text.split("\n")
    if len(lines) <= _MOST_LINES:
        return text
    return "\n".join([*lines[: _MOST_LINES - 2], "…", lines[-1]])
