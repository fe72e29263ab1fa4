"""Views of the state of the bundles and of their index."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sidecar.cli.terminal import count, say, table
from sidecar.cli.views.registry import view

if TYPE_CHECKING:
    from sidecar.api import consent, status

_DELIVERY_IN_WORDS = {"auto": "delivered", "explicit": "search only"}


@view
def _status(result: status.Status) -> None:
    say(f"sidecar {result.version}, {'semantic' if result.semantic else 'lexical'} search")
    if result.workspace:
        say(f"workspace {result.workspace}")
    rows = []
    for bundle in result.bundles:
        if not bundle.writable:
            access = "read-only"
        elif bundle.name == result.write_target:
            access = "write target"
        else:
            access = "writable"
        delivery = _DELIVERY_IN_WORDS[bundle.delivery] if bundle.trusted else "untrusted"
        rows.append([bundle.name, count(bundle.notes, "note"), access, delivery, bundle.path])
    table(rows)
    given = result.consent
    if given and (given.read or given.read_paths or given.keep or given.send_to):
        _allowed(given)


@view
def _allowed(result: consent.Allowed) -> None:
    rows = []
    if result.read:
        rows.append(["may read", "this repository's past sessions"])
    rows += [["may read", path] for path in result.read_paths]
    if result.keep:
        rows.append(["may keep", "past sessions, until you run: sidecar history forget --all"])
    rows += [["may send to", destination] for destination in result.send_to]
    table(rows)
    if not rows:
        say("No past session may be read, kept or sent.")


@view
def _synced(result: status.Synced) -> None:
    for problem in result.problems:
        say(f"{problem.path}: {problem.message}", fg="yellow")
    say(f"{count(result.notes, 'note')} indexed, {'with' if result.semantic else 'without'} vectors.")
