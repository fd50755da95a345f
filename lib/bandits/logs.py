"""Logs of past decisions: the offer shown, its reward, and the chance that it had to be shown."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from lib.bandits.world import MAX_OFFERS
from lib.errors import InputError, require_between
from lib.tables import Column, ColumnName, Source, read_table
from lib.tables.reading import TOTALS, keep_rows
from lib.tables.totals import is_total_label
from lib.tables.values import categories, fold

OFFER_NAMES = ("arm", "variant", "variation", "creative", "headline", "ad", "offer_id", "item_id")
MAX_ROWS = 50_000_000
MAX_POSITIONS = 30


def read_log(
    source: Source,
    offer: ColumnName = None,
    reward: ColumnName = None,
    propensity: ColumnName = None,
    position: ColumnName = None,
    time: ColumnName = None,
    time_format: str | None = None,
) -> pd.DataFrame:
    """Read a log with one row per decision. A column left as None is found by its usual names.

    Args:
        source: A file, a glob of files or a DataFrame.
        offer: The column of the offer that was shown.
        reward: The column of the click or amount that it earned.
        propensity: The column of the chance that it had of being shown, as 0.25 or 25%.
        position: The column of the slot on the page, if there is one.
        time: The column of the time. Without one, the rows must be oldest first.
        time_format: The format of the times, such as %d/%m/%Y, where the data leaves that open.

    Returns:
        The columns offer, reward, propensity and position ("all" if none), oldest first.
    """
    chances = ("propensity_score", "pscore", "probability", "prob")
    columns = {
        "offer": Column("id", offer, (*OFFER_NAMES, "item", "action"), parameter="offer_column"),
        "reward": Column(
            "number", reward, ("click", "clicked", "clicks"), parameter="reward_column"
        ),
        "propensity": Column("number", propensity, chances, parameter="propensity_column"),
        "position": Column("id", position, ("slot",), parameter="position_column", required=False),
        "time": Column("time", time, ("timestamp",), parameter="time_column", required=False),
    }
    log = read_table(
        source,
        columns,
        time_format=time_format,
        max_rows=MAX_ROWS,
        identified_by=["time"],
        is_log=True,
    )
    log = _without_total(log)
    names = pd.Series(log["offer"].cat.categories)
    one_spelling = names.groupby(names.map(fold)).transform("first")
    log["offer"] = categories(log["offer"].array.codes, one_spelling)
    problems = {f"has no {key}": log[key].isna() for key in log} | {
        "has a negative or infinite reward": (log["reward"] < 0) | np.isinf(log["reward"]),
        "needs a propensity above 0 and at most 1": ~log["propensity"].between(0, 1, "right"),
    }
    for problem, rows in problems.items():
        if rows.any():
            raise InputError(
                f"Data row {rows.argmax() + 1:,} of the log {problem} ({rows.sum():,} such rows). "
                "Repair them: leaving rows out could bias every estimate."
            )
    if "position" not in log:
        log["position"] = pd.Series("all", log.index, "category")
    require_between("The number of offers in the log", log["offer"].nunique(), 2, MAX_OFFERS)
    require_between("The number of positions", log["position"].nunique(), 1, MAX_POSITIONS)
    if "time" in log:
        log = log.sort_values("time", kind="stable", ignore_index=True).drop(columns="time")
    return log


def _without_total(log: pd.DataFrame) -> pd.DataFrame:
    """A raw log is not searched for subtotals, but a spreadsheet may have added one sum."""
    unnamed = log["offer"].isna() & log["propensity"].isna()
    labelled = log["offer"].isin(list(filter(is_total_label, log["offer"].cat.categories)))
    is_total = (unnamed | labelled) & np.isclose(2 * log["reward"], log["reward"].sum())
    if is_total.sum() != 1:
        return log
    log.attrs["set_aside"][TOTALS] += 1
    return keep_rows(log, ~is_total.to_numpy())


def read_split(source: Source) -> pd.Series:
    """Each offer's propensity in `source`: a file or DataFrame, such as `tomorrow` gives."""
    columns = {
        "offer": Column("id", aliases=OFFER_NAMES),
        "propensity": Column("number", aliases=("share", "split", "probability")),
        "test": Column("id", required=False),
    }
    rows = read_table(source, columns, max_rows=MAX_ROWS)
    if "test" in rows and rows["test"].nunique() > 1:
        raise InputError(
            "The split is for several tests. Keep the rows of the one that was logged."
        )
    shares = rows["propensity"].groupby(rows["offer"].astype(str), dropna=False).sum(skipna=False)
    shares.attrs = rows.attrs
    return shares


def is_uniform(offer: np.ndarray, propensity: np.ndarray) -> bool:
    """Whether every offer always had the same chance. Refuses a log that only claims so."""
    if propensity.max() > 1.001 * propensity.min():
        return False
    counts = np.bincount(offer)
    if propensity.min() > 1.05 / len(counts) or (
        chdtrc(len(counts) - 1, len(counts) * counts.var() / counts.mean()) < 1e-9
    ):
        raise InputError(
            f"Every propensity is {propensity[0]:.4g}, which does not fit {len(counts):,} offers "
            f"shown {counts.min():,} to {counts.max():,} times each. Log the chance that the "
            "policy really gave the offer it showed."
        )
    return True
