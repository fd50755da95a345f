"""Fitting the learners on the training periods, and their stack on the validation periods."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from lib import parallel
from lib.consumers.baskets.baselines import frequency, try_half_lives
from lib.consumers.baskets.examples import Examples, Periods, sample_examples, sampling_rate
from lib.consumers.baskets.features import inputs
from lib.consumers.baskets.history import History

LEARNERS = ("boosting", "mlp", "lstm", "tcn")
MEMBERS = ("decayed_frequency", *LEARNERS)
MODELS = ("frequency", *MEMBERS, "stack")
MOST_EXAMPLES = 2_000_000


class Scaler:
    """Standardises features, and holds them to the range seen in training."""

    def __init__(self, training: Examples) -> None:
        features = training.features.iloc[:100_000]
        self.mean, self.scale = features.mean().to_numpy(), 1 / (features.std().to_numpy() + 0.01)
        self.low, self.high = np.quantile(features, [0.0002, 0.9998], axis=0).astype(np.float32)
        if len(np.unique(training.days)) < 12:  # too few to tell a calendar effect from chance
            self.scale[features.columns.str.startswith("time_")] = 0

    def __call__(self, features: pd.DataFrame) -> np.ndarray:
        scaled = np.clip(features.to_numpy(), self.low, self.high, order="C")
        scaled -= self.mean
        scaled *= self.scale
        return scaled


class Boosting:
    """The trees take no offset, so they get it as a feature and it is subtracted afterwards."""

    def __init__(self, training: tuple[Any, ...], validation: tuple[Any, ...], seed: int) -> None:
        features, _, offset, labels = (array[: MOST_EXAMPLES // 2] for array in training)
        self.trees = HistGradientBoostingClassifier(
            learning_rate=0.08,
            max_iter=250,
            max_leaf_nodes=int(np.clip(len(labels) // 8000, 6, 48)),
            min_samples_leaf=int(np.clip(len(labels) // 500, 5, 500)),
            l2_regularization=30,
            max_features=0.3,
            max_bins=63,
            early_stopping=True,
            random_state=seed,
        )
        held_out = {"X_val": np.c_[validation[0], validation[2]], "y_val": validation[3]}
        with threadpool_limits(1):
            self.trees.fit(np.c_[features, offset], labels, **held_out)

    def log_odds(self, features: np.ndarray, series: np.ndarray, offset: np.ndarray) -> np.ndarray:
        starts = range(0, len(offset), 8192)  # blocks that stay in the processor's cache
        blocks = (np.c_[features[i : i + 8192], offset[i : i + 8192]] for i in starts)
        with threadpool_limits(1):
            return np.concatenate([self.trees.decision_function(x) for x in blocks]) - offset


@dataclass(frozen=True)
class Models:
    half_lives: pd.Series  # decayed frequency's validation average precision, by half-life
    scaler: Scaler
    learners: dict[str, Any]
    blends: dict[str, pd.Series]  # an intercept and weights, for the stack and each baseline

    def predict(self, past: History) -> pd.DataFrame:
        """Each model's probability that each known pair is bought in the coming period."""
        offset, parts = -np.log(sampling_rate(past), dtype=np.float32), []
        for pairs in np.array_split(np.arange(past.n_pairs), min(past.n_pairs // 150_000 + 1, 24)):
            features, series = inputs(past, pairs)
            parts.append(_log_odds(self.learners, self.scaler(features), series, offset[pairs]))
        scores = pd.concat(parts, ignore_index=True).join(_baselines(past, self.half_lives))
        scores["intercept"] = 1.0
        # Not a matrix product: its rounding varies by row, which would break the baselines' ties.
        blended = {n: sum(scores[m] * w for m, w in own.items()) for n, own in self.blends.items()}
        return expit(scores.assign(**blended)[list(MODELS)])


def fit(history: History, periods: Periods, seed: int = 0) -> Models:
    """Train and tune every model. Nothing from the test periods is seen."""
    history = history.before(periods.test[0])
    half_lives = try_half_lives(history, periods.validation)
    training = sample_examples(history, periods.training, MOST_EXAMPLES, seed)
    validation = sample_examples(history, periods.validation, MOST_EXAMPLES // 8, seed)
    scaler = Scaler(training)
    sets = [(scaler(e.features), e.series, e.offset, e.labels) for e in (training, validation)]
    del training
    learn = partial(_learn, training=sets[0], validation=sets[1], seed=seed)
    fitted = parallel.map(learn, LEARNERS, label="Training", prefer="processes")
    learners = dict(zip(LEARNERS, fitted, strict=True))
    scores = _log_odds(learners, *sets[1][:3])
    for day in periods.validation:
        own, baselines = validation.days == day, _baselines(history.before(day), half_lives)
        scores.loc[own, baselines.columns] = baselines.to_numpy()[validation.pairs[own]]
    priors = {name: {name: 1.0} for name in baselines}
    priors["stack"] = {name: (name in LEARNERS) / len(LEARNERS) for name in MEMBERS}
    blends = {n: blend(scores, validation.offset, validation.labels, p) for n, p in priors.items()}
    return Models(half_lives, scaler, learners, blends)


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


def _learn(name: str, training: tuple[Any, ...], validation: tuple[Any, ...], seed: int) -> Any:
    if name == "boosting":
        return Boosting(training, validation, seed)
    from lib.consumers.baskets.networks import fit_network

    return fit_network(name, training, validation, seed)


def _log_odds(learners: dict[str, Any], *arrays: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: m.log_odds(*arrays) for name, m in learners.items()}, dtype=float)


def _baselines(past: History, half_lives: pd.Series) -> pd.DataFrame:
    shares = {
        "frequency": frequency(past),
        "decayed_frequency": frequency(past, half_lives.idxmax()),
    }
    return np.log(pd.DataFrame(shares) + 1e-4)
