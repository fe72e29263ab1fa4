"""Tells what the person typed from what gptme says to itself in the user's role."""

from collections.abc import Sequence

from gptme.message import Message

_NUDGE_OPENINGS = ("<system>", "Completion verification failed")
_MOST_REPLY_CHARS = 2_000


def latest_prompt(messages: Sequence[Message]) -> str | None:
    """Return the prompt of the turn that is starting, or None if gptme started the turn itself.

    A non-interactive run ends after two nudges in a row. A system message between them restarts that count.
    """
    latest = next((message for message in reversed(messages) if message.role == "user"), None)
    if latest is None or latest.content.startswith(_NUDGE_OPENINGS):
        return None
    is_compaction = "compaction_checkpoint_view" in (latest.metadata or {})
    return None if is_compaction else latest.content


def latest_reply(messages: Sequence[Message]) -> str:
    """Return the end of what the agent last said, or an empty string."""
    for message in reversed(messages):
        if message.role == "assistant":
            return message.content[-_MOST_REPLY_CHARS:]
    return ""
