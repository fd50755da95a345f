"""Adding up several models' log-odds."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits


def blend(
    scores: pd.DataFrame, offset: np.ndarray, labels: np.ndarray, prior: dict[str, float]
) -> pd.Series:
    """Logistic regression with positive weights, drawn towards `prior` as members are so alike."""
    x, start = np.c_[np.ones(len(scores)), scores[list(prior)]], np.array([0, *prior.values()])
    pull = np.r_[0, np.full(len(prior), 100 * (len(prior) > 1))]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, moved = x @ weights + offset, weights - start
        cost = (np.logaddexp(0, log_odds) - labels * log_odds).sum() + pull @ moved**2 / 2
        return cost, (expit(log_odds) - labels) @ x + pull * moved

    with threadpool_limits(1):
        best = minimize(loss, start, jac=True, bounds=[(None, None)] + [(1e-3, 5)] * len(prior))
    return pd.Series(best.x, ["intercept", *prior])
