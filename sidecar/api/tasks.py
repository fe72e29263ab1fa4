"""Methods for scheduled tasks. A task is a method and its params, never a shell line."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from sidecar import clock
from sidecar.api.method import NoParams, PageSize, doc
from sidecar.api.service import Service
from sidecar.api.table import METHODS
from sidecar.caller import Caller
from sidecar.config import load
from sidecar.errors import Cancelled, InvalidParams, Refusal
from sidecar.record import Record
from sidecar.state import tasks
from sidecar.state.tasks import Task, TaskRun
from sidecar.tasks import schedule

Schedulable = Literal["improve/run", "proposal/drain", "index/sync"]


class AddParams(Record):
    name: Annotated[str, doc("Unique among your tasks.", pattern=r"^\w[\w.-]{0,99}$")]
    schedule: Annotated[str, doc("Five cron fields, in local time.")]
    method: Schedulable
    params: dict[str, Any] = msgspec.field(default_factory=dict)


def add(service: Service, params: AddParams, caller: Caller) -> Task:
    """Store a task for you, to run in this workspace."""
    try:
        given = msgspec.convert(params.params, METHODS[params.method].params)
    except msgspec.ValidationError as error:
        raise InvalidParams(f"The task's params do not fit {params.method}: {error}") from None
    if unknown := params.params.keys() - set(given.__struct_encode_fields__):
        raise InvalidParams(f"{params.method} has no param {min(unknown)}.")
    service.bundles.selected(params.params.get("bundle"))
    first = clock.timestamp(schedule.next_after(params.schedule, service.now()))
    task = Task(
        params.name, params.schedule, str(service.config.root), params.method, msgspec.to_builtins(given), first
    )
    with service.database.write() as db:
        if tasks.find(db, task.name):
            raise Refusal(
                "conflict", f"There is already a task {task.name}.", f"First run: sidecar task remove {task.name}"
            )
        tasks.add(db, task)
    return task


class Tasks(Record):
    tasks: list[Task]


def list_tasks(service: Service, params: NoParams, caller: Caller) -> Tasks:
    """List your tasks, in all workspaces."""
    with service.database.read() as db:
        return Tasks(tasks.find(db))


class TaskRunParams(Record):
    name: Annotated[str | None, doc("Run this task now.")] = None
    due: Annotated[bool, doc("Run each task that is due, once, however many runs it missed.")] = False


class TaskRuns(Record):
    runs: list[TaskRun]


def run(service: Service, params: TaskRunParams, caller: Caller) -> TaskRuns:
    """Run one task, or those that are due. Of several callers, only one runs a due task."""
    if not (params.name or params.due):
        raise InvalidParams("Name a task, or ask for those that are due.")
    runs = []
    for task in [_named(service, params.name)] if params.name else list_tasks(service, NoParams(), caller).tasks:
        caller.checkpoint()
        if params.due and task.next_run > service.timestamp():
            continue
        following, started = clock.timestamp(schedule.next_after(task.schedule, service.now())), service.timestamp()
        with service.database.write() as db:
            if params.due and not tasks.advance(db, task, following):
                continue
            seq = tasks.start_run(db, task.name, started)
        runs.append(TaskRun(task.name, started, *_perform(service, task, caller), service.timestamp()))
        with service.database.write() as db:
            tasks.finish_run(db, seq, runs[-1])
    return TaskRuns(runs)


class HistoryParams(Record):
    name: Annotated[str | None, doc("Only this task's runs.")] = None
    limit: PageSize = 20


def history(service: Service, params: HistoryParams, caller: Caller) -> TaskRuns:
    """List past runs, newest first."""
    with service.database.read() as db:
        return TaskRuns(tasks.runs(db, params.name, params.limit))


class RemoveParams(Record):
    name: str


def remove(service: Service, params: RemoveParams, caller: Caller) -> Task:
    """Remove a task. Its history stays."""
    task = _named(service, params.name)
    with service.database.write() as db:
        tasks.remove(db, task.name)
    return task


def _perform(service: Service, task: Task, caller: Caller) -> tuple[Literal["succeeded", "failed"], str]:
    """With its own workspace's settings and trust, as they stand now."""
    if not os.path.isdir(task.workspace):
        return "failed", f"Its workspace {task.workspace} is gone."
    own = Service(load.load(Path(task.workspace), service.config.environ), service.now)
    try:
        if workspace := own.config.untrusted_workspace:  # the write target would fall to another bundle
            return "failed", f"{workspace.file} is not trusted."
        result = own.call_plainly(task.method, task.params, caller)
        return "succeeded", ", ".join(f"{key} {len(v) if isinstance(v, list) else v}" for key, v in result.items())
    except (Refusal, ValueError, KeyError, Cancelled) as error:
        return "failed", str(error) or "It was cancelled."
    finally:
        own.database.close()


def _named(service: Service, name: str) -> Task:
    with service.database.read() as db:
        for task in tasks.find(db, name):
            return task
    raise Refusal("not_found", f"There is no task {name}.", "See them with: sidecar task list")
