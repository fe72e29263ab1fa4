"""Proposals as a git branch with one commit each, ready for a pull request. No working tree or index is touched."""

import re
import tempfile
from pathlib import Path

from sidecar import text
from sidecar.config import git
from sidecar.config.repository import Repository
from sidecar.config.settings import BRANCH_NAME
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import checkouts, refs
from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review import decisions, kinds
from sidecar.review.bulk import Deferred
from sidecar.review.queue import Queue
from sidecar.state.queue import StoredProposal

_VERBS = {"create": "Add", "update": "Update", "retire": "Retire"}


class Exported(Record):
    repository: str
    branch: str
    exported: list[str]
    skipped: list[Deferred]
    push: list[str]
    """The command that publishes the branch."""


def export(queue: Queue, bundle: Bundle, proposals: list[StoredProposal], branch: str, with_quotes: bool) -> Exported:
    """The branch starts at the bundle's commit, or for a folder at HEAD. The proposals stay pending."""
    settings = queue.settings.bundles[bundle.name]
    if settings.git:
        repository, folder, base = checkouts.repository_of(queue.config, settings.git), settings.folder, settings.rev
    elif checkout := git.checkout_of(bundle.root):
        repository, folder = Repository(checkout, queue.config.environ), bundle.root.relative_to(checkout).as_posix()
        base = repository.commit("HEAD")
    else:
        raise Refusal("refused", f"The bundle {bundle.name} is in no git repository.")
    if not base:
        raise Refusal("refused", f"{repository.folder} has no commit yet.")
    if not re.fullmatch(BRANCH_NAME, branch):
        raise InvalidParams(f"{branch!r} cannot name a branch.")
    if repository.commit(f"refs/heads/{branch}"):
        raise Refusal("conflict", f"The branch {branch} exists.", "Choose another with `branch`.")
    where = ["--git-dir" if settings.git else "-C", str(repository.folder)]
    result = Exported(str(repository.folder), branch, [], [], ["git", *where, "push", settings.git or "origin", branch])
    with tempfile.TemporaryDirectory() as scratch:
        repository.run("read-tree", base, index=(index := Path(scratch, "index")))
        for each in proposals:
            try:
                _stage(queue, repository, index, Path(folder, each.path).as_posix(), each)
            except Refusal as refusal:
                result.skipped.append(Deferred(each.id, refusal.message))
            else:
                tree, message = repository.line("write-tree", index=index), _message(each, with_quotes)
                base = repository.line("commit-tree", tree, "-p", base, input=message.encode())
                result.exported.append(each.id)
    if not result.exported:
        raise Refusal(
            "refused", " ".join(["There is nothing to export.", *(each.reason for each in result.skipped[:5])])
        )
    repository.run("update-ref", f"refs/heads/{branch}", base, "")
    return result


def close_merged(queue: Queue, bundle: Bundle) -> int:
    """Record as accepted the pending proposals that a bundle from git now holds. Gives their number."""
    with queue.locked([bundle]):
        pending = [kinds.of(queue, proposal) for proposal in queue.find([bundle], statuses=["pending"])]
        merged = [kind.proposal for kind in pending if isinstance(kind, kinds.NoteChange) and kind.is_in_checkout()]
        for each in merged:
            queue.store.commit([queue.deciding(each, "accepted", "It was merged upstream.")])
    return len(merged)


def _stage(queue: Queue, repository: Repository, index: Path, path: str, proposal: StoredProposal) -> None:
    def stored(hash: str | None) -> str:
        """Git's id for these bytes, once it has turned their line ends as it would for that file."""
        data = queue.blob(hash)
        return "" if data is None else repository.line("hash-object", "-w", "--stdin", f"--path={path}", input=data)

    if isinstance(kinds.of(queue, proposal), kinds.CueEntryUpdate):
        raise Refusal("refused", f"{path} gets cues in this workspace's cue file. Accept that proposal instead.")
    decisions.check_as_input(queue, proposal)
    mode, present, *_ = repository.line("ls-files", "--stage", "--", f":(literal){path}", index=index).split() or [
        "100644",
        "",
    ]
    if present != stored(proposal.base_hash) or not mode.startswith("100"):
        raise Refusal("target_changed", f"On the branch, {path} is not what the proposal was made from.")
    after = stored(proposal.content_hash)
    line = f"{mode} {after}\t{path}\0" if after else f"0 {present}\t{path}\0"
    repository.run("update-index", "-z", "--index-info", input=line.encode(), index=index)


def _message(proposal: StoredProposal, with_quotes: bool) -> str:
    evidence = proposal.learned.evidence if proposal.learned and with_quotes else ()
    paragraphs = [
        f"{_VERBS[proposal.kind]} {refs.name_of(proposal.path)}",
        proposal.reason,
        proposal.successor and f"Its successor is {refs.name_of(proposal.successor)}.",
        "\n".join(f"> {' '.join(each.quote.split())}" for each in evidence),
        f"Sidecar-Proposal: {proposal.id}",
    ]
    return text.visible("\n\n".join(filter(None, paragraphs))) + "\n"
