"""The order of decisions about a tool call, by which several become one."""

from collections.abc import Iterable

from sidecar.hooks.hook import Decision

BY_STRICTNESS: tuple[Decision | None, ...] = (None, "allow", "ask", "deny")
"""All that a hook may decide, the mildest first. None leaves the decision to others."""


def strictness(decision: Decision | None) -> int:
    """Return a number that is higher for a stricter decision."""
    return BY_STRICTNESS.index(decision)


def strictest(decisions: Iterable[Decision | None]) -> Decision | None:
    """Return the strictest of the decisions, or None if nothing was decided."""
    return max(decisions, key=strictness, default=None)
