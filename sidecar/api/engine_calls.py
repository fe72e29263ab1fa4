"""How often one run may call the engine, and whether it uses one at all."""

from sidecar.api.service import Service
from sidecar.engines.engine import Engine


def cap(service: Service, asked: int | None) -> int:
    """Return the most calls that a run may make: as many as it asked for, or else as the settings allow."""
    return service.settings.improve.max_engine_calls if asked is None else asked


def engine_for(service: Service, asked: int | None, *, is_dry: bool) -> Engine | None:
    """Return the engine that reads in a run, or None if there is none or the run may not call it."""
    if is_dry or cap(service, asked) <= 0:
        return None
    return Engine.chosen(service.settings, service.config.environ)
