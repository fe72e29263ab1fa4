"""Views of the runs that make proposals: learn, adopt, improve and cues."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from sidecar.cli.terminal import aside, count, say, table
from sidecar.cli.views.registry import failure_check, view

if TYPE_CHECKING:
    from sidecar.api.adopt import Adopted
    from sidecar.api.improve import CueRun, CuesProposed
    from sidecar.improve.jobs import Improvement, Skipped
    from sidecar.learn.run import Learning

_MOST_LISTED = 40
_AFTER_PROPOSING = "Decide them with: sidecar review"
_HAND_BACK_GUARDS = """
Read each file, whose id stands before it. Then run this, with the same paths and a --lesson for each prohibition:
sidecar instructions adopt --lesson '{"rule": "...", "quotes": [{"id": 0, "quote": "..."}], "commands": [], \
"paths": [], "guard": true}'"""
_AFTER_CUES = "Read them with `sidecar review --generator cues`, or take all: sidecar proposal accept --generator cues"


@view
def _learning(result: Learning) -> None:
    say(f"Read {count(result.prompts, 'new prompt')} in {count(result.sessions, 'session')}.")
    table([[f"{len(lesson.evidence):3}×", lesson.text] for lesson in result.candidates[:_MOST_LISTED]])
    table([["skipped", skipped.path or "", skipped.reason] for skipped in result.skipped])
    say(f"{count(len(result.candidates), 'lesson')} found, {count(len(result.proposals), 'proposal')} queued.")
    if result.proposals:
        aside(_AFTER_PROPOSING)


@view
def _adopted(result: Adopted) -> None:
    if result.brief:
        say(result.brief)
        table([[str(id), path] for id, path in enumerate(result.files)])
        say(_HAND_BACK_GUARDS)
        return
    rows = [
        [guard.guard, f"{guard.path}:{guard.line}", ", ".join([*guard.commands, *guard.paths])]
        for guard in result.guards
    ]
    table(rows + [["skipped", skipped.path or "", skipped.reason] for skipped in result.skipped])
    say(f"{count(len(result.guards), 'new guard')} found, {count(len(result.proposals), 'proposal')} queued.")
    if result.proposals:
        aside(_AFTER_PROPOSING)


@view
def _improvement(result: Improvement) -> None:
    taken = count(len(result.planned), "note")
    queued = count(len(result.proposals), "proposal")
    say(f"{result.bundle}: {taken} taken, {queued} queued.")
    rows = [["taken", ref] for ref in result.planned[:_MOST_LISTED]]
    rows += [["would propose", f"{change.kind} {change.ref}"] for change in result.would_propose[:_MOST_LISTED]]
    rows += [["queued", id] for id in result.proposals[:_MOST_LISTED]]
    for skipped in result.skipped[:_MOST_LISTED]:
        parts = filter(None, [skipped.ref, skipped.stage, _cause(skipped)])
        rows.append(["skipped", "  ".join(parts)])
    table(rows)
    if max(len(result.planned), len(result.skipped)) > _MOST_LISTED:
        aside(f"Skipped in all: {_counted_reasons(result.skipped)}. --format json lists everything.")
    if result.proposals:
        aside(_AFTER_PROPOSING)


@view
def _cue_run(result: CueRun) -> None:
    planned = count(len(result.planned), "note")
    if result.brief:
        say(result.brief)
        aside(f"\nThis brief covers {len(result.batch)} of {planned} without cues.")
        aside("Give it to your agent, or tell the agent: run `sidecar cues --brief` and do as it says.")
    else:
        say(f"{planned} taken, {count(len(result.proposals), 'proposal')} queued.")
        table([["taken", ref] for ref in result.planned[:_MOST_LISTED]])
        with_details = [skipped for skipped in result.skipped if skipped.detail]
        _list_skipped(with_details[:_MOST_LISTED])
    reasons = {skipped.reason for skipped in result.skipped}
    if reasons:
        aside(f"Skipped: {_counted_reasons(result.skipped)}. --format json lists each.")
    if "engine_call_cap" in reasons:
        aside("Run it again to go on, or raise --max-engine-calls.")
    if result.proposals or ("already_pending" in reasons and not result.brief):
        aside(_AFTER_CUES)


@view
def _cues_proposed(result: CuesProposed) -> None:
    say(f"{count(len(result.proposals), 'proposal')} queued, for a person to review.")
    _list_skipped(result.skipped)


@failure_check
def _cues_failure(result: CuesProposed, method: str) -> str | None:
    return f"{count(len(result.skipped), 'note')} skipped." if result.skipped else None


def _list_skipped(notes: list[Skipped]) -> None:
    table([["skipped", skipped.ref or "", _cause(skipped)] for skipped in notes])


def _cause(skipped: Skipped) -> str:
    return f"{skipped.reason}: {skipped.detail}" if skipped.detail else skipped.reason


def _counted_reasons(notes: list[Skipped]) -> str:
    reasons = Counter(skipped.reason for skipped in notes)
    return ", ".join(f"{number} {reason}" for reason, number in reasons.items())
