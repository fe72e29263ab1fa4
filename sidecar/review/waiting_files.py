"""Which of the files that accepted changes wrote are still to be committed.

The writer records each file's hash before and after a change. Here those are compared with the versions that the last
commit, git's index and the disk have.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from sidecar import files
from sidecar.config.working_tree import Status, Uncommitted, WorkingTree
from sidecar.notes import refs
from sidecar.notes.bundles import read_file
from sidecar.record import Record
from sidecar.review.kinds import ARCHIVE
from sidecar.state.writes import Write

IGNORED = "git ignores it"
OTHERWISE_STAGED = "another version of it is staged"

_Version = set[str | None]
"""The hashes that one version of a file may have on the disk, where git may change line ends. None is no file."""


class WaitingFile(Record):
    """An uncommitted file that accepted changes wrote."""

    in_git: Uncommitted
    writes: list[Write]
    """Those that the last commit lacks."""
    is_edited: bool
    """Whether it also holds edits that were made by hand."""


@dataclass
class Comparison:
    """What is to become of the written files. Paths start at the top of the checkout."""

    waiting: dict[str, WaitingFile] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each of these is not to be committed."""
    finished: list[Write] = field(default_factory=list)
    """The writes that git has, or is never to have."""


def compare(tree: WorkingTree, status: Status, writes_by_path: Mapping[str, list[Write]]) -> Comparison:
    """Return which written files wait, which are left out, and which writes need no longer be kept."""
    versions = _versions_by_id(tree, [file for path, file in status.uncommitted.items() if path in writes_by_path])
    found = Comparison()
    unfinished: dict[str, list[Write]] = {}
    for path, writes in writes_by_path.items():
        in_git = status.uncommitted.get(path)
        on_disk = files.digest_or_none(read_file(tree.top / path))
        if on_disk and not in_git and status.ignores(path) and not _is_archived(path):
            found.left_out[path] = IGNORED
            unfinished[path] = writes
            continue
        committed = versions[in_git.committed_id] if in_git else {on_disk}
        missing = _missing_from(committed, writes, on_disk)
        found.finished += writes[: len(writes) - len(missing)]
        unfinished[path] = missing
        if not in_git or not missing:
            continue  # a change that was stashed, or is on another branch, may come back
        if in_git.is_partly_staged and not _have_met(missing, versions[in_git.staged_id]):
            found.left_out[path] = OTHERWISE_STAGED
            continue
        is_edited = not _lead_from(committed, missing, on_disk)
        found.waiting[path] = WaitingFile(in_git=in_git, writes=missing, is_edited=is_edited)
    for path in _archives_of_unshared_notes(found.waiting):
        found.finished += found.waiting.pop(path).writes
    for path, new_note in dict(_parts_without_their_new_note(found.waiting, unfinished)).items():
        del found.waiting[path]
        fate = "left out" if new_note in found.left_out else "gone"
        found.left_out[path] = f"it goes with {new_note}, which is {fate}"
    return found


def _versions_by_id(tree: WorkingTree, uncommitted: Collection[Uncommitted]) -> dict[str, _Version]:
    """Return the committed and the staged version of these files, by the ids of their blobs."""
    versions: dict[str, _Version] = {"": {None}}
    ids = {id for file in uncommitted for id in (file.committed_id, file.staged_id) if id}
    if ids:
        for id, blob in tree.blobs(ids):
            versions[id] = {files.digest(blob), files.digest(blob.replace(b"\n", b"\r\n"))}
    return versions


def _missing_from(committed: _Version, writes: list[Write], on_disk: str | None) -> list[Write]:
    """Return those of a file's writes that its committed version lacks."""
    for position, write in reversed(list(enumerate(writes))):
        if write.after in committed:
            return writes[position + 1 :]
        if write.before in committed:
            return writes[position:]
    # The file was edited by hand too. If that came after the writes, the person has since committed it themselves.
    return writes if writes[-1].after == on_disk else []


def _have_met(writes: list[Write], version: _Version) -> bool:
    """Whether one of the writes found or left this version. It is then stored, and cannot be lost."""
    return any(write.before in version or write.after in version for write in writes)


def _lead_from(committed: _Version, writes: list[Write], on_disk: str | None) -> bool:
    """Whether these writes alone lead from a file's committed version to the one on the disk."""
    left = [write.after for write in writes]
    found_next = [write.before for write in writes[1:]] + [on_disk]
    return writes[0].before in committed and left == found_next


def _archives_of_unshared_notes(waiting: Mapping[str, WaitingFile]) -> list[str]:
    """Return the archived copies whose notes do not go with them. A note that git never had stays out of it."""
    archives = {path: file.writes[-1] for path, file in waiting.items() if _is_archived(path)}
    others = [write for path, file in waiting.items() if path not in archives for write in file.writes]
    # As a copy enters or leaves the archive, its note does the opposite.
    opposites = {(write.summary, write.after, write.before) for write in others}
    return [path for path, write in archives.items() if (write.summary, write.before, write.after) not in opposites]


def _parts_without_their_new_note(
    waiting: Mapping[str, WaitingFile], unfinished: Mapping[str, list[Write]]
) -> Iterator[tuple[str, str]]:
    """Yield each waiting file whose change also made a note that does not wait, with that note's path.

    After `git clean`, what is left of a move would take the note away from the team, and break the links to it.
    """
    absent_by_change: dict[str, str] = {}
    for path, writes in unfinished.items():
        if path not in waiting and refs.is_markdown(path) and not _is_archived(path):
            absent_by_change |= {write.summary: path for write in writes if write.before is None}
    for path, file in waiting.items():
        for write in file.writes:
            if write.summary in absent_by_change:
                yield path, absent_by_change[write.summary]


def _is_archived(path: str) -> bool:
    return ARCHIVE in path.split("/")
