"""People's decisions, and the two halves of the cities that fit and test the models."""

from pathlib import Path

import numpy as np
import pandas as pd

from lib.agents.public_goods.game import GROUP, PERIODS, TOKENS
from lib.errors import InputError
from lib.tables import Column, read_table

# What `half_means` gives on the data of Herrmann, Thöni and Gächter 2008 (Science 319),
# Dryad doi:10.5061/dryad.87301, CC0.
_PUBLISHED = {
    "A": [10.604, 11.035, 11.066, 10.641, 9.879, 8.742, 8.051, 7.701, 6.922, 4.305],
    "B": [10.216, 10.221, 10.103, 9.618, 9.444, 8.784, 7.963, 7.272, 5.941, 4.422],
}
_COLUMNS = {
    "city": Column("label"),
    "group": Column("id", aliases=("groupid",), required=False),
    "subject": Column("id", aliases=("subjectid", "player")),
    "treatment": Column("label", aliases=("p",), required=False),
    "played_second": Column("count", aliases=("secseq",), required=False),
    "period": Column("count"),
    "contribution": Column("number"),
    "others_sum": Column("number"),
}


def read_contributions(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """Read the games without punishment that were played first, and deal the cities into halves.

    Cities are ranked by mean contribution and go to halves A and B in turn, the highest to A.
    """
    rows = read_table(source, _COLUMNS)
    if "treatment" in rows:
        rows = rows[rows["treatment"].str.casefold() == "n-experiment"]
    if "played_second" in rows:
        rows = rows[rows["played_second"] == 0]
    if rows["city"].nunique() < 2:
        raise InputError("Two cities or more need rows where p is N-experiment and secseq is 0.")
    most = {"contribution": TOKENS, "others_sum": (GROUP - 1) * TOKENS}
    for name, limit in most.items():
        if not rows[name].isin(range(limit + 1)).all():
            raise InputError(f"{name} must be a whole number of tokens from 0 to {limit}.")
    who = [name for name in ("city", "group", "subject") if name in rows]
    if rows[who].isna().any(axis=None):
        raise InputError(f"Every row needs its {', '.join(who)}, and some are blank.")
    rows = rows.assign(player=rows.groupby(who).ngroup()).sort_values(["player", "period"])
    whole_games = np.tile(np.arange(1, PERIODS + 1), rows["player"].nunique())
    if not np.array_equal(rows["period"], whole_games):
        raise InputError(f"Every subject needs one row for each period from 1 to {PERIODS}.")

    ranks = rows.groupby("city")["contribution"].mean().rank(method="first", ascending=False)
    in_a = rows["city"].isin(ranks.index[ranks % 2 == 1])
    earlier = rows.groupby("player")[["contribution", "others_sum"]].shift()
    decisions = rows[["city", "player", "period", "contribution"]].assign(
        half=np.where(in_a, "A", "B"),
        own_last=earlier["contribution"],
        others_last=earlier["others_sum"] / (GROUP - 1),
    )
    return decisions.reset_index(drop=True)


def half_means(people: pd.DataFrame | None = None) -> pd.DataFrame:
    """Mean contribution as period × half. Without `people`, the published experiment's."""
    if people is None:
        periods = pd.RangeIndex(1, PERIODS + 1, name="period")
        return pd.DataFrame(_PUBLISHED, periods).rename_axis(columns="half")
    return people.pivot_table("contribution", "period", "half")
