"""The one shape of settings, whichever source they come from, and where a user's files are kept.

docs/settings.md describes each key.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from sidecar import files
from sidecar.record import Record

Positive = Annotated[int, Meta(ge=1, le=1_000_000_000)]
Eagerness = Literal["low", "normal", "high"]
BRANCH_NAME = r"\w[\w./-]*"
"""A branch's name. It matches nothing that git could take for an option or a refspec."""


class BundleSettings(Record):
    path: str = ""
    writable: bool = True
    delivery: Literal["auto", "explicit"] = "auto"
    exclude: tuple[str, ...] = ()
    id: Annotated[str, Meta(pattern=r"^\w[\w.-]{0,99}$")] | None = None
    git: str | None = None
    rev: Annotated[str, Meta(pattern="^(?:[0-9a-f]{40}|[0-9a-f]{64})$")] | None = None
    folder: str = ""
    branch: Annotated[str, Meta(pattern=f"^{BRANCH_NAME}$")] | None = None

    @property
    def upstream(self) -> str | None:
        """A name for a bundle from git that is the same at every commit."""
        return f"git:{self.git}:{self.folder}" if self.git else None


class TeamQueueSettings(Record):
    url: str = ""
    ids: tuple[str, ...] = ()
    author: str = ""


class Semantic(Record):
    enabled: bool = True
    model: str | None = None


class InjectionSettings(Record):
    eagerness: Eagerness = "normal"
    leads: Annotated[int, Meta(ge=0)] = 3


class Hooks(Record):
    allowlist: tuple[str, ...] | None = None
    deadline_ms: Positive = 5_000


class Secrets(Record):
    allow: tuple[str, ...] = ()


class ProposalSettings(Record):
    expire_after_days: Annotated[float, Meta(gt=0)] = 90


class DrainRule(Record, forbid_unknown_fields=True):
    """The conditions under which a drain accepts a proposal.

    A misspelt condition must not widen the rule, so here an unknown key is an error.
    """

    generator: str | None = None
    kind: Literal["create", "update"] | None = None
    quality: Literal["passed"] | None = None
    max_changed_lines: Positive | None = None


class Drain(Record):
    accept: tuple[DrainRule, ...] = ()
    max_accepts: Positive = 25


class Legacy(Record):
    path: str | None = None


class ReceiptSettings(Record):
    enabled: bool = True
    retention_days: Annotated[float, Meta(gt=0)] = 30


class EngineSettings(Record):
    url: str = ""
    command: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    model: str = ""
    api_key_env: str | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 120
    max_tokens: Positive = 4_000


class Improve(Record):
    max_engine_calls: Annotated[int, Meta(ge=0)] = 50


class Learn(Record):
    nudge: bool = True


class History(Record):
    keep_days: Annotated[float, Meta(gt=0)] = 365


class Settings(Record):
    """Every setting, with its default."""

    default_bundle: str | None = None
    default_write_target: str | None = None
    bundles: dict[str, BundleSettings] = field(default_factory=dict)
    semantic: Semantic = Semantic()
    hooks: Hooks = Hooks()
    secrets: Secrets = Secrets()
    proposals: ProposalSettings = ProposalSettings()
    drain: Drain = Drain()
    legacy: Legacy = Legacy()
    receipts: ReceiptSettings = ReceiptSettings()
    default_engine: str | None = None
    engines: dict[str, EngineSettings] = field(default_factory=dict)
    improve: Improve = Improve()
    injection: InjectionSettings = InjectionSettings()
    learn: Learn = Learn()
    history: History = History()
    queue: TeamQueueSettings = TeamQueueSettings()


class Places(Record):
    """Where the user's settings, data, cache and log are kept."""

    home: Path
    config: Path
    data: Path
    cache: Path
    log: Path

    def checkouts(self, url: str) -> Path:
        """Return the folder for the checkouts of a repository.

        It is not in the cache, which may be deleted at any time, since only a person's command can fetch them again.
        """
        return Path(os.path.realpath(self.data), "checkouts", files.folder_name(url))

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> "Places":
        """Return the places that HOME and the XDG variables choose."""
        home = Path(environ.get("HOME") or Path.home())

        def root(kind: str, fallback: str) -> Path:
            chosen = environ.get(f"XDG_{kind}_HOME", "")
            return Path(chosen if os.path.isabs(chosen) else home / fallback, "sidecar")

        return cls(
            home=home,
            config=root("CONFIG", ".config") / "config.toml",
            data=root("DATA", ".local/share"),
            cache=root("CACHE", ".cache"),
            log=root("STATE", ".local/state") / "sidecar.log",
        )
