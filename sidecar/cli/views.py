"""Each kind of result, as text for a person.

A view is found by the name of its result's class, so that one command need not import every method.
"""

from __future__ import annotations

import json
import shlex
import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from sidecar.cli import terminal
from sidecar.cli.terminal import aside, count, more, say, say_json, styled, table

if TYPE_CHECKING:
    from sidecar.api import (
        audit,
        brief,
        cases,
        changes,
        context,
        feedback,
        health,
        hooks,
        legacy,
        notes,
        proposals,
        status,
        tasks,
        team,
    )
    from sidecar.api.improve import CueRun, CuesProposed
    from sidecar.health.audit import Census
    from sidecar.improve.jobs import Improvement, Skipped
    from sidecar.learn.replay import Impact
    from sidecar.learn.run import Learning
    from sidecar.review.bulk import Tally
    from sidecar.review.export import Exported
    from sidecar.state.tasks import Task

_MOST_LISTED = 40
_MOST_QUOTES = 5
_AFTER_CUES = "Read them with `sidecar review --generator cues`, or take all: sidecar proposal accept --generator cues"

View = TypeVar("View", bound=Callable[..., object])
_VIEWS: dict[str, Callable[[Any], object]] = {}
_FAILURES: dict[str, Callable[[Any, str], Any]] = {}


def show(result: object) -> None:
    _VIEWS.get(type(result).__name__, say_json)(result)


def failure(result: object, method: str) -> str | None:
    """Why a script should see this result as status 1."""
    check = _FAILURES.get(type(result).__name__)
    return check(result, method) if check else None


def _view(function: View) -> View:
    _VIEWS[function.__annotations__["result"].rpartition(".")[2]] = function
    return function


def _failure(function: View) -> View:
    _FAILURES[function.__annotations__["result"].rpartition(".")[2]] = function
    return function


@_view
def _hits(result: notes.Hits) -> None:
    for hit in result.hits:
        ref = f"{hit.ref}#{hit.section}" if hit.section else hit.ref
        mark = styled(f" [{hit.mark}]", fg="yellow") if hit.mark else ""
        click.echo(f"{styled(ref, fg='cyan')}{mark}  {styled(hit.title, bold=True)}")
        say(f"    {hit.snippet}")
    if not result.hits:
        aside("No note matches.")


@_view
def _listing(result: notes.Listing) -> None:
    table([[each.ref, each.title + (f" [{each.mark}]" if each.mark else "")] for each in result.notes])
    more(result.cursor)


@_view
def _remembered(result: notes.Remembered) -> None:
    say(f"Remembered as {result.ref} in {result.path}")


@_view
def _injection(result: context.Injection) -> None:
    if result.text:
        say(result.text)
    elif sys.stderr.isatty():
        aside("Nothing to deliver. See why with --explain.")


@_view
def _explanation(result: context.Explanation) -> None:
    for each in result.candidates:
        verdict = styled(_verdict(each).ljust(17), fg="yellow" if each.reason else "green")
        click.echo(f"{verdict} {styled(f'{each.ref}#{each.section}' if each.section else each.ref, fg='cyan')}")
        for lead in result.leads:
            if lead.ref == each.ref:
                say(f"{'':18}{lead.text}")
        if evidence := each.evidence:
            cosine = "" if evidence.cosine is None else f", cosine {evidence.cosine:.2f}"
            scores = f"chance {evidence.score:.0%}, and {evidence.threshold:.0%} is needed{cosine}"
            say(
                f"{'':18}by {evidence.rule}: {scores}; matched {', '.join(evidence.matched) or 'no word'}",
                dim=True,
            )
            if evidence.sentence:
                say(f"{'':18}in: {evidence.sentence}", dim=True)
            for factor in evidence.factors:
                say(f"{'':18}{factor.effect:+5.1f} {factor.text}", dim=True)
    if not result.candidates:
        say("No note comes near this, or it is too generic to need one.")


