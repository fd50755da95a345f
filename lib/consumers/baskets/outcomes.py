"""The stack's baskets: for the period after the log, and scored on the test periods."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.baskets.choice import choose
from lib.consumers.baskets.history import History, Periods
from lib.consumers.baskets.stack import Stack
from lib.consumers.evaluation import Evaluation, evaluate, resampled_means

TOP = 10


@dataclass(frozen=True)
class BasketTest:
    """How the models did in the test periods.

    Attributes:
        labels: Whether each known pair was bought, one period after another.
        predictions: The same pairs' probabilities, with a column per model.
        evaluation: `auc`, `average_precision`, `f1` and `recall_at_10`, with paired intervals.
        suggested: How many items the stack's baskets held in all.
        hits: How many of those were bought, had each model filled baskets of the same sizes.
        first_time_share: Of the pairs bought in a test period, the share not bought before it.
    """

    labels: np.ndarray
    predictions: pd.DataFrame
    evaluation: Evaluation
    suggested: int
    hits: pd.Series
    first_time_share: float

    def ratio(self, model: str, reference: str, metric: str) -> tuple[float, float, float]:
        """A `model`'s `metric` over the `reference`'s, and the paired 95% interval of that."""
        ratios = self.evaluation.draws[model][metric] / self.evaluation.draws[reference][metric]
        return ratios[0], *ratios[1:].quantile([0.025, 0.975])


def backtest(
    history: History, periods: Periods, models: Stack, seed: int = 0, basket_size: int | None = None
) -> BasketTest:
    """Predict every known pair in each test period, and compare with what was bought.

    Args:
        history: From `load_purchases`.
        periods: From `split_periods`.
        models: From `fit`.
        seed: Of the resamples behind the intervals.
        basket_size: Items per consumer. None takes as many as give the best expected F1.

    Returns:
        Every model's predictions, its metrics with intervals, and its baskets' hits.
    """
    test = partial(_test_period, history, models, basket_size)
    results = parallel.map(test, periods.test, label="Testing")
    predictions, baskets = (pd.concat(p, ignore_index=True) for p in zip(*results, strict=True))
    labels = np.concatenate([history.labels(day) for day in periods.test])
    users = np.concatenate([history.before(day).pairs["user"] for day in periods.test])
    metrics = ("auc", "average_precision")
    draws = evaluate(labels, dict(predictions.items()), users, metrics=metrics, seed=seed).draws
    for name, own in baskets[baskets["bought"] > 0].groupby("model"):
        means = resampled_means(own[["f1", "recall_at_10"]], own["user"], seed=seed)
        draws[name] = draws[name].join(means)
    totals = baskets.groupby("model", sort=False)[["size", "hits_at_same_size"]].sum().astype(int)
    n_bought = sum(len(history.bought(day)) for day in periods.test)
    return BasketTest(
        labels,
        predictions,
        Evaluation(draws),
        suggested=totals.loc["stack", "size"],
        hits=totals["hits_at_same_size"],
        first_time_share=1 - labels.sum() / n_bought,
    )


def next_purchases(history: History, models: Stack, basket_size: int | None = None) -> pd.DataFrame:
    """The stack's forecast for the period after the log.

    Args:
        history: From `load_purchases`.
        models: From `fit`.
        basket_size: Items per consumer, or all of theirs if they have bought fewer. None takes as
            many as give the best expected F1.

    Returns:
        A row per pair, by consumer and rank: `user`, `item`, any `item_name` and `category`,
        `rank`, `probability` and `in_basket`.
    """
    probability, users = models.predict(history)["stack"].to_numpy(), history.pairs["user"]
    rank, chosen = choose(users, probability, basket_size)
    forecast = history.named(np.arange(history.n_pairs))
    forecast = forecast.assign(rank=rank + 1, probability=probability, in_basket=chosen)
    return forecast.take(np.lexsort((rank, users)))


def score_baskets(
    users: np.ndarray, rank: np.ndarray, chosen: np.ndarray, labels: np.ndarray
) -> pd.DataFrame:
    """For each consumer, how their basket and their top ten did."""
    counted = (labels, chosen, chosen & labels, (rank < TOP) & labels)
    bought, size, hits, top_hits = (np.bincount(users, flags) for flags in counted)
    scores = pd.DataFrame({"user": np.arange(len(bought)), "bought": bought, "size": size})
    return scores.assign(f1=2 * hits / (size + bought), recall_at_10=top_hits / bought.clip(1))


def _test_period(
    history: History, models: Stack, basket_size: int | None, day: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    past, labels = history.before(day), history.labels(day)
    predictions, users = models.predict(past), past.pairs["user"]
    choices = {name: choose(users, chances, basket_size) for name, chances in predictions.items()}
    stack_sizes = np.bincount(users, choices["stack"][1])[users]
    scored = (
        score_baskets(users, rank, chosen, labels).assign(
            model=name, hits_at_same_size=np.bincount(users, labels & (rank < stack_sizes))
        )
        for name, (rank, chosen) in choices.items()
    )
    return predictions, pd.concat(scored)
