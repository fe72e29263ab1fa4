"""Each kind of result as text for a person, with a module for each subject."""

from sidecar.cli.views import (
    deliveries,
    health,
    history,
    improve,
    instruction_check,
    legacy,
    notes,
    proposals,
    status,
    tasks,
)
from sidecar.cli.views.registry import failure, show

__all__ = [
    "deliveries",
    "failure",
    "health",
    "history",
    "improve",
    "instruction_check",
    "legacy",
    "notes",
    "proposals",
    "show",
    "status",
    "tasks",
]
