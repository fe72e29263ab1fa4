"""Views of how well the notes do: doubts, statistics, the report, lint and test cases."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sidecar.cli.terminal import aside, count, say, table
from sidecar.cli.views.registry import failure_check, view

if TYPE_CHECKING:
    from sidecar.api import cases, health, report


@view
def _doubts(result: health.Doubts) -> None:
    for note in result.notes:
        say(note.ref, bold=True)
        rows = [["", "disputed", complaint] for complaint in note.complaints]
        for source in note.changed_sources:
            quote = (note.lost_quotes or {}).get(source)
            rows.append(["", "changed", f"{source} no longer says: {quote}" if quote else source])
        table(rows)
    if any(note.lost_quotes for note in result.notes):
        aside("If a rule is gone, run `sidecar forget REF`. If it has new words, quote those with: sidecar edit REF")
    if not result.notes:
        aside("No note is disputed or out of date.")


@view
def _stats(result: health.Stats) -> None:
    cost = f"{count(result.chars, 'character')}, or about {count(result.approximate_tokens, 'token')}"
    say(f"Since {result.since[:10]}: {count(result.deliveries, 'note')} delivered, costing {cost}.")
    if result.silent_share is not None:
        say(f"{count(result.prompts, 'prompt')} seen, of which {result.silent_share:.0%} got silence.")
    praised = [[f"{note.positive:5,}", note.ref] for note in result.positive_feedback]
    learned = [
        [note.ref, f"typed {note.typed_before}× before and {note.typed_since}× since", f"guarded {note.guarded}×"]
        for note in result.learned
    ]
    delivered = [[f"{note.deliveries:5,}", note.ref, count(note.chars, "character")] for note in result.most_delivered]
    never_delivered = [["", ref] for ref in result.never_delivered]
    disputed = [[f"{len(note.complaints):5,}", note.ref, note.complaints[-1][:80]] for note in result.negative_feedback]
    _show_section("Positive feedback", praised)
    _show_section("Learned notes", learned)
    _show_section("Delivered most", delivered)
    _show_section(f"Never delivered ({result.never_delivered_count:,})", never_delivered)
    _show_section("Negative feedback", disputed)


def _show_section(heading: str, rows: list[list[str]]) -> None:
    if rows:
        say(f"\n{heading}", bold=True)
        table(rows)


@view
def _reported(result: report.Reported) -> None:
    for sentence in result.summary:
        say(sentence)
    say(f"Wrote {result.path}.")


@view
def _linted(result: health.Linted) -> None:
    for problem in result.problems:
        place = f"{problem.path}:{problem.line}:{problem.column}"
        say(f"{place}: {problem.severity}: {problem.message} [{problem.code}]")
    aside(f"{count(len(result.problems), 'problem')} in {count(result.notes, 'note')}.")


@failure_check
def _lint_failure(result: health.Linted, method: str) -> str | None:
    return "The notes have problems." if result.failed else None


@view
def _tested(result: cases.Tested) -> None:
    from sidecar.api.cases import summary

    if result.markdown:
        say(result.markdown)
        return
    for case in result.cases:
        if case.failures:
            say(f"FAIL  {case.name}", fg="red")
        else:
            say(f"ok    {case.name}")
        for failure in case.failures:
            say(f"      {failure}")
    say(summary(result))


@failure_check
def _test_failure(result: cases.Tested, method: str) -> str | None:
    return "Some cases fail." if result.failed else None