def _verdict(candidate: context.Explained) -> str:
    if candidate.lead:
        return "lead"
    if candidate.reason:
        return candidate.reason
    return f"guard: {candidate.guard}" if candidate.guard else "delivered"


@_view
def _proposal(result: proposals.Proposal) -> None:
    say(f"{result.id}  {result.kind} {result.ref}", bold=True)
    rows = [["status", _proposal_status(result)], ["made", f"{result.created_at} by {_maker(result)}"]]
    rows += [[name, value] for name, value in (("reason", result.reason), ("successor", result.successor_ref)) if value]
    if quality := result.quality:
        rows.append(["quality", f"{quality.outcome}: {', '.join(f'{key} {n}' for key, n in quality.scores.items())}"])
    for past in result.review_history:
        rows.append([past.outcome, f"{past.decided_at} {past.reason}"])
        rows.append(["reopened", f"{past.reopened_at} {past.reopen_reason or ''}"])
    if review := result.review:
        rows.append([review.outcome, f"{review.decided_at} {review.reason}"])
    table(rows)
    evidence(result)
    if result.diff:
        say()
        _diff(result.diff)
    elif result.content:
        say("\nContent:", bold=True)
        say(result.content.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n"))


def evidence(proposal: proposals.Proposal) -> None:
    for each in proposal.evidence[-_MOST_QUOTES:]:
        say(f"typed {each.at[:10]}: “{' '.join(each.quote.split())}”  ({each.source}, turn {each.turn})")
    if proposal.suggested_guard:
        say(f"To stop such calls, edit in: guard: {proposal.suggested_guard}", fg="yellow")


@_view
def _learning(result: Learning) -> None:
    say(f"Read {count(result.prompts, 'new prompt')} in {count(result.sessions, 'session')}.")
    table([[f"{len(each.evidence):3}×", each.text] for each in result.candidates[:_MOST_LISTED]])
    table([["skipped", each.path or "", each.reason] for each in result.skipped])
    say(f"{count(len(result.candidates), 'lesson')} found, {count(len(result.proposals), 'proposal')} queued.")
    if result.proposals:
        aside("Decide them with: sidecar review")


@_view
def _impact(result: Impact) -> None:
    say(f"It {result.summary}.")
    for sign, found in (("+", result.gains), ("-", result.losses)):
        for each in found:
            say(f"{sign} {'$ ' if each.is_action else ''}{' '.join(each.text.split())[:110]}")
            say(f"    {each.guard or 'gets'} {', '.join(each.refs)}  ({each.source}, turn {each.turn})", dim=True)
    table([["skipped", each.path or "", each.reason] for each in result.skipped])


@_view
def _proposals(result: proposals.Proposals) -> None:
    if any(each.diff for each in result.proposals):
        for each in result.proposals:
            _proposal(each)
            say()
    else:
        table([[each.id, _proposal_status(each), each.kind, _maker(each), each.ref] for each in result.proposals])
    if not result.proposals:
        aside("No proposal matches.")
    more(result.cursor)


@_view
def _diff(result: proposals.Diff) -> None:
    click.echo(terminal.coloured(result.text))
    for each in result.related:
        pending = f" (proposal {each.proposal_id[:8]})" if each.proposal_id else ""
        if each.opposed:
            say(f"opposed by {each.ref}{pending}: {each.opposed}", fg="yellow")
        else:
            say(f"related: {each.ref}{pending}  {each.title}", dim=True)
    if result.linked_from:
        say(f"linked from: {', '.join(result.linked_from)}", fg="yellow")


@_view
def _changed(result: changes.Changed) -> None:
    say(f"Changed {result.ref}. Undo it with: sidecar proposal revert {result.proposal_id[:8]}")
    if result.linked_from:
        say(f"These notes link to it: {', '.join(result.linked_from)}", fg="yellow")


@_view
def _moved(result: changes.Moved) -> None:
    table([["relinked", ref] for ref in result.relinked] + [["proposal", id[:8]] for id in result.proposals])
    undo = f" Undo it with: sidecar proposal revert {result.proposal_id[:8]}" if result.proposal_id else ""
    say(f"{'Moved' if undo else 'It would move'} to {result.ref}.{undo}")


@_view
def _brief(result: brief.Brief) -> None:
    table([[each.label, each.text] for each in result.facts])


@_view
def _doubts(result: health.Doubts) -> None:
    for each in result.notes:
        say(each.ref, bold=True)
        table(
            [["", "disputed", reason] for reason in each.complaints]
            + [["", "changed", x] for x in each.changed_sources]
        )
    if not result.notes:
        aside("No note is disputed or out of date.")


def _maker(proposal: proposals.Proposal) -> str:
    return f"{proposal.generator} ({proposal.author})" if proposal.author else proposal.generator


def _proposal_status(proposal: proposals.Proposal) -> str:
    return proposal.status + (" (stale)" if proposal.stale else "") + (" (draft)" if proposal.has_draft else "")


@_view
def _tally(result: Tally) -> None:
    rows = [[id, "accepted"] for id in result.accepted] + [[id, "rejected"] for id in result.rejected]
    table(rows + [[each.id, f"deferred: {each.reason}"] for each in result.deferred])
    aside(f"{count(len(rows), 'proposal')} decided, {len(result.deferred)} deferred.")


@_view
def _rated(result: feedback.Rated) -> None:
    say(
        f"Recorded feedback on {result.ref}" + (f", for prompts like: {' '.join(result.terms)}" if result.terms else "")
    )


@_view
def _log(result: feedback.Log) -> None:
    table(
        [
            [e.at, e.type, e.ref or "", e.signal or (e.proposal_id or "")[:8], e.author or "", e.reason or ""]
            for e in result.events
        ]
    )
    aside(f"For what comes after: --cursor {result.cursor}")


@_view
def _reconnected(result: feedback.Reconnected) -> None:
    say(f"The bundle {result.bundle} has its history back.")


@_view
def _status(result: status.Status) -> None:
    say(f"sidecar {result.version}, {'semantic' if result.semantic else 'lexical'} search")
    if result.workspace:
        say(f"workspace {result.workspace}")
    rows = []
    for bundle in result.bundles:
        access = "write target" if bundle.name == result.write_target else "writable"
        delivery = {"auto": "delivered", "explicit": "search only"}[bundle.delivery] if bundle.trusted else "untrusted"
        notes = count(bundle.notes, "note")
        rows.append([bundle.name, notes, access if bundle.writable else "read-only", delivery, bundle.path])
    table(rows)


@_view
def _synced(result: status.Synced) -> None:
    for problem in result.problems:
        say(f"{problem.path}: {problem.message}", fg="yellow")
    say(f"{count(result.notes, 'note')} indexed, {'with' if result.semantic else 'without'} vectors.")


@_view
def _stats(result: health.Stats) -> None:
    cost = f"{count(result.chars, 'character')}, or about {count(result.approximate_tokens, 'token')}"
    say(f"Since {result.since[:10]}: {count(result.deliveries, 'note')} delivered, costing {cost}.")
    if result.silent_share is not None:
        say(f"{count(result.prompts, 'prompt')} seen, of which {result.silent_share:.0%} got silence.")
    sections = {
        "Positive feedback": [[f"{each.positive:5,}", each.ref] for each in result.positive_feedback],
        "Learned notes": [
            [each.ref, f"typed {each.typed_before}× before and {each.typed_since}× since", f"guarded {each.guarded}×"]
            for each in result.learned
        ],
        "Delivered most": [
            [f"{each.deliveries:5,}", each.ref, count(each.chars, "character")] for each in result.most_delivered
        ],
        f"Never delivered ({result.never_delivered_count:,})": [["", ref] for ref in result.never_delivered],
        "Negative feedback": [
            [f"{len(each.complaints):5,}", each.ref, each.complaints[-1][:80]] for each in result.negative_feedback
        ],
    }
    for heading, rows in sections.items():
        if rows:
            say(f"\n{heading}", bold=True)
            table(rows)


@_view
def _linted(result: health.Linted) -> None:
    for each in result.problems:
        say(f"{each.path}:{each.line}:{each.column}: {each.severity}: {each.message} [{each.code}]")
    aside(f"{count(len(result.problems), 'problem')} in {count(result.notes, 'note')}.")


@_failure
def _has_problems(result: health.Linted, method: str) -> str | None:
    return "The notes have problems." if result.failed else None


@_view
def _tested(result: cases.Tested) -> None:
    from sidecar.api.cases import summary

    for each in [] if result.markdown else result.cases:
        say(f"{'FAIL' if each.failures else 'ok  '}  {each.name}", fg="red" if each.failures else None)
        for failure in each.failures:
            say(f"      {failure}")
    say(result.markdown or summary(result))


@_failure
def _has_failing_cases(result: cases.Tested, method: str) -> str | None:
    return "Some cases fail." if result.failed else None


@_view
def _exported(result: Exported) -> None:
    table([["skipped", each.id[:8], each.reason] for each in result.skipped])
    say(f"The branch {result.branch} has {count(len(result.exported), 'commit')}. Publish it with:")
    say(shlex.join(result.push))


@_view
def _queue_moved(result: team.QueueMoved) -> None:
    moved = count(result.proposals, "proposal"), count(result.feedback, "rating"), count(result.events, "event")
    say(f"Moved {moved[0]}, {moved[1]} and {moved[2]}.")


@_view
def _readers(result: audit.Readers) -> None:
    rows = [
        [r.hook, "on" if r.enabled else "off", r.store, str("?" if r.notes is None else r.notes), r.path or ""]
        for r in result.readers
    ]
    table([["HOOK", "LIVE", "STORE", "NOTES", "PATH"], *rows])
    say("\nOther programs, which these settings do not stop:", bold=True)
    for each in result.outside:
        say(f"{each.program} can read {each.path}. {each.how}")


@_view
def _receipts(result: audit.Receipts) -> None:
    for receipt in result.receipts:
        say(f"{receipt.at}  {receipt.hook}  {receipt.session_id or ''}".rstrip(), bold=True)
        rows = [["", note.hash[:12], note.ref] for note in receipt.delivered]
        rows += [["", "lead", lead.ref] for lead in receipt.leads]
        table(rows)
        if receipt.terms:
            say(f"  for: {' '.join(receipt.terms)}", dim=True)
    if not result.receipts:
        aside("No delivery matches.")


@_view
def _census(result: Census) -> None:
    table([[sentinel, str(number)] for sentinel, number in result.deliveries.items()])
    say(f"{count(result.files, 'log')} read.")
    for path in result.unreadable:
        say(f"unreadable, so not counted: {path}", fg="yellow")


@_view
def _hooks(result: hooks.HookList) -> None:
    table(
        [
            [h.name, "on" if h.enabled else "off", "default" if h.default else "", ", ".join(h.events)]
            for h in result.hooks
        ]
    )


@_view
def _hook_result(result: hooks.HookResult) -> None:
    for line in filter(None, (result.text, result.decision)):
        say(line)
    if result.observation:
        say_json(result.observation)


@_view
def _metadata(result: hooks.MetadataWritten) -> None:
    say(result.path)


@_view
def _improvement(result: Improvement) -> None:
    taken, queued = count(len(result.planned), "note"), count(len(result.proposals), "proposal")
    say(f"{result.bundle}: {taken} taken, {queued} queued.")
    rows = [["taken", ref] for ref in result.planned[:_MOST_LISTED]]
    rows += [["would propose", f"{each.kind} {each.ref}"] for each in result.would_propose[:_MOST_LISTED]]
    rows += [["queued", id] for id in result.proposals[:_MOST_LISTED]]
    for each in result.skipped[:_MOST_LISTED]:
        cause = f"{each.reason}: {each.detail}" if each.detail else each.reason
        rows.append(["skipped", "  ".join(filter(None, [each.ref, each.stage, cause]))])
    table(rows)
    if max(len(result.planned), len(result.skipped)) > _MOST_LISTED:
        reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(each.reason for each in result.skipped).items())
        aside(f"Skipped in all: {reasons}. --format json lists everything.")
    if result.proposals:
        aside("Decide them with: sidecar review")


