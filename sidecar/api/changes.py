"""Methods for a person's direct changes to a note. One to its file is recorded as an accepted proposal."""

import shlex
from typing import Annotated

from msgspec.structs import asdict

from sidecar.api.params import DryRun, OnlyBundle, Remark, WriteTarget, doc
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.config import bundle_settings
from sidecar.config.edit import add_to_list
from sidecar.errors import Refusal
from sidecar.notes import refs
from sidecar.notes.bundles import Bundle, exact_pattern
from sidecar.recall import links
from sidecar.record import Record
from sidecar.review import moves
from sidecar.review.decisions import write_directly
from sidecar.review.submissions import Submission


class Changed(Record):
    """A note that a person changed directly."""

    ref: str
    proposal_id: Annotated[str, doc("The accepted proposal that records the change.")]
    linked_from: Annotated[list[str], doc("The notes that link to it.")]


class Forgotten(Changed):
    """A `Changed` whose note is gone. It is the same on the wire, and has its own words at a terminal."""


class ForgetParams(Record):
    ref: str
    reason: Annotated[Remark | None, doc("Why.")] = None
    bundle: WriteTarget = None


def forget(service: Service, params: ForgetParams, caller: Caller) -> Changed:
    """Take a note out of its bundle, into the bundle's `.archive`.

    A read-only note is refused, and the error's `excludable` then has its ref for `knowledge/exclude`.
    """
    reason = (params.reason or "").strip() or "A person chose to forget it."
    submission = Submission(kind="retire", ref=params.ref, reason=reason, generator="forget", bundle=params.bundle)
    try:
        return Forgotten(**asdict(_change(service, submission)))
    except Refusal as refusal:
        if refusal.kind in ("read_only", "not_found"):  # a bare ref is looked for only in the write target
            _refuse_if_read_only(service, params)
        raise


def _refuse_if_read_only(service: Service, params: ForgetParams) -> None:
    """Refuse a note of a read-only bundle, with the way to be rid of it even so."""
    try:
        found = service.bundles.locate(params.ref, params.bundle)
    except Refusal:
        return
    bundle = found.bundle
    if bundle.writable or not bundle.trusted:
        return
    _check_is_not_whole_bundle(bundle)
    hint = f"To keep it out of searches and prompts, run: sidecar exclude {shlex.quote(found.ref)}"
    raise Refusal("read_only", f"{found.ref} is read-only, so it cannot be forgotten.", hint, excludable=found.ref)


def _check_is_not_whole_bundle(bundle: Bundle) -> None:
    if bundle.only_file:
        hint = f"Stop using it with: sidecar bundle remove {bundle.name}"
        raise Refusal("read_only", f"The bundle {bundle.name} is this one read-only file.", hint)


class ExcludeParams(Record):
    ref: str
    bundle: OnlyBundle = None


class Excluded(Record):
    """A note that its bundle leaves out from now on."""

    ref: str
    pattern: Annotated[str, doc("What was added to the bundle's `exclude`. Remove it to have the note back.")]
    file: Annotated[str, doc("The settings file that was changed.")]


def exclude(service: Service, params: ExcludeParams, caller: Caller) -> Excluded:
    """Keep a note out of searches and prompts, by adding it to its bundle's `exclude`. Its file stays as it is."""
    found = service.bundles.locate(params.ref, params.bundle)
    if found.heading:
        raise Refusal("invalid_ref", f"{params.ref} names a section, and only a whole note is excluded.")
    _check_is_not_whole_bundle(found.bundle)
    pattern = exact_pattern(found.path)
    with bundle_settings.editing(service.config, found.bundle.name) as file:
        add_to_list(file, ["bundles", found.bundle.name, "exclude"], pattern)
    return Excluded(ref=found.ref, pattern=pattern, file=str(file))


class EditParams(Record):
    ref: str
    content: Annotated[str, doc("The whole new file.")]
    base_hash: Annotated[str | None, doc("The file's hash as it was read.")] = None
    reason: Annotated[Remark | None, doc("Why.")] = None
    bundle: WriteTarget = None


def edit(service: Service, params: EditParams, caller: Caller) -> Changed:
    """Change a note. The command opens it in your editor, unless it is given the content."""
    submission = Submission(
        kind="update",
        ref=params.ref,
        content=params.content,
        reason=params.reason,
        generator="edit",
        base_hash=params.base_hash,
        bundle=params.bundle,
    )
    return _change(service, submission)


class MoveParams(Record):
    ref: str
    to: Annotated[str, doc("Its new ref, in the same bundle.")]
    bundle: WriteTarget = None
    dry_run: DryRun = False


class Moved(Record):
    """A note at its new ref, and what went with it."""

    ref: str
    relinked: Annotated[list[str], doc("The other notes whose links follow it.")]
    proposals: Annotated[list[str], doc("The pending proposals that follow it.")]
    warnings: list[str]
    proposal_id: Annotated[str | None, doc("The accepted proposal that records it. A revert moves it back.")] = None


def move_note(service: Service, params: MoveParams, caller: Caller) -> Moved:
    """Rename a note. Links to it and from it, its feedback and pending proposals go with it."""
    old = refs.parse(params.ref)
    new = refs.parse(params.to)
    found = service.bundles.locate_in(service.bundles.write_target(params.bundle, old, new), old)
    if found.heading:
        raise Refusal("invalid_ref", f"{params.ref} names a section, and only a whole note moves.")
    path = moves.path_for(found.path, new.name)
    plan, proposal_id = moves.move(service.library, service.queue, found, path, dry_run=params.dry_run)
    other_notes = plan.rewrites[1:]  # the first is the moved note itself
    return Moved(
        ref=found.bundle.ref(path),
        relinked=[rewrite.old.ref for rewrite in other_notes],
        proposals=[proposal.id for proposal, _ in plan.proposals],
        warnings=plan.warnings,
        proposal_id=proposal_id,
    )


def _change(service: Service, submission: Submission) -> Changed:
    """Write a change at once, and return it with the notes that linked to the note before."""
    ref = refs.parse(submission.ref)
    found = service.bundles.locate_in(service.bundles.write_target(submission.bundle, ref), ref)
    linked_from = links.linking_refs(service.library, found)
    proposal = write_directly(service.queue, submission)
    return Changed(ref=found.ref, proposal_id=proposal.id, linked_from=linked_from)
