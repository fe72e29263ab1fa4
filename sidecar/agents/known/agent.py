"""What the sidecar knows about an agent: its hook's dialect, its settings, its permission rules and its own files.

These are plain classes, since `dataclasses` and msgspec take too long to import at every tool call.
"""

from sidecar.actions.tool_calls import action_of

TYPE_CHECKING = False  # not from `typing`, which takes too long to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path
    from typing import Any

    from sidecar.agents.permissions import Permissions, Scope
    from sidecar.config.load import Config
    from sidecar.instructions.loaders import Loader

    Json = dict[str, Any]
    ReadSettings = Callable[[str], Json]

_EVENT_NAMES = {
    "start": ("sessionstart",),
    "subagent": ("subagentstart",),
    "prompt": ("userpromptsubmit", "userpromptsubmitted", "beforeagent", "beforesubmitprompt"),
    "before": ("pretooluse", "beforetool", "beforeshellexecution"),
    "after": ("posttooluse", "aftertool"),
    "failed": ("posttoolusefailure",),
    "forget": ("precompress", "precompact", "postcompact", "sessionend"),
}
"""What agents call each kind of event, in lower case."""
_MOST_ERROR_CHARS = 4_000
_CANNOT_ASK = (
    "wants the user asked before this call. This agent cannot ask from a hook, so the call is denied. "
    "Ask the user to run it."
)


class ServerSetting:
    """Where our MCP server's entry goes: a file, and the keys that lead to the entry in it."""

    def __init__(self, path: "Path", keys: tuple[str, ...] = ("mcpServers", "sidecar")) -> None:
        self.path = path
        self.keys = keys


class SettingsPaths:
    """The files that hold an agent's hooks, MCP servers and permission rules. Two of them may be the same file."""

    def __init__(
        self,
        *,
        hooks: "Path",
        servers: "Path",
        server_keys: tuple[str, ...] = ("mcpServers", "sidecar"),
        more_servers: tuple[ServerSetting, ...] = (),
        rules: "Path | None" = None,
    ) -> None:
        self.hooks = hooks
        self.servers = servers
        self.server_settings = (ServerSetting(servers, server_keys), *more_servers)
        """Each place that gets our server's entry."""
        self.rules = rules
        """The file for the agent's `rule_blocks`."""


class InstructionFiles:
    """The names of an agent's instruction files, in a project's folders and in its own folder."""

    def __init__(self, *, project: tuple[str, ...], user: tuple[str, ...] = (), most_bytes: int | None = None) -> None:
        self.project = project
        self.user = user
        self.most_bytes = most_bytes
        """The agent drops what a project's instructions hold beyond this."""


class Headless:
    """How an agent's program answers one prompt from standard input, with no tool, MCP server or hook."""

    def __init__(
        self, *, arguments: list[str], env: dict[str, str] | None = None, files: dict[str, str] | None = None
    ) -> None:
        self.arguments = arguments
        self.env = env or {}
        self.files = files or {}
        """What to put in the folder where it runs, for settings that have no flag."""


