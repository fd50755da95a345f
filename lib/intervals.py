"""Means with 95% intervals, for independent values and for values that come in clusters."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def margin(error: Any, count: Any) -> Any:
    """Half the width of a 95% t interval, or NaN where there is only one observation.

    Args:
        error: The standard error of a mean: a number, an array or a Series.
        count: How many independent observations are behind it.
    """
    return error * stdtrit(count - 1, 0.975)


def mean_with_margin(values: ArrayLike) -> tuple[float, float]:
    """The mean of independent `values`, and half the width of its 95% interval."""
    series = pd.Series(np.asarray(values, float))
    return float(series.mean()), float(margin(series.sem(), series.count()))


def group_means(
    rows: pd.DataFrame, column: str, by: str | list[str], cluster: str | None = None
) -> pd.DataFrame:
    """The mean of a column in each group, with its 95% interval.

    Args:
        rows: One row per observation. Rows without a value are left out.
        column: The column to average.
        by: The column or columns that name the groups.
        cluster: A column, such as the consumer, whose rows are not independent of each other.
            With None, all rows are.

    Returns:
        A row per group, in order of first appearance: `mean`, `low`, `high`, and the number of
        `rows` and of `clusters`.
    """
    keys = [by] if isinstance(by, str) else by
    rows = rows.dropna(subset=column).reset_index(drop=True)
    units = rows[cluster] if cluster else rows.index
    cells = rows.groupby([*keys, units], observed=True, sort=False)[column].agg(["sum", "size"])
    groups = cells.groupby(level=keys, observed=True, sort=False)
    totals, n_clusters = groups.sum(), groups.size()
    mean = totals["sum"] / totals["size"]
    residuals = cells["sum"] - cells["size"] * mean.to_numpy()[groups.ngroup()]
    squares = np.bincount(groups.ngroup(), residuals**2)
    error = np.sqrt(squares * n_clusters / (n_clusters - 1)) / totals["size"]
    reach = margin(error, n_clusters)
    interval = {"mean": mean, "low": mean - reach, "high": mean + reach}
    return pd.DataFrame(interval | {"rows": totals["size"], "clusters": n_clusters})
