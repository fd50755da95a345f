"""Metrics with paired intervals, from resampling consumers and the runs of training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib import parallel
from lib.compiling import cached_jit
from lib.errors import InputError, require_whole, suggest

RANKING = ("auc", "average_precision")
ERRORS = ("nll", "rmse", "mae")  # lower is better
SMALLEST_AUC, SMALLEST_SHARE = 0.005, 0.01  # smaller differences do not matter
BLOCK = 128  # resamples scored in one walk over the examples
# A random byte picks from this Poisson(1) distribution how often a consumer is drawn.
TIMES_DRAWN = np.repeat(np.arange(6, dtype=np.uint8), [94, 94, 47, 16, 4, 1])


@dataclass(frozen=True)
class Evaluation:
    """Several models' metrics, on the same resamples.

    Attributes:
        draws: For each model, a column per metric. Row 0 is the real sample, and the other rows
            are resamples. A metric whose name ends in nll, rmse or mae is better when lower.
    """

    draws: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return self.table().to_string(float_format="{:.3f}".format)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """One row per model: each metric, and its interval at this `level` as _low and _high."""
        return _with_intervals(self.draws, level)

    def against(self, reference: str, level: float = 0.95) -> pd.DataFrame:
        """The `table` at this `level` for each other model's metrics minus the `reference`'s."""
        own = self._of(reference)
        others = {name: draws - own for name, draws in self.draws.items() if name != reference}
        return _with_intervals(others, level)

    def verdict(self, model: str, reference: str, metric: str) -> str:
        """Whether `model` is "better" or "worse" than `reference` in `metric`.

        In AUC the whole paired 95% interval must lie beyond 0.005: one that only just leaves out
        zero often does not on another seed. In other metrics it must leave out zero, and the
        difference be 1% of the reference's value. Else it is "no clear difference".
        """
        baseline = self._of(reference)[metric]
        gains = self._of(model)[metric] - baseline
        low, high = gains.iloc[1:].quantile([0.025, 0.975])
        margin = SMALLEST_AUC if metric == "auc" else 0
        smallest = SMALLEST_AUC if metric == "auc" else SMALLEST_SHARE * abs(baseline.iloc[0])
        if not (low > margin or high < -margin) or abs(gains.iloc[0]) < smallest:
            return "no clear difference"
        return "better" if (high < 0) == metric.endswith(ERRORS) else "worse"

    def best(self, metric: str, among: Sequence[str]) -> str:
        """The name of the model with the best `metric`, `among` these."""
        scores = self.table().loc[list(among), metric]
        return str(scores.idxmin() if metric.endswith(ERRORS) else scores.idxmax())

    def describe_auc(self, model: str, reference: str, names: Mapping[str, str]) -> str:
        """Words to follow the `model`'s name, on its AUC beside the `reference` among `names`."""
        gain, low, high = self.against(reference).loc[model].loc[["auc", "auc_low", "auc_high"]]
        verdict, caveat = self.verdict(model, reference, "auc"), ""
        if verdict != "no clear difference":
            verb = "beats" if verdict == "better" else "loses to"
        elif not (low > 0 or high < 0):
            verb = "shows no clear difference from"
        elif abs(gain) < SMALLEST_AUC:
            verb = "differs too little to matter from"
        else:
            verb = "is ahead of" if gain > 0 else "is behind"
            caveat = f", but perhaps by less than the {SMALLEST_AUC} that matters"
        figures = f"{gain:+z.3f}; 95% interval {low:+z.3f} to {high:+z.3f}"
        return f"{verb} {names.get(reference, reference)} in AUC ({figures}){caveat}"

    def _of(self, model: str) -> pd.DataFrame:
        if model not in self.draws:
            raise InputError(f"No model {model!r} was evaluated. {suggest(model, self.draws)}")
        return self.draws[model]


