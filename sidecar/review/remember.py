"""A person's direct write. It is recorded as an accepted proposal, so it can be reverted like one."""

from sidecar.errors import Refusal
from sidecar.index.index import Index
from sidecar.review import content, drafting, memories
from sidecar.review.drafting import Draft
from sidecar.review.queue import Queue
from sidecar.review.scribe import Change
from sidecar.state.proposals import StoredProposal


def remember(queue: Queue, index: Index, written: str, name: str | None) -> StoredProposal:
    bundle = index.bundle
    with queue.locked([bundle]):
        subject = check_new(queue, index, written)
        path = memories.named_path(name) if name else memories.free_path(bundle, subject)
        proposal, _, data = drafting.prepare(
            queue, Draft("create", f"{bundle.name}//{path}", written, generator="remember")
        )
        accepted = queue.decided(proposal, "accepted", "")
        queue.scribe.write(bundle, [Change(path, None, data)], accepted, queue.event("proposal_accepted", accepted))
    return accepted


def check_new(queue: Queue, index: Index, written: str) -> str:
    """Refuse what cannot be a memory, or is a note already. Gives the text to name its file after."""
    _, parsed = content.vet("memories/new.md", None, written, queue.settings.secrets.allow)
    index.refresh()
    for other in map(index.bundle.ref, index.current().by_body.get(parsed.body_key, ())):
        raise Refusal("duplicate", f"{other} already says this.", ref=other)
    return parsed.title or parsed.body or written
