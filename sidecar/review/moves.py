"""Planning a move, making it, and carrying feedback and pending proposals to the notes' new paths and texts."""

import os
import re
import uuid
from collections.abc import Iterator

from msgspec.structs import replace

from sidecar import files
from sidecar.errors import Refusal
from sidecar.notes import note, refs
from sidecar.notes.bundles import Bundle, Located, writable
from sidecar.recall import ratings
from sidecar.recall.library import Library
from sidecar.record import Record
from sidecar.review import submissions
from sidecar.review.queue import Queue
from sidecar.review.relinking import Relinker
from sidecar.review.writer import Change
from sidecar.state import origins
from sidecar.state.queue import Feedback, StoredEvent, StoredProposal, Transition


class Rewrite(Record):
    """A note that gets a new path, new links, or both."""

    old: Located
    new: Located
    before: bytes
    after: bytes
    feedback: list[Feedback]
    """What stands, as it will be filed."""


class Plan(Record):
    rewrites: list[Rewrite]
    """The notes that move come first."""
    proposals: list[tuple[StoredProposal, list[bytes]]]
    """Pending ones as they will be, with their new texts."""
    warnings: list[str]


def check(bundle: Bundle, old: str, new: str) -> None:
    """Refuse a path that the note cannot have."""
    refs.parse(f"{writable(bundle).name}//{new}")
    if re.search(r"[#\[\]|,]", new.rpartition("/")[2]):
        raise Refusal("invalid_ref", f"No link could lead to {bundle.ref(new)}.", "Leave out # [ ] | and commas.")
    submissions.check_place(bundle, new)
    others = set(bundle.matches(refs.spellings(refs.name_of(new)))) - {old}
    if others or os.path.lexists(bundle.root / new):
        raise Refusal("conflict", f"{bundle.ref(new)} exists.", "Choose another name.")


def path_for(old: str, name: str) -> str:
    """The file keeps its kind of suffix, unless the name has one."""
    path = refs.path_for(name)
    return f"{name}.{old.rpartition('.')[2]}" if path == f"{name}.md" else path


def plan(library: Library, queue: Queue, relinker: Relinker) -> Plan:
    rewrites, warnings = [], relinker.warnings
    standing = {e.bundle: ratings.standing(e, queue.store.feedback(e.bundle.key)) for e in library.snapshots()}
    for old in relinker.affected():
        new, after = relinker.moved(old), relinker.rewritten(old, before := old.read())
        if new == old and after == before:
            continue
        if old.bundle.writable:
            body = str(note.parse(new.path, after).body_key)
            feedback = [replace(each, path=new.path, body=body) for each in standing[old.bundle].get(old.path, ())]
            rewrites.append(Rewrite(old, new, before, after, feedback))
        else:
            warnings.append(f"{old.ref} is read-only, so its link will break.")
    carried = list(_carried(queue, relinker, rewrites))
    return Plan(rewrites, carried, [*dict.fromkeys(warnings)])


def _carried(queue: Queue, relinker: Relinker, rewrites: list[Rewrite]) -> Iterator[tuple[StoredProposal, list[bytes]]]:
    """Both sides of a proposal are relinked, so that one which was fresh stays so."""
    by_note = {each.old: each for each in rewrites}
    for old in queue.find(writable_bundles(queue), statuses=["pending"]):
        if isinstance(origins.parse(old.origin), origins.CueEntryOrigin):
            continue
        at = Located(queue.bundle_of(old), old.path)
        sides = [data and relinker.rewritten(at, data) for data in map(queue.blob, (old.base_hash, old.content_hash))]
        base, content = (None if data is None else files.digest(data) for data in sides)
        new = replace(old, path=relinker.moved(at).path, base_hash=base, content_hash=content)
        if (retiring := old.retirement) and (successor := by_note.get(Located(at.bundle, retiring.successor_path))):
            is_fresh = retiring.successor_hash == files.digest(successor.before)
            hash = files.digest(successor.after) if is_fresh else retiring.successor_hash
            new = replace(new, retirement=replace(retiring, successor_path=successor.new.path, successor_hash=hash))
        if new != old:
            yield new, [data for data in sides if data is not None]


