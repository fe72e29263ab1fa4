"""When the correction behind a learned note was typed: before the note was accepted, and since."""

from collections.abc import Iterator

from sidecar.notes.bundles import Bundle
from sidecar.record import Record
from sidecar.review.queue import Queue
from sidecar.state import origins
from sidecar.state.queue import StoredProposal


class Corrections(Record):
    """The times at which one accepted lesson was typed, in the sessions that `sidecar learn` has read."""

    path: str
    before: list[str]
    since: list[str]


def corrections_of(queue: Queue, bundle: Bundle) -> Iterator[Corrections]:
    """Yield the corrections of each lesson that has become a note."""
    lessons = [lesson for lesson in queue.state.lessons.lessons(bundle.key) if lesson.proposal]
    if not lessons:
        return
    accepted = queue.find([bundle], statuses=["accepted"])
    acceptances = {proposal.id: (proposal.path, proposal.review.decided_at) for proposal in accepted if proposal.review}
    moves = list(_moves(accepted))
    for lesson in lessons:
        acceptance = lesson.accepted or acceptances.get(lesson.proposal or "")
        if not acceptance:
            continue
        path, accepted_at = acceptance
        for moved_at, old_path, new_path in moves:
            if old_path == path and moved_at >= accepted_at:
                path = new_path
        yield Corrections(
            path=path,
            before=[quote.at for quote in lesson.evidence if quote.at <= accepted_at],
            since=[quote.at for quote in lesson.evidence if quote.at > accepted_at],
        )


def _moves(accepted: list[StoredProposal]) -> Iterator[tuple[str, str, str]]:
    """Yield the time, the old path and the new path of each move among these proposals."""
    for proposal in accepted:
        origin = origins.parse(proposal.origin)
        if isinstance(origin, origins.MoveOrigin):
            yield proposal.created_at, origin.old_path, proposal.path
