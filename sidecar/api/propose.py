"""The short way to propose: it works out the kind of change and the ref, and calls `proposal/create`."""

import re
from typing import Annotated

from msgspec.structs import replace

from sidecar import text
from sidecar.api import proposals
from sidecar.api.params import NewCommands, NewCues, NewGenre, NewGuard, NewPaths, WriteTarget, doc
from sidecar.api.proposals import CreateParams, Proposal, Reason
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.notes import frontmatter
from sidecar.notes.bundles import Located
from sidecar.record import Record
from sidecar.review import memories, submissions


class ProposeParams(Record):
    text: Annotated[str, doc("The note, as Markdown. Without frontmatter, it keeps that of the note at `ref`.")] = ""
    ref: Annotated[str | None, doc("The note to make or replace. By default a new one is named for the text.")] = None
    retire: Annotated[bool, doc("Propose to take the note at `ref` out.")] = False
    successor_ref: Annotated[str | None, doc("For a retirement: the note that takes its place, if any.")] = None
    reason: Reason = None
    base_hash: Annotated[str | None, doc("The hash of the note at `ref`, as the author of the change read it.")] = None
    bundle: WriteTarget = None
    cues: NewCues = ()
    genre: NewGenre = None
    commands: NewCommands = ()
    paths: NewPaths = ()
    guard: NewGuard = None


def propose(service: Service, params: ProposeParams, caller: Caller) -> Proposal:
    """Propose a new note, new text for a note, or its retirement. Nothing changes until a person accepts it."""
    _check(params)
    change = CreateParams(
        kind="retire" if params.retire else "create",
        ref=params.ref or "",
        content=None if params.retire else memories.compose(params.text),
        successor_ref=params.successor_ref,
        reason=params.reason,
        base_hash=params.base_hash,
        bundle=params.bundle,
        cues=params.cues,
        genre=params.genre,
        provenance=True,
        commands=params.commands,
        paths=params.paths,
        guard=params.guard,
    )
    if not params.ref:
        content = proposals.submitted_content(service, replace(change, provenance=False))
        change = replace(change, ref=new_ref(service, content or "", params.bundle))
    elif existing := _existing_note(service, params.ref, params.bundle):
        if existing.heading:
            raise submissions.names_a_section(params.ref)
        change = replace(change, ref=existing.ref)
        if change.content:
            change = replace(change, kind="update", content=_with_header_of(existing, change.content))
    return proposals.create(service, change, caller)


def new_ref(service: Service, content: str, bundle_name: str | None) -> str:
    """Return a ref for a new memory. A repeat of a note or of a pending proposal is refused."""
    bundle = service.bundles.write_target(bundle_name)
    return memories.ref_to_propose(service.queue, service.library.indexes[bundle.name], content)


def _check(params: ProposeParams) -> None:
    """Refuse params that do not say one change."""
    if not params.ref and (params.retire or params.base_hash):
        raise InvalidParams("Name the note with `ref`.")
    if params.retire and params.text:
        raise InvalidParams("A retirement takes no `text`. Say why with `reason`.")
    if params.retire and not (params.successor_ref or (params.reason or "").strip()):
        raise InvalidParams("A retirement needs `successorRef` or `reason`.")
    if params.successor_ref and not params.retire:
        raise InvalidParams("`successorRef` goes with `retire`.")
    if not params.retire and not params.text.strip():
        raise InvalidParams("There is nothing to propose: the text is empty.")


def _with_header_of(note: Located, content: str) -> str:
    """Return a note's new content. If that has no frontmatter it keeps the note's, and so its cues and its guard."""
    if frontmatter.body_start(content):
        return content
    present = text.decode(note.read())
    header = present[: frontmatter.body_start(present)]
    if not header:
        return content
    with_plain_line_ends = re.sub("\r\n?", "\n", header.rstrip())
    return f"{with_plain_line_ends}\n{content}"


def _existing_note(service: Service, ref: str, bundle: str | None) -> Located | None:
    """Return the note that `ref` names, or None if there is no such note."""
    try:
        return service.bundles.locate(ref, bundle)
    except Refusal as refusal:
        if refusal.kind == "not_found":
            return None
        raise
