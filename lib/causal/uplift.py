"""Intervals from doubly robust scores: for effects in groups of customers, and for policies."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lib.causal._engine.coding import FEW_VALUES, is_number, number_text

EVERYONE = "all"
FEWEST_IN_A_GROUP = 100
MOST_CATEGORIES = 8


def group_effects(
    scores: pd.DataFrame, features: pd.DataFrame, noise: pd.DataFrame
) -> pd.DataFrame:
    """Each level's effect overall and in groups, with intervals that allow for the search.

    The groups are each covariate's commonest values, or its thirds. By Bonferroni's rule, all
    their intervals hold at once in 95% of campaigns, and so do the overall ones.

    Args:
        scores: A column per level, whose mean over any rows estimates the effect on them.
        features: The covariates of the same rows.
        noise: A column per level, the reference first, with what each row would add to the
            variance there: its squared surprise over the level's share.

    Returns:
        A row per `level` and `group`, "all" first: `effect`, `low`, `high`, the `covariate`, the
        group's `rows`, the effect on the `rest`, and whether the group clearly `differs` from
        them, with that `contrast` in standard errors.
    """
    groups = [(name, *group) for name, column in features.items() for group in _groups(column)]
    overall = _bonferroni(scores.shape[1])
    searched = _bonferroni(scores.shape[1] * max(len(groups), 1))
    rows = []
    for level, column in scores.items():
        values, pooled = column.to_numpy(), (noise[level] + noise.iloc[:, 0]).to_numpy()
        surprise = _surprise(values)
        effect, error = _mean_and_error(values, pooled, surprise)
        interval = _interval(effect, overall * error)
        rows.append((level, EVERYONE, *interval, "", len(values), np.nan, 0))
        for covariate, group, members in groups:
            effect, error = _mean_and_error(values[members], pooled[members], surprise)
            rest, rest_error = _mean_and_error(values[~members], pooled[~members], surprise)
            contrast = (effect - rest) / max(np.hypot(error, rest_error), 1e-300)
            interval = _interval(effect, searched * error)
            rows.append((level, group, *interval, covariate, members.sum(), rest, contrast))
    names = ["level", "group", "effect", "low", "high", "covariate", "rows", "rest", "contrast"]
    table = pd.DataFrame(rows, columns=names)
    return table.assign(differs=table["contrast"].abs() > searched)


def compare_policies(
    gains: pd.DataFrame, policies: Mapping[str, pd.Series], against: str, noise: pd.DataFrame
) -> pd.DataFrame:
    """Each policy's profit per customer above another's, with a paired 95% interval.

    Args:
        gains: A column per level with each row's score for the profit of getting it.
        policies: For each name, the level that it gives each of those rows. It must have been
            chosen without that row's outcome.
        against: The name of the policy to compare with.
        noise: As in `group_effects`, in squared units of profit.

    Returns:
        A row per `policy`: `profit`, `low` and `high`.
    """
    values, noises, rows = gains.to_numpy(), noise[gains.columns].to_numpy(), np.arange(len(gains))
    picks = {name: gains.columns.get_indexer(levels) for name, levels in policies.items()}
    surprise, theirs = max(map(_surprise, values.T)), picks[against]
    table = pd.DataFrame(index=pd.Index(list(policies), name="policy"))
    for name, own in picks.items():
        gaps = values[rows, own] - values[rows, theirs]
        pooled = (noises[rows, own] + noises[rows, theirs]) * (own != theirs)
        profit, error = _mean_and_error(gaps, pooled, surprise * gaps.any())
        table.loc[name, ["profit", "low", "high"]] = _interval(profit, _bonferroni(1) * error)
    return table


def _interval(mean: float, reach: float) -> tuple[float, float, float]:
    return mean, mean - reach, mean + reach


def _bonferroni(comparisons: int) -> float:
    """How many standard errors make this many intervals hold at once, 95% of the time."""
    return float(ndtri(1 - 0.025 / comparisons))


def _surprise(scores: np.ndarray) -> float:
    """The squared size of the scores that carry the variance, such as a buyer's."""
    squares = (scores - scores.mean()) ** 2
    return float(squares @ squares / squares.sum()) if squares.any() else 0.0


def _mean_and_error(scores: np.ndarray, pooled: np.ndarray, surprise: float) -> tuple[float, float]:
    """A mean and its standard error, which stays honest where nobody happened to buy.

    For a group without buyers, two surprises are added. For a small level without any, the
    variance is at least the `pooled` one, in which every row counts towards both levels.
    """
    variance = max(len(scores) * scores.var() + 2 * surprise, pooled.sum())
    return scores.mean(), np.sqrt(variance) / len(scores)


def _groups(column: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    name = column.name
    if is_number(column) and column.nunique() > FEW_VALUES:
        cuts = column.quantile([1 / 3, 2 / 3], interpolation="lower").unique()
        cuts = cuts[cuts < column.max()]
        if not len(cuts):  # most rows have the highest value
            cuts = [column[column < column.max()].max()]
        labels = [f"{name} ≤ {number_text(cuts[0])}"]
        labels += [f"{number_text(cuts[0])} < {name} ≤ {number_text(cut)}" for cut in cuts[1:]]
        labels += [f"{name} > {number_text(cuts[-1])}"]
        bins = pd.cut(column, [-np.inf, *cuts, np.inf], labels=False)
        members = {label: bins == i for i, label in enumerate(labels)}
    else:
        values = sorted(column.value_counts().index[:MOST_CATEGORIES])
        text = number_text if is_number(column) else str
        members = {f"{name} = {text(value)}": column == value for value in values}
    for label, is_in in (members | {f"{name} is blank": column.isna()}).items():
        if FEWEST_IN_A_GROUP <= is_in.sum() <= len(column) - FEWEST_IN_A_GROUP:
            yield label, is_in.to_numpy()