def move(library: Library, queue: Queue, old: Located, to: str, *, dry_run: bool) -> tuple[Plan, str | None]:
    """Gives what was done, and the id of the accepted proposal that records it."""
    with queue.locked(writable_bundles(queue)):
        planned = _checked_plan(library, queue, old, to)
        if dry_run:
            return planned, None
        record = replace(
            _record(queue, planned.rewrites[0], f"Moved from {old.ref}"),
            origin=origins.to_stored(origins.MoveOrigin(old.path)),
        )
        _write(queue, planned, queue.deciding(record, "accepted", record.reason or "", is_new=True))
    return planned, record.id


def repeat(library: Library, queue: Queue, decision: Transition, *, old_path: str, new_path: str) -> None:
    """Move a note back, or again, and store the decision on the move's record. The caller holds the locks."""
    bundle = queue.bundle_of(decision.proposal)
    old = queue.bundles.locate_in(bundle, refs.parse(f"{bundle.name}//{old_path}"))
    _write(queue, _checked_plan(library, queue, old, new_path), decision)


def writable_bundles(queue: Queue) -> list[Bundle]:
    """A link or a proposal in any of these may have to follow a move."""
    return [each for each in queue.bundles if each.writable]


def _checked_plan(library: Library, queue: Queue, old: Located, to: str) -> Plan:
    check(old.bundle, old.path, to)
    queue.require_store(queue.bundles)
    library.refresh()
    planned = plan(library, queue, Relinker(library, old.bundle, {old.path: to}))
    for each in planned.rewrites:
        queue.writer.check_writable(each.old.bundle, each.old.path)
    return planned


def _record(queue: Queue, rewrite: Rewrite, reason: str) -> StoredProposal:
    now, hashes = queue.timestamp(), (files.digest(rewrite.before), files.digest(rewrite.after))
    key, path = rewrite.new.bundle.key, rewrite.new.path
    return StoredProposal(str(uuid.uuid4()), key, path, "update", "pending", "move", now, now, *hashes, reason)


def _write(queue: Queue, planned: Plan, transition: Transition) -> None:
    """The note's own bundle changes in one journalled write, and then each note of another in its own."""
    own, *others = planned.rewrites
    bundle, mode = own.old.bundle, (own.old.bundle.root / own.old.path).stat().st_mode & 0o777
    near = [Change(each.old.path, each.before, each.after) for each in others if each.old.bundle is bundle]
    changes = [Change(own.new.path, None, own.after, mode), *near, Change(own.old.path, own.before, None, mode)]
    queue.writer.write(bundle, changes, transition)
    for each in [each for each in others if each.old.bundle is not bundle]:
        reason = f"Follows a move to {own.new.ref}"
        accepted = queue.deciding(_record(queue, each, reason), "accepted", reason, is_new=True)
        try:
            queue.writer.write(each.old.bundle, [Change(each.old.path, each.before, each.after)], accepted)
        except Refusal as refusal:
            planned.warnings.append(f"The link in {each.old.ref} is left as it was: {refusal.message}")
    carry(queue, planned)


def carry(queue: Queue, planned: Plan) -> None:
    """Once the files have moved. It is harmless to repeat.

    Feedback is copied, since a teammate who has not yet pulled still has the note at its old path.
    """
    with queue.locked(writable_bundles(queue)):
        for each in planned.rewrites:
            _carry_feedback(queue, each)
        for proposal, contents in planned.proposals:
            if (now := queue.reread(proposal)).status == "pending" and replace(now, seq=proposal.seq) != proposal:
                queue.store.commit(
                    [Transition(proposal, "pending", queue.event("proposal_updated", proposal))], contents
                )


def _carry_feedback(queue: Queue, rewrite: Rewrite) -> None:
    key, path, is_moved = rewrite.new.bundle.key, rewrite.new.path, rewrite.new != rewrite.old
    filed = [each for each in queue.store.feedback(key) if each.path == path]
    has_praise = {(each.at, each.reason) for each in filed if each.signal == "positive"}
    new = [
        e for e in rewrite.feedback if e not in filed and (e.signal != "positive" or (e.at, e.reason) not in has_praise)
    ]
    if is_moved:
        queue.state.deliveries.follow_move(key, rewrite.old.path, path)
        # A note that comes back to a path must not meet complaints that were settled while it was away.
        if any(e.signal == "negative" for e in filed) and all(e.signal != "negative" for e in rewrite.feedback):
            new.append(Feedback(path, "settled", None, queue.timestamp(), ""))
    for each in new:
        details = {"signal": each.signal, "reason": f"from {rewrite.old.ref}", "of": each.at}
        queue.store.add_feedback(each, StoredEvent("feedback_moved", queue.timestamp(), key, path, details))
