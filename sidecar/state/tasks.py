"""The user's scheduled tasks, and their runs."""

from typing import Any, Literal

import msgspec

from sidecar.record import Record
from sidecar.state.database import Connection, where

_RUNS_KEPT = 200


class Task(Record):
    name: str
    schedule: str
    workspace: str
    method: str
    params: dict[str, Any]
    next_run: str


class TaskRun(Record):
    name: str
    started_at: str
    outcome: Literal["started", "succeeded", "failed"]
    """One that stays `started` was killed."""
    summary: str = ""
    finished_at: str | None = None


def find(db: Connection, name: str | None = None) -> list[Task]:
    clauses, values = where({}, {"name =": name})
    query = f"SELECT name, schedule, workspace, method, params, next_run FROM tasks WHERE {clauses} ORDER BY name"
    return [
        Task(name, schedule, workspace, method, msgspec.json.decode(params), next_run)
        for name, schedule, workspace, method, params, next_run in db.execute(query, values)
    ]


def add(db: Connection, task: Task) -> None:
    db.execute(
        "INSERT INTO tasks (name, schedule, workspace, method, params, next_run) VALUES (?, ?, ?, ?, ?, ?)",
        (
            task.name,
            task.schedule,
            task.workspace,
            task.method,
            msgspec.json.encode(task.params).decode(),
            task.next_run,
        ),
    )


def remove(db: Connection, name: str) -> None:
    db.execute("DELETE FROM tasks WHERE name = ?", (name,))


def advance(db: Connection, task: Task, next_run: str) -> bool:
    """True for the one caller that moves the task on from where it read it."""
    query = "UPDATE tasks SET next_run = ? WHERE name = ? AND next_run = ?"
    return db.execute(query, (next_run, task.name, task.next_run)).rowcount == 1


def start_run(db: Connection, name: str, now: str) -> int:
    old = "SELECT seq FROM task_runs WHERE name = ? ORDER BY seq DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM task_runs WHERE seq IN ({old})", (name, _RUNS_KEPT - 1))
    query = "INSERT INTO task_runs (name, started_at, outcome, summary) VALUES (?, ?, 'started', '')"
    return db.execute(query, (name, now)).lastrowid or 0


def finish_run(db: Connection, seq: int, run: TaskRun) -> None:
    query = "UPDATE task_runs SET outcome = ?, summary = ?, finished_at = ? WHERE seq = ?"
    db.execute(query, (run.outcome, run.summary, run.finished_at, seq))


def runs(db: Connection, name: str | None, limit: int) -> list[TaskRun]:
    clauses, values = where({}, {"name =": name})
    columns = ", ".join(TaskRun.__struct_fields__)
    query = f"SELECT {columns} FROM task_runs WHERE {clauses} ORDER BY seq DESC LIMIT ?"
    return [TaskRun(*row) for row in db.execute(query, [*values, limit])]
