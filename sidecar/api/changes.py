"""Methods for a person's direct changes to a note. Each is recorded as an accepted proposal, and can be reverted."""

from typing import Annotated

from sidecar.api.params import Remark, WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.notes import refs
from sidecar.recall import links
from sidecar.record import Record
from sidecar.review.decisions import write_directly
from sidecar.review.drafting import Draft


class Changed(Record):
    ref: str
    proposal_id: Annotated[str, doc("The accepted proposal that records the change.")]
    linked_from: Annotated[list[str], doc("The notes that link to it.")]


class ForgetParams(Record):
    ref: str
    reason: Annotated[Remark | None, doc("Why.")] = None
    bundle: WriteTarget = None


def forget(service: Service, params: ForgetParams, caller: Caller) -> Changed:
    """Take a note out of its bundle, into the bundle's `.archive`."""
    reason = (params.reason or "").strip() or "A person chose to forget it."
    return _change(service, Draft("retire", params.ref, reason=reason, generator="forget", bundle=params.bundle))


class EditParams(Record):
    ref: str
    content: Annotated[str, doc("The whole new file.")]
    base_hash: Annotated[str | None, doc("The file's hash as it was read.")] = None
    reason: Annotated[Remark | None, doc("Why.")] = None
    bundle: WriteTarget = None


def edit(service: Service, params: EditParams, caller: Caller) -> Changed:
    """Change a note. The command opens it in your editor, unless it is given the content."""
    return _change(
        service,
        Draft("update", params.ref, params.content, None, params.reason, "edit", params.base_hash, params.bundle),
    )


def _change(service: Service, draft: Draft) -> Changed:
    ref = refs.parse(draft.ref)
    found = service.bundles.locate_in(service.bundles.write_target(draft.bundle, ref), ref)
    linked_from = links.linking_refs(service.library, found)
    return Changed(found.ref, write_directly(service.queue, draft).id, linked_from)
