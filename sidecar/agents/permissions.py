"""What an agent must ask its person before doing, and what it need not. Each agent words this in its own format."""

from pathlib import Path
from typing import Literal

from sidecar.api.table import COMMAND_POWERS
from sidecar.config.load import Config
from sidecar.record import Record

Scope = Literal["local", "user", "team"]
"""One person in one project, one person everywhere, or everyone who clones the project."""

GUARDED = tuple(words for words, power in COMMAND_POWERS.items() if power in ("decide", "grant"))
"""The commands that are a person's to run."""
_FOR_LEADS = ("show", "search", "history show", "history search")
"""The commands that an agent needs to follow a lead. Each has an MCP tool of the same words, joined by `_`."""
_REVEALING_OPTIONS = (("show", "--reveal"), ("show", "--format"))
"""The options with which a command prints a note's credentials. JSON has a note's exact text."""


class Permissions(Record):
    """The rules of one scope, before they are put into an agent's format."""

    scope: Scope
    root: Path
    programs: tuple[str, ...]
    """The ways in which a command line may name the sidecar."""
    asked_commands: tuple[str, ...]
    asked_options: tuple[tuple[str, str], ...]
    """Commands that need the person's consent only with one option, each with that option."""
    asked_folders: tuple[Path, ...]
    """Where an edit needs the person's consent. For a team, they are relative to `root`."""
    allowed_commands: tuple[str, ...]
    allowed_tools: tuple[str, ...]

    @property
    def allowed_with_any_option(self) -> tuple[str, ...]:
        """The commands that a format may allow if it cannot ask about an option."""
        sometimes_asked = {words for words, _ in self.asked_options}
        return tuple(words for words in self.allowed_commands if words not in sometimes_asked)


def permissions_for(config: Config, scope: Scope, program: str = "sidecar") -> Permissions:
    """Return the rules that `sidecar install` offers."""
    allowed = tuple(words for words in _FOR_LEADS if COMMAND_POWERS[words] == "read")
    return Permissions(
        scope=scope,
        root=config.root,
        programs=tuple(dict.fromkeys(["sidecar", program])),
        asked_commands=GUARDED,
        asked_options=_REVEALING_OPTIONS,
        asked_folders=tuple(_writable_folders(config, scope)),
        allowed_commands=allowed,
        allowed_tools=tuple(words.replace(" ", "_") for words in allowed),
    )


def _writable_folders(config: Config, scope: Scope) -> list[Path]:
    """Return the writable bundles' folders. A read-only one is usually docs, which an agent is meant to edit."""
    folders = [Path(bundle.path) for bundle in config.settings.bundles.values() if bundle.writable]
    if scope == "team":
        return [folder.relative_to(config.root) for folder in folders if folder.is_relative_to(config.root)]
    return folders
