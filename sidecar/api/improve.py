"""The method that turns use and feedback into proposals."""

from typing import Annotated

from sidecar.api.method import DryRun, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.improve.jobs import Improvement
from sidecar.notes import refs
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
    cap = service.settings.improve.max_engine_calls if params.max_engine_calls is None else params.max_engine_calls
    options = Options(only, params.dry_run, params.skip_if_locked, params.require_engines, cap)
    return improve(service.library, service.queue, bundle, options, caller)
