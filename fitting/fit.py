"""Fit the gate on labelled folders, write its coefficients, and print figures with each folder left out in turn.

Without `--write` nothing is changed. docs/fitting.md has the layout of a folder and the method.
"""

import argparse
import bisect
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from fitting import datasets, model
from fitting.datasets import Dataset, Source
from fitting.examples import Examples, Variant, examples_of, open_library
from fitting.replay import Figures, Replay, in_a_line, pooled
from sidecar.config.settings import Eagerness
from sidecar.recall.gate import COEFFICIENTS, Fit, Fits, Thresholds


@dataclass(frozen=True)
class Budget:
    """The most that projects which were left out of the fit may be given, at one eagerness."""

    noisy: float
    """Prompts that get noise from a project's own notes, with their cues or without, in per cent."""
    noisy_rules: float
    """The same for a bundle of short rules."""
    unrelated: float
    """Unrelated prompts that get a note from a question-and-answer set, in per cent."""
    leads: float
    """Leads a prompt."""


BUDGETS: dict[Eagerness, Budget] = {
    "low": Budget(noisy=3.5, noisy_rules=6, unrelated=1, leads=0.6),
    "normal": Budget(noisy=7, noisy_rules=11.5, unrelated=2.7, leads=0.98),
    "high": Budget(noisy=15, noisy_rules=20, unrelated=10, leads=1.5),
}
_CHANCES = [step / 100 for step in range(5, 100)]

Groups = dict[tuple[Source, Variant], list[Replay]]


def fit_mode(examples: Sequence[Examples]) -> Fit:
    """Return the fit for one mode, and print its figures with each folder left out."""
    groups = _left_out(examples)
    thresholds = {eagerness: _thresholds_within(budget, groups) for eagerness, budget in BUDGETS.items()}
    for eagerness, chosen in thresholds.items():
        print(f"  {eagerness}: {chosen}")
        for (source, variant), group in groups.items():
            if eagerness == "normal":
                for replay in group:
                    print(in_a_line(f"      {replay.examples.dataset.name}, {variant}", _figures([replay], chosen)))
            print(in_a_line(f"    all {source}, {variant}", _figures(group, chosen)))
    return replace(model.fit(examples), thresholds=thresholds)


def _left_out(examples: Sequence[Examples]) -> Groups:
    """Return each whole bundle's examples, scored by a fit that has seen nothing of their project."""
    names = {part.dataset.name for part in examples}
    fits = {name: model.fit([part for part in examples if part.dataset.name != name]) for name in names}
    groups: Groups = defaultdict(list)
    for part in examples:
        if part.variant != "sample" and part.turns:
            groups[part.dataset.source, part.variant].append(Replay(part, fits[part.dataset.name]))
    return groups


def _thresholds_within(budget: Budget, groups: Groups) -> Thresholds:
    """Return the lowest thresholds that keep a budget: one for all, then for short notes, long ones and leads."""
    sessions = [group for (source, _), group in groups.items() if source == "sessions"]
    rules = [group for (source, _), group in groups.items() if source == "rules"] or sessions
    questions = [group for (source, _), group in groups.items() if source == "questions"]

    def worst(figure: str, among: list[list[Replay]], thresholds: Thresholds) -> float:
        return max((_figures(group, thresholds).get(figure, 0) for group in among), default=0)

    def suits_long_notes(long: float, short: float) -> bool:
        return worst("noisy", sessions, Thresholds(long=long, short=short, lead=1)) <= budget.noisy

    def suits_short_notes(long: float, short: float) -> bool:
        thresholds = Thresholds(long=long, short=short, lead=1)
        is_quiet_on_rules = worst("noisy", rules, thresholds) <= budget.noisy_rules
        return is_quiet_on_rules and worst("false", questions, thresholds) <= budget.unrelated

    for_all = _lowest(lambda at: suits_long_notes(long=at, short=at))
    short = min(_lowest(lambda at: suits_short_notes(long=for_all, short=at)), for_all)
    long = max(_lowest(lambda at: suits_long_notes(long=at, short=short)), for_all)
    lead = _lowest(lambda at: worst("leads", sessions, Thresholds(long=long, short=short, lead=at)) <= budget.leads)
    return Thresholds(long=long, short=short, lead=min(lead, short))


def _lowest(is_within_budget: Callable[[float], bool]) -> float:
    """Return the lowest chance that keeps a budget, or the highest that is tried if none does."""
    place = bisect.bisect_left(_CHANCES, True, key=is_within_budget)
    return _CHANCES[min(place, len(_CHANCES) - 1)]


def _figures(group: list[Replay], thresholds: Thresholds) -> Figures:
    return pooled(replay.at(thresholds) for replay in group)


def _load(folders: list[Path], prompts: Path | None) -> list[Dataset]:
    every_folder = [*folders, *sorted(datasets.WRITTEN.glob("*/"))]
    rules = filter(None, map(datasets.load_rules, every_folder))
    return [*(datasets.load(folder, prompts) for folder in every_folder), *rules]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="sessions, and question-and-answer sets")
    parser.add_argument("--prompts", type=Path, help="a folder of unrelated and generic prompts, for the latter")
    parser.add_argument("--write", nargs="?", type=Path, const=COEFFICIENTS, help="where; by default, in the package")
    arguments = parser.parse_args()
    try:
        loaded = _load(arguments.folders, arguments.prompts)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"a folder is not in the layout of docs/fitting.md: {type(error).__name__}: {error}")
    if not any(dataset.source == "sessions" for dataset in loaded):
        parser.error("thresholds are set on sessions, so give at least one folder whose queries have a `session`")
    fits = []
    with tempfile.TemporaryDirectory() as scratch:
        for with_model in (False, True):
            print("With the model" if with_model else "Lexical", "(each folder left out of its own fit)")
            library = open_library(Path(scratch), with_model)
            fits.append(fit_mode([part for dataset in loaded for part in examples_of(library, dataset)]))
    if arguments.write:
        arguments.write.write_bytes(msgspec.json.format(msgspec.json.encode(Fits(*fits))) + b"\n")


if __name__ == "__main__":
    main()
