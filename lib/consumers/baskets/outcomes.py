"""Scoring the models on the test periods, and the baskets for the period after the log."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.baskets.choice import choose
from lib.consumers.baskets.history import History
from lib.consumers.baskets.models import MODELS, Models
from lib.consumers.baskets.periods import Periods
from lib.consumers.evaluation import Evaluation, evaluate, resample

TOP = 10


@dataclass(frozen=True)
class Backtest:
    labels: np.ndarray  # of all test periods, one after another
    predictions: pd.DataFrame  # pair × model
    evaluation: Evaluation  # auc, average_precision, f1, recall_at_10
    baskets: pd.DataFrame  # a row per model, period and consumer with a repeat purchase
    first_time_share: float  # of the pairs bought in a test period, those not bought before it

    def ratio(self, model: str, reference: str, metric: str) -> tuple[float, float, float]:
        """One model's metric over another's, and the paired 95% interval of that."""
        ratios = self.evaluation.draws[model][metric] / self.evaluation.draws[reference][metric]
        return ratios[0], *ratios[1:].quantile([0.025, 0.975])


def backtest(history: History, periods: Periods, models: Models, seed: int = 0) -> Backtest:
    """Predict every known pair in each test period, and compare with what was bought."""
    test = partial(_test_period, history, models)
    results = parallel.map(test, periods.test, label="Testing", prefer="processes")
    predictions, baskets = (pd.concat(p, ignore_index=True) for p in zip(*results, strict=True))
    labels = np.concatenate([history.labels(day) for day in periods.test])
    users = np.concatenate([history.before(day).pairs["user"] for day in periods.test])
    metrics = ("auc", "average_precision")
    ranking = evaluate(labels, dict(predictions.items()), users, metrics=metrics, seed=seed).draws
    # The same resamples of consumers as in `evaluate`, which numbers them as the history does.
    resamples = resample(users.max() + 1, len(ranking["stack"]) - 1, seed)
    draws = {
        name: ranking[name].join(_means(own, ["f1", "recall_at_10"], resamples))
        for name, own in baskets.groupby("model", sort=False)
    }
    n_bought = sum(len(history.bought(day)) for day in periods.test)
    return Backtest(labels, predictions, Evaluation(draws), baskets, 1 - labels.sum() / n_bought)


def next_purchases(history: History, models: Models) -> pd.DataFrame:
    """The stack's forecast for the period after the log: a row per pair, by consumer and rank."""
    probability, users = models.predict(history)["stack"].to_numpy(), history.pairs["user"]
    rank, chosen = choose(users, probability)
    forecast = history.named(np.arange(history.n_pairs))
    forecast = forecast.assign(rank=rank + 1, probability=probability, in_basket=chosen)
    return forecast.take(np.lexsort((rank, users)))


def score_baskets(users: np.ndarray, probability: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """For each consumer who bought a known item: how the basket and the top ten did."""
    rank, chosen = choose(users, probability)
    counted = (labels, chosen, chosen & labels, rank < TOP, (rank < TOP) & labels)
    bought, size, hits, top, top_hits = (np.bincount(users, flags) for flags in counted)
    scores = pd.DataFrame({"user": np.arange(len(bought)), "bought": bought, "size": size})
    return scores.assign(
        f1=2 * hits / (size + bought).clip(1),
        f1_at_10=2 * top_hits / (top + bought).clip(1),
        recall_at_10=top_hits / bought.clip(1),
    )[bought > 0]


def _test_period(history: History, models: Models, day: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    past, labels = history.before(day), history.labels(day)
    predictions = models.predict(past)
    scored = (
        score_baskets(past.pairs["user"], predictions[m], labels).assign(model=m) for m in MODELS
    )
    return predictions, pd.concat(scored)


def _means(baskets: pd.DataFrame, metrics: list[str], resamples: list[np.ndarray]) -> pd.DataFrame:
    sums = baskets.assign(n=1.0).groupby("user")[[*metrics, "n"]].sum()
    totals = pd.concat(
        [pd.DataFrame(w[sums.index].T, columns=sums.index) @ sums for w in resamples]
    )
    return totals[metrics].div(totals["n"], axis=0).reset_index(drop=True)
