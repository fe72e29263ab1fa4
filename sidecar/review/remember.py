"""A person's direct write. It is recorded as an accepted proposal, so it can be reverted like one."""

import uuid
from collections.abc import Collection

from sidecar import files
from sidecar.errors import Refusal
from sidecar.index.index import Index
from sidecar.notes import secrets
from sidecar.review import content, memories
from sidecar.review.scribe import Change, Scribe
from sidecar.state.events import StoredEvent
from sidecar.state.proposals import Review, StoredProposal


def remember(
    scribe: Scribe, index: Index, written: str, name: str | None, allowed_secrets: Collection[str], now: str
) -> StoredProposal:
    bundle = index.bundle
    data, parsed = content.vet("memories/new.md", None, written, allowed_secrets)
    secrets.refuse_any(name or "", allowed_secrets, "The name")
    path = memories.named_path(name) if name else None
    with scribe.locked(bundle):
        index.refresh()
        for other in index.current().with_body(parsed.body_key):
            raise Refusal("duplicate", f"{bundle.ref(other)} already says this.", ref=bundle.ref(other))
        path = path or memories.free_path(bundle, parsed.title or parsed.body or parsed.prose)
        content.check_place(bundle, path)
        if memories.is_occupied(bundle, path):
            raise Refusal("conflict", f"{bundle.ref(path)} exists and says something else.", "Choose another name.")
        proposal = StoredProposal(
            id=str(uuid.uuid4()),
            bundle=bundle.key,
            path=path,
            kind="create",
            status="accepted",
            generator="remember",
            created_at=now,
            queued_at=now,
            base_hash=None,
            content_hash=files.digest(data),
            review=Review("accepted", "", now),
        )
        event = StoredEvent("remembered", now, bundle.key, path, {"proposalId": proposal.id})
        scribe.write(bundle, [Change(path, None, data)], proposal, event)
    return proposal
