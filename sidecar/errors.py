"""The ways a call can end without a result. Each door translates them for its protocol."""

from typing import Literal

Kind = Literal[
    "not_found",
    "invalid_ref",
    "ambiguous",
    "read_only",
    "wrong_bundle",
    "wrong_status",
    "target_changed",
    "conflict",
    "duplicate",
    "secret",
    "too_large",
    "refused",
    "locked",
    "engine_unavailable",
]


class Refusal(Exception):
    """The call was understood and not carried out. The message says what happened, the hint what to do."""

    def __init__(self, kind: Kind, message: str, hint: str | None = None, **details: object) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.hint = hint
        self.details = details

    @property
    def data(self) -> dict[str, object]:
        """The refusal as the `data` of an error on the wire."""
        data: dict[str, object] = {"kind": self.kind}
        if self.hint:
            data["hint"] = self.hint
        return data | self.details


class InvalidParams(ValueError):
    """A parameter has the right type and an impossible value."""


class Cancelled(Exception):
    """The caller no longer wants the result, and the work stopped at a safe point."""
