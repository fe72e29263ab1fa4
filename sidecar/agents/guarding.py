"""Decides on a tool call from the action lists, with no index and no database.

Every tool call comes through here, so the core is imported only where a list is missing or out of date.
"""

import json
import os
import sys
import time

from sidecar.actions import action_list
from sidecar.actions.action_list import ActionList, ListedGuard
from sidecar.actions.matching import Action
from sidecar.agents import known

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sidecar.actions.publishing import Draft

    Json = dict[str, Any]

_MOST_CHARS = 6_000
"""The budget of a tool call's notes, as in the pipeline."""
_MOST_PATHS = 50
"""How many of a call's paths are followed to their projects."""
_MOST_PATH_CHARS = 1_000
_BETWEEN_PATHS = str.maketrans(dict.fromkeys("\"'<>|&;()=", " "))
_RECORD = "from sidecar.agents.guard_receipts import main; main()"
"""A script, since `-m` takes longer to start."""
_LONGEST_WAIT = 7.0
"""Seconds to wait for another hook that is making the same list."""


class Check:
    """What the action lists say of one tool call."""

    def __init__(self, *, needs_pipeline: bool, is_indexed: bool) -> None:
        self.needs_pipeline = needs_pipeline
        """Whether a note or a plugin may have something to say. It does not count where there is `output`."""
        self.is_indexed = is_indexed
        """Whether the index is known to be current."""
        self.output = ""
        """The hook's whole answer, if a guard stops the call."""
        self.afterwards: Callable[[], None] | None = None


class _Match:
    """What one list says of a call."""

    def __init__(self, listed: ActionList, event: "Json", root: str, by_commands: bool) -> None:
        self.listed = listed
        self.is_named = False
        self.guards: list[ListedGuard] = []
        cwd = os.path.realpath(event["cwd"])
        action = Action(
            command=event["command"],
            files=event["files"],
            writes=event["writes"],
            cwd=cwd,
            root=root or listed.root or cwd,
            folder=event.get("folder", ""),
        )
        for commands, paths, encoded_guard in listed.triggers:
            match = action.match(commands if by_commands else (), paths)
            if not match:
                continue
            self.is_named = True
            _, is_guarded = match
            if is_guarded and encoded_guard:
                guard = ListedGuard.decode(encoded_guard)
                if guard.expires is None or time.time() < guard.expires:
                    self.guards.append(guard)


def check(event: "Json", ask_for_time: "Callable[[], None]") -> Check:
    """Return what the lists say of a call: that of its own workspace, and those of the files that it writes.

    `ask_for_time` is called before a list is made or waited for.
    """
    cwd = event["cwd"]
    is_before = event["kind"] == "before"
    match = _match(event, cwd, ask_for_time) if is_before else _match_if_listed(event, cwd)
    if not match:
        return Check(needs_pipeline=True, is_indexed=False)
    has_plugin = is_before and match.listed.has_plugin
    result = Check(needs_pipeline=match.is_named or has_plugin, is_indexed=bool(match.listed.version))
    if not is_before:
        return result

    guards = _guards_elsewhere(event, ask_for_time)
    if has_plugin:  # it sees the call in the pipeline, where the workspace's own guards then hold too
        guards = [guard for guard in guards if guard.decision == "deny"]
    else:
        guards += match.guards
    if guards:
        guards.sort(key=lambda guard: (guard.decision != "deny", guard.receipt["ref"]))
        result.output, shown = _reply(event, guards)
        result.afterwards = lambda: _record_detached(event, shown)
    return result


def _guards_elsewhere(event: "Json", ask_for_time: "Callable[[], None]") -> list[ListedGuard]:
    """Return the guards on the call's files in other projects. In a worktree, those of the call's own hold too."""
    own_project = action_list.project_of(event["cwd"])
    matches = []
    for project in _projects_written(event):
        if project == own_project:
            continue
        matches.append(_match(event, project, ask_for_time, is_elsewhere=True))
        if _is_worktree_of(project, own_project):
            matches.append(_match(event, event["cwd"], ask_for_time, root=project, is_elsewhere=True))
    return [guard for match in matches if match for guard in match.guards]


def _projects_written(event: "Json") -> list[str]:
    """Return the projects in which the call may write a file. Any word of a shell line may be a path."""
    if not event["writes"]:
        return []
    words = event["command"].translate(_BETWEEN_PATHS).split()
    in_line = [word for word in words if "/" in word or os.sep in word or word == ".."]
    paths = [path for path in (*event["files"], *in_line) if len(path) <= _MOST_PATH_CHARS and "\0" not in path]
    folder = os.path.join(event["cwd"], event.get("folder", "").replace("\0", ""))
    projects = [action_list.project_of(folder)] if event.get("folder") else []
    for path in list(dict.fromkeys(paths))[:_MOST_PATHS]:
        projects.append(action_list.project_of(os.path.join(folder, os.path.expanduser(path))))
    return [project for project in dict.fromkeys(projects) if project]