def evaluate(
    labels: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    consumers: ArrayLike,
    splits: ArrayLike | None = None,
    *,
    metrics: Sequence[str] = ("nll", "auc"),
    n_resamples: int = 1000,
    seed: int = 0,
) -> Evaluation:
    """Score several models on the same examples, and on the same resamples of consumers.

    Metrics are taken within each period and run of training, then averaged, so that no model gains
    from pooling its runs or from a base rate that shifts. Each resample takes one of a model's runs
    at random in each period, which puts the luck of training into the intervals.

    Args:
        labels: What happened to each example: 0 or 1, or an amount for "rmse" and "mae". To the
            other metrics, an amount above zero is a 1.
        predictions: For each model, a number per example, or one such row per run of training.
        consumers: Whose each example is. A consumer's examples are resampled together.
        splits: Each example's test period, if there are several.
        metrics: Among "nll", "auc", "average_precision", "rmse" and "mae".
        n_resamples: How many resamples are behind the intervals.
        seed: Of the resamples. Calls with the same seed and `consumers` share them.

    Returns:
        The metrics, ready to be tabled and compared.
    """
    require_whole("n_resamples", n_resamples, 0, 100_000)
    for unknown in set(metrics) - {*RANKING, *ERRORS}:
        raise InputError(f"There is no metric {unknown!r}. {suggest(unknown, RANKING + ERRORS)}")
    actual = np.asarray(labels, float)
    if "nll" in metrics and (actual < 0).any():
        raise InputError("Some labels are not known yet (-1). Leave those examples out.")
    consumer, ids = pd.factorize(np.asarray(consumers))
    split = np.zeros(len(actual), int) if splits is None else np.asarray(splits)
    periods = [np.flatnonzero(split == value) for value in np.unique(split)]
    weights = resample(len(ids), n_resamples, seed)

    def score(task: tuple[int, str]) -> pd.DataFrame:
        number, name = task
        runs = np.atleast_2d(np.asarray(predictions[name], float))
        if runs.shape[1] != len(actual) or not np.isfinite(runs).all():
            raise InputError(f"{name!r} must give one finite probability for each example.")
        luck, parts = np.random.default_rng([seed, number]), []
        for rows in periods:
            truth = actual[rows], consumer[rows]
            scored = [_score(run[rows], *truth, weights, metrics) for run in runs]
            parts.append(_one_run_each(np.stack(scored), luck))
        # A resample with no order in a period has no AUC there, and the other periods decide.
        pooled = np.ma.average(np.ma.masked_invalid(parts), 0, [len(rows) for rows in periods])
        return pd.DataFrame(np.ma.filled(pooled, np.nan)[: n_resamples + 1], columns=list(metrics))

    draws = parallel.map(score, list(enumerate(predictions)))
    return Evaluation(dict(zip(predictions, draws, strict=True)))


def resampled_means(
    values: pd.DataFrame, consumers: ArrayLike, n_resamples: int = 1000, seed: int = 0
) -> pd.DataFrame:
    """One model's draws for an `Evaluation`, for any metrics that are means, such as F1.

    Args:
        values: A column per metric and a row per example.
        consumers: Whose each example is.
        n_resamples: How many resamples to draw.
        seed: Of the resamples. With the same `consumers` they are those of `evaluate`.

    Returns:
        Each column's mean in the real sample (row 0) and in each resample.
    """
    consumer, ids = pd.factorize(np.asarray(consumers))
    means = _means(values.to_numpy(float).T, consumer, resample(len(ids), n_resamples, seed))
    return pd.DataFrame(means.T[: n_resamples + 1], columns=values.columns)


def calibration(
    labels: np.ndarray, predictions: Mapping[str, np.ndarray], bins: int = 10
) -> pd.DataFrame:
    """Predicted against observed rates.

    Args:
        labels: 1 for each example that ended in an order, else 0.
        predictions: Each model's probabilities, as for `evaluate`.
        bins: How many groups of about equal size to sort the examples into.

    Returns:
        A row per model and group: `predicted`, `observed`, `model` and `examples`.
    """
    tables = []
    for model, values in predictions.items():
        runs = np.atleast_2d(values)
        both = pd.DataFrame({"predicted": runs.ravel(), "observed": np.tile(labels, len(runs))})
        edges = np.quantile(runs, np.linspace(0, 1, bins + 1)[1:-1])
        groups = both.groupby(np.searchsorted(edges, runs.ravel()))
        tables.append(groups.mean().assign(model=model, examples=groups.size() / len(runs)))
    return pd.concat(tables, ignore_index=True)


