"""Methods that make, show and decide proposals."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec.structs import replace

from sidecar import clock
from sidecar.actions import new_triggers
from sidecar.actions.new_triggers import NewTriggers
from sidecar.api.params import (
    Cursor,
    DryRun,
    NewCommands,
    NewCues,
    NewGenre,
    NewGuard,
    NewPaths,
    OnlyBundle,
    PageSize,
    Remark,
    WriteTarget,
    doc,
    position,
)
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.errors import InvalidParams, Refusal
from sidecar.learn.back_tests import Shelf, Verdict
from sidecar.memory_tests import running
from sidecar.notes import cues, refs
from sidecar.notes.bundles import Located, paths_for
from sidecar.problems import as_warnings
from sidecar.recall import links
from sidecar.record import Record
from sidecar.review import broad_cues, bulk, decisions, diff, kinds, memories, submissions
from sidecar.review.bulk import Tally
from sidecar.review.description import describe
from sidecar.review.related import Related, related
from sidecar.state.queue import Kind, PastReview, Quality, Quote, Review, Status, StoredProposal

Id = Annotated[str, doc("A full id, a unique prefix, or a ref for that note's newest proposal.")]
OnlyGenerator = Annotated[str | None, doc("Only proposals from this generator.")]
OlderThan = Annotated[str | None, doc("Only those made or reopened at least this long ago, such as `30d`.")]
Detail = Annotated[bool, doc("Also give the content, the diff and related notes.")]
Reason = Annotated[Remark | None, doc("Why.")]


class Retirement(Record):
    retired_ref: str
    successor_ref: str | None
    judge_label: str | None
    judge_reason: str
    cosine: float | None
    continuity_risk: Annotated[bool, doc("Past prompts that got this note would not find its successor.")] = False


class Diff(Record):
    id: str
    ref: str
    text: Annotated[str, doc("For people. Control and invisible characters are spelled out.")]
    unified: Annotated[str, doc("For `git apply` at the bundle's root, or the cue file's, if the file is UTF-8.")]
    before: str
    after: str
    related: list[Related]
    op: Literal["delete"] | None = None
    note: str | None = None
    retirement: Retirement | None = None
    linked_from: Annotated[tuple[str, ...], doc("For a retirement: the notes whose links it breaks.")] = ()
    warnings: Annotated[
        tuple[str, ...], doc("Such as a broad cue, or the cases of `sidecar test` that it breaks.")
    ] = ()


class Proposal(Record):
    id: str
    kind: Kind
    ref: str
    status: Status
    generator: str
    created_at: str
    stale: Annotated[bool, doc("The files have changed since it was made, so it cannot be accepted as they stand.")]
    review_history: list[PastReview]
    review: Review | None = None
    quality: Quality | None = None
    reason: str | None = None
    successor_ref: str | None = None
    content: Annotated[str | None, doc("The whole new file. Only `proposal/show` and `detail` give it.")] = None
    warnings: tuple[str, ...] = ()
    diff: Annotated[Diff | None, doc("Only with `detail`.")] = None
    evidence: Annotated[tuple[Quote, ...], doc("For a learned one: what the person typed.")] = ()
    suggested_guard: Annotated[str | None, doc("A `guard` that the reviewer may want to add.")] = None
    author: Annotated[str | None, doc("Who made it, for one in a team's queue.")] = None
    has_draft: Annotated[bool, doc("You have saved an edit of it. Lists, `show` and `draft` say so.")] = False
    draft: Annotated[str | None, doc("That edit. It is given where `content` is.")] = None
    verdict: Annotated[Verdict | None, doc("For a pending one: that of its last back-test in a review.")] = None


def presented(service: Service, stored: StoredProposal) -> Proposal:
    """Return a stored proposal as a client sees it, without its content."""
    bundle = service.queue.bundle_of(stored)
    was_written = stored.status in ("accepted", "reverted")
    return Proposal(
        id=stored.id,
        kind=stored.kind,
        ref=bundle.ref(stored.path),
        status=stored.status,
        generator=stored.generator,
        created_at=stored.created_at,
        stale=not was_written and bool(decisions.staleness(service.queue, stored)),
        review_history=list(stored.review_history),
        review=stored.review,
        quality=stored.quality,
        reason=stored.reason,
        successor_ref=stored.successor and bundle.ref(stored.successor),
        evidence=stored.learned.evidence if stored.learned else (),
        suggested_guard=stored.learned.suggested_guard if stored.learned else None,
        author=stored.author,
        verdict=Shelf(service.config).verdict(stored) if stored.status == "pending" else None,
    )


class CreateParams(Record):
    kind: Kind
    ref: str
    content: Annotated[str | None, doc("The whole new file. An update keeps its encoding, BOM and line ends.")] = None
    successor_ref: Annotated[str | None, doc("For a retirement: the note that takes its place, if any.")] = None
    reason: Reason = None
    generator: Annotated[str, doc("Who or what proposes it.", min_length=1, max_length=100)] = "manual"
    base_hash: Annotated[str | None, doc("The file's hash as its author read it.")] = None
    bundle: WriteTarget = None
    cues: NewCues = ()
    genre: NewGenre = None
    provenance: Annotated[bool, doc("Put the date, generator and reason into a new note's frontmatter.")] = False
    commands: NewCommands = ()
    paths: NewPaths = ()
    guard: NewGuard = None


def create(service: Service, params: CreateParams, caller: Caller) -> Proposal:
    """Propose a new note, an update or a retirement. Until it is accepted, it is neither searchable nor delivered."""
    submission = submissions.Submission(
        kind=params.kind,
        ref=params.ref,
        content=submitted_content(service, params),
        successor_ref=params.successor_ref,
        reason=params.reason,
        generator=params.generator,
        base_hash=params.base_hash,
        bundle=params.bundle,
    )
    stored = submissions.propose(service.queue, submission)
    warnings = []
    if linking := _links_that_break(service, stored):
        warnings.append(f"These notes link to it: {', '.join(linking)}")
    proposal = presented(service, stored)
    warnings += as_warnings(service.state.problems())
    return replace(proposal, warnings=tuple(warnings))


def submitted_content(service: Service, params: CreateParams) -> str | None:
    """Return the content with the cues, genre, triggers and provenance that were asked for in its frontmatter."""
    content = params.content
    if params.cues or params.genre:
        content = with_cues(service, content, params.cues, params.genre)
    triggers = NewTriggers(commands=params.commands, paths=params.paths, guard=params.guard)
    content = with_triggers(service, content, triggers)
    if params.provenance and params.kind == "create" and content and content.strip():
        content = memories.with_provenance(content, service.timestamp(), params.generator, params.reason)
    return content


def _links_that_break(service: Service, stored: StoredProposal) -> list[str]:
    """Return the refs of the notes that link to the note that a proposal retires, if it retires one."""
    if not stored.retirement:
        return []
    return links.linking_refs(service.library, Located(service.queue.bundle_of(stored), stored.path))


def with_cues(service: Service, content: str | None, given: Sequence[str], genre: str | None) -> str:
    """Return a note's content with these cues and this genre in its frontmatter."""
    if not content or not content.strip():
        raise InvalidParams("Cues and a genre go into a note's content, and none is given.")
    return cues.added(content, given, genre, service.settings.secrets.allow)


