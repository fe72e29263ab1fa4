"""The library as it would be with one note changed. It lets the live gate judge a proposal, and changes nothing."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from sidecar import files
from sidecar.notes.bundles import Bundle
from sidecar.notes.cue_file import CueEntry
from sidecar.recall.library import Library


@dataclass(frozen=True)
class _Changed(Bundle):
    """A bundle in which the file at `path` reads as `data`."""

    path: str = ""
    data: bytes | None = None

    def read(self, path: str) -> bytes | None:
        return self.data if path == self.path else super().read(path)


@contextmanager
def with_note(
    library: Library, bundle: Bundle, path: str, data: bytes | None, cue_entry: CueEntry | None
) -> Iterator[Library]:
    """Yield a library in which one note is changed.

    `data` is the file's bytes, or None for no file. `cue_entry` stands in for its entry in the cue file.
    """
    bundle_fields = {field.name: getattr(bundle, field.name) for field in fields(Bundle)}
    changed = _Changed(**bundle_fields, path=path, data=data)
    with tempfile.TemporaryDirectory(prefix="sidecar-") as scratch:
        if data is not None:
            files.replace(Path(scratch, "notes", path), data)
        index = library.indexes[bundle.name].variant(changed, Path(scratch), path, cue_entry)
        variant = copy.copy(library)
        variant.indexes = library.indexes | {bundle.name: index}
        variant.ratings = library.ratings.fork()
        variant.semantic = library.semantic.fork()
        variant.semantic.embed([index.current()], only_few=True)
        yield variant
