"""Commands that change the user's own settings. They have no method: a client must not grant itself trust."""

import os
from contextlib import suppress

import click

from sidecar import files, text
from sidecar.cli import terminal
from sidecar.cli.commands import confirm, examples, refusals_exit, usable_config, yes_option
from sidecar.cli.terminal import say
from sidecar.config import edit, load
from sidecar.config.load import Config
from sidecar.config.workspace import Workspace
from sidecar.errors import Refusal
from sidecar.hooks.registry import Registry
from sidecar.index import model
from sidecar.notes import checkouts
from sidecar.problems import as_warnings
from sidecar.review import diff

_OVERRIDE = "SIDECAR_HOOK_ALLOWLIST"


@click.command(epilog=examples("trust", "trust --revoke"))
@yes_option
@click.option("--revoke", is_flag=True, help="Take the trust back.")
@click.option("--hash", help="Refuse unless the file has this SHA-256.")
def trust(yes: bool, revoke: bool, hash: str | None) -> None:
    """Trust this workspace's sidecar.toml, as it stands now."""
    with refusals_exit():
        config = usable_config()
        if not config.workspace:
            raise Refusal("not_found", "There is no sidecar.toml here.", "Make one with: sidecar init")
        if hash not in (None, files.digest(config.workspace.content)):
            raise Refusal(
                "target_changed", f"{config.workspace.file} has changed since it was shown.", "Read it again."
            )
        if revoke:
            config.workspace.distrust(config.places)
            say(f"{config.workspace.file} is no longer trusted.")
        else:
            ask_for_trust(config, config.workspace, yes)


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
        config = usable_config()
        edit.add_to_list(config.places.config, ["secrets", "allow"], fingerprint)
        say(f"Allowed {fingerprint} in {config.places.config}")


def ask_for_trust(config: Config, found: Workspace, yes: bool) -> None:
    """Show what a workspace asks for and, with the person's consent, trust it and fetch its bundles from git."""
    if config.trust_warning:
        say(f"{found.file}:\n", bold=True)
        if config.trusted:
            last_trusted = found.trusted_versions(config.places)[0]
            click.echo(terminal.coloured(diff.readable(last_trusted, found.content)))
            say(f"\nSince you last trusted it, it also asks for {', '.join(config.waiting)}.")
        else:
            say(text.decode(found.content).replace("\r\n", "\n"))
        say("Once trusted, these bundles reach your agents' prompts, with the standing of an AGENTS.md.")
        confirm("Trust this workspace?", yes)
    gone_commits = []
    try:
        with suppress(load.BadSettings):
            gone_commits = checkouts.check_out_all(config, load.as_asked(config, found).bundles.values())
    except Refusal:
        if not config.trusted:  # with no earlier checkout to keep, the other bundles need not wait
            found.trust(config.places)
        raise
    found.trust(config.places)
    say(f"{found.file} is trusted.")
    for gone in gone_commits:
        terminal.warn(f"{gone.message} {gone.hint}")
    checkouts.prune(config)


@click.command(epilog=examples("hook enable knowledge_inject"))
@click.argument("name")
def enable(name: str) -> None:
    """Switch a hook on. The full list is written to your settings, so that no other hook is lost."""
    _switch(name.strip(), on=True)


@click.command(epilog=examples("hook disable knowledge_inject"))
@click.argument("name")
def disable(name: str) -> None:
    """Switch a hook off, and keep the others as they are."""
    _switch(name.strip(), on=False)


def _switch(name: str, on: bool) -> None:
    """Write the list of hooks to the user's settings, with one hook put in or taken out."""
    with refusals_exit():
        environ = {key: value for key, value in os.environ.items() if key != _OVERRIDE}
        config = load.load(usable_config().start, environ)
        registry = Registry(config.settings.hooks, config.places)
        is_known = any(hook.name == name for hook in registry.known)
        removes_unknown_name = not on and name in registry.listed
        if not is_known and not removes_unknown_name:
            raise Refusal("not_found", registry.not_a_hook(name), "See them with: sidecar hook list")
        if on:
            names = list(dict.fromkeys([*registry.listed, name]))
        else:
            names = [listed for listed in registry.listed if listed != name]
        edit.set_key(config.places.config, ["hooks", "allowlist"], names)
        say(f"The hooks in {config.places.config} are now: {', '.join(names) or 'none'}")
        registry = Registry(load.load(config.start, environ).settings.hooks, config.places)
        for warning in as_warnings(registry.problems):
            terminal.warn(warning)
        if os.environ.get(_OVERRIDE):
            terminal.warn(f"{_OVERRIDE} is set, and overrides this list.")
