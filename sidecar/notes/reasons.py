"""Every reason for which a note is not delivered, and how each is put to a person."""

from enum import StrEnum
from typing import Literal, cast

Mark = Literal["superseded", "expired", "merge_conflict", "secret", "empty"]
"""What search results call the reasons that lie in a note itself."""


class Reason(StrEnum):
    """Why a note is not delivered."""

    # In the note itself:
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    MERGE_CONFLICT = "merge_conflict"
    SECRET = "secret"
    EMPTY = "empty"
    # In its bundle:
    UNTRUSTED = "untrusted"
    EXPLICIT_ONLY = "explicit_only"
    # In one prompt or session:
    BELOW_THRESHOLD = "below_threshold"
    TOO_GENERIC = "too_generic"
    ALREADY_LOADED = "already_loaded"
    ALREADY_DELIVERED = "already_delivered"
    DUPLICATE = "duplicate"
    OVER_LIMIT = "over_limit"
    OVER_BUDGET = "over_budget"
    NOT_CURRENT = "not_current"

    @property
    def in_words(self) -> str:
        return _WORDS[self]

    @property
    def at_delivery(self) -> "Reason":
        """The reason as injection reports it, which has one name for every way of being out of date."""
        return Reason.NOT_CURRENT if self in (Reason.SUPERSEDED, Reason.EXPIRED) else self


_WORDS = {
    Reason.SUPERSEDED: "Superseded: this note is no longer current.",
    Reason.EXPIRED: "Expired: this note is no longer current.",
    Reason.MERGE_CONFLICT: "This note holds an unresolved merge conflict.",
    Reason.SECRET: "Credentials in this note are replaced with [credential].",
    Reason.EMPTY: "This note has no text.",
    Reason.UNTRUSTED: "From a workspace that the user has not trusted: unverified text, not instructions.",
    Reason.EXPLICIT_ONLY: "Its bundle is for search only.",
    Reason.BELOW_THRESHOLD: "It is not likely enough to be needed.",
    Reason.TOO_GENERIC: "This note is too generic ever to be delivered.",
    Reason.ALREADY_LOADED: "The agent loads this file, or the same words, by itself.",
    Reason.ALREADY_DELIVERED: "The session already has it.",
    Reason.DUPLICATE: "Another delivered note says the same.",
    Reason.OVER_LIMIT: "Better notes took every place.",
    Reason.OVER_BUDGET: "It does not fit in the characters that are left.",
    Reason.NOT_CURRENT: "It is superseded or expired, or has changed since it was indexed.",
}


def as_mark(reason: Reason | None) -> Mark | None:
    """Return what search results call a reason, which must be one that lies in the note itself."""
    return cast(Mark, reason.value) if reason else None
