"""The agent's last words, from the end of the running session's transcript. Nothing read here is stored."""

import mmap
import os
from contextlib import suppress

import msgspec

from sidecar.sessions.formats import words_of

_TAIL_BYTES = 256 * 1024
"""A reply is the last thing before a prompt, so the rest of a long file need not be read."""


def last_reply(path: str | None) -> str:
    """Empty where there is none to be had: the reply is a help, and a prompt is served without it."""
    with suppress(OSError, ValueError):
        if path and os.path.isfile(path):
            with open(path, "rb") as stream:
                stream.seek(max(os.path.getsize(path) - _TAIL_BYTES, 0))
                return next(filter(None, map(_said, reversed(stream.read(_TAIL_BYTES).splitlines()))), "")
    return ""


def last_summary(path: str | None) -> str | None:
    """The start of the newest summary that Gemini CLI made of its conversation."""
    with suppress(OSError, ValueError):
        if path and os.path.isfile(path):
            with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as whole:
                at = whole.rfind(b"<state_snapshot>")
                return (
                    whole[at : at + 2_000].partition(b"</state_snapshot>")[0].decode(errors="replace")
                    if at >= 0
                    else None
                )
    return None


def _said(line: bytes) -> str:
    """What the agent said to the person in this line, in the format of Claude Code, Codex or Gemini CLI."""
    try:
        entry = msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return ""
    match entry:
        case {"isSidechain": True}:
            return ""
        case (
            {"type": "assistant", "message": {"content": content}}
            | {"type": "response_item", "payload": {"role": "assistant", "content": content}}
            | {"type": "event_msg", "payload": {"type": "agent_message", "message": content}}
            | {"type": "event_msg", "payload": {"item": {"type": "AgentMessage", "content": content}}}
            | {"type": "gemini", "content": content}
        ):
            return words_of(content).strip()
    return ""
