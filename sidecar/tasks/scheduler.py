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
    """The stored tasks and when each is due. Doing the work is left to its callers, the `task/` methods."""

    def __init__(self, store: TaskStore, now: clock.Clock) -> None:
        self._store = store
        self._now = now

    def add(self, name: str, schedule: str, workspace: str, method: str, params: dict[str, Any]) -> Task:
        task = Task(
            name=name,
            schedule=schedule,
            workspace=workspace,
            method=method,
            params=params,
            next_run=self._next_run(schedule),
        )
        if not self._store.add(task):
            raise Refusal("conflict", f"There is already a task {name}.", f"First run: sidecar task remove {name}")
        return task

    def named(self, name: str) -> Task:
        """Return the task with this name, or refuse."""
        for task in self._store.find(name):
            return task
        raise Refusal("not_found", f"There is no task {name}.", "See them with: sidecar task list")

    def run(self, task: Task, perform: Callable[[Task], TaskOutcome], *, only_if_due: bool) -> TaskRun | None:
        """Perform a task and return the recorded run, or None if it is not due or another caller has taken the run."""
        started = clock.timestamp(self._now())
        # A time later than the schedule allows was set while the clock was ahead. The day's grace is for time zones.
        latest = clock.timestamp(next_after(task.schedule, self._now() + clock.DAY))
        is_still_to_come = started < task.next_run <= latest
        if only_if_due and is_still_to_come:
            return None
        next_run = self._next_run(task.schedule) if only_if_due else None
        number = self._store.start_run(task, started, next_run)
        if number is None:
            return None
        outcome, summary = perform(task)
        run = TaskRun(
            name=task.name,
            started_at=started,
            outcome=outcome,
            summary=summary,
            finished_at=clock.timestamp(self._now()),
        )
        self._store.finish_run(number, run)
        return run

    def _next_run(self, schedule: str) -> str:
        return clock.timestamp(next_after(schedule, self._now()))


def next_after(schedule: str, moment: float) -> float:
    """Return the first time after `moment` that a cron schedule names."""
    from cronsim import CronSim, CronSimError

    expression = _ALIASES.get(schedule.strip(), schedule)
    try:
        if len(expression.split()) != 5:
            raise CronSimError("It needs five fields")
        start = datetime.fromtimestamp(moment)
        # When the clocks go back, a wall time can come round again with an earlier timestamp.
        times = (wall_time.timestamp() for wall_time in CronSim(expression, start))
        return next(time for time in times if time > moment)
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "It never comes"
        raise InvalidParams(f'{schedule!r} is not a schedule: {cause}. "15 3 * * *" is 03:15 each night.') from None
