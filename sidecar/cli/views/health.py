"""Reports on the notes."""

from sidecar.api import health
from sidecar.cli.terminal import say
from sidecar.cli.views.layout import aside, count, failure, show, table


@show.register
def _stats(result: health.Stats) -> None:
    cost = f"{count(result.chars, 'character')}, or about {count(result.approximate_tokens, 'token')}"
    say(f"Since {result.since[:10]}: {count(result.deliveries, 'note')} delivered, costing {cost}.")
    sections = {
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


@show.register
def _linted(result: health.Linted) -> None:
    for each in result.problems:
        say(f"{each.path}:{each.line}:{each.column}: {each.severity}: {each.message} [{each.code}]")
    aside(f"{count(len(result.problems), 'problem')} in {count(result.notes, 'note')}.")


@failure.register
def _has_problems(result: health.Linted, method: str) -> str | None:
    return "The notes have problems." if any(each.severity != "information" for each in result.problems) else None
