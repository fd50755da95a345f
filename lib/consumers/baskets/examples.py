"""The split by time, and the sample of pairs that the models learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.baskets.baselines import frequency
from lib.consumers.baskets.features import inputs
from lib.consumers.baskets.history import History
from lib.errors import InputError, require_between

MOST_PERIODS = 40
FEWEST_REPEATS = {"training": 20, "validation": 5, "test": 5}


@dataclass(frozen=True)
class Periods:
    """The first days of consecutive periods. Each label is settled before the next one starts."""

    training: Sequence[int]
    validation: Sequence[int]
    test: Sequence[int]


@dataclass(frozen=True)
class Examples:
    """Sampled pairs in random order. `offset` is how far sampling has raised their log-odds."""

    features: pd.DataFrame
    series: np.ndarray
    offset: np.ndarray
    labels: np.ndarray
    days: np.ndarray
    pairs: np.ndarray


def split_periods(history: History, n_test_periods: int = 4) -> Periods:
    """Count whole periods back from the log's end. The test takes a third of them at most."""
    require_between("n_test_periods", n_test_periods, 1, 26)
    days = range(history.today % history.period_days, history.today, history.period_days)
    if len(days) < 4:
        fits = (
            f"Set period_days to {history.today // 4} or less, or export"
            if history.today >= 4
            else "Export"
        )
        raise InputError(
            f"The log is too short: its {history.today} days make {len(days)} whole periods, and "
            f"history, training, validation and test need one each. {fits} a longer log."
        )
    test = len(days) - min(int(n_test_periods), len(days) // 3)
    validation = test - (2 if len(days) >= 10 else 1)
    training = days[max(1, len(days) // 10) : validation][-MOST_PERIODS:]
    periods = Periods(training, days[validation:test], days[test:])
    for name, fewest in FEWEST_REPEATS.items():
        starts = getattr(periods, name)
        labels = np.concatenate([history.labels(day) for day in starts])
        where = f"the {name} periods ({history.span(starts[0], starts[-1])})"
        if labels.sum() < fewest:
            raise InputError(
                f"Too few repeat purchases: {labels.sum()} in {where}, and {fewest} are needed. "
                "Use more consumers, a longer period_days or a broader item_column, such as the "
                "category."
            )
        if labels.all():
            raise InputError(f"Every pair is bought in each of {where}. Shorten period_days.")
    return periods


def sampling_rate(past: History) -> np.ndarray:
    """The chance of keeping a pair that is not bought. Long-forgotten pairs teach the least."""
    interest = frequency(past, half_life=9) + 0.007
    return np.minimum(interest * max(1.5, 3000 / interest.sum()), 1)


def sample_examples(history: History, days: Sequence[int], most: int, seed: int) -> Examples:
    """Keep the purchases and a share of the rest, then thin both alike to at most `most`."""

    def one_period(day: int) -> tuple[pd.DataFrame, list[np.ndarray]]:
        past, labels, rng = (
            history.before(day),
            history.labels(day),
            np.random.default_rng([seed, day]),
        )
        rate = sampling_rate(past)
        kept = np.flatnonzero(labels | (rng.random(len(rate)) < rate))
        pairs = np.sort(rng.permutation(kept)[: most // len(days)])
        features, series = inputs(past, pairs)
        offset = -np.log(rate[pairs], dtype=np.float32)
        return features, [series, offset, labels[pairs], np.full(len(pairs), day), pairs]

    tables, arrays = zip(*parallel.map(one_period, days, label="Features"), strict=True)
    order = np.random.default_rng(seed).permutation(sum(map(len, tables)))
    features = pd.concat(tables, ignore_index=True).take(order)
    return Examples(features, *(np.concatenate(part)[order] for part in zip(*arrays, strict=True)))
