"""The command that writes a session's metadata."""

from typing import Any

import click

from sidecar.api.table import METHODS
from sidecar.cli import commands
from sidecar.cli.commands import refusals_exit
from sidecar.errors import InvalidParams

_WRITE_METADATA = METHODS["session/writeMetadata"]
_METADATA_KEYS = {"session_id": "sessionId", "tags": "tags", "goal": "goal", "flow_tags": "flowTags"}
"""The key in the metadata that each flag sets."""


def _write_metadata(output: str, artifacts_dir: str, metadata: Any, **flags: Any) -> None:
    """Write the metadata that --metadata gives, with the other flags' values over it."""
    with refusals_exit(output):
        if not isinstance(metadata, dict | None):
            raise InvalidParams("--metadata must be a JSON object.")
    from_flags = {_METADATA_KEYS[name]: value for name, value in flags.items() if value not in (None, ())}
    params = {"artifacts_dir": artifacts_dir, "metadata": (metadata or {}) | from_flags}
    commands.run(_WRITE_METADATA, params, output)


def _write_metadata_command() -> click.Command:
    command = commands.command(_WRITE_METADATA, "write-metadata")
    command.callback = _write_metadata
    metadata_option = next(param for param in command.params if param.name == "metadata")
    metadata_option.required = False
    command.params += [
        click.Option(["--session-id"], help="The session's id, which names its folder."),
        click.Option(["--tag", "--tags", "tags"], multiple=True, help="A free-form tag. Repeatable."),
        click.Option(["--goal"], help="Left out, with a warning."),
        click.Option(["--flow-tags"], help="Left out, with a warning."),
    ]
    return command


write_metadata = _write_metadata_command()
