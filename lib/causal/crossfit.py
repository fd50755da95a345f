"""Predict every row with a model that never saw it."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from threadpoolctl import ThreadpoolController

from lib import parallel

Features: TypeAlias = pd.DataFrame | np.ndarray


@dataclass(frozen=True)
class CrossFit:
    """One model per fold, each fitted on the other folds.

    Attributes:
        models: The fitted models.
        held_out: Each row's prediction, from the model that did not see it.
    """

    models: list[Any]
    held_out: np.ndarray

    def predict(self, features: Features) -> np.ndarray:
        """The models' mean prediction for new rows of `features`."""
        return np.mean(parallel.map(lambda model: _predict(model, features), self.models), axis=0)


def deal_folds(levels: ArrayLike, n_folds: int = 3, seed: int = 0) -> np.ndarray:
    """Each row's fold from 0 to `n_folds` - 1, dealt by `seed` with equal shares of `levels`."""
    codes = pd.factorize(pd.Series(levels))[0]
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    return np.argsort(shuffled) % n_folds


def cross_fit(
    learner: Any, features: Features, target: ArrayLike, folds: np.ndarray, label: str = ""
) -> CrossFit:
    """Fit a copy of a learner without each fold in turn.

    Args:
        learner: A scikit-learn regressor or pipeline. It is left unfitted.
        features: One row per person. With no columns, the prediction is the mean.
        target: The number to predict for each row.
        folds: Each row's fold, from `deal_folds`.
        label: What a notebook's progress line says.

    Returns:
        The models and their held-out predictions.
    """
    values = np.asarray(target, float)
    learner = learner if features.shape[1] else DummyRegressor()

    def fit_without(fold: int) -> tuple[Any, np.ndarray]:
        with _one_thread():
            model = clone(learner).fit(features[folds != fold], values[folds != fold])
        return model, _predict(model, features[folds == fold])

    fits = parallel.map(fit_without, range(folds.max() + 1), label=label)
    held_out = np.empty(len(values))
    for fold, (_, predictions) in enumerate(fits):
        held_out[folds == fold] = predictions
    return CrossFit([model for model, _ in fits], held_out)


def _predict(model: Any, features: Features) -> np.ndarray:
    with _one_thread():
        return model.predict(features)


def _one_thread() -> Any:
    """The folds already fill the cores. More threads inside each would wait on one another."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