def log_losses(labels: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """Each example's NLL, from its 0 or 1 in `labels` and its predicted `probability`."""
    return -np.log(np.clip(np.where(labels, probability, 1 - probability), 1e-15, 1))


def resample(n_consumers: int, n_resamples: int, seed: int) -> list[np.ndarray]:
    """How often each of `n_consumers` is drawn, in blocks of consumer × resample.

    This is the Poisson bootstrap with this `seed`. The first column is the real sample, and at
    least `n_resamples` follow it.
    """
    rng, width = np.random.default_rng(seed), min(BLOCK, n_resamples + 1)
    blocks = [
        TIMES_DRAWN[rng.integers(256, size=(n_consumers, width), dtype=np.uint8)]
        for _ in range(n_resamples // width + 1)
    ]
    blocks[0][:, 0] = 1
    return blocks


def _score(
    predicted: np.ndarray,
    actual: np.ndarray,
    consumer: np.ndarray,
    weights: list[np.ndarray],
    metrics: Sequence[str],
) -> np.ndarray:
    """One run's metrics in one period, as resample × metric."""
    found: dict[str, np.ndarray] = {}
    if set(metrics) & set(RANKING):
        order = np.argsort(-predicted)
        ranked = predicted[order], actual[order] > 0, consumer[order]
        found |= dict(zip(RANKING, np.hstack([_rank(*ranked, w) for w in weights]), strict=True))
    if set(metrics) & set(ERRORS):
        error = predicted - actual
        losses = np.array([log_losses(actual > 0, predicted), error**2, np.abs(error)])
        nll, squared, mae = _means(losses, consumer, weights)
        found |= {"nll": nll, "rmse": np.sqrt(squared), "mae": mae}
    return np.column_stack([found[metric] for metric in metrics])


def _one_run_each(runs: np.ndarray, luck: np.random.Generator) -> np.ndarray:
    """From run × resample × metric: the mean for the real sample, and a random run for the rest."""
    n_runs, n_resamples, _ = runs.shape
    mean = runs.mean(axis=0)
    drawn = runs[luck.integers(n_runs, size=n_resamples), range(n_resamples)]
    # A few runs scatter less around their own mean than a new run would.
    draws = mean + (drawn - mean) * np.sqrt(n_runs / max(n_runs - 1, 1))
    draws[0] = mean[0]
    return draws


def _means(values: np.ndarray, consumer: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """From metric × example to metric × resample."""
    rows = [*values, np.ones(len(consumer))]
    sums = np.array([np.bincount(consumer, row, len(weights[0])) for row in rows])
    totals = np.hstack([_weighted_sums(sums, block) for block in weights])
    return totals[:-1] / np.where(totals[-1] > 0, totals[-1], np.nan)


def _with_intervals(draws: dict[str, pd.DataFrame], level: float) -> pd.DataFrame:
    rows = {}
    for model, frame in draws.items():
        low, high = (frame[1:].quantile(q) for q in ((1 - level) / 2, (1 + level) / 2))
        ends = {"": frame.iloc[0], "_low": low, "_high": high}
        rows[model] = {m + suffix: end[m] for m in frame for suffix, end in ends.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


@cached_jit(nogil=True)
def _weighted_sums(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`sums @ weights`, without a copy of the weights eight times their size."""
    totals = np.zeros((len(sums), weights.shape[1]))
    for consumer in range(len(weights)):
        for metric in range(len(sums)):
            value = sums[metric, consumer]
            for r in range(weights.shape[1] if value else 0):
                totals[metric, r] += value * weights[consumer, r]
    return totals


@cached_jit(nogil=True, error_model="numpy")
def _rank(
    score: np.ndarray, label: np.ndarray, user: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """AUC and average precision of a block of resamples, from the highest score down."""
    n = weights.shape[1]
    hits, misses, tied_hits, tied_misses = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    area, precision = np.zeros(n), np.zeros(n)
    any_hit = False
    for i in range(len(score)):
        weight, tied = weights[user[i]], tied_hits if label[i] else tied_misses
        any_hit |= label[i]
        for r in range(n):
            tied[r] += weight[r]
        if i + 1 < len(score) and score[i + 1] == score[i]:
            continue  # tied scores are one step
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
    return np.stack((area / (hits * misses), precision / hits))