def with_triggers(service: Service, content: str | None, triggers: NewTriggers) -> str | None:
    """Return a note's content with these commands, paths and guard in its frontmatter, if any are given."""
    if not (triggers.commands or triggers.paths or triggers.guard):
        return content
    if not content or not content.strip():
        raise InvalidParams("Commands, paths and a guard go into a note's content, and none is given.")
    return new_triggers.added(content, triggers, service.config.root, service.settings.secrets.allow)


class ProposalListParams(Record):
    status: Annotated[
        Literal["pending", "accepted", "rejected", "reverted", "expired", "all"], doc("Only those with this status.")
    ] = "pending"
    generator: OnlyGenerator = None
    ref: Annotated[str | None, doc("Only those for this note.")] = None
    bundle: OnlyBundle = None
    older_than: OlderThan = None
    limit: PageSize = 1_000
    cursor: Cursor = None
    detail: Detail = False


class Proposals(Record):
    proposals: list[Proposal]
    cursor: str | None = None
    warnings: tuple[str, ...] = ()


def list_proposals(service: Service, params: ProposalListParams, caller: Caller) -> Proposals:
    """List proposals, oldest first."""
    ref = None if params.ref is None else refs.parse(params.ref)
    bundles = service.bundles.in_ref(ref, params.bundle)
    service.queue.catch_up(bundles)
    found = service.queue.find(
        bundles,
        statuses=[] if params.status == "all" else [params.status],
        paths=paths_for(ref, bundles),
        generator=params.generator,
        queued_by=queued_by(service, params.older_than),
        after=position(params.cursor),
        limit=params.limit + 1,
    )
    page = found[: params.limit]
    has_more = len(found) > params.limit
    present = _in_detail if params.detail else presented
    ids_with_draft = service.state.drafts.ids()
    return Proposals(
        proposals=[replace(present(service, stored), has_draft=stored.id in ids_with_draft) for stored in page],
        cursor=str(page[-1].seq) if has_more else None,
        warnings=tuple(as_warnings(service.state.problems())),
    )