class Agent:
    """One coding agent. The defaults are what most agents do, and an agent's file overrides where it differs."""

    name: str
    """What `sidecar install` takes."""
    dialect: str
    """What `sidecar-hook` takes, which is also the name of the agent's file."""
    loader: "Loader"
    """Which of a repository's files it loads."""

    @property
    def title(self) -> str:
        """What its makers call it."""
        return self.loader.title

    # The hook's dialect.

    context_kinds: tuple[str, ...]
    """The kinds of event that take context. At others, a note would be recorded that never arrived."""
    most_context_bytes = 10_000
    """Counted in UTF-8, which is never fewer than the characters or tokens that an agent counts."""
    escapes_angle_brackets = False
    """Whether it would garble tags in the context."""
    compacts_silently = False
    """Whether it compacts with no event, and has no start that takes context afterwards."""
    gives_notes_at_a_failure = False
    """Whether a call's notes come after it, so that the event for a failed call stands in for the one after a call."""
    shows_messages = True
    """Whether it shows the person a hook's `systemMessage`."""

    def sender(self, sent: "Json") -> str:
        """Return the dialect of the agent that sent an event. Some agents run another's hooks."""
        return self.dialect

    def read_event(self, sent: "Json") -> "Json":
        """Return an event in the one shape that the rest of the hook knows, which is `answer.AgentEvent`."""
        name = first_of(sent, "hook_event_name", "hookEventName") or _guessed_name(sent)
        kind = self.kind_of(name, sent)
        folders = sent.get("workspace_roots") or ["."]
        event = {
            "agent": self.dialect,
            "name": name,
            "kind": kind,
            "cwd": sent.get("cwd") or folders[0],
            "session": _session_of(sent, kind),
            "prompt": sent.get("prompt", ""),
            "source": sent.get("source"),
            "transcript": first_of(sent, "transcript_path", "transcriptPath"),
            "takesContext": self.takes_context(kind, sent),
        }
        if kind in ("before", "after", "failed"):
            event |= self.action(name, sent)
        if kind in ("after", "failed") and event["command"]:
            event["error"] = self.error(kind, sent)[-_MOST_ERROR_CHARS:]
        return event

    def kind_of(self, name: str, sent: "Json") -> str:
        """Return the kind of an event, or "other" for one that the hook passes over."""
        for kind, names in _EVENT_NAMES.items():
            if str(name).lower() in names:
                is_owed_its_notes = kind == "failed" and self.gives_notes_at_a_failure and not _was_stopped(sent)
                return "after" if is_owed_its_notes else kind
        return "other"

    def takes_context(self, kind: str, sent: "Json") -> bool:
        """Return whether context that is given at this event reaches the model."""
        return kind in self.context_kinds

    def action(self, name: str, sent: "Json") -> "Json":
        """Return the command and the files of a tool event."""
        tool = str(first_of(sent, "tool_name", "toolName"))
        return action_of(tool, first_of(sent, "tool_input", "toolArgs"))

    def error(self, kind: str, sent: "Json") -> str:
        """Return what a command printed if it failed, and an empty string if it succeeded or was stopped."""
        may_tell_of_a_failure = kind == "failed" or self.gives_notes_at_a_failure
        if not may_tell_of_a_failure or _was_stopped(sent):
            return ""
        return str(first_of(sent, "error", "error_message") or "")

    def typed_prompt(self, prompt: str) -> str:
        """Return a prompt without what the agent itself has put into it."""
        return prompt

    def can_ask(self, name: str) -> bool:
        """Return whether a hook can have the person asked at the event of this name."""
        return False

    def reply(self, name: str, context: str, guard: str | None, guardian: str, message: str | None) -> "Json":
        """Return what the hook answers to an event. It never allows a call.

        `guardian` is the words for what stopped the call, and `message` is for the person.
        """
        reply: Json = {}
        if guard == "ask" and not self.can_ask(name):
            reply = self.guard_reply(name, "deny", f"{guardian} {_CANNOT_ASK}\n{context}", context)
        elif guard:
            reply = self.guard_reply(name, guard, f"{guardian} guards this call.\n{context}", context)
        elif context:
            reply = self.context_reply(name, context)
        if message and self.shows_messages:
            reply["systemMessage"] = message
        return reply

    def guard_reply(self, name: str, decision: str, reason: str, context: str) -> "Json":
        """Return the reply that denies a call, or has the person asked."""
        fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
        if decision == "ask":  # only the person sees the reason then
            fields["additionalContext"] = context
        return self.wrapped(name, fields)

    def context_reply(self, name: str, context: str) -> "Json":
        """Return the reply that gives the model context."""
        return self.wrapped(name, {"additionalContext": context})

    def wrapped(self, name: str, fields: "Json") -> "Json":
        """Return a reply with `fields` where the agent looks for them."""
        return {"hookSpecificOutput": {"hookEventName": name, **fields}}

    # What `sidecar install` writes.

    scopes: "tuple[Scope, ...]" = ("user", "team")
    """The first is the default."""
    events: dict[str, str]
    """The events to hook, each with the matcher for its tools if it has one."""
    timeout = 10
    """Ten seconds in the agent's unit, well past the hook's own deadline."""
    timeout_key = "timeout"
    is_flat = False
    """Whether its events list handlers, and not groups of them."""
    allows_comments = False
    """Whether the JSON file that lists its servers may hold comments."""
    uses_powershell = True
    """Whether it runs a hook's command in PowerShell on Windows."""
    plugin: str | None = None
    """A script in this folder that is installed in place of hooks."""
    lists_server_command = False
    """Whether a server's `command` is a list of all its words, with no `args`."""
    next_step: str
    """What the person does after installing."""

    def settings_paths(self, config: "Config", scope: "Scope") -> SettingsPaths:
        """Return where it keeps the settings of one scope."""
        raise NotImplementedError

    def server_entry(self, program: str) -> "Json":
        """Return the setting that starts our MCP server."""
        return {"command": program, "args": ["mcp"]}

    # Its permission format. An agent with neither lists nor blocks is offered no rules.

    ignores_team_rules = False

    def rule_lists(self, permissions: "Permissions") -> dict[str, list[str]]:
        """Return the rules that go under `permissions` in the file of its hooks, by decision."""
        return {}

    def rule_blocks(self, permissions: "Permissions") -> dict[str, str]:
        """Return the blocks for its file of rules. Each key is text that marks the older block that it replaces."""
        return {}

    # As an engine.

    program = ""
    """The name of its program, if it can serve as an engine."""

    def headless(self, config: "Config") -> Headless:
        """Return how to run `program` as an engine."""
        raise NotImplementedError

    # What it loads by itself.

    home: str
    """Its own folder, under the user's."""
    home_variable = ""
    """The environment variable that names another folder in place of `home`."""
    user_instructions: tuple[str, ...] = ()
    """The names of the instruction files in its own folder."""
    user_rule_folder = ""
    """The folder of rules in its own folder, if it has one."""
    reads_above_the_repository = False
    rule_header = ""
    """A pattern that a rule's frontmatter has to hold, or the agent waits to be handed that rule."""
    skill_folders: tuple[str, ...] = ()

    def configured_instructions(self, home: str, cwd: str, read_settings: "ReadSettings") -> InstructionFiles:
        """Return its instruction files, as its settings have changed them."""
        return InstructionFiles(project=self.loader.names, user=self.user_instructions)

    def memory_folders(self, home: str, cwd: "Path") -> list[str]:
        """Return the folders in which it keeps its own memory of a project."""
        return []