@_view
def _cue_run(result: CueRun) -> None:
    if result.brief:
        say(result.brief)
        aside(f"\nThis brief covers {len(result.batch)} of {count(len(result.planned), 'note')} without cues.")
        aside("Give it to your agent, or tell the agent: run `sidecar cues --brief` and do as it says.")
    else:
        say(f"{count(len(result.planned), 'note')} taken, {count(len(result.proposals), 'proposal')} queued.")
        table([["taken", ref] for ref in result.planned[:_MOST_LISTED]])
        _list_skipped([each for each in result.skipped if each.detail][:_MOST_LISTED])
    reasons = Counter(each.reason for each in result.skipped)
    if reasons:
        aside(f"Skipped: {', '.join(f'{n} {reason}' for reason, n in reasons.items())}. --format json lists each.")
    if reasons["engine_call_cap"]:
        aside("Run it again to go on, or raise --max-engine-calls.")
    if result.proposals or (reasons["already_pending"] and not result.brief):
        aside(_AFTER_CUES)


@_view
def _cues_proposed(result: CuesProposed) -> None:
    say(f"{count(len(result.proposals), 'proposal')} queued, for a person to review.")
    _list_skipped(result.skipped)


@_failure
def _any_skipped(result: CuesProposed, method: str) -> str | None:
    return f"{count(len(result.skipped), 'note')} skipped." if result.skipped else None