class IdParams(Record):
    id: Id


class ProposalShowParams(Record):
    id: Id
    detail: Detail = False


def show(service: Service, params: ProposalShowParams, caller: Caller) -> Proposal:
    """Show a proposal with its content and its past reviews."""
    stored = service.queue.pick(params.id)
    return _in_detail(service, stored) if params.detail else _with_content(service, stored)


def _in_detail(service: Service, stored: StoredProposal) -> Proposal:
    return replace(_with_content(service, stored), diff=_diff(service, stored))


def _with_content(service: Service, stored: StoredProposal) -> Proposal:
    data = service.queue.blob(stored.content_hash)
    draft = service.state.drafts.get(stored.id)
    content = None if data is None else diff.as_text(data)
    return replace(presented(service, stored), content=content, has_draft=draft is not None, draft=draft)


def show_diff(service: Service, params: IdParams, caller: Caller) -> Diff:
    """Show what a proposal changes."""
    stored = service.queue.pick(params.id)
    broken = running.broken_by(service.library, service.queue, stored, caller)
    return replace(_diff(service, stored), warnings=(*cue_warnings(service, stored), *broken))


def cue_warnings(service: Service, stored: StoredProposal, draft: str | None = None) -> list[str]:
    """Return a warning for each broad cue that a proposal adds, or that this draft of it does."""
    kind = kinds.of(service.queue, stored)
    after = kind.after() if draft is None else draft.encode()
    return broad_cues.added_by(kind, after, service.library.weights)


def _diff(service: Service, stored: StoredProposal) -> Diff:
    kind = kinds.of(service.queue, stored)
    plain = Diff(
        id=stored.id,
        ref=kind.ref,
        text=describe(kind),
        unified=kind.patch(),
        before=diff.as_text(kind.before()),
        after=diff.as_text(kind.after()),
        related=related(service.library, service.queue, stored),
    )
    if not isinstance(kind, kinds.NoteRetirement):
        return plain
    verdict = Retirement(
        retired_ref=kind.ref,
        successor_ref=stored.successor and kind.bundle.ref(stored.successor),
        judge_label=kind.retiring.judge_label,
        judge_reason=stored.reason or "",
        cosine=kind.retiring.cosine,
        continuity_risk=kind.retiring.continuity_risk,
    )
    return replace(
        plain,
        op="delete",
        note=diff.RETIREMENT_NOTE,
        retirement=verdict,
        linked_from=tuple(_links_that_break(service, stored)),
    )


def queued_by(service: Service, older_than: str | None) -> str | None:
    """Return the time by which a proposal must have joined the queue to be this old."""
    if older_than is None:
        return None
    return clock.timestamp(service.now() - clock.parse_duration(older_than))


class AcceptParams(Record):
    id: Id
    content: Annotated[str | None, doc("Write this instead of the proposed content.")] = None
    draft: Annotated[bool, doc("Write your saved draft instead. While one exists, a plain accept is refused.")] = False
    over_hash: Annotated[
        str | None, doc("With `content` or `draft`, for a stale proposal: the hash of the changed note to replace.")
    ] = None


def accept(service: Service, params: AcceptParams, caller: Caller) -> Proposal:
    """Write exactly what the diff shows. The change is searchable when this returns, and repeating it is harmless."""
    id = params.id
    content = params.content
    if params.draft and content is None:
        id = service.queue.pick(id, "pending").id
        content = service.state.drafts.get(id)
        if content is None:
            raise Refusal("not_found", f"You have no draft of {params.id}.")
    accepted = decisions.accept(service.queue, id, content, caller, over=params.over_hash)
    return _decided(service, params.id, accepted)


class DraftParams(Record):
    id: Id
    content: Annotated[str | None, doc("Your version of the whole file.")] = None
    discard: Annotated[bool, doc("Delete the draft.")] = False


