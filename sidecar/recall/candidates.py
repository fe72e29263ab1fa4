"""The notes of every bundle that come near a prompt, in one order."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sidecar.index.snapshot import Snapshot
from sidecar.recall import prompt
from sidecar.recall.hearing import Candidate, Hearing
from sidecar.recall.library import Library
from sidecar.recall.ranking import Query

_MOST_WITHHELD = 10


def candidates(
    library: Library,
    snapshots: list[Snapshot],
    text: str,
    files: Sequence[str],
    limit: int,
    objection: Callable[[Snapshot, str], str | None] = lambda snapshot, path: None,
) -> list[Candidate]:
    """Best first. Each bundle is judged alone, so that adding one never silences another."""
    queries = [Query(library, each) for each in prompt.tries(prompt.trimmed(text))]
    found = [
        each
        for snapshot in snapshots
        if snapshot.reader.size
        for each in Hearing(library, snapshot, queries, limit).candidates(files)
    ]
    best: dict[tuple[str, str], Candidate] = {}
    for each in sorted(found, key=lambda each: (not each.evidence.passes, -each.score)):
        if not each.withheld and (reason := objection(each.snapshot, each.section.path)):
            each = replace(each, withheld=reason)
        best.setdefault((each.snapshot.bundle.name, each.section.path), each)
    passed = [each for each in best.values() if not each.withheld]
    # The cut comes before a session's earlier deliveries are known, so asking again never digs up weaker notes.
    cut = [replace(each, withheld="over_limit") for each in passed[limit:]]
    withheld = [each for each in best.values() if each.withheld]
    return passed[:limit] + cut[:_MOST_WITHHELD] + withheld[:_MOST_WITHHELD]
