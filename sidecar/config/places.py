"""Where one user's settings, state, caches and log are kept."""

import os
from collections.abc import Mapping
from pathlib import Path

from sidecar.record import Record


class Places(Record):
    home: Path
    config: Path
    data: Path
    cache: Path
    log: Path

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> "Places":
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
