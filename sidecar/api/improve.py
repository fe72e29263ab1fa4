"""Methods that generate proposals: improvements from use and feedback, and cues for the notes that lack them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any

from msgspec.structs import replace

from sidecar.api import engine_calls
from sidecar.api.params import DryRun, OnlyBundle, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine, Skip
from sidecar.engines.engine import Engine
from sidecar.errors import Refusal
from sidecar.improve import cues
from sidecar.improve.cues import CueWriter, Excerpt
from sidecar.improve.jobs import Improvement, Skipped
from sidecar.notes import refs, secrets
from sidecar.notes.note import Note
from sidecar.record import Record


class ImproveParams(Record):
    refs: Annotated[tuple[str, ...], doc("Only these notes.")] = ()
    bundle: Annotated[str | None, doc("The bundle to improve, instead of the default write target.")] = None
    dry_run: DryRun = False
    skip_if_locked: Annotated[bool, doc("Succeed with nothing done if another run has this bundle.")] = False
    require_engines: Annotated[bool, doc("Fail before any work if the engine is missing or unreachable.")] = False
    max_engine_calls: Annotated[int | None, doc("The cap for this run, instead of `improve.maxEngineCalls`.")] = None


def run(service: Service, params: ImproveParams, caller: Caller) -> Improvement:
    """Queue proposals for one bundle: retire copies, promote what helped and, with an engine, revise and distill."""
    from sidecar.improve.run import Options, improve

    named = [refs.parse(ref) for ref in params.refs]
    bundle = service.bundles.write_target(params.bundle, *named)
    only = sorted({service.bundles.locate_in(bundle, ref).path for ref in named})
    options = Options(
        only=only,
        dry_run=params.dry_run,
        skip_if_locked=params.skip_if_locked,
        require_engines=params.require_engines,
        max_engine_calls=engine_calls.cap(service, params.max_engine_calls),
    )
    return improve(service.library, service.queue, bundle, options, caller)


class WriteCuesParams(Record):
    refs: Annotated[tuple[str, ...], doc("Only these notes.")] = ()
    bundle: OnlyBundle = None
    dry_run: DryRun = False
    brief: Annotated[bool, doc("Give a brief for an agent, even though an engine is set up.")] = False
    limit: Annotated[int, doc("The most notes in a brief.", ge=1, le=1_000)] = 15
    max_engine_calls: Annotated[int | None, doc("The cap for this run, instead of `improve.maxEngineCalls`.")] = None


class CueRun(Record):
    planned: Annotated[list[str], doc("The notes that want cues, rules first.")]
    proposals: list[str]
    skipped: list[Skipped]
    warnings: list[str]
    batch: Annotated[tuple[Excerpt, ...], doc("The notes of `brief`.")] = ()
    brief: Annotated[str | None, doc("With no engine: the job, as a text to hand to an agent with a shell.")] = None


def write_cues(service: Service, params: WriteCuesParams, caller: Caller) -> CueRun:
    """Have the engine propose the missing cues, for rules first. With no engine, give a brief for your own agent."""
    engine = None if params.brief else Engine.chosen(service.settings, service.config.environ)
    run = CueRun(planned=[], proposals=[], skipped=[], warnings=[])
    wanting: list[tuple[CueWriter, Note]] = []
    for cue_writer, paths in _selected(service, params, run, caller):
        for path in paths:
            caller.checkpoint()
            ref = cue_writer.bundle.ref(path)
            with _skipping(ref, run.skipped, run.warnings):
                wanting.append((cue_writer, cue_writer.note_wanting_cues(path, is_named=bool(params.refs))))
                run.planned.append(ref)
    if params.dry_run or not wanting:
        return run
    if engine:
        _ask_for_cues(service, engine, wanting, engine_calls.cap(service, params.max_engine_calls), run, caller)
        return run
    batch = [cue_writer.for_agent(note) for cue_writer, note in wanting[: params.limit]]
    flags = ""
    if params.bundle:
        # By its folder, since a bundle that was given as one has no name in the next command.
        folder = service.bundles.named(params.bundle).root
        flags = f" --bundle {shlex.quote(str(folder))}"
    brief = cues.brief(batch, remaining=len(run.planned) - len(batch), flags=flags)
    return replace(run, batch=tuple(batch), brief=brief)


def _ask_for_cues(
    service: Service, engine: Engine, wanting: list[tuple[CueWriter, Note]], cap: int, run: CueRun, caller: Caller
) -> None:
    """Say what will be sent, and then propose the cues that the engine writes for each note."""
    if cap > 0:
        tokens = [cue_writer.tokens_to_ask(note) for cue_writer, note in wanting[:cap]]
        notes = "1 note" if len(tokens) == 1 else f"{len(tokens):,} notes"
        caller.waiting(f"Sending the start of {notes} to {engine.destination}: about {sum(tokens):,} tokens.")
    calls_left = cap
    done = 0
    caller.progress("Writing cues", done, len(wanting))
    for cue_writer, of_one_bundle in groupby(wanting, key=itemgetter(0)):
        cached_engine = CachedEngine(engine, service.queue, cue_writer.bundle, calls_left, caller)
        for _, note in of_one_bundle:
            caller.checkpoint()
            with _skipping(cue_writer.bundle.ref(note.path), run.skipped, run.warnings):
                written = cue_writer.ask(cached_engine, note)
                run.proposals.append(cue_writer.propose(note.path, written).id)
            done += 1
            caller.progress("Writing cues", done, len(wanting))
        calls_left -= cached_engine.calls


class ProposeCuesParams(Record):
    notes: Annotated[dict[str, Any], doc('By each note\'s ref: `{"genre": "rule", "cues": ["..."]}`.')]
    bundle: OnlyBundle = None


class CuesProposed(Record):
    proposals: list[str]
    skipped: list[Skipped]


def propose_cues(service: Service, params: ProposeCuesParams, caller: Caller) -> CuesProposed:
    """Propose cues for many notes, from JSON or - for standard input. A bad item is skipped, and the rest are taken.

    The command exits 1 if any was skipped.
    """
    result = CuesProposed(proposals=[], skipped=[])
    by_bundle: dict[str, CueWriter] = {}
    for ref, given in params.notes.items():
        caller.checkpoint()
        with _skipping(secrets.redact(ref), result.skipped, []):
            found = service.bundles.locate(ref, params.bundle)
            if found.heading:
                raise Refusal("invalid_ref", f"{ref} names a section, and cues are for a whole note.")
            if found.bundle.name not in by_bundle:
                by_bundle[found.bundle.name] = CueWriter(service.library, service.queue, found.bundle, caller)
            proposal = by_bundle[found.bundle.name].propose(found.path, cues.written_cues_from(given))
            result.proposals.append(proposal.id)
    return result


def _selected(
    service: Service, params: WriteCuesParams, run: CueRun, caller: Caller
) -> Iterator[tuple[CueWriter, list[str]]]:
    """Yield each bundle with its rules, and then each again with its other notes.

    A bundle that cannot take cues is an error if it was asked for, and else a warning.
    """
    later: list[tuple[CueWriter, list[str]]] = []
    named = [service.bundles.locate(ref, params.bundle) for ref in params.refs]
    is_asked_for = bool(named or params.bundle)
    for bundle in service.bundles.selected(params.bundle):
        only = {note.path for note in named if note.bundle is bundle}
        if (named and not only) or (bundle.explicit and not is_asked_for):
            continue
        try:
            cue_writer = CueWriter(service.library, service.queue, bundle, caller)
        except Refusal as refusal:
            holds_all_named_notes = bool(named) and len(only) == len(named)
            if params.bundle or holds_all_named_notes:
                raise
            run.warnings.append(f"{bundle.name} is left out. {refusal.message} {refusal.hint or ''}".rstrip())
        else:
            rules, rest = cue_writer.rules_and_rest(only)
            yield cue_writer, rules
            later.append((cue_writer, rest))
    yield from later


@contextmanager
def _skipping(ref: str, skipped: list[Skipped], warnings: list[str]) -> Iterator[None]:
    """Record what goes wrong with one note as a skip, so that the other notes still get their turn."""
    try:
        yield
    except Skip as skip:
        skipped.append(Skipped(reason=skip.reason, ref=ref, detail=skip.detail))
        if skip.warn and skip.detail and skip.detail not in warnings:
            warnings.append(skip.detail)
    except Refusal as refusal:
        detail = f"{refusal.message} {refusal.hint or ''}".rstrip()
        skipped.append(Skipped(reason=refusal.kind, ref=ref, detail=detail))
    except OSError as error:
        skipped.append(Skipped(reason="unreadable", ref=ref, detail=error.strerror))
