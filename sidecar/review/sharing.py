"""Sharing what waits: disputes are written into their notes, and one commit is made. Nothing is pushed."""

import re

from msgspec.structs import replace

from sidecar import files, text
from sidecar.config import git
from sidecar.config.working_tree import WorkingTree
from sidecar.config.workspace import FILE_NAME
from sidecar.errors import Refusal
from sidecar.notes import disputes
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import unshared
from sidecar.review.decisions import write_directly
from sidecar.review.queue import Queue
from sidecar.review.submissions import Submission
from sidecar.review.unshared import LeftOut, Marking, Unshared, Upstream
from sidecar.state.queue import StoredProposal


class Shared(Record):
    """What one run of `sidecar share` did. There is no commit if nothing waited."""

    commit: str | None
    branch: str | None
    changes: list[str]
    files: list[str]
    upstream: list[Upstream]
    left_out: list[LeftOut]
    push: list[str]
    """The command that publishes the branch. It is empty if there is no remote."""
    pull_request: list[list[str]]
    """The commands that open a pull request: after `push`, or on the main branch in place of it."""
    warnings: list[str]


def plan(library: Library, queue: Queue, branch: str | None) -> Unshared:
    """Return what waits to be shared. Refuse if something does, and could not be committed."""
    queue.catch_up(queue.bundles)
    library.refresh()
    waiting = unshared.find(library, queue.state)
    if waiting.changes:
        unshared.working_tree_of(library).check_can_commit(branch)
    return waiting


def share(library: Library, queue: Queue, planned: Unshared, branch: str | None) -> Shared:
    """Write the plan's marks and commit its files. What was accepted for other files since then goes on waiting."""
    tree = unshared.working_tree_of(library)
    warnings = []
    if not planned.are_settings_committed:
        warnings.append(f"{FILE_NAME} is not committed as it stands, and teammates need it. Commit it yourself.")
    agreed_paths = set(planned.files)
    with queue.locked(bundle for bundle in queue.bundles if bundle.writable):
        for marking in planned.markings:
            try:
                _write_mark(queue, marking)
            except Refusal as refusal:
                warnings.append(f"The dispute of {marking.note.ref} is not shared. {refusal.message}")
            else:
                agreed_paths.add(marking.path)
        present = unshared.find(library, queue.state)
        agreed = {path: file for path, file in present.files.items() if path in agreed_paths}
        going = replace(present, files=agreed, markings=[])
        commit = _commit(tree, going, branch) if agreed else None
        queue.state.writes.forget([write for file in agreed.values() for write in file.writes])
    shared = Shared(
        commit=commit,
        branch=tree.branch() or None,
        changes=going.changes,
        files=sorted(going.files),
        upstream=planned.upstream,
        left_out=planned.left_out,
        push=[],
        pull_request=[],
        warnings=warnings,
    )
    return _with_next_commands(tree, shared)


def _write_mark(queue: Queue, marking: Marking) -> None:
    """Write a note's mark, as a change that can be reverted. Pending proposals for the note stay fresh."""
    note = marking.note
    submission = Submission(
        kind="update",
        ref=f"{note.bundle.name}//{note.path}",
        content=disputes.with_mark(text.decode(note.read()), marking.mark),
        generator="dispute" if marking.reasons else "settle",
        base_hash=marking.hash,
        vouches=False,
    )
    written = write_directly(queue, submission)
    for pending in queue.find([note.bundle], statuses=["pending"], involving=[note.path]):
        _carry_over(queue, pending, written)


def _carry_over(queue: Queue, pending: StoredProposal, written: StoredProposal) -> None:
    """Make a proposal that rested on a note as it was before its mark rest on the marked note."""
    marked = queue.blob(written.content_hash)
    assert marked and written.content_hash
    carried = pending
    contents = [marked]
    if pending.path == written.path and pending.base_hash == written.base_hash:
        carried = replace(carried, base_hash=written.content_hash)
        if proposed := queue.blob(pending.content_hash):
            content = disputes.with_mark_from(text.decode(marked), text.decode(proposed))
            contents.append(text.encode_like(proposed, content))
            carried = replace(carried, content_hash=files.digest(contents[-1]))
    elif pending.retirement and pending.retirement.successor_hash == written.base_hash:
        carried = replace(carried, retirement=replace(pending.retirement, successor_hash=written.content_hash))
    if carried != pending:
        queue.store.commit([queue.updating(carried)], contents)


def _commit(tree: WorkingTree, going: Unshared, branch: str | None) -> str:
    in_git = {path: file.in_git for path, file in going.files.items()}
    try:
        return tree.commit(in_git, _message(going.changes), branch)
    except Refusal as refusal:
        hint = "Nothing is lost: the changes still wait. Mend that, and run `sidecar share` again."
        raise Refusal(refusal.kind, refusal.message, hint) from None


def _message(changes: list[str]) -> str:
    """Return a commit's message. It names notes and gives no reasons, which may hold what someone said in private."""
    lines = [text.visible(" ".join(change.split())) for change in changes]
    if len(lines) == 1:
        return lines[0]
    return "\n".join([f"Share {len(lines):,} changes to notes\n", *(f"- {line}" for line in lines)])


def _with_next_commands(tree: WorkingTree, shared: Shared) -> Shared:
    """Return the result with the commands that push its commit and open a pull request."""
    if not shared.commit or not shared.branch:
        return shared
    remote = tree.remote()
    if not remote:
        advice = "This repository has no remote to push to. Add one with: git remote add origin URL"
        return replace(shared, warnings=[*shared.warnings, advice])
    is_gitlab = any(re.match(r"[^/]*gitlab", address) for address in git.remotes_of(tree.top))
    opening = ["glab", "mr", "create", "--source-branch"] if is_gitlab else ["gh", "pr", "create", "--head"]
    if tree.is_main(shared.branch, remote):
        source = f"notes-{shared.commit[:8]}"
        pull_request = [["git", "push", remote, f"HEAD:refs/heads/{source}"], [*opening, source]]
    else:
        pull_request = [[*opening, shared.branch]]
    return replace(shared, push=["git", "push", "-u", remote, shared.branch], pull_request=pull_request)