def first_of(sent: "Json", *keys: str) -> "Any":
    """Return the first value under one of `keys` that is not empty, or None."""
    return next((sent[key] for key in keys if sent.get(key)), None)


def folder_named_by(variable: str, config: "Config") -> "Path | None":
    """Return the folder that an environment variable names, if it is set."""
    value = config.environ.get(variable)
    return config.path(value) if value else None


def file_names(setting: object) -> tuple[str, ...]:
    """Return the file names in a setting that holds one or a list of them."""
    listed = setting if isinstance(setting, list) else [setting]
    return tuple(name for name in listed if isinstance(name, str))


def _was_stopped(sent: "Json") -> bool:
    """Return whether a call failed only because it was interrupted or denied."""
    return bool(sent.get("is_interrupt")) or sent.get("failure_type") == "permission_denied"


def _session_of(sent: "Json", kind: str) -> "Any":
    """Return the id under which deliveries are recorded. A subagent must not use up its parent's notes."""
    session = first_of(sent, "conversation_id", "session_id", "sessionId")
    subagent = first_of(sent, "agent_id", "subagent_id")
    if session and subagent:
        return f"{session}/{subagent}"
    return None if kind == "subagent" else session


def _guessed_name(sent: "Json") -> str:
    """Return the name of an event that gives none, going by its fields."""
    if "toolName" in sent:
        if "error" in sent and "toolResult" not in sent:
            return "postToolUseFailure"
        return "postToolUse" if "toolResult" in sent else "preToolUse"
    if "source" in sent:
        return "sessionStart"
    return "subagentStart" if "agentName" in sent else ""
