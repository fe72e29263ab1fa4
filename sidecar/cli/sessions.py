"""Commands about sessions: writing one's metadata, and learning from past ones."""

from typing import Any

import click

from sidecar.api.learn import sending_notice
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import confirm, refusals_exit, usable_service
from sidecar.cli.engines import offer_engine_for_run
from sidecar.cli.parameters import params_from
from sidecar.errors import InvalidParams, Refusal
from sidecar.history import consent

_WRITE_METADATA = METHODS["session/writeMetadata"]
_LEARN = METHODS["session/learn"]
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


def _learn(output: str, yes: bool, **given: Any) -> None:
    """Run `learn`. Only a terminal asks before it sends, and anyone else gets the run's notice."""
    if terminal.is_interactive() and not yes:
        offer_engine_for_run(given, output)
        with refusals_exit(output):
            _ask_before_sending(given)
    commands.run(_LEARN, given, output)


def _ask_before_sending(given: dict[str, Any]) -> None:
    """Ask whether prompts may go to a new destination, and refuse unless they may."""
    service, bundle = usable_service(given["bundle"])
    try:
        notice = sending_notice(service, params_from(_LEARN, given | {"bundle": bundle}))
    except Refusal:  # the engine cannot be used, which the run reports
        return
    if notice:
        confirm(f"{notice.text} With --max-engine-calls 0 nothing is sent. Go on?", yes=False)
        consent.of(service.config, service.state).allow_sending(notice.destination)


def _learn_command() -> click.Command:
    command = commands.command(_LEARN, "learn")
    command.callback = _learn
    command.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before a new engine reads."))
    return command


write_metadata = _write_metadata_command()
learn = _learn_command()
