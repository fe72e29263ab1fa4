"""Adds up the counts of any number of machines, so that nothing counts twice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from sidecar.record import Record
from sidecar.report.counts import BundleCounts, CountsFile, Mark, Tally, monday_of, total


class Totals(Record):
    """The sum of some machines' counts."""

    machines: int
    everything: Tally
    weeks: dict[date, Tally]
    """By each week's Monday, oldest first."""
    notes: dict[str, Tally]
    """By ref."""
    marks: list[tuple[str, Mark]]
    """Each with its note's ref."""


def add_up(
    own: CountsFile, others: Sequence[CountsFile], names_by_id: Mapping[str, str], stale: Mapping[str, date]
) -> Totals:
    """Return the sum of this machine's counts and of some files.

    `names_by_id` has this machine's name for each bundle with an id. `stale` has the day on which each stale note's
    source changed, by the note's ref.
    """
    files = [*sorted(others, key=lambda file: file.written_at), own]
    weeks = defaultdict[date, list[Tally]](list)
    notes = defaultdict[str, list[Tally]](list)
    marks: dict[tuple[str, str], tuple[str, Mark]] = {}
    for section in _newest_sections(files):
        bundle = _name_here(section, names_by_id)
        for day, tally in section.weeks.items():
            weeks[monday_of(day)].append(tally)
        for name, tally in section.notes.items():
            notes[f"{bundle}//{name}"].append(tally)
        for mark in section.marks:
            marks[bundle, mark.id] = (f"{bundle}//{mark.note}", mark)

    events = [(ref, mark.day, _tally_of(mark)) for ref, mark in marks.values()]
    events += [(ref, day, Tally(stale=1)) for ref, day in stale.items()]
    for ref, day, tally in events:
        notes[ref].append(tally)
        weeks[monday_of(day)].append(tally)
    by_week = {monday: total(weeks[monday]) for monday in sorted(weeks)}
    return Totals(
        machines=len({file.machine for file in files if file.bundles}),
        everything=total(by_week.values()),
        weeks=by_week,
        notes={ref: total(tallies) for ref, tallies in notes.items()},
        marks=list(marks.values()),
    )


def refs_in(file: CountsFile, names_by_id: Mapping[str, str]) -> set[str]:
    """Return the refs that the notes of a file would have on this machine."""
    return {f"{_name_here(section, names_by_id)}//{name}" for section in file.bundles for name in section.notes}


def _name_here(section: BundleCounts, names_by_id: Mapping[str, str]) -> str:
    return names_by_id.get(section.id or "", section.name)


def _newest_sections(oldest_first: Sequence[CountsFile]) -> Iterable[BundleCounts]:
    """Return the newest counts of each clone. They hold all that its older ones do."""
    return {section.source: section for file in oldest_first for section in file.bundles}.values()


def _tally_of(mark: Mark) -> Tally:
    return Tally(disputes=1) if mark.kind == "dispute" else Tally(irrelevant=1)
