"""Commands that switch hooks on and off."""

import os

import click

from sidecar.cli import terminal
from sidecar.cli.invocation import examples, refusals_exit, usable_service
from sidecar.config import edit, load
from sidecar.errors import Refusal
from sidecar.hooks.registry import Registry

_OVERRIDE = "SIDECAR_HOOK_ALLOWLIST"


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
    with refusals_exit():
        environ = {key: value for key, value in os.environ.items() if key != _OVERRIDE}
        config = load.load(usable_service()[0].config.start, environ)
        registry = Registry(config.settings.hooks)
        if all(hook.name != name for hook in registry.known) and (on or name not in registry.listed):
            raise Refusal("not_found", registry.not_a_hook(name), "See them with: sidecar hook list")
        names = [*dict.fromkeys([*registry.listed, name])] if on else [each for each in registry.listed if each != name]
        edit.set_key(config.places.config, ["hooks", "allowlist"], names)
        terminal.say(f"The hooks in {config.places.config} are now: {', '.join(names) or 'none'}")
        overridden = [f"{_OVERRIDE} is set, and overrides this list."] if os.environ.get(_OVERRIDE) else []
        for warning in Registry(load.load(config.start, environ).settings.hooks).warnings + overridden:
            terminal.warn(warning)