def _is_worktree_of(project: str, main_checkout: str) -> bool:
    try:
        with open(f"{project}/.git", "rb") as stream:
            pointer = os.fsdecode(stream.read(_MOST_PATH_CHARS)).removeprefix("gitdir:").strip()
        own_directory = os.path.realpath(os.path.join(project, pointer))
    except (OSError, ValueError):
        return False
    return os.path.dirname(own_directory) == os.path.join(main_checkout, ".git", "worktrees")


def _match_if_listed(event: "Json", folder: str, root: str = "", is_elsewhere: bool = False) -> _Match | None:
    """Return what the saved list of `folder` says, or None if it is missing or out of date."""
    listed = action_list.read(action_list.path_for(folder, os.environ))
    if not listed:
        return None
    match = _Match(listed, event, root, by_commands=not is_elsewhere)
    return match if all(guard.is_current() for guard in match.guards) else None


def _match(
    event: "Json", folder: str, ask_for_time: "Callable[[], None]", root: str = "", is_elsewhere: bool = False
) -> _Match | None:
    """Return what the notes of `folder` say, or None if its settings cannot be used.

    A list that had to be made is saved if a guard holds. That of another project always is, since no prompt will.
    """
    if match := _match_if_listed(event, folder, root, is_elsewhere):
        return match
    turn = _take_turn(action_list.project_of(folder) or folder, ask_for_time)
    try:
        if match := _match_if_listed(event, folder, root, is_elsewhere):
            return match
        draft = _draft(folder, ask_for_time)
        if not draft:
            return None
        match = _Match(draft.listed, event, root, by_commands=not is_elsewhere)
        if match.guards or is_elsewhere:
            draft.save()
        return match
    finally:
        if turn is not None:
            os.close(turn)


def _take_turn(folder: str, ask_for_time: "Callable[[], None]") -> int | None:
    """Return a descriptor that holds the turn to make a folder's list, or None after waiting for whoever had it.

    Of many hooks at once, only one then loads the core. The lock is on the folder itself, so no file is written.
    """
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        return None
    mode = fcntl.LOCK_EX
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            ask_for_time()
            mode = fcntl.LOCK_SH  # which all who wait get at once
            time.sleep(0.03)
            continue
        except OSError:  # this file system has no locks
            break
        if mode == fcntl.LOCK_EX:
            return descriptor
        break
    os.close(descriptor)
    return None


def _draft(folder: str, ask_for_time: "Callable[[], None]") -> "Draft | None":
    from pathlib import Path

    from sidecar.config import load

    config = load.load(Path(folder), os.environ)
    ask_for_time()
    from sidecar.api.service import Service

    return Service(config).draft_actions()


def _reply(event: "Json", guards: list[ListedGuard]) -> tuple[str, list[ListedGuard]]:
    """Return what the hook prints, and the guards whose notes found room in it. The first guard decides."""
    agent = known.by_dialect(event["agent"])
    form = 1 if agent.escapes_angle_brackets else 0
    context = guards[0].opening[form]
    shown = []
    shown_keys: set[str] = set()
    for guard in guards:
        longer = context + guard.element[form]
        fits = len(longer) <= _MOST_CHARS and len(longer.encode(errors="replace")) <= agent.most_context_bytes
        if fits and shown_keys.isdisjoint(guard.keys):
            context = longer
            shown.append(guard)
            shown_keys.update(guard.keys)
    reply = agent.reply(event["name"], context if shown else "", guards[0].decision, "A note", None)
    return json.dumps(reply), shown


def _record_detached(event: "Json", guards: list[ListedGuard]) -> None:
    """Start a process that writes the receipt, for which the agent does not wait."""
    stopped = {
        "cwd": event["cwd"],
        "session": event["session"],
        "at": time.time(),
        "keys": [key for guard in guards for key in guard.keys],
        "rows": [guard.receipt for guard in guards],
    }
    lists_folder = os.path.dirname(action_list.path_for(event["cwd"], os.environ))
    # Without -P, Python would import from the repository.
    command = [sys.executable, "-P", "-c", _RECORD, lists_folder, json.dumps(stopped)]
    if sys.platform == "win32":
        import subprocess

        nowhere = subprocess.DEVNULL
        subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, creationflags=subprocess.DETACHED_PROCESS
        )
    else:  # importing `subprocess` would take about as long as the decision
        streams = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        os.posix_spawn(sys.executable, command, os.environ, file_actions=streams, setpgroup=0)
