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
from sidecar.state.queue import StoredProposal

_PLANNERS = (pairs.plan, promotion.plan, reflect.plan, distill.plan)
_ENGINE_STAGES = (pairs.STAGE, reflect.STAGE, distill.STAGE)


class Options(Record):
    """What the caller asks of one run. `only` holds the paths of the notes to improve, or is empty for all."""

    only: Collection[str]
    dry_run: bool
    skip_if_locked: bool
    require_engines: bool
    max_engine_calls: int


def improve(library: Library, queue: Queue, bundle: Bundle, options: Options, caller: Caller) -> Improvement:
    """Queue the proposals for one bundle, and return the report. Only one live run has a bundle at a time."""
    report = Improvement(bundle=bundle.name, planned=[], proposals=[], skipped=[], warnings=[], would_propose=[])
    with ExitStack() as held:
        if not options.dry_run:
            lock_file = queue.state.lock_file(f"improve-{files.folder_name(bundle.key)}")
            try:
                held.enter_context(locks.lock(lock_file, timeout=0))
            except Refusal:
                if not options.skip_if_locked:
                    message = f"Another run is improving {bundle.name}."
                    raise Refusal("locked", message, "Wait, or pass --skip-if-locked.") from None
                report.skipped.append(Skipped("locked"))
                return report
        engine = _engine(library, options, report, caller)
        queue.catch_up([bundle])
        survey = Survey(library, queue, bundle, options.only, caller)
        embeddings = library.semantic.embeddings() if engine else None
        if embeddings:
            embeddings.embed_missing(survey.snapshot, caller)
        jobs = [job for plan in _PLANNERS for job in plan(survey, bool(engine))]
        planned_paths = {path for job in jobs for path in job.paths}.union(options.only)
        report.planned.extend(bundle.ref(path) for path in sorted(planned_paths))
        _report_on_notes(survey, report)
        _Worker(survey, engine, options, report, caller).do_all(jobs)
    return report


def _engine(library: Library, options: Options, report: Improvement, caller: Caller) -> Engine | None:
    """Return the engine to use. Unless one is required, the lack of it only goes into the report."""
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
    """Report the named notes that cannot be improved, and warn of placeholders and changed sources."""
    ref = survey.bundle.ref
    for path in survey.only:
        if path not in survey.notes:
            reason = survey.library.eligibility.note_reason(survey.snapshot, path) or "unreadable"
            report.skipped.append(Skipped(reason=reason, ref=ref(path)))
    for path, note in survey.notes.items():
        if not survey.is_about(path):
            continue
        if wording.UNVERIFIED.search(note.prose):
            report.warnings.append(f'{ref(path)} holds a "TODO: verify" placeholder.')
        if changed := sources.changed(survey.library.config.root, note.facts):
            report.warnings.append(f"{ref(path)} may be out of date: {', '.join(changed)} changed.")


class _Worker:
    """Does a run's jobs, and fills in its report. A dry run reports what the jobs that need no engine come to."""

    def __init__(
        self, survey: Survey, engine: Engine | None, options: Options, report: Improvement, caller: Caller
    ) -> None:
        self._survey = survey
        self._report = report
        self._caller = caller
        self._is_dry_run = options.dry_run
        self._has_engine = engine is not None
        engine_to_ask = None if options.dry_run else engine
        self._cached_engine = CachedEngine(engine_to_ask, survey.queue, survey.bundle, options.max_engine_calls, caller)
        self._retiring: set[str] = set()
        """The paths of the notes whose retirement is pending."""
        self._retiring_or_succeeding: set[str] = set()
        for proposal in survey.proposals:
            if proposal.status == "pending":
                self._track_retirement(proposal)

    def do_all(self, jobs: list[Job]) -> None:
        for done, job in enumerate(jobs, 1):
            self._caller.checkpoint()
            try:
                self._do(job)
            except Skip as skip:
                self._report_skip(job, skip)
            except Refusal as refusal:
                self._report_skip(job, Skip(refusal.kind, refusal.message))
            self._caller.progress(f"Improving {self._survey.bundle.name}", done, len(jobs))

    def _do(self, job: Job) -> None:
        if isinstance(job.work, str):
            raise Skip(job.work)
        if self._waits_for_retirement(job):
            raise Skip("pending_retirement")
        if job.needs_engine and not self._has_engine:
            raise Skip("no_engine")
        if job.needs_engine and self._is_dry_run:
            return
        submission = job.work(self._cached_engine)
        if self._is_dry_run:
            proposal = submissions.prepare(self._survey.queue, submission)[0]
            self._report.would_propose.append(self._planned(job, proposal))
        else:
            proposal = submissions.propose(self._survey.queue, submission)
            self._report.proposals.append(proposal.id)
        self._track_retirement(proposal)

    def _waits_for_retirement(self, job: Job) -> bool:
        """Whether a note of the job is being retired. A successor may be improved, but may not join another pair."""
        waiting = self._retiring_or_succeeding if job.stage == pairs.STAGE else self._retiring
        return not waiting.isdisjoint(job.paths)

    def _track_retirement(self, proposal: StoredProposal) -> None:
        if proposal.retirement:
            self._retiring.add(proposal.path)
            self._retiring_or_succeeding.update(proposal.paths)

    def _planned(self, job: Job, proposal: StoredProposal) -> Planned:
        ref = self._survey.bundle.ref
        successor_ref = ref(proposal.successor) if proposal.successor else None
        return Planned(stage=job.stage, kind=proposal.kind, ref=ref(proposal.path), successor_ref=successor_ref)

    def _report_skip(self, job: Job, skip: Skip) -> None:
        ref = self._survey.bundle.ref(job.paths[0])
        self._report.skipped.append(Skipped(reason=skip.reason, ref=ref, stage=job.stage, detail=skip.detail))
        if skip.warn and skip.detail and skip.detail not in self._report.warnings:
            self._report.warnings.append(skip.detail)
