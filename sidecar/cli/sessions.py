"""The command that writes session metadata, with a flag for each common field."""

from typing import Any

import click

from sidecar.api.table import METHODS
from sidecar.cli import commands
from sidecar.cli.commands import refusals_exit
from sidecar.errors import InvalidParams


def _write_metadata(output: str, artifacts_dir: str, metadata: Any, **flags: Any) -> None:
    with refusals_exit(output):
        if not isinstance(metadata, dict | None):
            raise InvalidParams("--metadata must be a JSON object.")
    keys = {"session_id": "sessionId", "tags": "tags", "goal": "goal", "flow_tags": "flowTags"}
    given = {keys[name]: value for name, value in flags.items() if value not in (None, ())}
    params = {"artifacts_dir": artifacts_dir, "metadata": (metadata or {}) | given}
    commands.run(METHODS["session/writeMetadata"], params, output)


write_metadata = commands.command(METHODS["session/writeMetadata"], "write-metadata")
write_metadata.callback = _write_metadata
next(each for each in write_metadata.params if each.name == "metadata").required = False
write_metadata.params += [
    click.Option(["--session-id"], help="The session's id, which names its folder."),
    click.Option(["--tag", "--tags", "tags"], multiple=True, help="A free-form tag. Repeatable."),
    click.Option(["--goal"], help="Left out, with a warning."),
    click.Option(["--flow-tags"], help="Left out, with a warning."),
]
