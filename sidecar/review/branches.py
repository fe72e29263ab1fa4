"""Where the git branch for a bundle's proposals is made, and which of them have come back merged."""

from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from sidecar.config import git
from sidecar.config.load import Config
from sidecar.config.repository import Repository
from sidecar.config.working_tree import WorkingTree
from sidecar.errors import Refusal
from sidecar.notes import checkouts
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.state.exports import ExportedBranch

TRAILER = "Sidecar-Proposal: "
"""What stands before a proposal's id in the message of its commit."""


class Destination(NamedTuple):
    """Where the branch for a bundle's proposals is made."""

    repository: Repository
    folder: str
    """The bundle's folder in the repository."""
    base: str
    """The commit that the branch starts at."""
    push: list[str]
    """The command that publishes a branch, without the branch's name."""


class Candidate(Record):
    """A pending proposal that may have been merged."""

    id: str
    path: str
    before: bytes | None
    after: bytes | None
    branch: ExportedBranch | None
    """None if it was not exported from this machine."""


def destination_of(config: Config, bundle: Bundle) -> Destination:
    """Return where to make the branch: at the pinned commit of a bundle from git, or at HEAD of a folder's checkout."""
    settings = config.settings.bundles[bundle.name]
    if settings.git:
        repository = checkouts.repository_of(config, settings.git)
        folder = settings.folder
        base = settings.rev
        push = ["git", "--git-dir", str(repository.folder), "push", settings.git]
    elif checkout := git.checkout_of(bundle.root):
        repository = Repository(checkout, config.environ)
        folder = bundle.root.relative_to(checkout).as_posix()
        base = repository.commit("HEAD")
        push = ["git", "-C", str(repository.folder), "push", "origin"]
    else:
        raise Refusal("refused", f"The bundle {bundle.name} is in no git repository.")
    if not base:
        raise Refusal("refused", f"{repository.folder} has no commit yet.")
    return Destination(repository=repository, folder=folder, base=base, push=push)


def merged_ids(config: Config, bundle: Bundle, candidates: list[Candidate]) -> list[str]:
    """Return the ids of the candidates that the bundle holds.

    Either the note reads as proposed, or it has changed and a new commit names the proposal, as after an edit in the
    pull request. Git is asked only about notes that have changed.
    """
    changed = [candidate for candidate in candidates if not _reads_as(bundle, candidate.path, candidate.before)]
    if not changed:
        return []
    destination = destination_of(config, bundle)
    current_branch = None
    if not bundle.upstream:
        tree = WorkingTree(destination.repository.folder, config.environ)
        if tree.unfinished_operation():  # it may be aborted, or be a rebase of the exported branch itself
            return []
        current_branch = tree.branch()
    messages_since = cache(partial(_messages_since, destination))
    merged = []
    for candidate in changed:
        branch = candidate.branch
        if branch and branch.name == current_branch:  # to look at the branch is not to merge it
            continue
        is_named_in_a_commit = branch and f"{TRAILER}{candidate.id}" in messages_since(branch.base)
        reads_as_proposed = _reads_as(bundle, candidate.path, candidate.after)
        if is_named_in_a_commit or (reads_as_proposed and not _is_uncommitted(destination, candidate)):
            merged.append(candidate.id)
    return merged


def _reads_as(bundle: Bundle, path: str, side: bytes | None) -> bool:
    """Whether a note is one side of a proposal, apart from its line ends, which git may change."""
    present = bundle.read(path)
    if present is None or side is None:
        return present is side
    return present.replace(b"\r\n", b"\n") == side.replace(b"\r\n", b"\n")


def _messages_since(destination: Destination, start: str) -> str:
    """Return the messages of the commits that the bundle has gained since the commit `start`."""
    commits = f"{start}..{destination.base}"
    return destination.repository.line("log", "--ignore-missing", "--no-show-signature", "--format=%B", commits, "--")


def _is_uncommitted(destination: Destination, candidate: Candidate) -> bool:
    """Whether no commit since the export has changed the note, as in a squash that may yet be taken back."""
    if not candidate.branch:
        return False
    path = Path(destination.folder, candidate.path).as_posix()
    commits = f"{candidate.branch.base}..{destination.base}"
    return not destination.repository.line("rev-list", "--ignore-missing", commits, "--", f":(literal){path}")
