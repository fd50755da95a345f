"""NLL, AUC and average precision, with paired intervals from resampling consumers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd

from lib import parallel
from lib.errors import InputError

METRICS = ("nll", "auc", "average_precision")
BLOCK = 128  # resamples scored in one walk over the examples


@dataclass(frozen=True)
class Evaluation:
    """Each model's metrics on the real sample (row 0) and on the same resamples (the rest)."""

    draws: dict[str, pd.DataFrame]

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """One row per model: each metric, and its interval as `_low` and `_high`."""
        return _with_intervals(self.draws, level)

    def against(self, reference: str, level: float = 0.95) -> pd.DataFrame:
        """The same table for every other model's metrics minus the reference's."""
        others = {name: draws for name, draws in self.draws.items() if name != reference}
        return _with_intervals({n: d - self.draws[reference] for n, d in others.items()}, level)

    def verdict(self, model: str, reference: str, metric: str) -> str:
        """What the paired 95% interval supports: "better", "worse" or "no clear difference"."""
        low, high = self.against(reference).loc[model, [f"{metric}_low", f"{metric}_high"]]
        if not (low > 0 or high < 0):
            return "no clear difference"
        return "better" if (high < 0) == (metric == "nll") else "worse"

    def best(self, metric: str, among: Sequence[str]) -> str:
        scores = self.table().loc[list(among), metric]
        return str(scores.idxmin() if metric == "nll" else scores.idxmax())

    def describe(self, model: str, reference: str, metric: str) -> str:
        """The verdict with its figures, to follow the model's name in a sentence."""
        value, low, high = self.against(reference).loc[model].filter(regex=f"^{metric}")
        verbs = {"better": "beats", "worse": "loses to"}
        verb = verbs.get(self.verdict(model, reference, metric), "shows no clear difference from")
        return f"{verb} {reference} in {metric.upper()} ({value:+.4f}; {low:+.4f} to {high:+.4f})"


def evaluate(
    labels: np.ndarray,
    predictions: Mapping[str, np.ndarray],
    consumers: np.ndarray,
    splits: np.ndarray | None = None,
    *,
    metrics: Sequence[str] = ("nll", "auc"),
    n_resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Score each model's probabilities: one per example, or one such row per seed.

    Metrics are taken within each split and seed, then averaged, so that no model gains from
    pooling its seeds or from a base rate that shifts between splits.
    """
    labels = np.asarray(labels, bool)
    consumer, ids = pd.factorize(np.asarray(consumers))
    split = np.zeros(len(labels), int) if splits is None else np.asarray(splits)
    periods = [np.flatnonzero(split == value) for value in np.unique(split)]
    weights = resample(len(ids), n_resamples, seed)

    def score(name: str) -> pd.DataFrame:
        runs = np.atleast_2d(np.asarray(predictions[name], float))
        if runs.shape[1] != len(labels) or not np.isfinite(runs).all():
            raise InputError(f"{name!r} must give one finite probability for each example.")
        parts = []
        for run in runs:
            for rows in periods:
                rows = rows[np.argsort(-run[rows])]
                ranked = run[rows], labels[rows], log_losses(labels[rows], run[rows])
                parts.append(np.hstack([_walk(*ranked, consumer[rows], w) for w in weights]))
        # A resample with no order in a period has no AUC there, and the other periods decide.
        sizes = np.tile([len(rows) for rows in periods], len(runs))
        pooled = np.ma.filled(np.ma.average(np.ma.masked_invalid(parts), 0, sizes), np.nan)
        return pd.DataFrame(pooled.T[: n_resamples + 1], columns=METRICS)[list(metrics)]

    return Evaluation(dict(zip(predictions, parallel.map(score, predictions), strict=True)))


def calibration(
    labels: np.ndarray, predictions: Mapping[str, np.ndarray], bins: int = 10
) -> pd.DataFrame:
    """Predicted against observed rates, in groups of about equal size."""
    tables = []
    for model, values in predictions.items():
        runs = np.atleast_2d(values)
        both = pd.DataFrame({"predicted": runs.ravel(), "observed": np.tile(labels, len(runs))})
        edges = np.quantile(runs, np.linspace(0, 1, bins + 1)[1:-1])
        groups = both.groupby(np.searchsorted(edges, runs.ravel()))
        tables.append(groups.mean().assign(model=model, examples=groups.size() / len(runs)))
    return pd.concat(tables, ignore_index=True)


def log_losses(labels: np.ndarray, probability: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(np.where(labels, probability, 1 - probability), 1e-15, 1))


def _with_intervals(draws: dict[str, pd.DataFrame], level: float) -> pd.DataFrame:
    rows = {}
    for model, frame in draws.items():
        low, high = (frame[1:].quantile(q) for q in ((1 - level) / 2, (1 + level) / 2))
        ends = {"": frame.iloc[0], "_low": low, "_high": high}
        rows[model] = {m + suffix: end[m] for m in frame for suffix, end in ends.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def resample(n_consumers: int, n_resamples: int, seed: int) -> list[np.ndarray]:
    """How often each consumer is drawn, in blocks of consumer × resample."""
    rng, blocks = np.random.default_rng(seed), []
    for _ in range(n_resamples // BLOCK + 1):
        draws = (rng.integers(n_consumers, size=n_consumers) for _ in range(BLOCK))
        counts = [np.bincount(drawn, minlength=n_consumers).astype(np.uint8) for drawn in draws]
        blocks.append(np.array(counts).T.copy())
    blocks[0][:, 0] = 1
    return blocks


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _walk(
    score: np.ndarray, label: np.ndarray, loss: np.ndarray, user: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """All metrics of a block of resamples, from the highest score down. Ties count as one step."""
    n = weights.shape[1]
    hits, misses, tied_hits, tied_misses = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    nll, area, precision = np.zeros(n), np.zeros(n), np.zeros(n)
    any_hit = False
    for i in range(len(score)):
        weight, tied, cost = weights[user[i]], tied_hits if label[i] else tied_misses, loss[i]
        any_hit |= label[i]
        for r in range(n):
            tied[r] += weight[r]
            nll[r] += weight[r] * cost
        if i + 1 < len(score) and score[i + 1] == score[i]:
            continue
        for r in range(n):
            area[r] += tied_misses[r] * (hits[r] + tied_hits[r] / 2)
            misses[r] += tied_misses[r]
            tied_misses[r] = 0
        if any_hit:
            for r in range(n):
                hits[r] += tied_hits[r]
                precision[r] += tied_hits[r] * hits[r] / max(hits[r] + misses[r], 1)
                tied_hits[r] = 0
        any_hit = False
    return np.stack((nll / (hits + misses), area / (hits * misses), precision / hits))
