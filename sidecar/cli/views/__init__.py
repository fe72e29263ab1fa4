"""Each kind of result, as text for a person."""

from sidecar.cli.views import context, health, hooks, improve, notes, proposals  # noqa: F401  (they register their views)
from sidecar.cli.views.layout import aside, count, show

__all__ = ["aside", "count", "show"]
