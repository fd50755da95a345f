"""The model of who is treated and the model of the outcome, both by maximum likelihood.

Each has a `feedback` method: how every row, by moving the fitted coefficients, moves a mean that
depends on them. Adding it to the mean's own influence values gives the sandwich interval.
"""

import warnings

import numpy as np
from scipy import linalg
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

# Too weak to move an estimate, but it keeps coefficients finite where a category never varies.
RIDGE = 1e-4


class TreatmentModel:
    """Each row's chance of each treatment level, by multinomial logistic regression."""

    def __init__(self, terms: np.ndarray, arm: np.ndarray) -> None:
        self.terms, self.arm = terms, arm
        self.chances = _logistic(terms, arm).predict_proba(terms)
        self.received = arm[:, None] == np.arange(self.chances.shape[1])
        self.weights = 1 / self.chances[self.received]
        others = range(1, self.chances.shape[1])
        p = self.chances
        blocks = [[_gram(terms, p[:, j] * ((j == k) - p[:, k])) for k in others] for j in others]
        self.inverse = _inverse(np.block(blocks))

    def feedback(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """For the mean of these values, each proportional to its row's inverse weight."""
        surprise = (self.received - self.chances)[:, 1:]
        gradient = -(surprise * weighted_residuals[:, None]).T @ self.terms
        steps = (self.inverse @ gradient.ravel()).reshape(gradient.shape)
        return (surprise * (self.terms @ steps.T)).sum(axis=1)


class OutcomeModel:
    """Everyone's expected outcome under one level: linear, or logistic for a two-valued outcome.

    It is fitted on `terms[rows]` and predicts from `terms_if_treated`.
    """

    def __init__(
        self, terms: np.ndarray, y: np.ndarray, rows: np.ndarray, terms_if_treated: np.ndarray
    ) -> None:
        self.rows, self.terms, self.terms_if_treated = rows, terms[rows], terms_if_treated
        low, high = y.min(), y.max()
        if np.isin(y, (low, high)).all() and np.ptp(y[rows]) > 0:
            logistic = _logistic(self.terms, y[rows] == high)
            own, chance = (logistic.predict_proba(t)[:, 1] for t in (self.terms, terms_if_treated))
            fitted, self.expected = low + (high - low) * own, low + (high - low) * chance
            slope, self.slope = own * (1 - own), chance * (1 - chance)
        else:
            linear = LinearRegression().fit(self.terms, y[rows])
            fitted, self.expected = linear.predict(self.terms), linear.predict(terms_if_treated)
            slope, self.slope = np.ones(len(fitted)), np.ones(len(y))
        self.inverse = _inverse(_gram(self.terms, slope))
        # A fit leans towards its own rows, so raw residuals would give too narrow an interval.
        leverage = slope * np.einsum("ij,ij->i", self.terms @ self.inverse, self.terms)
        self.residuals = np.zeros(len(y))
        self.residuals[rows] = (y[rows] - fitted) / (1 - np.minimum(leverage, 0.9))

    def feedback(self, weights: np.ndarray) -> np.ndarray:
        """For the mean of `weights` times the expected outcomes."""
        step = self.inverse @ ((weights * self.slope) @ self.terms_if_treated)
        moves = np.zeros(len(weights))
        moves[self.rows] = self.terms @ step
        return moves * self.residuals


def _logistic(terms: np.ndarray, labels: np.ndarray) -> Pipeline:
    model = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-8, max_iter=200)
    with warnings.catch_warnings():
        # Separated classes make the solver complain. The overlap check deals with them.
        warnings.simplefilter("ignore")
        return make_pipeline(StandardScaler(), model).fit(terms, labels)


def _gram(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (terms * weights[:, None]).T @ terms


def _inverse(information: np.ndarray) -> np.ndarray:
    return linalg.pinvh(information, rtol=1e-11)
