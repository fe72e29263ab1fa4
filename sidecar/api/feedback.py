"""Methods about what has happened to notes: feedback on them, the log, and reconnecting both to a moved bundle."""

from typing import Annotated, Literal

import msgspec

from sidecar import clock
from sidecar.api.params import Cursor, OnlyBundle, PageSize, Remark, WriteTarget, doc, position
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import note, refs, secrets
from sidecar.notes.bundles import Located, paths_for
from sidecar.problems import as_warnings
from sidecar.recall import ratings
from sidecar.recall.prompt import search_terms
from sidecar.record import Record
from sidecar.review import queue
from sidecar.state.deliveries import Misfire
from sidecar.state.queue import EventFilter, Feedback, StoredEvent


class FeedbackParams(Record):
    ref: str
    signal: Literal["positive", "negative", "irrelevant", "relevant"]
    reason: Annotated[Remark | None, doc("What is wrong with the note. Negative feedback needs it.")] = None
    bundle: OnlyBundle = None
    prompt: Annotated[
        str | None, doc("For `irrelevant` and `relevant`: the prompt. By default, the last one that got the note.")
    ] = None
    receipt_id: Annotated[str | None, doc("In place of `prompt`: the receipt of the delivery that is meant.")] = None


class Rated(Record):
    ref: str
    terms: Annotated[tuple[str, ...], doc("For `irrelevant` and `relevant`: the prompt's search terms.")] = ()
    warnings: tuple[str, ...] = ()


def record_feedback(service: Service, params: FeedbackParams, caller: Caller) -> Rated:
    """Say that a note's content helped, or was wrong, stale or unhelpful. A failed command is not feedback.

    `positive` moves the note up among its equals, and `negative` marks it as disputed.
    `irrelevant` says nothing of its content: it lowers the
    note for prompts like one that got it, on this machine only, and `relevant` takes that back. None edits the note.
    """
    reason = secrets.redact((params.reason or "").strip()) or None
    if params.signal == "negative" and not reason:
        raise InvalidParams("Negative feedback needs a reason: say what is wrong with the note.")
    found = service.bundles.locate(params.ref, params.bundle)
    if params.signal == "irrelevant" or params.signal == "relevant":
        return _record_relevance(service, found, params)
    if params.prompt is not None:
        raise InvalidParams("A prompt goes only with `irrelevant` or `relevant`. Other feedback is about the content.")
    body = str(note.parse(found.path, found.read()).body_key)
    feedback = Feedback(path=found.path, signal=params.signal, reason=reason, at=service.timestamp(), body=body)
    _store(service, found, feedback, "feedback_recorded", {"signal": params.signal})
    return Rated(found.ref, warnings=tuple(as_warnings(service.state.problems())))


def _store(service: Service, found: Located, feedback: Feedback, event_type: str, details: dict[str, str]) -> None:
    """Store feedback on a note together with its event in the log."""
    if feedback.reason:
        details = details | {"reason": feedback.reason}
    event = StoredEvent(type=event_type, at=feedback.at, bundle=found.bundle.key, path=found.path, details=details)
    service.state.queue.add_feedback(feedback, event)
    if note.parse(found.path, found.read()).facts.guard:  # its text in the action list says whether it is disputed
        service.library.snapshots()  # only what has been scanned is published
        service.publish_actions()


def _record_relevance(service: Service, found: Located, params: FeedbackParams) -> Rated:
    """Store a misfire, or take misfires back. No event is logged: the log may be shared, and a prompt's terms not."""
    if params.prompt is None:
        terms = _delivered_terms(service, found, params.receipt_id)
    else:
        terms = search_terms(params.prompt, service.library.weights)
    if not terms:
        raise InvalidParams("That prompt has no telling word, so no later prompt could be said to be like it.")
    warnings = []
    if params.reason:
        warnings.append("The reason was not kept: feedback on relevance keeps only the prompt's search terms.")
    facts = note.parse(found.path, found.read()).facts
    if params.signal == "irrelevant" and (facts.triggers or facts.paths):
        warnings.append(f"{found.ref} still arrives when its own `keywords` or `paths` match. Edit those to stop that.")
    if params.signal == "irrelevant":
        service.state.deliveries.add_misfire(found.bundle.key, Misfire(path=found.path, terms=" ".join(terms)))
    else:
        _remove_misfires(service, found, terms)
    return Rated(ref=found.ref, terms=tuple(terms), warnings=tuple(warnings))


