"""The hooks around a tool call. None of them reads a store or writes to the disk."""

import msgspec

from sidecar import text
from sidecar.hooks.hook import Answer, Context, Event, Hook, Tool, no_stores
from sidecar.notes import secrets

_SECONDS_TO_ANSWER = 25
_UNNAMED = Tool("a tool")


def _observe(event: Event, context: Context) -> Answer:
    """Every observation becomes the baseline, and only a tool that can change things gets one back."""
    observation = event.observation
    if observation and event.session_id:
        observation = context.baselines.advance(event.session_id, observation)
    return Answer(observation=observation if (event.tool or _UNNAMED).category in ("mutating", "batch") else None)


def _cli_confirm(event: Event, context: Context) -> Answer:
    return Answer(decision="allow" if (event.tool or _UNNAMED).category in ("readonly", "discovery") else "ask")


def _server_confirm(event: Event, context: Context) -> Answer:
    tool = event.tool or _UNNAMED
    given = "" if tool.input is None else secrets.redact(msgspec.json.encode(tool.input).decode()[:4_000])
    shown = given if len(given) <= 1_000 else f"{given[:1_000]}… (cut short)"
    question = text.visible(f"Allow {' '.join(tool.name.split())[:100]} ({tool.category})? {shown}".strip())
    return Answer(decision="allow" if context.caller.confirm(question, _SECONDS_TO_ANSWER) else "deny")


def _auto_confirm(event: Event, context: Context) -> Answer:
    return Answer(decision="allow")


OBSERVE = Hook("observe", ("tool.post",), _observe, no_stores, default=True)
CLI_CONFIRM = Hook("cli_confirm", ("tool.pre",), _cli_confirm, no_stores, confirms=True, default=True)
SERVER_CONFIRM = Hook(
    "server_confirm", ("tool.pre",), _server_confirm, no_stores, confirms=True, extra_seconds=_SECONDS_TO_ANSWER
)
AUTO_CONFIRM = Hook("auto_confirm", ("tool.pre",), _auto_confirm, no_stores, confirms=True)