def save_draft(service: Service, params: DraftParams, caller: Caller) -> Proposal:
    """Keep your edit of a proposal on this machine, until you accept the proposal or discard the draft."""
    if params.discard == (params.content is not None):
        raise InvalidParams("Give either `content` or `discard`.")
    stored = service.queue.pick(params.id, "pending")
    if stored.retirement:
        raise InvalidParams("A retirement has no content to edit.")
    if params.content is None or params.content == diff.as_text(service.queue.blob(stored.content_hash)):
        service.state.drafts.discard(stored.id)
    else:
        service.state.drafts.save(stored.id, params.content)
    return _with_content(service, stored)


class RejectParams(Record):
    id: Id
    reason: Annotated[Remark, doc("Why.")]


def reject(service: Service, params: RejectParams, caller: Caller) -> Proposal:
    """Turn a proposal down. It can be reopened."""
    rejected = decisions.reject(service.queue, params.id, params.reason, caller)
    return _decided(service, params.id, rejected)


def _decided(service: Service, asked: str, stored: StoredProposal) -> Proposal:
    """Return a decided proposal, with a warning if `asked` is a ref whose note has more pending.

    A ref means the newest of a note's proposals, which may not be the one that the reviewer read.
    """
    result = presented(service, stored)
    bundle = service.queue.bundle_of(stored)
    still_pending = service.queue.for_ref(asked.strip(), ["pending"], bundle.name)
    if not still_pending:
        return result
    ids = ", ".join(other.id for other in still_pending)
    return replace(result, warnings=(f"This was the newest proposal for {result.ref}. Still pending: {ids}",))


class RevertParams(Record):
    id: Id
    reopen: Annotated[bool, doc("Also put it back in the queue, with any edit.")] = False


def revert(service: Service, params: RevertParams, caller: Caller) -> Proposal:
    """Undo an accepted proposal byte for byte, unless the file has changed since."""
    reverted = decisions.revert(service.library, service.queue, params.id, caller, reopen=params.reopen)
    return presented(service, reverted)


def redo(service: Service, params: IdParams, caller: Caller) -> Proposal:
    """Take a revert back, or write again an accepted change that git took away, unless the file has changed since."""
    return presented(service, decisions.redo(service.library, service.queue, params.id))


class ReopenParams(Record):
    ids: Annotated[list[str], doc("Full ids, or refs. Never prefixes, and never a ref for a retirement.", min_length=1)]
    reason: Reason = None


def reopen(service: Service, params: ReopenParams, caller: Caller) -> Proposals:
    """Put rejected or expired proposals back to pending: all of them, or none with every refusal listed."""
    reopened = decisions.reopen(service.queue, params.ids, params.reason)
    return Proposals([presented(service, stored) for stored in reopened])


class DrainParams(Record):
    bundle: OnlyBundle = None
    generator: OnlyGenerator = None
    older_than: OlderThan = None
    dry_run: DryRun = False


class DecideManyParams(DrainParams, kw_only=True):
    outcome: Literal["accepted", "rejected"]
    reason: Reason = None
    ids: Annotated[list[str] | None, doc("Only these, so that no more is decided than a dry run showed.")] = None


def decide_many(service: Service, params: DecideManyParams, caller: Caller) -> Tally:
    """Accept or reject every pending proposal that matches. Accepting defers what is stale or flagged for review."""
    selected = _selected(service, params)
    if params.ids is not None:
        ids = set(params.ids)
        selected = [stored for stored in selected if stored.id in ids]
    reason = params.reason or f"{params.outcome.capitalize()} in bulk."
    return bulk.decide(service.queue, selected, params.outcome, reason, bulk.defer_none, params.dry_run, caller)


def drain(service: Service, params: DrainParams, caller: Caller) -> Tally:
    """Accept what your drain policy allows, which with no policy is nothing. It never accepts a retirement."""
    selected = _selected(service, params)
    policy = bulk.drain_policy(service.queue)
    reason = "Accepted by the drain policy."
    return bulk.decide(service.queue, selected, "accepted", reason, policy, params.dry_run, caller)


def _selected(service: Service, params: DrainParams) -> list[StoredProposal]:
    """Return the pending proposals that match a bulk method's filters."""
    bundles = service.bundles.selected(params.bundle)
    latest = queued_by(service, params.older_than)
    service.queue.require_store(bundles)
    service.queue.catch_up(bundles)
    return service.queue.find(bundles, statuses=["pending"], generator=params.generator, queued_by=latest, whole=True)
