"""What a parser yields: what was typed, what the agent said, what it called, and what failed.

Only `Typed` is ever evidence, so `typed` leaves out whatever a program put in the person's place: summaries,
expansions, notifications and our own blocks.
"""

import re
from collections.abc import Iterator

from sidecar import clock, text
from sidecar.actions.tool_calls import action_of
from sidecar.history.records import Failure
from sidecar.record import Record

ENGINE_MARK = "<!-- sidecar-engine-call -->"
"""Starts every prompt that we send to an agent's headless mode."""
MOST_CHARS = 100_000
"""The most that is read of one prompt, or of the replies to it."""

_FAILURE_CHARS = 600
_WRAPPED = re.compile(
    r"<(system-reminder|ide_selection|ide_opened_file|hook_context|session_context|state_snapshot|system"
    r"|local-command-\w+|bash-\w+|command-(?:name|message|contents)|environment_context|user_instructions"
    r"|turn_aborted|subagent_notification|[\w-]+-hook)>.*?(?:</\1>|\Z)",
    re.DOTALL,
)
_NOTIFICATION = re.compile(r"<(task-notification|teammate-message)(?: [^<>]*)?>.*?(?:</\1>|\Z)", re.DOTALL)
_LEADING = re.compile(r"\A(?:\s*(?:<(tick|goal)(?: [^<>]*)?>.*?(?:</\1>|\Z)|\[Image(?: #\d+|: [^\]]*)\]))+", re.DOTALL)
"""What a program puts before a prompt. Further on, the same words are the person's."""
_OUR_BLOCK = re.compile(r"(?:(?:<|&lt;)!-- |\[)sidecar-(?:context|legacy-inject)(?:.*</note>|.*)", re.DOTALL)
_OUR_LEADS = re.compile(r"(?:(?:<|&lt;)!-- |\[)sidecar-leads.*(?:\n.*)?(?:\n- .*)*")
"""The sentinel's line, the line that introduces the leads, and the leads."""
_ADDED_BY_A_HOOK = re.compile(r"\n\n(?:<hook_context>|<!-- sidecar-)|\n(?:<!-- |\[)sidecar-context")
"""Gemini CLI and opencode append our notes and leads to a command's output, and a guard's denial ends in its note."""
_NOT_TYPED = re.compile(
    r"This session is being continued from|\[Request interrupted|Caveat: The messages below|Please continue\.$"
    r"|I ran the following shell command|Implement the following plan:|Base directory for this skill"
    r"|# AGENTS\.md instructions|Another language model started|/[\w:-]+$|Tool loaded\.$|<blank>$"
    r"|Operation stopped by hook|[\w:]+ hook (?:feedback|blocking error|error):"
    r"|System: (?:Potential loop detected|Please continue)"
)


class Typed(Record):
    """A prompt."""

    text: str
    at: float | None = None
    is_scripted: bool = False
    """Whether a script gave it to a headless agent, so that it is no evidence of what the person wants."""


class Said(Record):
    """The agent's prose, without its thinking and without the contents of files."""

    text: str
    at: float | None = None


class Call(Record):
    """A command that the agent ran, or files that it read or wrote."""

    command: str = ""
    files: tuple[str, ...] = ()
    writes: bool = False


class Folder(Record):
    """Where the session runs from here on."""

    path: str
    remote: str = ""
    """The address of the folder's repository, if the agent recorded it."""


class OwnId(Record):
    """What the agent calls the session. The first, which must come before any prompt, makes our id for it."""

    id: str


class Unreadable(Record):
    """A line or a row that cannot be read."""


Item = Typed | Said | Call | Failure | Folder | OwnId | Unreadable


def typed(words: str, at: object = None, *, is_scripted: bool = False) -> Iterator[Typed]:
    """Yield the prompt in a user's message, if the message holds one."""
    if prompt := persons_words(words):
        yield Typed(text=prompt, at=time_of(at), is_scripted=is_scripted)


def said(words: str, at: object = None) -> Iterator[Said]:
    """Yield the agent's prose, unless it is blank."""
    if prose := words.strip():
        yield Said(text=text.whole(prose), at=time_of(at))


def call(tool: object, arguments: object) -> Iterator[Call]:
    """Yield what a tool call does, if it runs a command or names a file."""
    action = action_of(str(tool), arguments)
    if action["command"] or action["files"]:
        files = tuple(map(text.whole, action["files"]))
        yield Call(command=text.whole(action["command"]), files=files, writes=action["writes"])


def failure(command: str, output: str) -> Iterator[Failure]:
    """Yield a failed command with the end of its output. A tool that ran no command yields nothing."""
    if not command:
        return
    printed = _ADDED_BY_A_HOOK.split(output, maxsplit=1)[0]
    end = text.UNSEEN.sub("", printed[-10 * _FAILURE_CHARS :]).strip()
    if len(end) > _FAILURE_CHARS:
        # A credential that is cut in two would not be recognised, so the cut falls between words.
        end = re.sub(r"\A\S*\s*", "", end[-_FAILURE_CHARS - 1 :])
    yield Failure(command=command, output=text.whole(end))


def persons_words(message: str) -> str:
    """Return a user's message without what programs put in it."""
    words = message[:MOST_CHARS]
    if "<" in words or "[" in words:
        for untyped in (_WRAPPED, _OUR_BLOCK, _OUR_LEADS, _LEADING):
            words = untyped.sub("", words)
        if _NOTIFICATION.match(words.lstrip()):
            return ""  # the lines after a notification belong to it
        words = re.sub("</?command-args>", "", _NOTIFICATION.sub("", words))
    words = text.whole(words).strip()
    return "" if _NOT_TYPED.match(words) else words


def words_of(content: object) -> str:
    """Return the text of a message, whether it is a string or a list of parts. Thinking is left out."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(words_of, content)))
    if not isinstance(content, dict) or content.get("thought") or content.get("type") in ("thinking", "reasoning"):
        return ""
    words = content.get("text")
    return words if isinstance(words, str) else ""


def time_of(written: object) -> float | None:
    """Return the seconds since the epoch of an ISO 8601 time, or of a number of seconds or milliseconds."""
    if isinstance(written, str):
        return clock.parse_time(written)
    if not isinstance(written, int | float) or not 0 < written < 1e14:
        return None
    is_in_milliseconds = written > 1e11
    return written / 1000 if is_in_milliseconds else float(written)
