"""Refuse a campaign whose groups differ by more than chance before the outcome is looked at."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from lib.causal._engine.coding import is_number
from lib.causal._engine.regressions import inverse, standardised
from lib.errors import InputError

FALSE_ALARMS = 2e-4  # the share of sound campaigns that a check refuses
FEWEST_EXPECTED = 10  # rows of a bin in the smallest level, for the chi-squared tail to hold
MOST_BLANKS_WITHOUT_A_ZERO = 0.2
SEE_NOTEBOOK_11 = (
    "If the levels were not assigned at random, use notebook 11, which adjusts for the causes "
    "of the assignment."
)


def require_random(features: pd.DataFrame, level: pd.Series, treatment: str) -> None:
    """Refuse if the `features`, singly or together, predict the `level` of the `treatment`."""
    if features.columns.empty:
        return
    bins = {name: _bins(column, level) for name, column in features.items()}
    trends = {name: _trend(column, bins[name]) for name, column in features.items()}
    p_values = pd.Series(
        {name: min(_p_value(bins[name], level), _p_value(trends[name], level)) for name in bins}
    )
    bar = FALSE_ALARMS / 3 / len(p_values)
    if uneven := list(p_values[p_values < bar].sort_values().index):
        raise InputError(
            f"The levels of {treatment!r} differ in {', '.join(map(repr, uneven[:8]))} by far more "
            "than chance allows. A covariate that was measured after the treatment, and moved by "
            f"it, would bias the result: leave it out. {SEE_NOTEBOOK_11}"
        )
    if _p_value(np.hstack(list(trends.values())), level) < FALSE_ALARMS / 3:
        raise InputError(
            f"The covariates together predict {treatment!r}, so it is not random. {SEE_NOTEBOOK_11}"
        )


def require_alike(predicted: ArrayLike, level: pd.Series) -> None:
    """Refuse a campaign whose levels differ in what the covariates say of the outcome.

    Args:
        predicted: Each customer's held-out prediction from the covariates alone.
        level: The level that each got.
    """
    column = pd.Series(predicted)
    if _p_value(_trend(column, _bins(column, level)), level) < FALSE_ALARMS:
        raise InputError(
            "Judged by the covariates alone, the levels' customers already differ in their outcome "
            "by far more than chance allows. A covariate that counts what happened after the "
            f"treatment would do that: leave it out. {SEE_NOTEBOOK_11}"
        )


def require_blanks_by_chance(outcome: pd.Series, level: pd.Series) -> None:
    """Refuse blanks in the `outcome` that stand for zeros, or that depend on the `level`."""
    blank = outcome.isna()
    if is_number(outcome) and blank.mean() > MOST_BLANKS_WITHOUT_A_ZERO and outcome.ne(0).all():
        cause = "and never 0"
    elif (
        blank.sum() >= FEWEST_EXPECTED
        and _p_value(blank.to_frame().to_numpy(), level) < FALSE_ALARMS
    ):
        cause = "more often under some levels than others"
    else:
        return
    raise InputError(
        f"The outcome {outcome.name!r} is blank in {blank.sum():,} rows, {cause}, so leaving them "
        "out would bias the result. If a blank means that nothing happened, fill the blanks with 0."
    )


def _bins(column: pd.Series, level: pd.Series) -> np.ndarray:
    """Indicators of a column's categories, or of lying above each decile, and of being blank."""
    if is_number(column):
        cuts = column.quantile([*np.arange(0, 1, 0.1), 0.98]).unique()
        indicators = column.to_numpy()[:, None] > cuts
    else:
        indicators = pd.get_dummies(column).to_numpy()
    indicators = np.column_stack([indicators, column.isna()])
    shares = indicators.mean(axis=0)
    expected = np.minimum(shares, 1 - shares) * level.value_counts().min()
    return indicators[:, expected >= FEWEST_EXPECTED]


def _trend(column: pd.Series, bins: np.ndarray) -> np.ndarray:
    """A number's shift shows best in one column that counts the cuts below it."""
    return bins.sum(axis=1, keepdims=True) if is_number(column) else bins


def _p_value(values: np.ndarray, level: pd.Series) -> float:
    """The chance of such unequal means of `values` among levels dealt at random."""
    if not values.size:
        return 1.0
    scaled, received = standardised(values.astype(float)), pd.get_dummies(level).to_numpy(float)
    received = received[:, received.any(axis=0)]
    spread, sums = scaled.T @ scaled / len(scaled), received.T @ scaled
    statistic = ((sums @ inverse(spread) * sums).sum(axis=1) / received.sum(axis=0)).sum()
    freedom = np.linalg.matrix_rank(spread, tol=1e-8, hermitian=True) * (received.shape[1] - 1)
    return float(chdtrc(freedom, statistic)) if freedom else 1.0
