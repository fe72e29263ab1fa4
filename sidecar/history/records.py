"""What history holds: past sessions, a prompt at a time, and commits. None of it is reviewed, and none is a note."""

from sidecar.record import Record


class Failure(Record):
    """A command that failed."""

    command: str
    output: str
    """The end of what it printed."""


class Exchange(Record):
    """One prompt, and what the agent said and did until the next."""

    number: int
    """Among the session's prompts, from 1. It is 0 for what came before the first."""
    at: float
    typed: str
    """What the person typed."""
    said: str = ""
    """The agent's prose."""
    commands: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """The names of the files that the agent read or wrote, from the repository's root where they lie in it."""
    failures: tuple[Failure, ...] = ()
    id: str = ""
    """The same in a session and in its forks, so that the exchange counts once."""


class Session(Record):
    """One conversation with an agent."""

    id: str
    agent: str
    source: str
    """The transcript's absolute path."""
    at: float
    """When it was last active."""
    exchanges: tuple[Exchange, ...]
    own_ids: tuple[str, ...] = ()
    """What the agent calls it, as in a hook's `session_id`."""
    is_committed: bool = False
    """Whether its transcript lies in the repository, so that a stranger may have written it."""


class Commit(Record):
    """One commit of the checked-out branch."""

    hash: str
    at: float
    message: str
    files: tuple[str, ...]
