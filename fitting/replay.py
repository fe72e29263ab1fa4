"""The figures that users would see, from the gate's chances or from a server's answers. docs/figures.md has them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from fitting.datasets import NEEDED, Turn
from fitting.examples import Examples, Row
from sidecar.recall.gate import Fit, Thresholds, as_passing_mention

LIMIT = 3
LEADS = 3

Figures = dict[str, float]


@dataclass
class Tally:
    """What some prompts were given, counted towards each figure."""

    outcomes: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    _given: dict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    _led_to: dict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, turn: Turn, delivered: Sequence[str], leads: Sequence[str]) -> None:
        """Count one prompt, with the names of the notes that came with it and of those that it was led to."""
        if turn.kind == "prompt":
            self._add_prompt(turn, delivered, leads)
        elif turn.kind == "junk":
            self.outcomes["junk"].append(100 * any("/junk" in name for name in delivered))
        elif turn.grades:
            self.outcomes[turn.kind].append(100 * any(name in turn.grades for name in delivered))
        else:
            self.outcomes[turn.kind].append(100 * bool(delivered))

    def _add_prompt(self, turn: Turn, delivered: Sequence[str], leads: Sequence[str]) -> None:
        given = self._given[turn.session]
        led_to = self._led_to[turn.session]
        given.update(delivered)
        led_to.update(leads)
        needed = {name for name, grade in turn.grades.items() if grade == NEEDED}
        if needed:
            self.outcomes["helped"].append(100 * bool(needed & given))
            self.outcomes["reached"].append(100 * bool(needed & (given | led_to)))
        self.outcomes["noisy"].append(100 * any(name not in turn.grades for name in delivered))
        self.outcomes["apt"] += [100 * (name in turn.grades) for name in delivered]
        self.outcomes["leads"].append(len(leads))


def pooled(tallies: Iterable[Tally]) -> Figures:
    """Return the figures over all the prompts of these tallies. Each is in per cent, except for `leads`."""
    outcomes: dict[str, list[float]] = defaultdict(list)
    for tally in tallies:
        for name, values in tally.outcomes.items():
            outcomes[name] += values
    return {name: fmean(values) for name, values in outcomes.items() if values}


def in_a_line(label: str, figures: Figures) -> str:
    """Return some figures as one line of a table."""
    return f"{label:36}" + "  ".join(f"{name} {value:5.2f}" for name, value in sorted(figures.items()))


class Replay:
    """Some examples with the chances that one fit gives them, to be replayed at any thresholds."""

    def __init__(self, examples: Examples, fit: Fit) -> None:
        self.examples = examples
        self._ranked: list[list[tuple[float, Row]]] = [[] for _ in examples.turns]
        for row in examples.rows:
            chance = 1 if row.is_cue else fit.chance(row.features)
            self._ranked[row.turn].append((chance, row))
        for candidates in self._ranked:
            candidates.sort(key=lambda candidate: -candidate[0])
            del candidates[LIMIT + LEADS :]

    def at(self, thresholds: Thresholds) -> Tally:
        """Return what the prompts would be given, by the rules of the gate and the pipeline."""
        tally = Tally()
        sections_by_session: dict[str | None, set[tuple[str, int]]] = defaultdict(set)
        names_by_session: dict[str | None, set[str]] = defaultdict(set)
        for turn, candidates in zip(self.examples.turns, self._ranked, strict=True):
            sections = sections_by_session[turn.session] if turn.session else set()
            names = names_by_session[turn.session] if turn.session else set()
            passed, near = _sorted_out(candidates, thresholds)
            delivered = [row.name for row in passed if (row.name, row.section) not in sections]
            sections.update((row.name, row.section) for row in passed)
            names.update(delivered)
            leads = [row.name for row in near if row.name not in names]
            names.update(leads)
            tally.add(turn, delivered, leads)
        return tally


def _sorted_out(candidates: list[tuple[float, Row]], thresholds: Thresholds) -> tuple[list[Row], list[Row]]:
    """Return the rows that pass the gate within its limit, and the best of the others that merit a lead."""
    passed: list[Row] = []
    near = []
    for fitted_chance, row in candidates:
        chance = fitted_chance
        threshold = thresholds.to_deliver(row.features.short, row.bundle_size)
        if row.is_passing_mention:
            chance = as_passing_mention(chance, threshold)
        if chance >= threshold and len(passed) < LIMIT:
            passed.append(row)
        elif chance >= min(threshold, thresholds.lead):
            near.append(row)
    return passed, near[:LEADS]
