"""Commands that switch hooks on and off, and that write session metadata."""

import os
from typing import Any

import click

from sidecar.api.table import METHODS
from sidecar.cli import methods, terminal
from sidecar.cli.invocation import examples, refusals_exit, usable_service
from sidecar.config import edit, load
from sidecar.errors import InvalidParams, Refusal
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


def _write_metadata(output: str, artifacts_dir: str, metadata: Any, **flags: Any) -> None:
    with refusals_exit(output):
        if not isinstance(metadata, dict | None):
            raise InvalidParams("--metadata must be a JSON object.")
    keys = {"session_id": "sessionId", "tags": "tags", "goal": "goal", "flow_tags": "flowTags"}
    given = {keys[name]: value for name, value in flags.items() if value not in (None, ())}
    params = {"artifacts_dir": artifacts_dir, "metadata": (metadata or {}) | given}
    methods.run(METHODS["session/writeMetadata"], params, output)


write_metadata = methods.command(METHODS["session/writeMetadata"], "write-metadata")
write_metadata.callback = _write_metadata
next(each for each in write_metadata.params if each.name == "metadata").required = False
write_metadata.params += [
    click.Option(["--session-id"], help="The session's id, which names its folder."),
    click.Option(["--tag", "--tags", "tags"], multiple=True, help="A free-form tag. Repeatable."),
    click.Option(["--goal"], help="Left out, with a warning."),
    click.Option(["--flow-tags"], help="Left out, with a warning."),
]
