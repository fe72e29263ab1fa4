"""Methods about what has happened to notes: feedback, the log, and whose history it is."""

from typing import Annotated

import msgspec

from sidecar import clock
from sidecar.api.method import Cursor, OnlyBundle, PageSize, Remark, WriteTarget, doc, position
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams
from sidecar.notes import note, refs, secrets
from sidecar.notes.bundles import paths_for
from sidecar.record import Record
from sidecar.review import reconnecting
from sidecar.state import events, feedback
from sidecar.state.events import StoredEvent
from sidecar.state.feedback import Feedback, Signal


class FeedbackParams(Record):
    ref: str
    signal: Signal
    reason: Annotated[Remark | None, doc("What is wrong with the note. Negative feedback needs it.")] = None
    bundle: OnlyBundle = None


class Rated(Record):
    ref: str


def record_feedback(service: Service, params: FeedbackParams, caller: Caller) -> Rated:
    """Say that a note's content helped, or was wrong, stale or unhelpful. A failed command is not feedback.

    It moves the note among its equals, and never writes to it.
    """
    reason = secrets.redact((params.reason or "").strip()) or None
    if params.signal == "negative" and not reason:
        raise InvalidParams("Negative feedback needs a reason: say what is wrong with the note.")
    found, now = service.bundles.locate(params.ref, params.bundle), service.timestamp()
    body = str(note.parse(found.path, found.read()).body_key)
    details = {"signal": params.signal, **({"reason": reason} if reason else {})}
    with service.database.write() as db:
        feedback.add(db, found.bundle.key, Feedback(found.path, params.signal, reason, now, body))
        events.append(db, StoredEvent("feedback_recorded", now, found.bundle.key, found.path, details))
    return Rated(found.ref)


class LogParams(Record):
    type: Annotated[str | None, doc("Only events of this type, such as `proposal_accepted`.")] = None
    ref: Annotated[str | None, doc("Only events about this note.")] = None
    since: Annotated[str | None, doc("Only from this time on, or from this long ago, such as `7d`.")] = None
    limit: PageSize = 1_000
    cursor: Cursor = None
    bundle: OnlyBundle = None


class LoggedEvent(Record):
    type: str
    at: str
    ref: str | None = None
    proposal_id: str | None = None
    generator: str | None = None
    signal: str | None = None
    outcome: str | None = None
    reason: str | None = None


class Log(Record):
    events: list[LoggedEvent]
    cursor: Annotated[str, doc("Pass it later to get only what came after these.")]


def list_events(service: Service, params: LogParams, caller: Caller) -> Log:
    """Read the append-only log, oldest first."""
    ref = None if params.ref is None else refs.parse(params.ref)
    bundles, after = service.bundles.in_ref(ref, params.bundle), position(params.cursor)
    service.queue.catch_up(bundles)
    with service.database.read() as db:
        found = events.find(
            db,
            {bundle.key for bundle in bundles},
            type=params.type,
            paths=paths_for(ref, bundles),
            since=params.since and clock.timestamp(clock.parse_since(params.since, service.now())),
            after=after,
            limit=params.limit,
        )
    return Log([_logged(service, each) for each in found], str(found[-1].seq if found else after))


class ReconnectParams(Record):
    old_path: Annotated[str, doc("Where the bundle's folder was.")]
    bundle: WriteTarget = None


class Reconnected(Record):
    bundle: str


def reconnect(service: Service, params: ReconnectParams, caller: Caller) -> Reconnected:
    """Give a bundle that was moved, or put under git, its proposals, feedback and log back."""
    name = params.bundle or service.bundles.write_target(None).name
    reconnecting.reconnect(service.queue, service.bundles.named(name), service.config.path(params.old_path))
    return Reconnected(name)


def _logged(service: Service, event: StoredEvent) -> LoggedEvent:
    ref = event.path and service.bundles.by_key[event.bundle].ref(event.path)
    return msgspec.convert({**event.details, "type": event.type, "at": event.at, "ref": ref}, LoggedEvent)
