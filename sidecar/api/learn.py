"""Methods that learn from past sessions."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from sidecar import clock, files, locks
from sidecar.api import engine_calls
from sidecar.api.params import WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import NOBODY, Caller
from sidecar.engines.cache import CachedEngine
from sidecar.engines.engine import Engine
from sidecar.engines.instructions import instructions
from sidecar.errors import Refusal
from sidecar.history import consent, cursors
from sidecar.history.consent import Consent, SendingNotice
from sidecar.history.transcripts import sources
from sidecar.history.transcripts.reading import SkippedInput, Turn
from sidecar.history.transcripts.sources import Source
from sidecar.learn import batches, findings
from sidecar.learn.findings import Finding
from sidecar.learn.run import Learning, Run
from sidecar.notes.bundles import Bundle
from sidecar.record import Record

Paths = Annotated[tuple[str, ...], doc("Transcripts, or folders of them. By default, this workspace's.")]


class LearnParams(Record):
    paths: Paths = ()
    since: Annotated[str | None, doc("Only from this time on, or from this long ago, such as `30d`.")] = None
    bundle: WriteTarget = None
    limit: Annotated[int, doc("The most proposals to make.", ge=0, le=10_000)] = 10
    dry_run: Annotated[bool, doc("Show what the rules find. It calls no engine and remembers nothing.")] = False
    max_engine_calls: Annotated[int | None, doc("The cap for this run. With 0, only the rules read.")] = None


def learn(service: Service, params: LearnParams, caller: Caller) -> Learning:
    """Turn the corrections in past sessions into proposals, with the person's own words as evidence."""
    bundle = service.bundles.write_target(params.bundle)
    since = _since(service, params)
    asked_for = _asked_for(service, params)
    if not params.dry_run:
        _record_consent_to_read(service, params.paths)
    with _running(service, bundle, caller, is_dry=params.dry_run) as run:
        try:
            engine = _engine_for(service, params)
        except Refusal as refusal:
            engine = None
            run.warnings.append(f"{refusal.message} Only the rules read.")
        cached_engine = None
        if engine:
            cap = engine_calls.cap(service, params.max_engine_calls)
            to_send = list(batches.split(run.turns_for_a_model(asked_for, since)))
            _announce(service, run, engine.identity, to_send[:cap], caller)
            cached_engine = CachedEngine(engine, service.queue, bundle, cap, caller)
            run.use_engine(cached_engine, to_send, cap)
        else:
            run.use_rules(run.new_turns(asked_for, "rules", since))
        if not asked_for:
            run.warnings.append(f"No transcript was found for {service.config.root}. You can name files or folders.")
        unread = run.unread(asked_for)
        if unread:
            run.warnings.append(_what_is_unread(service, unread))
        candidates = run.candidates()
        proposals = [] if params.dry_run else run.finish(params.limit, cached_engine)
        return run.report(candidates, proposals, unread)


def sending_notice(service: Service, params: LearnParams) -> SendingNotice | None:
    """Return what a run would send and where, unless it uses no engine or this destination is known already."""
    engine = _engine_for(service, params)
    if not engine:
        return None
    destination = engine.identity
    if _consent(service).may_send(destination):
        return None
    with _running(service, service.bundles.write_target(params.bundle), NOBODY, is_dry=True) as run:
        unread = run.turns_for_a_model(_asked_for(service, params), _since(service, params))
    to_send = list(batches.split(unread))[: engine_calls.cap(service, params.max_engine_calls)]
    return SendingNotice(destination=destination, text=_notice(destination, to_send))


def _announce(service: Service, run: Run, destination: str, to_send: Sequence[Sequence[Turn]], caller: Caller) -> None:
    """Say what is about to be sent. A new destination gets the whole notice, until a run has a turn to send."""
    if _consent(service).may_send(destination):
        if to_send:
            caller.waiting(f"Sending {_amount(to_send)}.")
        return
    notice = _notice(destination, to_send)
    caller.waiting(notice)
    run.warnings.append(notice)
    if to_send:
        _consent(service).allow_sending(destination)


def _notice(destination: str, to_send: Sequence[Sequence[Turn]]) -> str:
    return (
        "What you typed in past sessions, with the end of the agent's reply and its last commands before each prompt, "
        f"goes to {destination}: {_amount(to_send)}. Lessons may follow, to be compared with related notes and "
        "proposals, which are sent too. Credentials are taken out."
    )


def _amount(to_send: Sequence[Sequence[Turn]]) -> str:
    prompts = sum(map(len, to_send))
    return f"{prompts:,} prompt(s) in {len(to_send):,} call(s), about {batches.tokens_in(to_send):,} tokens"


def _what_is_unread(service: Service, unread: int) -> str:
    """Return the warning that says how much no model has read, and what to do about it."""
    remedy = "They wait for your engine." if service.settings.engines else "To add one, run: sidecar engine add AGENT"
    return (
        f"{unread:,} prompt(s) are left unread by a model. The rules find only plain standing orders in English, "
        f"so other lessons, and prompts in other languages, need an engine. {remedy}"
    )


