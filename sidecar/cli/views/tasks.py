"""Views of scheduled tasks and of their runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sidecar.cli.terminal import table
from sidecar.cli.views.registry import failure_check, view

if TYPE_CHECKING:
    from sidecar.api import tasks
    from sidecar.state.tasks import Task


@view
def _task(result: Task) -> None:
    table([_row(result)])


@view
def _tasks(result: tasks.Tasks) -> None:
    table([_row(task) for task in result.tasks])


def _row(task: Task) -> list[str]:
    import json

    call = f"{task.method} {json.dumps(task.params)}"
    return [task.name, task.schedule, f"next {task.next_run}", call, task.workspace]


@view
def _runs(result: tasks.TaskRuns) -> None:
    table([[run.started_at, run.name, run.outcome, run.summary] for run in result.runs])


@failure_check
def _run_failure(result: tasks.TaskRuns, method: str) -> str | None:
    if method != "task/run":  # a list of past runs is no failure, whatever it holds
        return None
    for run in result.runs:
        if run.outcome == "failed":
            return f"The task {run.name} failed: {run.summary}"
    return None
