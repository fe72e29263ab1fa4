"""Tasks and their runs."""

import json

from sidecar.api import tasks
from sidecar.cli.views.layout import failure, show, table
from sidecar.state.tasks import Task


@show.register
def _task(result: Task) -> None:
    _tasks(tasks.Tasks([result]))


@show.register
def _tasks(result: tasks.Tasks) -> None:
    table(
        [
            [t.name, t.schedule, f"next {t.next_run}", f"{t.method} {json.dumps(t.params)}", t.workspace]
            for t in result.tasks
        ]
    )


@show.register
def _runs(result: tasks.TaskRuns) -> None:
    table([[run.started_at, run.name, run.outcome, run.summary] for run in result.runs])


@failure.register
def _has_failed(result: tasks.TaskRuns, method: str) -> str | None:
    failed = [run for run in result.runs if run.outcome == "failed" and method == "task/run"]
    return f"The task {failed[0].name} failed: {failed[0].summary}" if failed else None
