"""What the report says in words: its opening sentences, and what to do next. They give counts, and claim no cause."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta

from sidecar.record import Record
from sidecar.report.counts import Tally
from sidecar.report.totals import Totals
from sidecar.text import count

_RECENT = timedelta(days=30)
_OFTEN = 2
"""How many recent marks of "not relevant" make a note worth a look."""


class KnownNote(Record, gc=False):
    """A note as it is on this machine today."""

    title: str
    is_writable: bool


class Situation(Record):
    """How things stand on the machine that writes the report."""

    today: date
    notes: Mapping[str, KnownNote]
    """By ref."""
    disputed: list[str]
    stale: Mapping[str, list[str]]
    """The changed sources of each stale note, by its ref."""
    pending: int
    """How many proposals wait for review."""
    unshared: str | None
    """Words that say how many changes wait to be shared, if any do."""
    is_history_on: bool


class Step(Record):
    """One thing to do, with the commands that do it."""

    why: str
    commands: list[str]
    ref: str = ""


class Advice(Record):
    """The steps of one kind."""

    heading: str
    how: str
    steps: list[Step]


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def summary(totals: Totals, situation: Situation) -> list[str]:
    """Return the sentences with which the report opens."""
    nothing_to_say = "No note has been delivered yet." if totals.weeks else "Nothing has been counted yet."
    return list(_sentences(totals, situation)) or [nothing_to_say]


def _sentences(totals: Totals, situation: Situation) -> Iterator[str]:
    counted = totals.everything
    if counted.stopped:
        yield f"Guards stopped a command, or asked about it first, {_times(counted.stopped)}."
    if counted.delivered:
        yield f"A note was delivered to an agent {_times(counted.delivered)}."
    if counted.leads:
        yield f"Agents were given {count(counted.leads, 'lead')}, and were seen to open {counted.opened:,}."
    if counted.typed_before or counted.typed_since:
        since = _times(counted.typed_since) if counted.typed_since else "not once"
        before = _times(counted.typed_before)
        yield f"The corrections that became notes were typed {before} before their note, and {since} since."
    if counted.chars:
        yield f"Notes and leads took about {count(counted.tokens, 'token')} of context."
    standing = []
    if situation.disputed:
        standing.append(f"{_notes_are(len(situation.disputed))} disputed")
    if situation.stale:
        standing.append(f"{_notes_are(len(situation.stale))} stale")
    if standing:
        yield f"Today {' and '.join(standing)}."


def _notes_are(number: int) -> str:
    return "1 note is" if number == 1 else f"{number:,} notes are"


def advice(totals: Totals, situation: Situation) -> list[Advice]:
    """Return what to do next, the most pressing first."""
    kinds = [
        Advice(
            heading="Settle the disputes",
            how="Someone said that these are wrong. Mend each one, or settle it if it is right after all.",
            steps=[_dispute_step(ref, situation) for ref in situation.disputed],
        ),
        Advice(
            heading="Check the stale notes",
            how="A file that these describe has changed. Mend each one. If it is still true, save it as it is.",
            steps=[_step(ref, f"Changed: {', '.join(files)}.", situation) for ref, files in situation.stale.items()],
        ),
        Advice(
            heading="Narrow the notes that keep being marked not relevant",
            how="Give each one cues that say when it is needed, or take out a keyword that is too broad.",
            steps=list(_irrelevance_steps(totals, situation)),
        ),
        Advice(
            heading="Look at the corrections that were typed again",
            how="These were said again after their note was accepted. Clearer words, cues or a guard may help.",
            steps=list(_repeat_steps(totals.notes, situation)),
        ),
        Advice(heading="On this machine", how="", steps=list(_machine_steps(totals.everything, situation))),
    ]
    return [kind for kind in kinds if kind.steps]


def _step(ref: str, why: str, situation: Situation) -> Step:
    """Return the step of changing a note. A read-only one can only be read here."""
    if situation.notes[ref].is_writable:
        return Step(ref=ref, why=why, commands=[_command("edit", ref)])
    why = f"{why} It is read-only here, so change it where it is kept.".lstrip()
    return Step(ref=ref, why=why, commands=[_command("show", ref)])


def _dispute_step(ref: str, situation: Situation) -> Step:
    change = _step(ref, "", situation)
    return Step(ref=ref, why=change.why, commands=[*change.commands, _command("settle", ref)])


def _irrelevance_steps(totals: Totals, situation: Situation) -> Iterator[Step]:
    recent = (ref for ref, mark in totals.marks if mark.kind == "irrelevant" and situation.today - mark.day <= _RECENT)
    for ref, marks in _most_first(Counter(recent).items(), situation):
        if marks >= _OFTEN:
            yield _step(ref, f"Marked {_times(marks)} in the last {_RECENT.days} days.", situation)


def _repeat_steps(notes: Mapping[str, Tally], situation: Situation) -> Iterator[Step]:
    repeats = ((ref, tally.typed_since) for ref, tally in notes.items() if tally.typed_since)
    for ref, typed in _most_first(repeats, situation):
        yield _step(ref, f"Typed {_times(typed)} since.", situation)


def _most_first(counts: Iterable[tuple[str, int]], situation: Situation) -> list[tuple[str, int]]:
    """Return the refs with the highest counts first, without those that no command could find on this machine."""
    here = [(ref, number) for ref, number in counts if ref in situation.notes]
    return sorted(here, key=lambda pair: (-pair[1], pair[0]))


def _machine_steps(counted: Tally, situation: Situation) -> Iterator[Step]:
    if situation.pending:
        why = f"Decide the {count(situation.pending, 'proposal')} in the queue."
        yield Step(why=why, commands=[_command("review")])
    if situation.unshared:
        yield Step(why=f"{situation.unshared} with your team.", commands=[_command("share")])
    if not (counted.delivered or counted.leads):
        why = "No delivery has been counted. Check that an agent is connected."
        yield Step(why=why, commands=[_command("doctor")])
    if not counted.typed_before:
        why = "Turn the corrections in your past sessions into proposals. Once one is accepted, it is counted here."
        yield Step(why=why, commands=[_command("learn")])
    if counted.leads and not situation.is_history_on:
        why = "History is off, so a lead that an agent opens by reading its file is not seen. You can turn it on."
        yield Step(why=why, commands=[_command("history", "sync")])


def _command(*words: str) -> str:
    return shlex.join(["sidecar", *words])
