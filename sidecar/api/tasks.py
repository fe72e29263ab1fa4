"""Methods for scheduled tasks. A task is a method and its params, never a shell line."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from sidecar.api.params import NoParams, PageSize, doc
from sidecar.api.service import Service
from sidecar.api.table import METHODS, call_by_name
from sidecar.caller import Caller
from sidecar.config import load
from sidecar.errors import Cancelled, InvalidParams, Refusal
from sidecar.record import Record
from sidecar.state.tasks import Task, TaskRun
from sidecar.tasks.scheduler import Scheduler, TaskOutcome

Schedulable = Literal["improve/run", "proposal/drain", "index/sync", "session/learn"]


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
    stored = msgspec.to_builtins(given)
    return _scheduler(service).add(params.name, params.schedule, str(service.config.root), params.method, stored)


class Tasks(Record):
    tasks: list[Task]


def list_tasks(service: Service, params: NoParams, caller: Caller) -> Tasks:
    """List your tasks, in all workspaces."""
    return Tasks(service.state.tasks.find())


class TaskRunParams(Record):
    name: Annotated[str | None, doc("Run this task now.")] = None
    due: Annotated[bool, doc("Run each task that is due, once, however many runs it missed.")] = False


class TaskRuns(Record):
    runs: list[TaskRun]


def run(service: Service, params: TaskRunParams, caller: Caller) -> TaskRuns:
    """Run one task, or those that are due. Of several callers, only one runs a due task."""
    if not (params.name or params.due):
        raise InvalidParams("Name a task, or give `due`.")
    scheduler = _scheduler(service)
    tasks = [scheduler.named(params.name)] if params.name else service.state.tasks.find()
    runs = []
    for task in tasks:
        caller.checkpoint()
        if done := scheduler.run(task, lambda task: _perform(service, task, caller), only_if_due=params.due):
            runs.append(done)
    return TaskRuns(runs)


class HistoryParams(Record):
    name: Annotated[str | None, doc("Only this task's runs.")] = None
    limit: PageSize = 20


def list_runs(service: Service, params: HistoryParams, caller: Caller) -> TaskRuns:
    """List past runs, newest first."""
    return TaskRuns(service.state.tasks.runs(params.name, params.limit))


class RemoveParams(Record):
    name: str


def remove(service: Service, params: RemoveParams, caller: Caller) -> Task:
    """Remove a task. Its past runs stay."""
    task = _scheduler(service).named(params.name)
    service.state.tasks.remove(task.name)
    return task


def _perform(service: Service, task: Task, caller: Caller) -> TaskOutcome:
    """Run a task's method with its own workspace's settings and trust, as they stand now."""
    if not os.path.isdir(task.workspace):
        return "failed", f"Its workspace {task.workspace} is gone."
    own = Service(load.load(Path(task.workspace), service.config.environ), service.now)
    try:
        if own.config.workspace and not own.config.trusted:
            return "failed", f"{own.config.workspace.file} is not trusted."
        result = call_by_name(own, task.method, task.params, caller)
        # Nobody watches a scheduled run, and these hold the notice of where prompts go.
        warnings = result["warnings"] if task.method == "session/learn" else []
        return "succeeded", "; ".join([_summary(result), *warnings])
    except (Refusal, ValueError, KeyError, Cancelled) as error:
        return "failed", str(error) or "It was cancelled."
    finally:
        own.state.close()


def _summary(result: dict[str, Any]) -> str:
    """Return a method's result on one line, with each list replaced by its length."""
    return ", ".join(f"{key} {len(value) if isinstance(value, list) else value}" for key, value in result.items())


def _scheduler(service: Service) -> Scheduler:
    return Scheduler(service.state.tasks, service.now)
