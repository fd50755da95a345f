"""The sample of pairs that the models learn from, and the scale of its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.baskets.baselines import frequency
from lib.consumers.baskets.features import Inputs
from lib.consumers.baskets.history import History


@dataclass(frozen=True)
class Sample:
    """Sampled pairs in random order. `offset` is how far sampling has raised their log-odds."""

    features: pd.DataFrame
    series: np.ndarray
    offset: np.ndarray
    labels: np.ndarray
    days: np.ndarray
    pairs: np.ndarray


class Scaler:
    """Standardises features, and holds them to the range seen in training."""

    def __init__(self, training: Sample) -> None:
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


def sampling_rate(past: History) -> np.ndarray:
    """The chance of keeping a pair that is not bought. Long-forgotten pairs teach the least."""
    interest = frequency(past, half_life=9) + 0.007
    return np.minimum(interest * max(1.5, 3000 / interest.sum()), 1)


def sample_pairs(history: History, days: Sequence[int], most: int, seed: int) -> Sample:
    """Keep the purchases and a share of the rest, then thin both alike to at most `most`."""

    def one_period(day: int) -> tuple[pd.DataFrame, list[np.ndarray]]:
        past, labels = history.before(day), history.labels(day)
        rng = np.random.default_rng([seed, day])
        rate = sampling_rate(past)
        kept = np.flatnonzero(labels | (rng.random(len(rate)) < rate))
        pairs = np.sort(rng.permutation(kept)[: most // len(days)])
        features, series = Inputs(past).of(pairs)
        offset = -np.log(rate[pairs], dtype=np.float32)
        return features, [series, offset, labels[pairs], np.full(len(pairs), day), pairs]

    tables, arrays = zip(*parallel.map(one_period, days, label="Features"), strict=True)
    order = np.random.default_rng(seed).permutation(sum(map(len, tables)))
    features = pd.concat(tables, ignore_index=True).take(order)
    return Sample(features, *(np.concatenate(part)[order] for part in zip(*arrays, strict=True)))
