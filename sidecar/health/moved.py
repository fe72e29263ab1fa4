"""Finds bundles whose proposals, feedback and log are still stored under the place where their workspace was."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from sidecar.config.load import Config
from sidecar.notes.bundles import Bundles
from sidecar.problems import Problem
from sidecar.review.queue import folder_of
from sidecar.state.stores import State


def left_behind(config: Config, bundles: Bundles, state: State) -> Iterator[Problem]:
    """Yield a problem for each bundle that `bundle reconnect` would give its history back.

    The proof is that this very `sidecar.toml` was trusted there. Only a bundle's `id` tells that file from another
    project's, so a bundle without one is passed over.
    """
    old_roots = _old_roots(config)
    if not old_roots:
        return
    waiting = {folder_of(key) for key in state.bundle_keys() if key not in bundles.by_key}
    for bundle in bundles:
        if not config.settings.bundles[bundle.name].id or not bundle.location.is_relative_to(config.root):
            continue
        old_folders = {root / bundle.location.relative_to(config.root) for root in old_roots}
        for folder in sorted(old_folders & waiting):
            yield Problem(
                "settings",
                f"The earlier proposals, feedback and log of {bundle.name} are still stored under {folder}.",
                f"Run: sidecar bundle reconnect {shlex.quote(str(folder))} --bundle {bundle.name}",
            )


def _old_roots(config: Config) -> list[Path]:
    """Return where the workspace was trusted before: a folder that is gone, or this one before it was put under git."""
    if not config.workspace:
        return []
    roots = config.workspace.trusted_elsewhere(config.places)
    return [root for root in roots if root == config.root or not root.exists()]
