"""Methods that read past sessions: learning from them, and back-testing a proposal on them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from sidecar import clock, files, locks
from sidecar.api.params import WriteTarget, doc
from sidecar.api.proposals import Id
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine
from sidecar.engines.engine import Engine
from sidecar.engines.instructions import instructions
from sidecar.errors import Refusal
from sidecar.history.transcripts import sources as transcripts
from sidecar.history.transcripts.reading import SkippedInput
from sidecar.history.transcripts.sources import Source
from sidecar.learn import findings, replay
from sidecar.learn.replay import Impact
from sidecar.learn.run import Learning, Run, batches
from sidecar.notes.bundles import Bundle
from sidecar.record import Record

Paths = Annotated[tuple[str, ...], doc("Transcripts, or folders of them. By default, this workspace's.")]
RECENT_PROMPTS = 300
"""Prompts for each proposal in a review, which a person waits for."""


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
    since = clock.parse_since(params.since, service.now()) if params.since else 0
    sources = _sources(service, params.paths)
    with _running(service, bundle, caller, is_dry=params.dry_run) as run:
        try:
            engine = None if params.dry_run else engine_for(service, params)
        except Refusal as refusal:
            engine = None
            run.warnings.append(f"{refusal.message} Only the rules read.")
        turns = run.new_turns(sources, by_model=bool(engine), since=since)
        if engine:
            if notice := first_notice(service, params):
                caller.waiting(notice)
                run.warnings.append(notice)
            run.use_engine(CachedEngine(engine, service.queue, bundle, _cap(service, params), caller), turns)
        else:
            for turn in turns:
                run.use_rules([turn])
        if not sources:
            run.warnings.append(f"No transcript was found for {service.config.root}. You can name files or folders.")
        return run.report(run.candidates(), [] if params.dry_run else run.finish(params.limit))


def engine_for(service: Service, params: LearnParams) -> Engine | None:
    return Engine.chosen(service.settings, service.config.environ) if _cap(service, params) > 0 else None


def first_notice(service: Service, params: LearnParams) -> str | None:
    """What will be sent and where, until a model has read for this bundle."""
    engine, key = engine_for(service, params), service.bundles.write_target(params.bundle).key
    if not engine or service.state.lessons.bookmarks(key, by_model=True):
        return None
    return (
        f"What you typed in past sessions, with the end of the agent's reply and its last commands before each prompt, "
        f"goes to {engine.destination} in at most {_cap(service, params)} calls. Credentials are taken out."
    )


def _cap(service: Service, params: LearnParams) -> int:
    return service.settings.improve.max_engine_calls if params.max_engine_calls is None else params.max_engine_calls


class TurnsParams(Record):
    lessons: Annotated[list[Any] | None, doc("What was found in the last batch, even if that is nothing.")] = None
    bundle: WriteTarget = None


class Turns(Record):
    turns: Annotated[list[dict[str, Any]], doc("The next batch. It is empty when all has been read.")]
    instructions: str
    proposals: list[str]
    skipped: list[SkippedInput]


def turns(service: Service, params: TurnsParams, caller: Caller) -> Turns:
    """Give an agent a batch of past turns to find lessons in, and take back what it found in the last one.

    It is refused until the person has run `sidecar learn`.
    """
    bundle = service.bundles.write_target(params.bundle)
    if not (sources := _sources_asked_for(service)):
        raise Refusal("refused", "The user has not had past sessions read.", "Ask them to run: sidecar learn")
    with _running(service, bundle, caller, is_dry=params.lessons is None) as run:
        waiting, proposals = batches(run.new_turns(sources[::-1], by_model=True)), []
        if params.lessons is not None:
            found = []
            for given in params.lessons:
                try:
                    found.append(findings.finding_from(given))
                except Refusal as refusal:
                    run.skipped.append(SkippedInput(refusal.message))
            run.use_findings(found, next(waiting, []))
            proposals = run.finish(LearnParams().limit)
        shown = findings.shown(next(waiting, []))
        return Turns(shown, instructions("learn", with_rules=False) if shown else "", proposals, run.skipped)


class ImpactParams(Record):
    id: Id
    paths: Paths = ()
    limit: Annotated[int, doc("The most prompts to replay, from the newest sessions.", ge=1)] = 5_000
    if_learned: Annotated[bool, doc("Read only what `sidecar learn` has read, which may be nothing.")] = False


def impact(service: Service, params: ImpactParams, caller: Caller) -> Impact:
    """Replay past prompts and tool calls with and without a proposal, through the live gate. Nothing is recorded."""
    stored = service.queue.pick(params.id)
    sources = [] if params.paths else _sources_asked_for(service)
    if not params.if_learned:
        sources = list({each.path: each for each in (*sources, *_sources(service, params.paths))}.values())
    service.prepare(caller)
    return replay.impact(service.library, service.queue, stored, _newest_first(sources), params.limit, caller)


def recent_impact(service: Service, id: str, caller: Caller) -> Impact | None:
    """For a reviewer: on the newest sessions that `sidecar learn` has read. None if it has read none."""
    if not (sources := _sources_asked_for(service)):
        return None
    service.prepare(caller)
    return replay.impact(service.library, service.queue, service.queue.pick(id), sources, RECENT_PROMPTS, caller)


def _sources_asked_for(service: Service) -> list[Source]:
    """The transcripts that `sidecar learn` has read here and that still exist, newest first."""
    store, bundles = service.state.lessons, service.bundles
    paths = {Path(path) for each in bundles if each.writable for path in store.bookmarks(each.key, by_model=False)}
    found = {each.path: each for each in transcripts.of_workspace(service.config)} if paths else {}
    # The personal bundle is every workspace's, and so are its bookmarks.
    own = (
        store.bookmarks(bundles.named(bundles.write_target_name).key, by_model=False)
        if bundles.write_target_name
        else {}
    )
    return _newest_first(
        [found.get(p, Source(p)) for p in sorted(paths) if p.exists() and (p in found or str(p) in own)]
    )


def _sources(service: Service, paths: Sequence[str]) -> list[Source]:
    """Oldest first, so that a session is met before its fork."""
    config = service.config
    return _newest_first(transcripts.named(config, paths) if paths else transcripts.of_workspace(config))[::-1]


def _newest_first(sources: list[Source]) -> list[Source]:
    return sorted(
        sources, key=lambda e: (os.path.getmtime(e.path) if os.path.exists(e.path) else 0, e.path), reverse=True
    )


@contextmanager
def _running(service: Service, bundle: Bundle, caller: Caller, *, is_dry: bool) -> Iterator[Run]:
    """Runs for one bundle take turns, or each would save its own lessons over the other's."""
    if is_dry:
        yield Run(service.library, service.queue, bundle, caller)
        return
    with locks.lock(service.state.lock_file(f"learn-{files.folder_name(bundle.key)}"), locks.LONGEST_WAIT):
        yield Run(service.library, service.queue, bundle, caller)
