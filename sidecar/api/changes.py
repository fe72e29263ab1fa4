"""Methods for a person's direct changes to a note. Each is recorded as an accepted proposal, and can be reverted."""

from typing import Annotated

from sidecar.api.params import DryRun, Remark, WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import Refusal
from sidecar.notes import refs
from sidecar.recall import links
from sidecar.record import Record
from sidecar.review import moves
from sidecar.review.decisions import write_directly
from sidecar.review.submissions import Submission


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
    return _change(service, Submission("retire", params.ref, reason=reason, generator="forget", bundle=params.bundle))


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
        Submission("update", params.ref, params.content, None, params.reason, "edit", params.base_hash, params.bundle),
    )


class MoveParams(Record):
    ref: str
    to: Annotated[str, doc("Its new ref, in the same bundle.")]
    bundle: WriteTarget = None
    dry_run: DryRun = False


class Moved(Record):
    ref: str
    relinked: Annotated[list[str], doc("The other notes whose links follow it.")]
    proposals: Annotated[list[str], doc("The pending proposals that follow it.")]
    warnings: list[str]
    proposal_id: Annotated[str | None, doc("The accepted proposal that records it. A revert moves it back.")] = None


def move_note(service: Service, params: MoveParams, caller: Caller) -> Moved:
    """Rename a note. Links to it and from it, its feedback and pending proposals go with it."""
    old, new = refs.parse(params.ref), refs.parse(params.to)
    found = service.bundles.locate_in(service.bundles.write_target(params.bundle, old, new), old)
    if found.heading:
        raise Refusal("invalid_ref", f"{params.ref} names a section, and only a whole note moves.")
    path = moves.path_for(found.path, new.name)
    done, id = moves.move(service.library, service.queue, found, path, dry_run=params.dry_run)
    relinked, carried = [each.old.ref for each in done.rewrites[1:]], [each.id for each, _ in done.proposals]
    return Moved(found.bundle.ref(path), relinked, carried, done.warnings, id)


def _change(service: Service, submission: Submission) -> Changed:
    ref = refs.parse(submission.ref)
    found = service.bundles.locate_in(service.bundles.write_target(submission.bundle, ref), ref)
    linked_from = links.linking_refs(service.library, found)
    return Changed(found.ref, write_directly(service.queue, submission).id, linked_from)
