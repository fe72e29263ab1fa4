"""The logistic regression that turns a note's features into the chance that it bears on a prompt."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from fitting.examples import Examples, Numbers
from sidecar.recall.features import Features
from sidecar.recall.gate import Fit

_REGULARISATION = 0.05
"""scikit-learn's `C`, on scaled features. Ten times more or less changes the figures little."""


def fit(examples: Sequence[Examples]) -> Fit:
    """Return the function that fits these examples, without thresholds."""
    features = np.concatenate([part.features[part.is_labelled] for part in examples])
    is_wanted = np.concatenate([part.grades[part.is_labelled] > 0 for part in examples])
    scaler = StandardScaler().fit(features)
    regression = LogisticRegression(C=_REGULARISATION, solver="newton-cholesky")
    regression.fit(scaler.transform(features), is_wanted, sample_weight=_balanced_weights(examples))
    weights = regression.coef_[0] / scaler.scale_
    intercept = regression.intercept_[0] - weights @ scaler.mean_
    intercept += _prior_correction(examples)
    return Fit(intercept=round(float(intercept), 3), weights=Features(*weights.round(3).tolist()), thresholds={})


def _balanced_weights(examples: Sequence[Examples]) -> Numbers:
    """Return a weight for each labelled row, such that each dataset's wanted rows and its noise count the same.

    Otherwise the largest set, or the one with the most noise, would decide the fit.
    """
    groups = [
        (part.dataset.source, part.dataset.name, grade > 0)
        for part in examples
        for grade in part.grades[part.is_labelled].tolist()
    ]
    sizes = Counter(groups)
    return np.array([len(groups) / len(sizes) / sizes[group] for group in groups])


def _prior_correction(examples: Sequence[Examples]) -> float:
    """Return the log of the odds that a candidate is wanted. A balanced fit takes them to be even, and they are not."""
    is_wanted = np.concatenate([part.grades[part.is_labelled] > 0 for part in examples])
    return float(np.log(is_wanted.sum() / (~is_wanted).sum()))
