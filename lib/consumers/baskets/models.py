"""Fitting the learners on the training periods, and their stack on the validation periods."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lib import parallel
from lib.consumers.baskets.baselines import frequency, try_half_lives
from lib.consumers.baskets.examples import Examples, sample_examples, sampling_rate
from lib.consumers.baskets.features import inputs
from lib.consumers.baskets.history import History
from lib.consumers.baskets.periods import Periods
from lib.consumers.baskets.stacking import blend
from lib.consumers.baskets.trees import Boosting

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


@dataclass(frozen=True)
class Models:
    half_lives: pd.Series  # decayed frequency's validation average precision, by half-life
    scaler: Scaler
    learners: dict[str, Any]
    blends: dict[str, pd.Series]  # an intercept and weights, for the stack and each baseline

    def predict(self, past: History) -> pd.DataFrame:
        """Each model's probability that each known pair is bought in the coming period."""
        offset, parts = -np.log(sampling_rate(past), dtype=np.float32), []
        for pairs in past.blocks():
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
