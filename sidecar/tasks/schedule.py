"""Cron expressions, in the machine's local time."""

from datetime import datetime

from sidecar.errors import InvalidParams

_ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def next_after(schedule: str, moment: float) -> float:
    from cronsim import CronSim, CronSimError

    expression = _ALIASES.get(schedule.strip(), schedule)
    try:
        if len(expression.split()) != 5:
            raise CronSimError("It needs five fields")
        start = datetime.fromtimestamp(moment)
        # When the clocks go back, a wall time can come round again with an earlier timestamp.
        return next(at for each in CronSim(expression, start) if (at := each.timestamp()) > moment)
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "It never comes"
        raise InvalidParams(f'{schedule!r} is not a schedule: {cause}. "15 3 * * *" is 03:15 each night.') from None
