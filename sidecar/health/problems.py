"""Files of a bundle that could not be indexed or cannot be delivered whole, each with the cause."""

from sidecar.notes import secrets
from sidecar.recall.library import Library
from sidecar.record import Record, published_as


@published_as("Problem")
class FileProblem(Record):
    path: str
    message: str


def file_problems(library: Library) -> list[FileProblem]:
    """Return each file that is not indexed, shares its ref with another, or holds a credential."""
    found = []
    for snapshot in library.snapshots():
        root = snapshot.bundle.root
        causes = list(library.indexes[snapshot.bundle.name].problems().items())
        causes += [(path, f"its ref means {other}, so rename one") for path, other in snapshot.shadowed.items()]
        for path, facts in snapshot.facts.items():
            for kind, fingerprint in library.eligibility.credentials(facts):
                causes.append((path, f"it {secrets.describe(kind, fingerprint)}"))
        found += [FileProblem(path=str(root / path), message=cause) for path, cause in sorted(causes)]
    return found
