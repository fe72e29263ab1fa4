"""The commands that send a person's words to an engine. At a terminal they ask before a new destination gets any."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from sidecar.api import adopt as adopt_api
from sidecar.api import learn as learn_api
from sidecar.api.service import Service
from sidecar.api.table import METHODS, Method
from sidecar.cli import commands, terminal
from sidecar.cli.commands import confirm, refusals_exit, usable_service
from sidecar.cli.engines import offer_engine_for_run
from sidecar.cli.parameters import params_from
from sidecar.errors import Refusal
from sidecar.history import consent
from sidecar.history.consent import SendingNotice

_Notice = Callable[[Service, Any], SendingNotice | None]


def _run(method: Method, sending_notice: _Notice, output: str, yes: bool, **given: Any) -> None:
    """Call a method. At a terminal, ask first whether it may send. A script is only told what is sent."""
    if terminal.is_interactive() and not yes:
        offer_engine_for_run(given, output)
        with refusals_exit(output):
            _ask_before_sending(method, sending_notice, given)
    commands.run(method, given, output)


def _ask_before_sending(method: Method, sending_notice: _Notice, given: dict[str, Any]) -> None:
    """Ask whether text may go to a new destination, and refuse unless it may."""
    service, bundle = usable_service(given["bundle"])
    try:
        notice = sending_notice(service, params_from(method, given | {"bundle": bundle}))
    except Refusal:  # such as a wrong path or an unusable engine, which the run itself will report
        return
    if notice:
        confirm(f"{notice.text} With --max-engine-calls 0 nothing is sent. Go on?", yes=False)
        consent.of(service.config, service.state).allow_sending(notice.destination)


def _command(method: Method, name: str, sending_notice: _Notice) -> click.Command:
    """Return a method's usual command, with the question before it and `--yes` to skip that."""
    command = commands.command(method, name)
    command.callback = partial(_run, method, sending_notice)
    command.params.append(click.Option(["--yes", "-y"], is_flag=True, help="Do not ask before a new engine reads."))
    return command


learn = _command(METHODS["session/learn"], "learn", learn_api.sending_notice)
adopt = _command(METHODS["instructions/adopt"], "adopt", adopt_api.sending_notice)
