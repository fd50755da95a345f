"""The model of who is treated and the model of the outcome, both by maximum likelihood.

Each has a `feedback`: how every row, by moving the fitted coefficients, moves a mean that
depends on them. Adding it to the mean's own influence values gives the sandwich interval.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

# Too weak to move an estimate, but it keeps coefficients finite where a category never varies.
RIDGE = 1e-4
# With fewer, a logistic fit is biased or separates. Least squares stays unbiased.
EVENTS_PER_TERM = 10


class TreatmentModel:
    """Each row's chance of each treatment level, by multinomial logistic regression."""

    def __init__(self, terms: np.ndarray, arm: np.ndarray) -> None:
        self.terms, self.arm = terms, arm
        self.chances = logistic(terms, arm).predict_proba(terms)
        self.received = arm[:, None] == np.arange(self.chances.shape[1])
        self.weights = 1 / self.chances[self.received]
        others = range(1, self.chances.shape[1])
        p = self.chances
        blocks = [[_gram(terms, p[:, j] * ((j == k) - p[:, k])) for k in others] for j in others]
        self.inverse = inverse(np.block(blocks))

    def feedback(self, weighted_residuals: np.ndarray) -> np.ndarray:
        """For the mean of `weighted_residuals`, each proportional to its row's weight."""
        surprise = (self.received - self.chances)[:, 1:]
        gradient = -(surprise * weighted_residuals[:, None]).T @ self.terms
        steps = (self.inverse @ gradient.ravel()).reshape(gradient.shape)
        return (surprise * (self.terms @ steps.T)).sum(axis=1)


class OutcomeModel:
    """The outcome from `shared` terms, with effects of the levels that are linear in `varying`."""

    def __init__(
        self, shared: np.ndarray, varying: np.ndarray, received: np.ndarray, y: np.ndarray
    ) -> None:
        self.shared, self.varying, self.n_levels = shared, varying, received.shape[1]
        self.terms = self._with_levels(received)
        self.regression = Regression(self.terms, y)
        fitted, slope = self.regression.predict(self.terms)
        self.inverse = inverse(_gram(self.terms, slope))
        # A fit leans towards its own rows, so raw residuals would give too narrow an interval.
        leverage = slope * np.einsum("ij,ij->i", self.terms @ self.inverse, self.terms)
        self.residuals = (y - fitted) / (1 - np.minimum(leverage, 0.9))

    def under(self, level: int) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Everyone's expected outcome under a `level`, and the feedback on their weighted mean."""
        terms = self._with_levels(np.eye(self.n_levels)[[level]])
        expected, slope = self.regression.predict(terms)

        def feedback(weights: np.ndarray) -> np.ndarray:
            return self.terms @ (self.inverse @ ((weights * slope) @ terms)) * self.residuals

        return expected, feedback

    def _with_levels(self, indicators: np.ndarray) -> np.ndarray:
        return np.hstack([self.shared, *(self.varying * has[:, None] for has in indicators.T[1:])])


class Regression:
    """Logistic for a two-valued outcome with enough of both values, and otherwise linear."""

    def __init__(self, terms: np.ndarray, y: np.ndarray) -> None:
        self.low, self.high = y.min(), y.max()
        counts = np.sum(y == self.low), np.sum(y == self.high)
        self.is_logistic = sum(counts) == len(y) and min(counts) >= EVENTS_PER_TERM * terms.shape[1]
        if self.is_logistic:
            self.coefficients = logistic(terms, y == self.high).coef_[0]
        else:
            self.coefficients = inverse(terms.T @ terms) @ (y @ terms)

    def predict(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected outcomes at these `terms`, and the slope of the link there."""
        index = terms @ self.coefficients
        if not self.is_logistic:
            return index, np.ones(len(terms))
        chance = expit(index)
        return self.low + (self.high - self.low) * chance, chance * (1 - chance)


def logistic(terms: np.ndarray, labels: np.ndarray) -> LogisticRegression:
    """A logistic regression of `labels` on standardised `terms`, the first of which is 1."""
    model = LogisticRegression(
        C=1 / RIDGE, solver="newton-cholesky", fit_intercept=False, tol=1e-6, max_iter=50
    )
    with warnings.catch_warnings():
        # Separated classes make the solver complain. The overlap check deals with them.
        warnings.simplefilter("ignore")
        return model.fit(terms, labels)


def inverse(information: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric `information` matrix, ignoring terms that repeat others."""
    return linalg.pinvh(information, rtol=1e-11)


def residuals_from(terms: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives what least squares on the `terms` leaves of any columns."""
    solve = inverse(terms.T @ terms)
    return lambda values: values - terms @ (solve @ (terms.T @ values))


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns of `values` with mean 0 and deviation 1. A constant one becomes 0."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _gram(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (terms * weights[:, None]).T @ terms
