"""Stores tasks, works out when they fall due in the machine's local time, and runs each due one once."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from sidecar import clock
from sidecar.errors import InvalidParams, Refusal
from sidecar.state.tasks import Task, TaskRun, TaskStore

TaskOutcome = tuple[Literal["succeeded", "failed"], str]
"""How a run ended, and its summary."""
_ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


class Scheduler:
    """The `task/` methods call it. It knows when a task is due, and leaves doing the work to its caller."""

    def __init__(self, store: TaskStore, now: clock.Clock) -> None:
        self._store, self._now = store, now

    def add(self, name: str, schedule: str, workspace: str, method: str, params: dict[str, Any]) -> Task:
        task = Task(name, schedule, workspace, method, params, self._next_run(schedule))
        if not self._store.add(task):
            raise Refusal("conflict", f"There is already a task {name}.", f"First run: sidecar task remove {name}")
        return task

    def named(self, name: str) -> Task:
        for task in self._store.find(name):
            return task
        raise Refusal("not_found", f"There is no task {name}.", "See them with: sidecar task list")

    def run(self, task: Task, perform: Callable[[Task], TaskOutcome], *, only_if_due: bool) -> TaskRun | None:
        """None if the task is not due, or if another caller has taken this run."""
        started = clock.timestamp(self._now())
        # A time later than the schedule allows was set while the clock was ahead. The day's grace is for time zones.
        latest = clock.timestamp(next_after(task.schedule, self._now() + clock.DAY))
        if only_if_due and started < task.next_run <= latest:
            return None
        number = self._store.start_run(task, started, self._next_run(task.schedule) if only_if_due else None)
        if number is None:
            return None
        run = TaskRun(task.name, started, *perform(task), clock.timestamp(self._now()))
        self._store.finish_run(number, run)
        return run

    def _next_run(self, schedule: str) -> str:
        return clock.timestamp(next_after(schedule, self._now()))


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
