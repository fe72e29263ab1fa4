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
_FOR_LEADS = ("show", "search")
"""What an agent needs to follow a lead. Each is the name of both a command and an MCP tool."""


class Permissions(Record):
    """The rules of one scope, before they are put into an agent's format."""

    scope: Scope
    root: Path
    programs: tuple[str, ...]
    """The ways in which a command line may name the sidecar."""
    asked_commands: tuple[str, ...]
    asked_folders: tuple[Path, ...]
    """Where an edit needs the person's consent. For a team, they are relative to `root`."""
    allowed_commands: tuple[str, ...]
    allowed_tools: tuple[str, ...]


def permissions_for(config: Config, scope: Scope, program: str = "sidecar") -> Permissions:
    """Return the rules that `sidecar install` offers."""
    allowed = tuple(name for name in _FOR_LEADS if COMMAND_POWERS[name] == "read")
    return Permissions(
        scope=scope,
        root=config.root,
        programs=tuple(dict.fromkeys(["sidecar", program])),
        asked_commands=GUARDED,
        asked_folders=tuple(_writable_folders(config, scope)),
        allowed_commands=allowed,
        allowed_tools=allowed,
    )


def _writable_folders(config: Config, scope: Scope) -> list[Path]:
    """Return the writable bundles' folders. A read-only one is usually docs, which an agent is meant to edit."""
    folders = [Path(bundle.path) for bundle in config.settings.bundles.values() if bundle.writable]
    if scope == "team":
        return [folder.relative_to(config.root) for folder in folders if folder.is_relative_to(config.root)]
    return folders
