"""Proposals as a git branch with one commit each, ready for a pull request. No working tree or index is touched."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from sidecar import text
from sidecar.config.repository import Repository
from sidecar.config.settings import BRANCH_NAME
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import refs
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review import decisions, kinds
from sidecar.review.branches import TRAILER, Destination, destination_of
from sidecar.review.bulk import Deferred
from sidecar.review.kinds import CueEntryUpdate
from sidecar.review.queue import Queue
from sidecar.state.exports import ExportedBranch
from sidecar.state.queue import StoredProposal

_VERBS = {"create": "Add", "update": "Update", "retire": "Retire"}
_PLAIN_FILE_MODE = "100644"
_MOST_REASONS_SHOWN = 5


class Exported(Record):
    repository: str
    branch: str
    exported: list[str]
    skipped: list[Deferred]
    push: list[str]
    """The command that publishes the branch."""


def export(queue: Queue, bundle: Bundle, proposals: list[StoredProposal], branch: str, with_quotes: bool) -> Exported:
    """Make a branch with a commit for each proposal that fits it. The proposals stay pending."""
    destination = destination_of(queue.config, bundle)
    repository = destination.repository
    if not re.fullmatch(BRANCH_NAME, branch):
        raise InvalidParams(f"{branch!r} cannot name a branch.")
    if repository.commit(f"refs/heads/{branch}"):
        raise Refusal("conflict", f"The branch {branch} exists.", "Choose another with `branch`.")
    exported = []
    skipped = []
    tip = destination.base
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        repository.run("read-tree", tip, index=index)
        for proposal in proposals:
            try:
                _stage(queue, destination, index, proposal)
            except Refusal as refusal:
                skipped.append(Deferred(id=proposal.id, reason=refusal.message))
                continue
            tree = repository.line("write-tree", index=index)
            message = _commit_message(proposal, with_quotes)
            tip = repository.line("commit-tree", tree, "-p", tip, input=message.encode())
            exported.append(proposal.id)
    if not exported:
        reasons = [deferred.reason for deferred in skipped[:_MOST_REASONS_SHOWN]]
        raise Refusal("refused", " ".join(["There is nothing to export.", *reasons]))
    repository.run("update-ref", f"refs/heads/{branch}", tip, "")
    with suppress(Refusal):  # where no state can be written, the branch still stands
        queue.state.exports.add(bundle.key, exported, ExportedBranch(name=branch, base=destination.base))
    return Exported(
        repository=str(repository.folder),
        branch=branch,
        exported=exported,
        skipped=skipped,
        push=[*destination.push, branch],
    )


def _stage(queue: Queue, destination: Destination, index: Path, proposal: StoredProposal) -> None:
    """Make a proposal's change in a git index. Refuse if the file there is not the one that it was made from."""
    repository = destination.repository
    path = Path(destination.folder, proposal.path).as_posix()
    kind = kinds.of(queue, proposal)
    if isinstance(kind, CueEntryUpdate):
        raise Refusal("refused", f"{path} gets cues in this workspace's cue files. Accept that proposal instead.")
    decisions.check_as_input(queue, proposal)
    mode, staged_id = _staged(repository, index, path)
    is_regular_file = mode.startswith("100")
    if staged_id != _stored_object(repository, path, kind.before()) or not is_regular_file:
        raise Refusal("target_changed", f"On the branch, {path} is not what the proposal was made from.")
    new_id = _stored_object(repository, path, kind.after())
    entry = f"{mode} {new_id}" if new_id else f"0 {staged_id}"  # the mode 0 removes a file
    repository.run("update-index", "-z", "--index-info", input=f"{entry}\t{path}\0".encode(), index=index)


def _staged(repository: Repository, index: Path, path: str) -> tuple[str, str]:
    """Return a file's mode and object id in a git index. A file that is not there has an empty id."""
    fields = repository.line("ls-files", "--stage", "--", f":(literal){path}", index=index).split()
    if not fields:
        return _PLAIN_FILE_MODE, ""
    return fields[0], fields[1]


def _stored_object(repository: Repository, path: str, data: bytes | None) -> str:
    """Store bytes in git, with the line ends that it gives `path`, and return their id, or "" for no file."""
    if data is None:
        return ""
    return repository.line("hash-object", "-w", "--stdin", f"--path={path}", input=data)


def _commit_message(proposal: StoredProposal, with_quotes: bool) -> str:
    paragraphs = [f"{_VERBS[proposal.kind]} {refs.name_of(proposal.path)}"]
    if proposal.reason:
        paragraphs.append(proposal.reason)
    if proposal.successor:
        paragraphs.append(f"Its successor is {refs.name_of(proposal.successor)}.")
    if with_quotes and proposal.learned and proposal.learned.evidence:
        quotes = [" ".join(evidence.quote.split()) for evidence in proposal.learned.evidence]
        paragraphs.append("\n".join(f"> {quote}" for quote in quotes))
    paragraphs.append(f"{TRAILER}{proposal.id}")
    return text.visible("\n\n".join(paragraphs)) + "\n"
