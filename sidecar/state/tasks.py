"""The user's scheduled tasks, and their runs."""

from typing import Any, Literal

import msgspec

from sidecar.record import Record
from sidecar.state.database import Database, where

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


class TaskStore:
    """The store of the scheduler's tasks, and of the newest runs of each."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str | None = None) -> list[Task]:
        """Return the task with this name, or else all tasks, by name."""
        clauses, values = where({}, {"name =": name})
        query = f"SELECT name, schedule, workspace, method, params, next_run FROM tasks WHERE {clauses} ORDER BY name"
        return [
            Task(
                name=name,
                schedule=schedule,
                workspace=workspace,
                method=method,
                params=msgspec.json.decode(params),
                next_run=next_run,
            )
            for name, schedule, workspace, method, params, next_run in self._database.rows(query, values, timeout=2)
        ]

    def add(self, task: Task) -> bool:
        """Store a task. Return False if its name is taken."""
        query = "INSERT OR IGNORE INTO tasks (name, schedule, workspace, method, params, next_run) VALUES (?,?,?,?,?,?)"
        params = msgspec.json.encode(task.params).decode()
        with self._database.write() as db:
            row = task.name, task.schedule, task.workspace, task.method, params, task.next_run
            return db.execute(query, row).rowcount == 1

    def remove(self, name: str) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM tasks WHERE name = ?", (name,))

    def start_run(self, task: Task, now: str, next_run: str | None) -> int | None:
        """Record that a run has started, and return its number.

        With `next_run`, only the first caller to move the task on to that time gets a number. The others get None.
        """
        with self._database.write() as db:
            if next_run:
                advance = "UPDATE tasks SET next_run = ? WHERE name = ? AND next_run = ?"
                is_first = db.execute(advance, (next_run, task.name, task.next_run)).rowcount > 0
                if not is_first:
                    return None
            old = "SELECT seq FROM task_runs WHERE name = ? ORDER BY seq DESC LIMIT -1 OFFSET ?"
            db.execute(f"DELETE FROM task_runs WHERE seq IN ({old})", (task.name, _RUNS_KEPT - 1))
            query = "INSERT INTO task_runs (name, started_at, outcome, summary) VALUES (?, ?, 'started', '')"
            return db.execute(query, (task.name, now)).lastrowid

    def finish_run(self, number: int, run: TaskRun) -> None:
        with self._database.write() as db:
            query = "UPDATE task_runs SET outcome = ?, summary = ?, finished_at = ? WHERE seq = ?"
            db.execute(query, (run.outcome, run.summary, run.finished_at, number))

    def runs(self, name: str | None, limit: int) -> list[TaskRun]:
        """Return the runs of one task, or else of all, newest first."""
        clauses, values = where({}, {"name =": name})
        query = (
            f"SELECT {', '.join(TaskRun.__struct_fields__)} FROM task_runs WHERE {clauses} ORDER BY seq DESC LIMIT ?"
        )
        return [TaskRun(*row) for row in self._database.rows(query, [*values, limit])]
