"""The baselines: how often a pair was bought, with or without forgetting."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from lib import parallel
from lib.consumers.baskets.history import History
from lib.consumers.baskets.line_groups import Groups

HALF_LIVES = (0.5, 1, 2, 3, 4, 6, 8, 10, 13, 17, 26, 52)  # periods


def frequency(past: History, half_life: float = np.inf) -> np.ndarray:
    """Each pair's share of the `past` periods with a purchase.

    A period's weight halves with every `half_life` periods of age; by default it never does.
    """
    days, lines = past.period_days, past.lines
    age = past.today - 1 - lines["day"]
    first_in_period = (lines["nth"] == 0) | (age % days + lines["gap"] >= days)
    weights = 0.5 ** (np.arange(math.ceil(past.today / days)) / half_life)
    return np.bincount(lines["pair"], weights[age // days] * first_in_period) / weights.sum()


def try_half_lives(history: History, days: Sequence[int]) -> pd.Series:
    """Average precision by half-life, in the periods that start on these days."""
    labels = np.concatenate([history.labels(day) for day in days])

    def precision(half_life: float) -> float:
        scores = np.concatenate([frequency(history.before(day), half_life) for day in days])
        return average_precision_score(labels, scores)

    return pd.Series(parallel.map(precision, HALF_LIVES), HALF_LIVES).rename_axis("half_life")


def pair_series(history: History, n_periods: int, pairs: np.ndarray | None = None) -> pd.DataFrame:
    """A row of 0 and 1 for each of the `history`'s `pairs`, over its last `n_periods`."""
    pairs = np.arange(history.n_pairs) if pairs is None else np.asarray(pairs)
    bought = Groups(history, "pair", pairs).per_period(n_periods)[:, ::-1] > 0
    index = pd.MultiIndex.from_frame(history.named(pairs)[["user", "item"]])
    return pd.DataFrame(bought.astype(int), index, range(-n_periods, 0))
