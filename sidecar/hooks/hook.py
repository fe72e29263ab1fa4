"""What a hook is given and what it may answer. Other packages write their hooks against this module."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from sidecar.caller import Caller
from sidecar.config.load import Config
from sidecar.history.archive import Archive
from sidecar.problems import Notice
from sidecar.recall.evidence import Evidence
from sidecar.recall.library import Library
from sidecar.recall.prompt import Prompt
from sidecar.record import Record
from sidecar.sessions.observations import Baselines, Observation

EventName = Literal["session.start", "prompt", "tool.pre", "tool.post", "compact", "session.end"]
Decision = Literal["allow", "ask", "deny"]

NOTES_SENTINEL = "<!-- sidecar-context -->"
LEGACY_SENTINEL = "<!-- sidecar-legacy-inject -->"
LEADS_SENTINEL = "<!-- sidecar-leads -->"


class Tool(Record):
    name: str
    category: Literal["mutating", "readonly", "discovery", "batch"] = "mutating"
    input: Any = None
    ok: bool | None = None
    command: str | None = None
    """The shell line that it runs."""
    files: tuple[str, ...] = ()
    """The files that it reads or, by its category, writes."""
    output: str = ""
    """What it printed, or the end of that. It is read only where `ok` is false."""
    folder: str = ""
    """Where the command runs, if the tool was told so. It is absolute, or starts from the event's `cwd`."""


class Event(Record):
    """Something that happened in an agent's session, and the room that there is for an answer."""

    name: EventName
    session_id: str | None = None
    prompt: str = ""
    files: tuple[str, ...] = ()
    bundle: str | None = None
    limit: int = 3
    budget_chars: int = 6_000
    budget_bytes: int | None = None
    is_loaded: Callable[[Path], bool] | None = None
    """Whether a file is one that the agent loads by itself, or a copy of one."""
    tool: Tool | None = None
    observation: Observation | None = None
    reply: str = ""
    """The end of what the agent last said."""
    explain: bool = False
    """The caller wants the evidence on what is withheld too."""
    cwd: str | None = None
    """Where the agent's relative paths start, if not at the workspace's root."""
    takes_context: bool = True
    """Whether the agent reads text that is added at this event. If not, only a guard can be delivered."""
    already_given: frozenset[str] = frozenset()
    """For a replay, which has no session id: the keys of what its session has had."""
    leads: int = 0
    """The most leads to give to notes, and again into history."""
    has_text: Callable[[str], bool] | None = None
    """Whether all the lines of a text stand in the files that the agent loads by itself."""
    transcript: str | None = None
    """The path of the running session's transcript, if the agent names it."""
    prepared: Prompt | None = None
    """For a replay: `prompt` and `reply` as the gate has read them before."""


class Context(Record):
    """What a hook may read while it runs."""

    config: Config
    library: Library
    baselines: Baselines
    caller: Caller
    delivered: frozenset[str] = frozenset()
    """At a prompt: the `key` of each offer that its session has had."""
    archive: Archive | None = None
    """The repository's history, which may be off."""


class Offer(Record):
    """Text that a hook would like delivered. The pipeline decides whether it is."""

    ref: str
    hash: str
    text: str
    score: float = 1.0
    section: str | None = None
    evidence: Evidence | None = None
    withheld: str | None = None
    """The hook's own reason not to deliver it. Such an offer is made only to be explained."""
    is_current: Callable[[], bool] | None = None
    """Checks the source against the disk. The pipeline calls it last, and only for what it is about to send."""
    part: int | None = None
    """Which part of a long source this is, or None for the whole. A session may be given each part once."""
    source: tuple[str, str] | None = None
    """For a note: its bundle's key and its path."""
    changed_sources: tuple[str, ...] = ()
    twins: tuple[str, ...] = ()
    """The keys of offers that say the same. Only one of them is ever given."""
    is_disputed: bool = False
    title: str | None = None
    """The name by which the agent is told of the offer if it finds no room. Without one, it is not told."""
    guard: Literal["deny", "ask"] | None = None
    """The note's guard, with which it is delivered at every call. What stops the call is the answer's `decision`."""
    aliases: tuple[str, ...] = ()
    """Further keys under which it counts as given, so that other offers can name them as their twins."""

    @property
    def key(self) -> str:
        """What a session remembers the offer by. It goes by content, so a renamed or copied note is not given twice."""
        return self.hash if self.part is None else f"{self.hash}:{self.part}"

    @property
    def keys(self) -> tuple[str, ...]:
        """All the keys that a session has had, once it is given this."""
        return (self.key, *self.aliases)


class Lead(Record):
    """Something that the agent may want to open. The pipeline makes one line of it, and decides whether to give it."""

    ref: str
    about: str
    """What the thing is about. It is cut to fit the line."""
    why: str = ""
    """A few words on why it may apply."""
    how: str = ""
    """How to open it."""
    hash: str = ""
    """The hash of the offers of the same thing, so that a session which has any part of it is not led to it."""
    source: str | None = None
    """Only for a lead into history: a transcript's path or a commit's hash."""
    note: tuple[str, str] | None = None
    """For a note: its bundle's key and its path."""
    twins: tuple[str, ...] = ()
    """The keys of offers that say the same."""
    is_current: Callable[[], bool] | None = None
    """Checks the thing against the disk. The pipeline calls it only for a lead that it is about to give."""
    is_disputed: bool = False


class Answer(Record):
    """What a hook returns. Nothing in it takes effect until the pipeline has weighed it."""

    offers: Sequence[Offer] = ()
    warnings: Sequence[str] = ()
    decision: Decision | None = None
    observation: Observation | None = None
    notices: Sequence[Notice] = ()
    leads: Sequence[Lead] = ()
    """The best first. They count at `session.start`, `prompt` and `tool.post`, if the event asks for any."""


class Readable(Record):
    """A store that a hook can read."""

    store: str
    notes: int | None
    """How many it could deliver at most, or None if that is not known."""
    path: str | None = None
    open: bool = True
    """False where the store's own settings keep it out of prompts."""


class Hook(Record):
    """A named function that answers some events."""

    name: str
    events: tuple[EventName, ...]
    run: Callable[[Event, Context], Answer]
    stores: Callable[[Context], list[Readable]] | None = None
    """Returns the stores that it reads, for `sidecar readers`. Without it, they are reported as unknown."""
    confirms: bool = False
    """Whether it is a confirmation hook. Only such a hook can allow a tool."""
    default: bool = False
    """Whether it is on where the settings have no allowlist. A plugin never is."""
    sentinel: str = NOTES_SENTINEL
    """The first line of its block."""
    extra_seconds: float = 0
    """Added to its deadline, for a hook that waits for a person."""
    applies: Callable[[Event, Context], bool] | None = None
    """For a built-in hook: a quick test of whether it need be run for an event at all."""


def no_stores(context: Context) -> list[Readable]:
    """Return no stores, for a hook that reads none."""
    return []
