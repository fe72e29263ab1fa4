"""One run over one bundle: survey, plan, and then, unless it is a dry run, work."""

from collections.abc import Collection
from contextlib import ExitStack

from sidecar import files, locks
from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.engines.engine import Engine
from sidecar.errors import Refusal
from sidecar.improve import distill, pairs, promotion, reflect
from sidecar.improve.jobs import Improvement, Job, Planned, Skipped, Survey
from sidecar.index import wording
from sidecar.notes import sources
from sidecar.notes.bundles import Bundle
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import submissions
from sidecar.review.queue import Queue

_PLANNERS = (pairs.plan, promotion.plan, reflect.plan, distill.plan)
_ENGINE_STAGES = (pairs.STAGE, reflect.STAGE, distill.STAGE)


class Options(Record):
    only: Collection[str]
    dry_run: bool
    skip_if_locked: bool
    require_engines: bool
    max_engine_calls: int


def improve(library: Library, queue: Queue, bundle: Bundle, options: Options, caller: Caller) -> Improvement:
    report = Improvement(bundle.name, [], [], [], [], [])
    with ExitStack() as held:
        if not options.dry_run:
            lock = queue.state.lock_file(f"improve-{files.folder_name(bundle.key)}")
            try:
                held.enter_context(locks.lock(lock, timeout=0))
            except Refusal:
                if not options.skip_if_locked:
                    raise Refusal(
                        "locked", f"Another run is improving {bundle.name}.", "Wait, or pass --skip-if-locked."
                    ) from None
                report.skipped.append(Skipped("locked"))
                return report
        engine = _engine(library, options, report, caller)
        queue.catch_up([bundle])
        survey = Survey(library, queue, bundle, options.only, caller)
        if engine and (embeddings := library.semantic.embeddings()):
            embeddings.embed_missing(survey.snapshot, caller)
        jobs = [job for plan in _PLANNERS for job in plan(survey, bool(engine))]
        report.planned.extend(map(bundle.ref, sorted({*options.only, *(path for job in jobs for path in job.paths)})))
        _report_on_notes(survey, report)
        cached_engine = CachedEngine(engine, queue, bundle, options.max_engine_calls, caller)
        _work(survey, jobs, None if options.dry_run else cached_engine, bool(engine), report, caller)
    return report


def _engine(library: Library, options: Options, report: Improvement, caller: Caller) -> Engine | None:
    try:
        engine = Engine.chosen(library.config.settings, library.config.environ)
        if options.require_engines and not engine:
            raise Refusal("engine_unavailable", "No engine is set up.", "Add one under [engines] in your settings.")
        if options.require_engines and engine:
            engine.probe(caller)
    except Refusal as refusal:
        if options.require_engines:
            raise
        engine = None
        report.warnings.append(refusal.message)
    if not engine:
        report.skipped.extend(Skipped("no_engine", stage=stage) for stage in _ENGINE_STAGES)
    return engine


def _report_on_notes(survey: Survey, report: Improvement) -> None:
    ref = survey.bundle.ref
    for path in survey.only:
        if path not in survey.notes:
            report.skipped.append(
                Skipped(survey.library.eligibility.note_reason(survey.snapshot, path) or "unreadable", ref(path))
            )
    for path, note in survey.notes.items():
        if survey.takes(path) and wording.UNVERIFIED.search(note.prose):
            report.warnings.append(f'{ref(path)} holds a "TODO: verify" placeholder.')
        if survey.takes(path) and (changed := sources.changed(survey.library.config.root, note.facts.sources)):
            report.warnings.append(f"{ref(path)} may be out of date: {', '.join(changed)} changed.")


def _work(
    survey: Survey,
    jobs: list[Job],
    cached_engine: CachedEngine | None,
    has_engine: bool,
    report: Improvement,
    caller: Caller,
) -> None:
    """With no cached engine, as in a dry run, it reports what the jobs that need none would come to."""
    no_engine = CachedEngine(None, survey.queue, survey.bundle, 0, caller)
    retirements = [each for each in survey.proposals if each.retirement and each.status == "pending"]
    involved = {path for each in retirements for path in each.paths}
    retiring = {each.path for each in retirements}
    for done, job in enumerate(jobs, 1):
        caller.checkpoint()
        try:
            if isinstance(job.work, str):
                raise Skip(job.work)
            if (involved if job.stage == pairs.STAGE else retiring).intersection(job.paths):
                raise Skip("pending_retirement")
            if job.needs_engine and not has_engine:
                raise Skip("no_engine")
            if not cached_engine and not job.needs_engine:
                planned = submissions.prepare(survey.queue, job.work(no_engine))[0]
                successor = planned.successor and survey.bundle.ref(planned.successor)
                report.would_propose.append(
                    Planned(job.stage, planned.kind, survey.bundle.ref(planned.path), successor)
                )
                involved.update(planned.paths if planned.retirement else ())
                retiring.update([planned.path] if planned.retirement else ())
            if cached_engine:
                proposal = submissions.propose(survey.queue, job.work(cached_engine))
                report.proposals.append(proposal.id)
                if proposal.retirement:
                    involved.update(proposal.paths)
                    retiring.add(proposal.path)
        except (Skip, Refusal) as ending:
            skip = ending if isinstance(ending, Skip) else Skip(ending.kind, ending.message)
            report.skipped.append(Skipped(skip.reason, survey.bundle.ref(job.paths[0]), job.stage, skip.detail))
            if skip.warn and skip.detail and skip.detail not in report.warnings:
                report.warnings.append(skip.detail)
        caller.progress(f"Improving {survey.bundle.name}", done, len(jobs))
