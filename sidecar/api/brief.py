"""The method that tells a reviewer what matters about a proposal, in lines that any editor can show as they are."""

import re
from collections.abc import Iterator
from typing import Annotated

from sidecar import files, text
from sidecar.api import proposals
from sidecar.api.params import doc
from sidecar.api.proposals import Diff, Id, Proposal
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.health import cases
from sidecar.record import Record
from sidecar.review import diff, kinds
from sidecar.state.queue import StoredProposal

_MOST_QUOTES = 5
_MOST_DIFFERENCES = 3


class BriefParams(Record):
    id: Id
    replay: Annotated[bool, doc("Also run the tests for memory and the back-test, which can take seconds.")] = False


class Fact(Record):
    label: str
    text: Annotated[str, doc("One line of plain text, with invisible characters spelled out.")]
    warning: bool = False
    ref: Annotated[str | None, doc("A note to open.")] = None


class Brief(Record):
    proposal: Proposal
    facts: list[Fact]
    before: Annotated[str, doc("For a diff editor, with invisible characters spelled out.")]
    after: Annotated[str, doc("The same, of your draft if you have one.")]
    present_hash: Annotated[
        str | None, doc("For a stale one with a draft: `before` is then the note as it is now, and this its hash.")
    ] = None


def brief(service: Service, params: BriefParams, caller: Caller) -> Brief:
    """Give what a reviewer should know of a proposal, and its two sides as a person should see them."""
    queue, stored = service.queue, service.queue.pick(params.id)
    shown = proposals.show(service, proposals.ProposalShowParams(stored.id, detail=True), caller)
    before, after, present_hash = queue.blob(stored.base_hash), queue.blob(stored.content_hash), None
    if shown.draft is not None:
        edited = kinds.of(queue, stored).edited_note()
        now = edited.bundle.read(edited.path) if shown.stale and edited else None
        if now is not None:
            before, present_hash = now, files.digest(now)
        after = text.encode_like(before or b"", shown.draft)
    sides = diff.comparable(before, after)
    found = [*_cautions(service, stored, shown, sides[1]), *_origin(service, stored, shown)]
    found += _neighbours(shown.diff) if shown.diff else ()
    found += _replayed(service, stored, caller) if params.replay else ()
    facts = [Fact(each.label, text.visible(" ".join(each.text.split())), each.warning, each.ref) for each in found]
    return Brief(shown, facts, text.visible(sides[0]), text.visible(sides[1]), present_hash)


def _cautions(service: Service, stored: StoredProposal, shown: Proposal, after: str) -> Iterator[Fact]:
    if shown.review:
        yield Fact("status", f"It is {shown.status}. {shown.review.reason}", warning=True)
    if shown.stale:
        yield Fact("stale", "The files have changed since this was proposed.", warning=True)
    if shown.has_draft:
        yield Fact("edited", "Accepting writes your version.", warning=True)
    if (spelled := text.visible(after)) != after:
        hidden = dict.fromkeys(re.findall(r"<U\+[0-9A-F]+>", spelled))
        yield Fact("invisible", f"It holds {' '.join([*hidden][:10])}", warning=True)
    for warning in proposals.cue_warnings(service, stored, shown.draft):
        yield Fact("cue", warning, warning=True)
    library = service.library
    for complaint in library.ratings.of(library.snapshot(service.queue.bundle_of(stored))).disputed.get(
        stored.path, ()
    ):
        yield Fact("disputed", complaint, warning=True)


def _origin(service: Service, stored: StoredProposal, shown: Proposal) -> Iterator[Fact]:
    bundle = service.queue.bundle_of(stored)
    if shown.reason:
        yield Fact("reason", shown.reason)
    yield Fact("from", f"{shown.generator}{f' ({shown.author})' if shown.author else ''}, {shown.created_at[:10]}")
    yield Fact("bundle", f"{bundle.name}, {'from git' if bundle.upstream else f'in {bundle.root}'}")
    for each in shown.evidence[-_MOST_QUOTES:]:
        yield Fact("evidence", f"“{each.quote}” {each.at[:10]}")
    if shown.suggested_guard:
        yield Fact("guard", f"To stop such calls, edit in: guard: {shown.suggested_guard}")
    if quality := shown.quality:
        scores = ", ".join(f"{name} {score}" for name, score in quality.scores.items())
        yield Fact("quality", f"{quality.outcome} ({scores})", warning=quality.outcome != "passed")


def _neighbours(change: Diff) -> Iterator[Fact]:
    if retirement := change.retirement:
        if successor := retirement.successor_ref:
            cosine = "" if retirement.cosine is None else f" (cosine {retirement.cosine:.2f})"
            yield Fact("verdict", f"{retirement.judge_label or 'not judged'}{cosine}")
            yield Fact("successor", successor, ref=successor)
        if retirement.continuity_risk:
            yield Fact("risk", "Past prompts that got this note would not find its successor.", warning=True)
        yield from (Fact("breaks a link in", ref, warning=True, ref=ref) for ref in change.linked_from)
        yield Fact("note", diff.RETIREMENT_NOTE)
    for each in change.related:
        said = f"{each.ref}{' (pending)' if each.proposal_id else ''}: {each.opposed or each.title}"
        label = "goes against" if each.opposed else "related"
        yield Fact(label, said, bool(each.opposed), None if each.proposal_id else each.ref)


def _replayed(service: Service, stored: StoredProposal, caller: Caller) -> Iterator[Fact]:
    from sidecar.api import learn

    for warning in cases.broken_by(service.library, service.queue, stored, caller):
        yield Fact("tests", warning, warning=True)
    if not (impact := learn.recent_impact(service, stored.id, caller)):
        yield Fact("impact", "Not known until `sidecar learn` has read your past sessions.")
        return
    yield Fact("impact", f"It {impact.summary}.")
    yield from (Fact("would arrive at", each.text[:200]) for each in impact.gains[:_MOST_DIFFERENCES])
    yield from (Fact("would be missed at", each.text[:200], True) for each in impact.losses[:_MOST_DIFFERENCES])
