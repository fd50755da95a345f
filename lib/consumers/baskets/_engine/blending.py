"""What the validation periods fit: the baselines' probability scale and the stack's weights."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

PULL = 20  # towards equal weights, since the members are so alike


def blend(scores: pd.DataFrame, offset: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Weights for a mean of log-odds. A free intercept would learn two periods' ups and downs."""
    equal = np.full(scores.shape[1], 1 / scores.shape[1])
    sum_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    limits = {"bounds": [(0, 1)] * len(equal), "constraints": sum_to_one}
    return pd.Series(
        _logistic(scores.to_numpy(), offset, labels, equal, PULL, **limits), scores.columns
    )


def fit_scale(shares: np.ndarray, offset: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A rising curve from a share of periods to log-odds. It leaves the ranking as it is."""
    terms, bounds = np.column_stack(_terms(shares)), [(None, None), (1e-3, 5), (0, 20)]
    return _logistic(terms, offset, labels, np.array([0, 0.5, 0]), 0.01, bounds=bounds)


def scaled(shares: np.ndarray, scale: np.ndarray) -> np.ndarray:
    # Not a matrix product: its rounding varies by row, which would break ties.
    return np.sum([w * term for w, term in zip(scale, _terms(shares), strict=True)], axis=0)


def _terms(shares: np.ndarray) -> list[np.ndarray]:
    return [np.ones(len(shares)), np.log(shares + 1e-4), np.sqrt(shares)]


def _logistic(
    x: np.ndarray,
    offset: np.ndarray,
    labels: np.ndarray,
    prior: np.ndarray,
    pull: float,
    **limits: Any,
) -> np.ndarray:
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, moved = x @ weights + offset, weights - prior
        cost = (np.logaddexp(0, log_odds) - labels * log_odds).sum() + pull * moved @ moved / 2
        return cost / len(x), ((expit(log_odds) - labels) @ x + pull * moved) / len(x)

    with threadpool_limits(1):
        return minimize(loss, prior, jac=True, method="SLSQP", tol=1e-11, **limits).x
