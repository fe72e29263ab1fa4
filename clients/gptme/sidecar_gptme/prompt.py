"""Tells what the person typed from what gptme says to itself in the user's role."""

from collections.abc import Sequence

from gptme.message import Message

_NUDGE_OPENINGS = ("<system>", "Completion verification failed")


def latest_prompt(messages: Sequence[Message]) -> str | None:
    """The prompt of the turn that is starting, or None if gptme started the turn itself.

    A non-interactive run ends after two nudges in a row. A system message between them restarts that count.
    """
    latest = next((message for message in reversed(messages) if message.role == "user"), None)
    if latest is None or latest.content.startswith(_NUDGE_OPENINGS):
        return None
    return None if "compaction_checkpoint_view" in (latest.metadata or {}) else latest.content


def latest_reply(messages: Sequence[Message]) -> str:
    """The end of what the agent last said."""
    return next((message.content[-2_000:] for message in reversed(messages) if message.role == "assistant"), "")
