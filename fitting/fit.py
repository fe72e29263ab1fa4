"""Fit the gate on labelled folders, write its coefficients, and print figures with each folder left out in turn.

Without `--write` nothing is changed. docs/fitting.md has the layout of a folder and the method.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from fitting import datasets, model
from fitting.examples import Examples, Numbers, examples_of, open_library
from sidecar.config.settings import Eagerness
from sidecar.recall.features import Features
from sidecar.recall.gate import COEFFICIENTS, Fit, Fits

NOISE_BUDGETS: dict[Eagerness, float] = {"low": 3.5, "normal": 8, "high": 15}
"""The most that a project left out of the fit may be `noisy`, in per cent, with its cues or without."""
_THRESHOLDS = [step / 100 for step in range(30, 100)]


def fit_mode(examples: Sequence[Examples]) -> Fit:
    """Prints the figures on the way."""
    names = list(dict.fromkeys(each.dataset.name for each in examples))
    without = {name: model.fit([each for each in examples if each.dataset.name != name]) for name in names}
    whole = [each for each in examples if each.variant != "sample"]
    groups = {
        (source, variant): [each for each in whole if (each.dataset.source, each.variant) == (source, variant)]
        for source, variant in dict.fromkeys((each.dataset.source, each.variant) for each in whole)
    }

    def left_out(group: list[Examples], threshold: float) -> list[dict[str, float]]:
        return [model.replay(each, without[each.dataset.name], threshold) for each in group]

    sessions = [group for (source, _), group in groups.items() if source == "sessions"]
    noise = {at: max(model.mean_of(left_out(group, at))["noisy"] for group in sessions) for at in _THRESHOLDS}
    thresholds = {
        eagerness: min((at for at in _THRESHOLDS if noise[at] <= budget), default=_THRESHOLDS[-1])
        for eagerness, budget in NOISE_BUDGETS.items()
    }
    for eagerness, threshold in thresholds.items():
        print(f"  {eagerness}: threshold {threshold}")
        for (source, variant), group in groups.items():
            figures = left_out(group, threshold)
            for each, own in zip(group, figures, strict=True) if eagerness == "normal" else ():
                _print(f"  {each.dataset.name}, {variant}", own)
            _print(f"mean of {source}, {variant}", model.mean_of(figures))
    return _named(model.fit(examples), thresholds)


def _named(weights: Numbers, thresholds: dict[Eagerness, float]) -> Fit:
    *rounded, intercept = (round(each, 3) for each in weights.tolist())
    return Fit(intercept, Features(*rounded), thresholds)


def _print(label: str, figures: dict[str, float]) -> None:
    print(f"    {label:32}", "  ".join(f"{name} {value:5.1f}" for name, value in sorted(figures.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="sessions, and question-and-answer sets")
    parser.add_argument("--prompts", type=Path, help="a folder of unrelated and generic prompts, for the latter")
    parser.add_argument("--write", nargs="?", type=Path, const=COEFFICIENTS, help="where; by default, in the package")
    arguments = parser.parse_args()
    folders = [*arguments.folders, *sorted(datasets.WRITTEN.glob("*/"))]
    try:
        loaded = [datasets.load(folder, arguments.prompts) for folder in folders]
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"a folder is not in the layout of docs/fitting.md: {type(error).__name__}: {error}")
    if not any(each.source == "sessions" for each in loaded):
        parser.error("thresholds are set on sessions, so give at least one folder whose queries have a `session`")
    fits = []
    with tempfile.TemporaryDirectory() as scratch:
        for with_model in (False, True):
            print("With the model" if with_model else "Lexical", "(each folder left out of its own fit)")
            library = open_library(Path(scratch), with_model)
            fits.append(fit_mode([each for dataset in loaded for each in examples_of(library, dataset)]))
    if arguments.write:
        arguments.write.write_bytes(msgspec.json.format(msgspec.json.encode(Fits(*fits))) + b"\n")


if __name__ == "__main__":
    main()
