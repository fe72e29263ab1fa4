"""The logistic regression, and the replay that turns its chances into the figures that users would see."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from fitting.datasets import HARMLESS, NEEDED, Turn
from fitting.examples import Examples, Numbers
from sidecar.recall.features import Features

NAMES = Features.__struct_fields__
REPEAT = -1.5
"""The weight of `repeat`, which is set and not fitted: a label says whether a note is needed, not which part of it.

Between -1 and -2 the figures for sessions are flat.
"""
_RIDGE = 5
_LIMIT = 3

_SOURCE_WEIGHTS = {"sessions": 1.0, "questions": 1.0, "written": 3.0}
_SAMPLE_WEIGHT = 0.3
_CUED_NOISE_WEIGHT = 1.3
"""Cues differ more from one project to the next than words do, so noise that comes with them costs more."""
_GRADE_WEIGHTS = {NEEDED: 2.0, HARMLESS: 0.6, 0: 1.0}
_QUESTION_WEIGHTS = {"hit": 2.0, "buried": 6.0, "false": 1.0, "falselong": 0.5, "junk": 2.0}
_LEXICAL_QUESTION_WEIGHTS = _QUESTION_WEIGHTS | {"hit": 3.0, "false": 0.6, "falselong": 0.4}
"""Words alone find fewer answers, so a little more noise is taken for them."""
_SIBLING_WEIGHT = 0.005
"""In a question-and-answer set, the answer to a like question is labelled wrong, though it seldom would do harm."""


def row_weights(examples: Examples) -> Numbers:
    """How much each example counts."""
    source = examples.dataset.source
    if source == "questions":
        kinds = [examples.turns[at].kind for at in examples.turn]
        is_sibling = (examples.grades == 0) & np.isin(kinds, ["hit", "buried"])
        by_kind = _QUESTION_WEIGHTS if _has_model(examples.features) else _LEXICAL_QUESTION_WEIGHTS
        weights = np.where(is_sibling, _SIBLING_WEIGHT, [by_kind[kind] for kind in kinds])
    else:
        weights = np.array([_GRADE_WEIGHTS[grade] for grade in examples.grades])
        if examples.variant == "cues":
            weights[examples.grades == 0] *= _CUED_NOISE_WEIGHT
    return weights * _SOURCE_WEIGHTS[source] * (_SAMPLE_WEIGHT if examples.variant == "sample" else 1)


def _has_model(features: Numbers) -> bool:
    return bool(features[:, NAMES.index("cosine")].any())


def fit(examples: Sequence[Examples]) -> Numbers:
    """A weight for each feature and then the intercept, by Newton's method with a ridge on standardised features."""
    features = np.concatenate([each.features for each in examples])
    if not _has_model(features):
        features[:, NAMES.index("among_rules")] = 0  # by words alone, it made a project that was left out noisier
    wanted = np.concatenate([each.grades > 0 for each in examples])
    counts = np.concatenate([row_weights(each) for each in examples])
    rows = np.column_stack([features, np.ones(len(features))])
    spread = features.var(axis=0)
    ridge = np.diag([*np.where(spread > 0, _RIDGE * spread, 1), 0])
    weights = np.zeros(rows.shape[1])
    for _ in range(50):
        chances = 1 / (1 + np.exp(-rows @ weights))
        slope = rows.T @ (counts * (chances - wanted)) + ridge @ weights
        step = np.linalg.solve((rows.T * (counts * chances * (1 - chances))) @ rows + ridge, slope)
        weights -= step
        if np.abs(step).max() < 1e-6:
            break
    weights[NAMES.index("repeat")] = REPEAT
    return weights


def replay(examples: Examples, weights: Numbers, threshold: float) -> dict[str, float]:
    """The figures that docs/figures.md defines, as percentages, had the gate used these weights."""
    odds, bar = examples.features @ weights[:-1] + weights[-1], np.log(threshold / (1 - threshold))
    passing = defaultdict(list)
    for row in np.flatnonzero(odds >= bar).tolist():
        passing[examples.turn[row]].append(row)
    sessions: dict[str | None, dict[str, set[int]]] = defaultdict(dict)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for at, turn in enumerate(examples.turns):
        held = sessions[turn.session] if turn.session else {}
        found = [(odds[row], examples.names[row], examples.sections[row]) for row in passing[at]]
        found = [(value + REPEAT * (part not in held.get(name, {part})), name, part) for value, name, part in found]
        best = [(name, part) for value, name, part in sorted(found, reverse=True)[:_LIMIT] if value >= bar]
        names = [name for name, part in best if part not in held.get(name, ())]
        for name, part in best:
            held.setdefault(name, set()).add(part)
        count_outcome(outcomes, turn, names, held)
    return percentages(outcomes)


def count_outcome(outcomes: dict[str, list[bool]], turn: Turn, names: list[str], held: Iterable[str]) -> None:
    """Add one prompt to the figures. `names` came with it, and `held` is all that its session has by now."""
    if turn.kind == "prompt":
        if needed := {name for name, grade in turn.grades.items() if grade == NEEDED}:
            outcomes["helped"].append(not needed.isdisjoint(held))
        outcomes["noisy"].append(any(name not in turn.grades for name in names))
        outcomes["apt"] += [name in turn.grades for name in names]
    elif turn.kind == "junk":
        outcomes["junk"].append(any("/junk" in name for name in names))
    else:
        outcomes[turn.kind].append(any(name in turn.grades or not turn.grades for name in names))


def percentages(outcomes: dict[str, list[bool]]) -> dict[str, float]:
    return {name: 100 * fmean(each or [True]) for name, each in outcomes.items()}


def mean_of(figures: Iterable[dict[str, float]]) -> dict[str, float]:
    """Each dataset counts the same, whatever its size."""
    every = list(figures)
    return {name: fmean(each[name] for each in every if name in each) for name in every[0]} if every else {}
