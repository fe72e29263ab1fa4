"""Methods that show and withdraw the consent to read past sessions."""

from typing import Annotated

from sidecar.api.params import NoParams, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.history import consent
from sidecar.learn.back_tests import Shelf
from sidecar.record import Record


class Allowed(Record):
    """What the person allows for this repository's past sessions."""

    read: Annotated[bool, doc("Whether all of this repository's sessions may be read.")]
    read_paths: Annotated[list[str], doc("The files and folders that were named, and may be read.")]
    keep: Annotated[bool, doc("Whether history may keep sessions.")]
    send_to: Annotated[list[str], doc("The destinations that get prompts with no further notice.")]


def allowed(service: Service) -> Allowed:
    """Return the consent as it stands."""
    given = consent.of(service.config, service.state)
    reading = given.reading
    return Allowed(
        read=reading.workspace,
        read_paths=list(reading.paths),
        keep=given.may_keep,
        send_to=list(given.destinations),
    )


def withdraw(service: Service, params: NoParams, caller: Caller) -> Allowed:
    """Withdraw the consent to read this repository's past sessions and to send them to engines.

    Lessons stay. What history keeps has a consent of its own, which `sidecar history forget --all` withdraws.
    """
    consent.of(service.config, service.state).withdraw_reading()
    Shelf(service.config).clear()
    return allowed(service)
