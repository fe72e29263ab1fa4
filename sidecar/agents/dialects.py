"""How the agents' hook contracts differ: what each sends, and what it must be answered.

Every tool call comes through here, so this module imports next to nothing.
"""

import json

from sidecar.actions.tool_calls import action_of

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from typing import Any

AGENTS = ("claude", "codex", "gemini", "cursor", "copilot", "opencode")

_KINDS = {
    "start": "sessionstart",
    "subagent": "subagentstart",
    "prompt": "userpromptsubmit userpromptsubmitted beforeagent beforesubmitprompt",
    "before": "pretooluse beforetool beforeshellexecution",
    "after": "posttooluse aftertool",
    "forget": "precompress precompact postcompact sessionend",
}
_TAKES_CONTEXT = {
    "claude": "start subagent prompt before after",
    "codex": "start subagent prompt before after",
    "gemini": "start prompt after",
    "cursor": "start after",
    "copilot": "start subagent after",
    "opencode": "start prompt after",
}
"""At other events the agent would drop it, and a note would be recorded that never arrived."""
_CANNOT_ASK = (
    "wants the user asked before this call. This agent cannot ask from a hook, so the call is denied. "
    "Ask the user to run it."
)


def understood(agent: str, sent: "dict[str, Any]") -> "dict[str, Any]":
    """An agent's event in the one shape that the rest of the hook knows, which is `answer.AgentEvent`."""

    def first(*keys: str) -> "Any":
        return next((sent[key] for key in keys if sent.get(key)), None)

    if agent == "claude" and first("cursor_version", "conversation_id"):  # these two also run Claude Code's hooks
        agent = "cursor"
    elif agent == "claude" and first("timestamp", "sessionId"):
        agent = "copilot"
    name = first("hook_event_name", "hookEventName") or _guessed_name(sent)
    kind = next((kind for kind, names in _KINDS.items() if str(name).lower() in names.split()), "other")
    if agent == "gemini" and name == "PreCompress" and sent.get("trigger") == "auto":
        kind = "other"  # it comes before every request, whether or not anything is then compacted
    session, subagent = first("conversation_id", "session_id", "sessionId"), first("agent_id", "subagent_id")
    if kind == "subagent" and not subagent:
        session = None  # so that it does not use up its parent's notes
    drops_context = agent == "gemini" and sent.get("source") == "clear"
    event = {
        "agent": agent,
        "name": name,
        "kind": kind,
        "cwd": first("cwd") or next(iter(first("workspace_roots") or ()), "."),
        "session": f"{session}/{subagent}" if session and subagent else session,
        "prompt": sent.get("prompt", ""),
        "source": sent.get("source"),
        "transcript": first("transcript_path", "transcriptPath"),
        "takesContext": kind in _TAKES_CONTEXT[agent].split() and not drops_context,
    }
    if kind in ("before", "after"):
        is_bare = name == "beforeShellExecution"
        event |= action_of(
            "shell" if is_bare else str(first("tool_name", "toolName")),
            sent if is_bare else first("tool_input", "toolArgs"),
        )
    return event


def _guessed_name(sent: "dict[str, Any]") -> str:
    """Copilot CLI's own format names no event."""
    if "toolName" in sent:
        return "postToolUse" if "toolResult" in sent else "preToolUse"
    return "sessionStart" if "source" in sent else "subagentStart" if "agentName" in sent else ""


def output(agent: str, name: str, context: str, guard: str | None, guardian: str, message: str | None) -> str:
    """What the hook prints. `message` is for the person. It never allows a call."""
    said: dict[str, Any] = {}
    specific: dict[str, str] = {}
    if guard:
        # Gemini CLI can ask, but a headless run then waits for ever, and a hook cannot tell that it is in one.
        can_ask = agent in ("claude", "copilot") or name == "beforeShellExecution"
        lead = "guards this call." if guard == "deny" or can_ask else _CANNOT_ASK
        guard, reason = guard if can_ask else "deny", f"{guardian} {lead}\n{context}"
        decided = {"permissionDecision": guard, "permissionDecisionReason": reason}
        if agent == "gemini":
            said = {"decision": guard, "reason": reason}
        elif agent == "cursor":
            said = {"permission": guard, "agent_message": reason, "user_message": reason}
        else:  # when it asks, only the person sees the reason
            specific = decided | ({"additionalContext": context} if guard == "ask" else {})
    elif context and agent == "cursor":
        said = {"additional_context": context}
    elif context:
        specific = {"additionalContext": context}
    if specific:  # Copilot CLI reads the top level, and VS Code what is nested
        said = (specific if agent == "copilot" else {}) | {"hookSpecificOutput": {"hookEventName": name, **specific}}
    if message and agent != "cursor":
        said.setdefault("systemMessage", message)
    return json.dumps(said) if said else ""
