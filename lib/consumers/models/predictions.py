"""Asking any model for probabilities, and checking that it came by them fairly."""

import inspect
from typing import Any, Protocol

import numpy as np

from lib.consumers.data.examples import Examples
from lib.errors import InputError

MOST_PROBED = 2000  # examples
TOLERANCE = 1e-4  # well above what float32 sums change by with the batch


class Predictor(Protocol):
    """All that is needed of a model to explain it. To be compared, it also needs `fit(train)`."""

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order for each of the `examples`."""


def probabilities(model: Predictor, examples: Examples) -> np.ndarray:
    """The `model`'s probability of an order for each of the `examples`, refused if it is none."""
    if takes_a_table(model):
        raise InputError(
            f"A {type(model).__name__} reads a table, not examples. Wrap it first: "
            "consumers.ScikitModel(estimator).fit(train)."
        )
    probability = np.asarray(model.predict_proba(examples), float)
    if probability.shape == (len(examples), 2):  # scikit-learn's form
        probability = probability[:, 1]
    if probability.shape != (len(examples),) or not np.all((probability >= 0) & (probability <= 1)):
        raise InputError(
            f"{type(model).__name__}.predict_proba must give one probability from 0 to 1 for each "
            "example."
        )
    return probability


def takes_a_table(model: Any) -> bool:
    """Whether `model` is a scikit-learn estimator, which learns by `fit(X, y)`."""
    return hasattr(model, "get_params") and "y" in inspect.signature(model.fit).parameters


def looks_ahead(model: Predictor, examples: Examples) -> bool:
    """Whether the `model`'s predictions for `examples` move when their future is taken away."""
    probe = examples[:MOST_PROBED]
    full = probabilities(model, probe)
    own_noise = np.abs(probabilities(model, probe) - full).max()
    for now in np.unique(np.quantile(probe.time, [0.25, 0.5, 0.75], method="lower")):
        moved = np.abs(probabilities(model, probe.as_of(now)) - full)[probe.time <= now]
        if moved.max() > TOLERANCE + 3 * own_noise:
            return True
    return False
