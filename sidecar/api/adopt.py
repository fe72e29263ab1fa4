"""The method that proposes guards for the prohibitions in instruction files."""

from collections.abc import Sequence
from typing import Annotated, Any

from sidecar.api import engine_calls
from sidecar.api.params import WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.engines.cache import CachedEngine
from sidecar.engines.engine import Engine
from sidecar.engines.instructions import instructions
from sidecar.errors import Refusal
from sidecar.history import consent
from sidecar.history.consent import SendingNotice
from sidecar.history.transcripts.reading import SkippedInput
from sidecar.instructions import files
from sidecar.instructions.adopt import AdoptedGuard, Adoption, passages
from sidecar.instructions.files import InstructionFile
from sidecar.notes.bundles import Bundle
from sidecar.record import Record

_RULES_ALONE = (
    "No model read the files, so only plain prohibitions of a command in backticks were taken. "
    "An engine, or your agent, also finds the others, such as files that must not be edited."
)
_HOW_TO_HAVE_A_MODEL_READ = (
    "Tell your agent to follow `sidecar instructions adopt --brief`, or run: sidecar engine add AGENT"
)


class AdoptParams(Record):
    paths: Annotated[tuple[str, ...], doc("Instruction files, or folders of them. By default, all.")] = ()
    dry_run: Annotated[bool, doc("Show what would be proposed. It calls no engine and stores nothing.")] = False
    bundle: WriteTarget = None
    max_engine_calls: Annotated[int | None, doc("The cap for this run. With 0, only the rules read.")] = None
    brief: Annotated[bool, doc("Propose nothing, and give an agent the job of reading the files.")] = False
    lessons: Annotated[list[Any] | None, doc("What an agent found, in place of the engine and the rules.")] = None


class Adopted(Record):
    proposals: list[str]
    skipped: list[SkippedInput]
    guards: Annotated[list[AdoptedGuard], doc("What was proposed, or in a dry run what would be.")]
    files: Annotated[list[str], doc("The instruction files. A quote's `id` is a place in this list, from 0.")]
    warnings: list[str]
    brief: Annotated[str | None, doc("What an agent is to look for in `files`.")] = None


def adopt(service: Service, params: AdoptParams, caller: Caller) -> Adopted:
    """Propose guards for what the instruction files forbid. It never edits them, and proposes only what is new.

    If you have an engine, the files are sent to it, without credentials.
    """
    bundle = service.bundles.write_target(params.bundle)
    found = files.find(service.config.root, params.paths)
    paths = [file.path for file in found]
    searched = ", ".join(params.paths) or service.config.root
    warnings = [] if found else [f"No instruction file was found in {searched}."]
    if params.brief:
        brief = instructions("adopt", with_rules=False) if found else None
        return Adopted(proposals=[], skipped=[], guards=[], files=paths, warnings=warnings, brief=brief)
    adoption = Adoption(service.library, service.queue, bundle, found)
    if params.lessons is not None:
        adoption.use_lessons(params.lessons)
    elif found:
        _read(service, params, bundle, adoption, found, caller)
    service.library.refresh(caller)
    if not params.dry_run:
        service.queue.catch_up([bundle])
    adoption.propose(is_dry=params.dry_run)
    if adoption.guards and not bundle.root.is_relative_to(service.config.root):
        remedy = "" if service.config.workspace else " For guards that hold only here, first run: sidecar init"
        warnings.append(
            f"The bundle {bundle.name} lies outside this repository. Its guards hold wherever it is used, "
            f"and they get no tests.{remedy}"
        )
    return Adopted(
        proposals=adoption.proposals,
        skipped=adoption.skipped,
        guards=adoption.guards,
        files=paths,
        warnings=[*adoption.warnings, *warnings],
    )


def _read(
    service: Service,
    params: AdoptParams,
    bundle: Bundle,
    adoption: Adoption,
    found: Sequence[InstructionFile],
    caller: Caller,
) -> None:
    """Have the engine read the files, after a notice of what is sent. Without one, the rules read."""
    try:
        engine = _engine_for(service, params)
    except Refusal as refusal:
        engine = None
        adoption.warnings.append(refusal.message)
    if not engine:
        has_an_engine = bool(service.settings.engines)
        adoption.warnings.append(_RULES_ALONE if has_an_engine else f"{_RULES_ALONE} {_HOW_TO_HAVE_A_MODEL_READ}")
        for file in found:
            adoption.use_rules(file)
        return
    cap = engine_calls.cap(service, params.max_engine_calls)
    notice = _notice(engine, found, cap)
    caller.waiting(notice.text)
    adoption.warnings.append(notice.text)
    cached_engine = CachedEngine(engine, service.queue, bundle, cap, caller)
    for file in found:
        adoption.use_engine(cached_engine, file)


def sending_notice(service: Service, params: AdoptParams) -> SendingNotice | None:
    """Return what a run would send and where, unless it sends nothing or the person has agreed to this destination."""
    is_read_by_an_agent = params.brief or params.lessons is not None
    engine = None if is_read_by_an_agent else _engine_for(service, params)
    if not engine:
        return None
    found = files.find(service.config.root, params.paths)
    notice = _notice(engine, found, engine_calls.cap(service, params.max_engine_calls))
    is_agreed = consent.of(service.config, service.state).may_send(notice.destination)
    return notice if found and not is_agreed else None


def _notice(engine: Engine, found: Sequence[InstructionFile], cap: int) -> SendingNotice:
    """Return the notice for a run. Its destination is not that of `learn`, so a yes here lets no prompt go."""
    names = ", ".join(file.path for file in found)
    chars = sum(len(file.text) for file in found)
    calls = min(cap, sum(len(list(passages(file))) for file in found))
    text = (
        f"The text of {names} goes to {engine.destination}: up to {chars:,} characters in {calls:,} call(s). "
        "Credentials are taken out, and what it has read before is not sent again."
    )
    return SendingNotice(destination=f"{engine.identity}, for instruction files only", text=text)


def _engine_for(service: Service, params: AdoptParams) -> Engine | None:
    return engine_calls.engine_for(service, params.max_engine_calls, is_dry=params.dry_run)
