"""Looks up the notes that name a tool call, and checks each against its file."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from sidecar.actions.matching import Action
from sidecar.errors import Refusal
from sidecar.files import Stamp
from sidecar.index.catalog import Snapshot, catalog_of, entry_of
from sidecar.notes import note
from sidecar.notes.bundles import Bundle, read_file
from sidecar.notes.note import Note
from sidecar.notes.reasons import Reason
from sidecar.patterns import lazy_pattern
from sidecar.recall.library import Library
from sidecar.record import Record

_MAY_MATTER = lazy_pattern(rb"(?im)^\W*(?:commands|paths|globs|applyto|filematchpattern|supersedes)\W*[:=]|\x00")
"""Finds a key by which a note names a call or replaces another note, or a zero byte, behind which UTF-16 hides one."""
_MOST_BYTES_SEARCHED = 64 * 1024


class MatchedNote(Record):
    """A note that names the call, as it is on disk now."""

    snapshot: Snapshot
    note: Note
    trigger: str
    """The entry of the note's `commands`, or the file of the call, that matched."""
    is_guarded: bool
    """Whether the note's guard, if it has one, applies. It does not to a file that is only read."""
    reason: Reason | None
    """Why the note may not be delivered, or None if it may."""


def notes_naming(library: Library, action: Action, bundle_name: str | None = None) -> Iterator[MatchedNote]:
    """Yield the notes whose `commands` or `paths` match the call, including those that may not be delivered."""
    for bundle in library.bundles.selected(bundle_name):
        index = library.indexes[bundle.name]
        snapshot = index.current() if index.scanned else snapshot_from_files(bundle, bundle.scan().stamps)
        for path, facts in snapshot.facts.items():
            has_triggers = facts.commands or facts.paths
            if not (has_triggers and action.match(facts.commands, facts.paths)):
                continue
            if matched_note := _match_on_disk(library, snapshot, path, action):
                yield matched_note


def _match_on_disk(library: Library, snapshot: Snapshot, path: str, action: Action) -> MatchedNote | None:
    """Return the note if its file still names the call. The index may be behind, and old text must never guard."""
    with suppress(OSError, Refusal):
        parsed = note.parse(path, snapshot.bundle.read(path) or b"")
        if match := action.match(parsed.facts.commands, parsed.facts.paths):
            trigger, is_guarded = match
            return MatchedNote(
                snapshot=snapshot,
                note=parsed,
                trigger=trigger,
                is_guarded=is_guarded,
                reason=library.eligibility.delivery_reason(snapshot, path, parsed.facts),
            )
    return None


def snapshot_from_files(bundle: Bundle, stamps: Mapping[str, Stamp]) -> Snapshot:
    """Return a snapshot of just the notes that may matter to a tool call. It needs no index, and writes nothing."""
    entries = {}
    for path, stamp in stamps.items():
        with suppress(OSError, Refusal):
            data = read_file(f"{bundle.root}/{path}")
            if data and _MAY_MATTER.search(data, 0, _MOST_BYTES_SEARCHED):
                entries[path] = entry_of(note.parse(path, data), stamp, [])
    return Snapshot(bundle, catalog_of(entries, {}))