def _since(service: Service, params: LearnParams) -> float:
    return clock.parse_since(params.since, service.now()) if params.since else 0


def _asked_for(service: Service, params: LearnParams) -> list[Source]:
    """Return the sources of a run. The oldest is first, so that a turn is cited from its session and not a fork."""
    found = sources.named(service.config, params.paths) if params.paths else sources.of_workspace(service.config)
    return _newest_first(found)[::-1]


def _engine_for(service: Service, params: LearnParams) -> Engine | None:
    return engine_calls.engine_for(service, params.max_engine_calls, is_dry=params.dry_run)


def _record_consent_to_read(service: Service, paths: Sequence[str]) -> None:
    """Record that the person asked for these paths, or with none, for the repository's sessions."""
    existing = [path for path in paths if os.path.exists(service.config.path(path))]
    if existing or not paths:
        _consent(service).allow_reading(existing)


class TurnsParams(Record):
    lessons: Annotated[list[Any] | None, doc("What was found in the last batch, even if that is nothing.")] = None
    bundle: WriteTarget = None
    token: Annotated[str | None, doc("The batch that `lessons` are from. By default, the last one handed out.")] = None


class Turns(Record):
    turns: Annotated[list[dict[str, Any]], doc("The next batch. It is empty when all has been read.")]
    instructions: str
    proposals: list[str]
    skipped: list[SkippedInput]
    left: Annotated[int, doc("How many turns are left to read after this batch.")]
    token: Annotated[str | None, doc("Names this batch. Pass it back with the lessons.")] = None


def turns(service: Service, params: TurnsParams, caller: Caller) -> Turns:
    """Give an agent a batch of past turns to find lessons in, and take back what it found in the last one.

    It is refused until the person has allowed past sessions to be read, as by running `sidecar learn`.
    """
    bundle = service.bundles.write_target(params.bundle)
    if not _consent(service).may_read:
        raise Refusal("refused", "The user has not had past sessions read.", "Ask them to run: sidecar learn")
    readable = _readable(service)[::-1]  # so that a turn is cited from its session, and not from a fork
    with _running(service, bundle, caller, is_dry=params.lessons is None) as run:
        if params.lessons is not None:
            handed_out = _handed_out(service, bundle, params.token, readable)
            run.use_findings(list(_findings_in(params.lessons, run)), handed_out)
        unread = run.turns_for_a_model(readable)
        batch = next(batches.split(unread), [])
        proposals = [] if params.lessons is None else run.finish(LearnParams().limit)
        return Turns(
            turns=batches.shown(batch),
            instructions=instructions("learn", with_rules=False) if batch else "",
            proposals=proposals,
            skipped=run.skipped,
            token=_hand_out(service, bundle, batch) if batch else None,
            left=len(unread) - len(batch),
        )


def _hand_out(service: Service, bundle: Bundle, batch: Sequence[Turn]) -> str:
    """Remember which turns an agent is given, and return their token."""
    record = cursors.batch_of(batch)
    service.state.lessons.add_batch(bundle.key, _repository(service), record)
    return record.token


def _handed_out(service: Service, bundle: Bundle, token: str | None, readable: Iterable[Source]) -> list[Turn]:
    """Return the turns of the batch that lessons are handed back for. There are none if no batch was handed out."""
    batch = service.state.lessons.batch(bundle.key, _repository(service), token)
    if batch:
        return cursors.turns_of(batch, readable)
    if token is not None:
        raise Refusal("not_found", "No recent batch has this token.", "Call again without `lessons` to get a batch.")
    return []


def _findings_in(lessons: Iterable[object], run: Run) -> Iterator[Finding]:
    """Yield the lessons that have the right shape. The run names the others as skipped."""
    for lesson in lessons:
        try:
            yield findings.finding_from(lesson)
        except Refusal as refusal:
            run.skip(refusal.message)


def _consent(service: Service) -> Consent:
    return consent.of(service.config, service.state)


def _repository(service: Service) -> str:
    return files.folder_name(consent.repository_key(service.config))


def _readable(service: Service) -> list[Source]:
    """Return the sources that the person has allowed to be read, newest first."""
    return _newest_first(_consent(service).readable_sources())


def _newest_first(unsorted: Iterable[Source]) -> list[Source]:
    return sorted(unsorted, key=lambda source: (source.modified, source.name), reverse=True)


@contextmanager
def _running(service: Service, bundle: Bundle, caller: Caller, *, is_dry: bool) -> Iterator[Run]:
    """Start a run. Those of one bundle take turns, or each would save its own lessons over the other's."""
    if is_dry:
        yield Run(service.library, service.queue, bundle, caller)
        return
    with locks.lock(service.state.lock_file(f"learn-{files.folder_name(bundle.key)}"), locks.LONGEST_WAIT):
        yield Run(service.library, service.queue, bundle, caller)
