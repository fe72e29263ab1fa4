"""Commands about sessions: writing one's metadata, and learning from past ones."""

from contextlib import suppress
from typing import Any

import click

from sidecar.api.learn import first_notice
from sidecar.api.table import METHODS
from sidecar.cli import commands, terminal
from sidecar.cli.commands import confirm, refusals_exit, usable_service
from sidecar.cli.parameters import params_from
from sidecar.errors import InvalidParams, Refusal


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


def _learn(output: str, yes: bool, **given: Any) -> None:
    """At a terminal, the person is asked before an engine first gets their words."""
    if terminal.is_interactive() and not given["dry_run"]:
        with refusals_exit(output):
            service, bundle = usable_service(given["bundle"])
            notice = None
            with suppress(Refusal):  # the run itself reports it
                notice = first_notice(service, params_from(_LEARN, given | {"bundle": bundle}))
            if notice:
                confirm(f"{notice} With --max-engine-calls 0 nothing is sent. Go on?", yes)
    commands.run(_LEARN, given, output)


_LEARN = METHODS["session/learn"]
learn = commands.command(_LEARN, "learn")
learn.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before an engine first reads."))
learn.callback = _learn
