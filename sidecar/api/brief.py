"""The method that tells a reviewer what matters about a proposal, in lines that any editor can show as they are."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from sidecar import files, text
from sidecar.actions import new_triggers
from sidecar.api import proposals
from sidecar.api.params import doc
from sidecar.api.proposals import Diff, Id, Proposal
from sidecar.api.service import Service
from sidecar.caller import Caller
from sidecar.memory_tests import running
from sidecar.record import Record
from sidecar.review import diff, kinds
from sidecar.state.queue import StoredProposal

_MOST_QUOTES = 5
_MOST_DIFFERENCES = 3
_MOST_INVISIBLE = 10
_LONGEST_PROMPT = 200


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
    stored = service.queue.pick(params.id)
    shown = proposals.show(service, proposals.ProposalShowParams(stored.id, detail=True), caller)
    present = _note_that_draft_replaces(service, stored, shown)
    before = service.queue.blob(stored.base_hash) if present is None else present
    after = service.queue.blob(stored.content_hash)
    if shown.draft is not None:
        after = text.encode_like(before or b"", shown.draft)
    before_text, after_text = diff.comparable(before, after)

    facts = [*_cautions(service, stored, shown, after_text), *_origin(service, stored, shown)]
    if shown.diff:
        facts += _retirement_facts(shown.diff)
        facts += _related_notes(shown.diff)
    if params.replay:
        facts += replay_facts(service, stored, caller)
    return Brief(
        proposal=shown,
        facts=[_as_one_visible_line(fact) for fact in facts],
        before=text.visible(before_text),
        after=text.visible(after_text),
        present_hash=files.digest_or_none(present),
    )


def _note_that_draft_replaces(service: Service, stored: StoredProposal, shown: Proposal) -> bytes | None:
    """Return the note as it is now, if the reviewer has a draft of a stale proposal and may write it over that."""
    if shown.draft is None or not shown.stale:
        return None
    edited = kinds.of(service.queue, stored).edited_note()
    return edited.bundle.read(edited.path) if edited else None


def _as_one_visible_line(fact: Fact) -> Fact:
    return replace(fact, text=text.visible(" ".join(fact.text.split())))


def _cautions(service: Service, stored: StoredProposal, shown: Proposal, after: str) -> Iterator[Fact]:
    """Yield the reasons to look twice before accepting."""
    if shown.review:
        yield Fact("status", f"It is {shown.status}. {shown.review.reason}", warning=True)
    if shown.stale:
        yield Fact("stale", "The files have changed since this was proposed.", warning=True)
    if shown.has_draft:
        yield Fact("edited", "Accepting writes your version.", warning=True)
    spelled_out = text.visible(after)
    if spelled_out != after:
        characters = list(dict.fromkeys(re.findall(r"<U\+[0-9A-F]+>", spelled_out)))
        yield Fact("invisible", f"It holds {' '.join(characters[:_MOST_INVISIBLE])}", warning=True)
    if guarded := new_triggers.guard_in_words(after):
        yield Fact("guard", guarded, warning=True)
    for warning in proposals.cue_warnings(service, stored, shown.draft):
        yield Fact("cue", warning, warning=True)
    snapshot = service.library.snapshot(service.queue.bundle_of(stored))
    disputed = service.library.ratings.of(snapshot).disputed
    for complaint in disputed.get(stored.path, ()):
        yield Fact("disputed", complaint, warning=True)


def _with_tilde(service: Service, path: Path | str) -> str:
    """Return a path as a person would write it, since the details of a proposal have little room."""
    home = service.config.places.home
    if Path(path).is_relative_to(home):
        return str("~" / Path(path).relative_to(home))
    return str(path)


def _origin(service: Service, stored: StoredProposal, shown: Proposal) -> Iterator[Fact]:
    """Yield who made the proposal, why, for which bundle, and on what evidence."""
    if shown.reason:
        yield Fact("reason", shown.reason)
    maker = f"{shown.generator} ({shown.author})" if shown.author else shown.generator
    yield Fact("from", f"{maker}, {shown.created_at[:10]}")
    bundle = service.queue.bundle_of(stored)
    place = "from git" if bundle.upstream else f"in {_with_tilde(service, bundle.location)}"
    yield Fact("bundle", f"{bundle.name}, {place}")
    for quote in shown.evidence[-_MOST_QUOTES:]:
        source = _with_tilde(service, quote.source)
        yield Fact("evidence", f"“{quote.quote}” {quote.at[:10]} ({source}, turn {quote.turn})")
    if shown.suggested_guard:
        yield Fact("guard", f"To stop such calls, edit in: guard: {shown.suggested_guard}")
    if quality := shown.quality:
        scores = ", ".join(f"{name} {score}" for name, score in quality.scores.items())
        yield Fact("quality", f"{quality.outcome} ({scores})", warning=quality.outcome != "passed")


def _retirement_facts(change: Diff) -> Iterator[Fact]:
    """Yield what takes a retired note's place and what its going would break. Other proposals have no such facts."""
    retirement = change.retirement
    if not retirement:
        return
    if successor := retirement.successor_ref:
        cosine = "" if retirement.cosine is None else f" (cosine {retirement.cosine:.2f})"
        yield Fact("verdict", f"{retirement.judge_label or 'not judged'}{cosine}")
        yield Fact("successor", successor, ref=successor)
    if retirement.continuity_risk:
        yield Fact("risk", "Past prompts that got this note would not find its successor.", warning=True)
    for ref in change.linked_from:
        yield Fact("breaks a link in", ref, warning=True, ref=ref)
    yield Fact("note", diff.RETIREMENT_NOTE)


def _related_notes(change: Diff) -> Iterator[Fact]:
    """Yield the notes and pending proposals that are on the same subject."""
    for note in change.related:
        pending = f" (pending proposal {note.proposal_id[:8]})" if note.proposal_id else ""
        yield Fact(
            label="related",
            text=f"{note.ref}{pending}: {note.title}",
            ref=None if note.proposal_id else note.ref,
        )


def replay_facts(service: Service, stored: StoredProposal, caller: Caller) -> list[Fact]:
    """Return the facts that take time: the back-test, and the test cases that the proposal breaks."""
    broken = running.broken_by(service.library, service.queue, stored, caller)
    facts = [*_back_test_facts(service, stored, caller), *(Fact("tests", case, warning=True) for case in broken)]
    return [_as_one_visible_line(fact) for fact in facts]


def _back_test_facts(service: Service, stored: StoredProposal, caller: Caller) -> Iterator[Fact]:
    """Yield the verdict on what a proposal would have changed in recent sessions, and the first few cases."""
    from sidecar.api import impact

    result = impact.recent_back_test(service, stored, caller)
    if not result:
        yield Fact("impact", "Not known until `sidecar learn` has read your past sessions.")
        return
    is_doubtful = result.verdict not in ("fine", "too few prompts to tell")
    yield Fact("impact", f"{result.verdict}: it {result.summary}.", warning=is_doubtful)
    for gain in impact.examples(service, result.gains[:_MOST_DIFFERENCES]):
        yield Fact("would arrive at", gain.text[:_LONGEST_PROMPT])
    for loss in impact.examples(service, result.losses[:_MOST_DIFFERENCES]):
        yield Fact("would be missed at", loss.text[:_LONGEST_PROMPT], warning=True)
