"""Files of a bundle that could not be indexed or cannot be delivered whole, each with the cause."""

from sidecar.notes import secrets
from sidecar.recall.library import Library
from sidecar.record import Record, published_as


@published_as("Problem")
class FileProblem(Record):
    path: str
    message: str


def file_problems(library: Library) -> list[FileProblem]:
    found = []
    for snapshot in library.snapshots():
        root = snapshot.bundle.root
        causes = list(library.indexes[snapshot.bundle.name].problems().items())
        causes += [(path, f"its ref means {other}, so rename one") for path, other in snapshot.shadowed.items()]
        for path, facts in snapshot.facts.items():
            causes += [(path, f"it {secrets.describe(*each)}") for each in library.eligibility.credentials(facts)]
        found += [FileProblem(str(root / path), cause) for path, cause in sorted(causes)]
    return found