def _list_skipped(skipped: list[Skipped]) -> None:
    table([["skipped", each.ref or "", ": ".join(filter(None, [each.reason, each.detail]))] for each in skipped])


@_view
def _task(result: Task) -> None:
    _task_table([result])


@_view
def _tasks(result: tasks.Tasks) -> None:
    _task_table(result.tasks)


def _task_table(listed: list[Task]) -> None:
    table(
        [[t.name, t.schedule, f"next {t.next_run}", f"{t.method} {json.dumps(t.params)}", t.workspace] for t in listed]
    )


@_view
def _runs(result: tasks.TaskRuns) -> None:
    table([[run.started_at, run.name, run.outcome, run.summary] for run in result.runs])


@_failure
def _has_failed(result: tasks.TaskRuns, method: str) -> str | None:
    failed = [run for run in result.runs if run.outcome == "failed" and method == "task/run"]
    return f"The task {failed[0].name} failed: {failed[0].summary}" if failed else None


@_view
def _one_entry(result: legacy.OneEntry) -> None:
    _entry(result.entry)


@_view
def _entries(result: legacy.Entries) -> None:
    for entry in result.entries:
        _entry(entry)
    if not result.entries:
        aside("No entry matches.")


@_view
def _migration(result: legacy.Migration) -> None:
    table(
        [[each.id, each.ref] for each in result.migrated]
        + [[each.id, f"skipped: {each.reason}"] for each in result.skipped]
    )
    if any(each.proposal_id for each in result.migrated):
        aside("These are proposals. Decide them with: sidecar review")


@_view
def _quarantined(result: legacy.Quarantined) -> None:
    say(f"Removed {count(len(result.removed), 'row')}. Undo it with: sidecar legacy restore '{result.backup_path}'")


@_view
def _restored(result: legacy.Restored) -> None:
    say(f"Restored {count(len(result.restored), 'row')}.")


def _entry(entry: dict[str, Any]) -> None:
    say(f"{entry['id']}  {' '.join(entry['problem'].split())}", bold=True)
    say("    " + entry["resolution"].replace("\n", "\n    "))
