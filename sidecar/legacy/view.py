"""The store's entries as notes in an index in memory, so that they meet the very ranking and gate that notes do."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sidecar.errors import Refusal
from sidecar.index import catalog
from sidecar.index.catalog import Snapshot
from sidecar.legacy import store
from sidecar.legacy.store import LegacyEntry
from sidecar.notes import note
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review import memories


class View(Record):
    """The store's entries, and an index of them as notes."""

    snapshot: Snapshot
    entries: dict[str, LegacyEntry]
    """By the path that each has in the snapshot."""


@lru_cache(maxsize=1)
def of(path: Path, data: bytes) -> View:
    """Return the view of the store at `path`, whose bytes are `data`."""
    notes = []
    entries = {}
    for number, entry in enumerate(store.entries(data)):
        with suppress(Refusal):  # past a limit for notes
            name = f"{number}/_.md"  # a file's name counts as words of its note, and this one has none
            content = memories.compose(store.markdown(entry), tags=store.tags_of(entry))
            notes.append(note.parse(name, content.encode()))
            entries[name] = entry
    return View(snapshot=catalog.in_memory(Bundle("legacy", path), notes), entries=entries)
