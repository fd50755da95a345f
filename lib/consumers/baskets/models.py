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
from lib.consumers.baskets.features import Inputs
from lib.consumers.baskets.history import History
from lib.consumers.baskets.periods import Periods
from lib.consumers.baskets.stacking import blend, fit_scale, scaled
from lib.consumers.baskets.trees import Boosting

BASELINES = ("frequency", "decayed_frequency")
LEARNERS = ("boosting", "mlp", "lstm", "tcn")
MEMBERS = ("decayed_frequency", *LEARNERS)
MODELS = (*BASELINES, *LEARNERS, "stack")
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
    scales: dict[str, np.ndarray]  # from each baseline's share to log-odds
    weights: pd.Series  # of the stack's members

    def predict(self, past: History) -> pd.DataFrame:
        """Each model's probability that each known pair is bought in the coming period."""
        offset, parts = -np.log(sampling_rate(past), dtype=np.float32), []
        inputs = Inputs(past)
        for pairs in past.blocks():
            features, series = inputs.of(pairs)
            arrays = self.scaler(features), series, offset[pairs]
            log_odds = {name: learner.log_odds(*arrays) for name, learner in self.learners.items()}
            parts.append(pd.DataFrame(log_odds, pairs))
        scores = pd.concat(parts).sort_index(ignore_index=True).astype(float)
        for name, shares in _baselines(past, self.half_lives).items():
            scores[name] = scaled(shares, self.scales[name])
        scores["stack"] = sum(scores[name] * weight for name, weight in self.weights.items())
        return expit(scores[list(MODELS)])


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
    learners, held_out = (dict(zip(LEARNERS, p, strict=True)) for p in zip(*fitted, strict=True))
    scores, truth = pd.DataFrame(held_out, dtype=float), (validation.offset, validation.labels)
    for day in periods.validation:
        own = validation.days == day
        for name, shares in _baselines(history.before(day), half_lives).items():
            scores.loc[own, name] = shares[validation.pairs[own]]
    scales = {name: fit_scale(scores[name].to_numpy(), *truth) for name in BASELINES}
    scores = scores.assign(
        **{name: scaled(scores[name].to_numpy(), scales[name]) for name in scales}
    )
    return Models(half_lives, scaler, learners, scales, blend(scores[list(MEMBERS)], *truth))


def _learn(name: str, training: tuple[Any, ...], validation: tuple[Any, ...], seed: int) -> Any:
    """A fitted learner, and its log-odds for the validation examples before it saw them."""
    if name == "boosting":
        trees = Boosting(training, validation, seed)
        return trees, trees.log_odds(*validation[:3])
    from lib.consumers.baskets.networks import fit_network

    return fit_network(name, training, validation, seed * len(LEARNERS) + LEARNERS.index(name))


def _baselines(past: History, half_lives: pd.Series) -> dict[str, np.ndarray]:
    return dict(
        zip(BASELINES, (frequency(past), frequency(past, half_lives.idxmax())), strict=True)
    )
