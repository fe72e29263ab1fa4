"""Times and durations as they are written on the wire."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from sidecar.errors import InvalidParams

Clock = Callable[[], float]
"""A function that returns the seconds since the epoch."""

DAY = 86_400
_LATEST_TIME = 253_402_300_799  # the end of the year 9999
_SECONDS_IN_UNIT = {"s": 1, "m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY}


def timestamp(seconds: float) -> str:
    """Return a time as RFC 3339 in UTC. The width is fixed, so timestamps sort as text."""
    moment = datetime.fromtimestamp(min(max(seconds, 0), _LATEST_TIME), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str) -> float | None:
    """Return the time of an ISO 8601 date or time, or None if it is neither. Without an offset it is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `30d`."""
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return float(match[1]) * _SECONDS_IN_UNIT[match[2]]
    raise InvalidParams(f"{text!r} is not a duration. Write a number and one of s, m, h, d, w, such as 30d.")


def parse_since(text: str, now: float) -> float:
    """Return the time that `text` names, either outright or as a duration that reaches back from `now`."""
    moment = parse_time(text)
    if moment is not None:
        return moment
    try:
        return now - parse_duration(text)
    except InvalidParams:
        raise InvalidParams(f"{text!r} is neither a time such as 2030-12-31 nor a duration such as 7d.") from None
