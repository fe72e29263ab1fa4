"""Status and indexing."""

from sidecar.api import status
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import count, show, table


@show.register
def _status(result: status.Status) -> None:
    say(f"sidecar {result.version}, {'semantic' if result.semantic else 'lexical'} search")
    if result.workspace:
        say(f"workspace {result.workspace}")
    rows = []
    for bundle in result.bundles:
        access = "write target" if bundle.name == result.write_target else "writable"
        delivery = {"auto": "delivered", "explicit": "search only"}[bundle.delivery] if bundle.trusted else "untrusted"
        notes = count(bundle.notes, "note")
        rows.append([bundle.name, notes, access if bundle.writable else "read-only", delivery, bundle.path])
    table(rows)


@show.register
def _synced(result: status.Synced) -> None:
    for problem in result.problems:
        say(f"{problem.path}: {problem.message}", fg="yellow")
    say(f"{count(result.notes, 'note')} indexed, {'with' if result.semantic else 'without'} vectors.")
