"""The hook that runs before each turn."""

import logging
import math
import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from gptme.hooks import StopPropagation
from gptme.logmanager import LogManager
from gptme.message import Message

from sidecar_client import SidecarError
from sidecar_client.shapes import Block
from sidecar_gptme.prompt import latest_prompt, latest_reply
from sidecar_gptme.servers import client_for

logger = logging.getLogger(__name__)

_TIMEOUT = 10  # seconds: the server's start, and the 5 that it allows a hook

_started: set[str] = set()
_warned: set[str] = set()


def deliver(manager: LogManager) -> Generator[Message | StopPropagation, None, None]:
    """Yield the notes for the turn that is starting, as hidden system messages. A failure is only a warning."""
    prompt = latest_prompt(manager.log.messages)
    if prompt is None:
        return
    # Compaction makes a new view without the notes given so far, so each view is a session of its own.
    session = f"gptme:{manager.logdir}:{manager.current_view or ''}"
    try:
        for block in _blocks(manager.workspace, session, prompt, latest_reply(manager.log.messages)):
            yield Message("system", block["text"], hide=True)
    except (SidecarError, OSError, ValueError) as error:
        _warn_once(f"going on without notes. {error}")


def _blocks(workspace: Path, session: str, prompt: str, reply: str) -> Iterator[Block]:
    """Yield the pinned notes at a session's first turn, and then the notes for the prompt.

    The pinned ones come out before the last call, which may fail, because the server already counts them as delivered.
    """
    client = client_for(workspace)
    deadline = time.monotonic() + _timeout()
    leads = client.hook_list(timeout=deadline - time.monotonic()).get("leads")  # an older server has none
    if session not in _started:
        pinned = client.hook_run(
            event="session.start", session_id=session, leads=leads, timeout=deadline - time.monotonic()
        )
        _started.add(session)
        _warn_once(*pinned["warnings"])
        yield from pinned["blocks"]
    matched = client.context_inject(
        prompt=prompt, reply=reply, session_id=session, leads=leads, timeout=deadline - time.monotonic()
    )
    _warn_once(*matched["warnings"])
    yield from matched["blocks"]


def _timeout() -> float:
    """Return how many seconds a turn may wait for its notes."""
    given = os.environ.get("GPTME_SIDECAR_TIMEOUT") or _TIMEOUT
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if seconds > 0:
        return seconds
    _warn_once(f"GPTME_SIDECAR_TIMEOUT is {given!r}, not a positive number of seconds. Using {_TIMEOUT}.")
    return _TIMEOUT


def _warn_once(*warnings: str) -> None:
    for warning in warnings:
        if warning not in _warned:
            _warned.add(warning)
            logger.warning("Knowledge Sidecar: %s", warning)
