"""Fitting the learners on the training periods, and their stack on the validation periods."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from lib import parallel
from lib.consumers.baskets.baselines import frequency, try_half_lives
from lib.consumers.baskets.features import Inputs
from lib.consumers.baskets.history import History, Periods
from lib.consumers.baskets.learners import Learner, Pairs, make_learners
from lib.consumers.baskets.sampling import Scaler, sample_pairs, sampling_rate
from lib.errors import InputError

BASELINES = ("frequency", "decayed_frequency")
NAMES = {
    "frequency": "frequency",
    "decayed_frequency": "decayed frequency",
    "boosting": "boosted trees",
    "mlp": "MLP",
    "lstm": "LSTM",
    "tcn": "TCN",
    "stack": "the stack",
}
MOST_EXAMPLES = 2_000_000
PULL = 20  # towards equal weights, since the members are so alike


@dataclass(frozen=True)
class Stack:
    """The fitted baselines and learners, and their weighted mean.

    Attributes:
        half_lives: Decayed frequency's average precision in validation, by half-life.
        scaler: Standardises the features.
        learners: The fitted learners, by name.
        scales: The curves from each baseline's share to log-odds.
        weights: Each member's weight in the mean of log-odds.
    """

    half_lives: pd.Series
    scaler: Scaler
    learners: dict[str, Learner]
    scales: dict[str, np.ndarray]
    weights: pd.Series

    def predict(self, past: History) -> pd.DataFrame:
        """Each model's probability that each pair of the `past` is bought in the next period."""
        inputs, offset = Inputs(past), -np.log(sampling_rate(past), dtype=np.float32)
        shares = _shares(past, self.half_lives)
        scores = {name: share_to_log_odds(shares[name], self.scales[name]) for name in BASELINES}
        scores |= {name: np.empty(past.n_pairs) for name in self.learners}
        for own, numbers in past.blocks():
            features, series = inputs.of(numbers, own)
            no_labels = np.zeros(len(numbers), bool)
            pairs = Pairs(self.scaler(features), series, offset[numbers], no_labels)
            for name, learner in self.learners.items():
                scores[name][numbers] = learner.log_odds(pairs)
        scores["stack"] = sum(scores[name] * weight for name, weight in self.weights.items())
        return expit(pd.DataFrame(scores))


def fit(
    history: History, periods: Periods, seed: int = 0, learners: Mapping[str, Learner] | None = None
) -> Stack:
    """Train and tune every model. Nothing from the test periods is seen.

    Args:
        history: From `load_purchases`.
        periods: From `split_periods`.
        seed: Of the sample and of training.
        learners: The stack's members by name, built-in or your own. None is `make_learners`'.

    Returns:
        The fitted baselines and learners, with their weights in the stack.
    """
    learners = make_learners(history) if learners is None else learners
    if taken := learners.keys() & {*BASELINES, "stack"}:
        raise InputError(f"A learner cannot be called {taken.pop()!r}. Give it another name.")
    history = history.before(periods.test[0])
    half_lives = try_half_lives(history, periods.validation)
    sample = sample_pairs(history, periods.training, MOST_EXAMPLES, seed)
    latest = sample_pairs(history, periods.validation, MOST_EXAMPLES // 8, seed)
    scaler = Scaler(sample)
    training, validation = (
        Pairs(scaler(part.features), part.series, part.offset, part.labels)
        for part in (sample, latest)
    )
    del sample  # its unscaled features take as much memory again

    learn = partial(_learn, training, validation, seed)
    tasks = enumerate(learners.values())
    results = parallel.map(learn, tasks, label="Training", prefer="processes")
    fitted = {name: learner for name, (learner, _) in zip(learners, results, strict=True)}
    scores = {name: held_out for name, (_, held_out) in zip(learners, results, strict=True)}

    shares = pd.DataFrame(0.0, range(len(latest.days)), BASELINES)
    for day in periods.validation:
        own = latest.days == day
        for name, known in _shares(history.before(day), half_lives).items():
            shares.loc[own, name] = known[latest.pairs[own]]
    truth = validation.offset, validation.labels
    scales = {name: fit_scale(shares[name].to_numpy(), *truth) for name in BASELINES}
    baseline = share_to_log_odds(
        shares["decayed_frequency"].to_numpy(), scales["decayed_frequency"]
    )
    members = pd.DataFrame({"decayed_frequency": baseline, **scores}, dtype=float)
    return Stack(half_lives, scaler, fitted, scales, blend(members, *truth))


def blend(scores: pd.DataFrame, offset: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Weights for a mean of log-odds. A free intercept would learn two periods' ups and downs."""
    equal = np.full(scores.shape[1], 1 / scores.shape[1])
    sum_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    limits = {"bounds": [(0, 1)] * len(equal), "constraints": sum_to_one}
    weights = _logistic(scores.to_numpy(), offset, labels, equal, PULL, **limits)
    return pd.Series(weights, scores.columns)


def fit_scale(shares: np.ndarray, offset: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A rising curve from a share of periods to log-odds. It leaves the ranking as it is."""
    terms, bounds = np.column_stack(_terms(shares)), [(None, None), (1e-3, 5), (0, 20)]
    return _logistic(terms, offset, labels, np.array([0, 0.5, 0]), 0.01, bounds=bounds)


def share_to_log_odds(shares: np.ndarray, scale: np.ndarray) -> np.ndarray:
    # Not a matrix product: its rounding varies by row, which would break ties.
    return np.sum([w * term for w, term in zip(scale, _terms(shares), strict=True)], axis=0)


def _learn(
    training: Pairs, validation: Pairs, seed: int, numbered: tuple[int, Learner]
) -> tuple[Learner, np.ndarray]:
    """A fitted copy of a learner, and its log-odds for the validation pairs before it saw them."""
    number, learner = numbered[0], copy.deepcopy(numbered[1])
    own_seed = int(np.random.default_rng([seed, number]).integers(2**31))
    learner.fit(training, validation, own_seed)
    held_out = learner.log_odds(validation)
    learner.catch_up(training, validation, own_seed)
    return learner, held_out


def _shares(past: History, half_lives: pd.Series) -> dict[str, np.ndarray]:
    return {"frequency": frequency(past), "decayed_frequency": frequency(past, half_lives.idxmax())}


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