def _remove_misfires(service: Service, found: Located, terms: list[str]) -> None:
    """Remove a note's misfires for all prompts that are like one with these terms."""
    deliveries = service.state.deliveries
    for misfire in deliveries.misfires(found.bundle.key):
        if misfire.path == found.path and ratings.likeness(terms, misfire.terms.split(), service.library.weights):
            deliveries.remove_misfire(found.bundle.key, misfire)


def _delivered_terms(service: Service, found: Located, receipt: str | None) -> list[str]:
    """Return the search terms of the prompt that got a note: under this receipt, or else most recently."""
    notes, leads = service.state.deliveries.receipts_with_leads(
        [found.bundle.key], paths=[found.path], limit=-1 if receipt else 20
    )
    for delivery in sorted(notes + leads, key=lambda row: row.at, reverse=True):
        if delivery.terms and receipt in (None, delivery.receipt):  # a pinned note's delivery has none
            return delivery.terms.split()
    raise Refusal("not_found", f"No receipt shows {found.ref} arriving at a prompt.", "Give the prompt with --prompt.")


class SettleParams(Record):
    ref: str
    reason: Annotated[Remark | None, doc("Why the note is right after all.")] = None
    bundle: OnlyBundle = None


def settle(service: Service, params: SettleParams, caller: Caller) -> Rated:
    """End a note's dispute, and keep the note as it is. Editing or forgetting it ends the dispute too."""
    found = service.bundles.locate(params.ref, params.bundle)
    snapshot = service.library.snapshot(found.bundle)
    complaints = service.library.ratings.of(snapshot).complaints.get(found.path)
    if not complaints:
        raise Refusal("wrong_status", f"{found.ref} is not disputed.")
    reason = secrets.redact((params.reason or "").strip()) or None
    ids = " ".join(complaint.id for complaint in complaints)
    feedback = Feedback(path=found.path, signal="settled", reason=reason, at=service.timestamp(), body=ids)
    _store(service, found, feedback, "dispute_settled", {})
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
    author: str | None = None


class Log(Record):
    events: list[LoggedEvent]
    cursor: Annotated[str, doc("Pass it later to get only what came after these.")]
    warnings: tuple[str, ...] = ()


def list_events(service: Service, params: LogParams, caller: Caller) -> Log:
    """Read the append-only log, oldest first."""
    ref = None if params.ref is None else refs.parse(params.ref)
    bundles = service.bundles.in_ref(ref, params.bundle)
    after = position(params.cursor)
    service.queue.catch_up(bundles)
    since = params.since and clock.timestamp(clock.parse_since(params.since, service.now()))
    wanted = EventFilter(type=params.type, paths=paths_for(ref, bundles), since=since, after=after, limit=params.limit)
    events = service.state.queue.events({bundle.key for bundle in bundles}, wanted)
    return Log(
        events=[_logged(service, event) for event in events],
        cursor=str(events[-1].seq if events else after),
        warnings=tuple(as_warnings(service.state.problems())),
    )


class ReconnectParams(Record):
    old_path: Annotated[str, doc("Where the bundle's folder was.")]
    bundle: WriteTarget = None


class Reconnected(Record):
    bundle: str


def reconnect(service: Service, params: ReconnectParams, caller: Caller) -> Reconnected:
    """Give a bundle that was moved, or put under git, its proposals, feedback and log back."""
    name = params.bundle or service.bundles.write_target(None).name
    queue.reconnect(service.queue, service.bundles.named(name), service.config.path(params.old_path))
    return Reconnected(name)


def _logged(service: Service, event: StoredEvent) -> LoggedEvent:
    ref = event.path and service.bundles.by_key[event.bundle].ref(event.path)
    return msgspec.convert({**event.details, "type": event.type, "at": event.at, "ref": ref}, LoggedEvent)
