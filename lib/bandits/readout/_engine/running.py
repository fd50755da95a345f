"""Whether counts are each day's own or running totals."""

import pandas as pd

from lib.errors import InputError

MIN_RUNNING_PERIODS = 10
_RESTLESS = 2.5  # running totals have about 1, and rising daily counts about their number of days


def is_newest_first(results: pd.DataFrame) -> bool:
    """Whether the impressions in `results` shrink from nearly every day to the next."""
    steps = _series(results)["impressions"].diff()
    return bool((steps < 0).sum() > 4 * (steps > 0).sum() and (steps < 0).sum() > steps.count() / 2)


def are_running_totals(results: pd.DataFrame) -> bool:
    """Whether `results` hold running totals. If they could be either, the user is asked."""
    series = _series(results)
    steps = series[["impressions", "clicks"]].diff().dropna()
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if not rises["impressions"] or (4 * falls > rises).any():
        return False
    # A total grows by a smaller and smaller part of itself. Rising daily traffic need not.
    size = series["impressions"].agg(["first", "median", "last", "size"])
    size = size[size["size"] >= MIN_RUNNING_PERIODS]
    early, late = (
        (size["median"] + 1) / (size["first"] + 1),
        (size["last"] + 1) / (size["median"] + 1),
    )
    steady = rises["impressions"] > len(steps) / 2 and (20 * falls <= rises).all()
    if steady and (early >= late**2).mean() > 0.5 and not _restlessness(results) > _RESTLESS:
        return True
    raise InputError(
        "The counts only rise, or only fall, from row to row, so they could be running totals or "
        "each day's own. Set running_totals to True or False."
    )


def daily_counts(results: pd.DataFrame, amounts: list[str]) -> pd.DataFrame:
    """Turn the running totals in the `amounts` columns of `results` into each day's own."""
    keys = [results[key] for key in ("test", "segment", "offer") if key in results]
    totals = results.sort_values("day", kind="stable")[amounts]
    # A count that falls was corrected, and the later figure holds. Revenue may fall by refunds.
    counts = [name for name in amounts if name != "revenue"]
    totals[counts] = totals[::-1].groupby(keys)[counts].cummin()
    return results.assign(**(totals - totals.groupby(keys).shift(fill_value=0)))


def _restlessness(results: pd.DataFrame) -> float:
    """The variance of an offer's lead from row to row, over what its new conversions allow.

    A total keeps yesterday's luck. In a test that is rolled out in equal steps, each day's own
    counts rise just like totals, but all their luck is new.
    """
    amounts = ["impressions", "clicks"]
    days = [key for key in ("test", "segment", "day") if key in results]
    is_corrected = _series(results)[amounts].diff(-1).gt(0).any(axis=1)
    marked = results.assign(corrected=is_corrected.reindex(results.index, fill_value=False))
    together = marked.groupby(days)[[*amounts, "corrected"]].transform("sum")
    share = results["impressions"] / together["impressions"]
    rows = results.assign(lead=results["clicks"] - share * together["clicks"])
    series = _series(rows[together["corrected"] == 0])
    steps, offer = series[["clicks", "lead"]].diff().dropna(), series.ngroup()
    overall = steps.groupby(offer).transform("sum")
    luck = steps["lead"] - steps["clicks"] * overall["lead"] / overall["clicks"]
    allowed = steps["clicks"].abs() * (1 - share)
    return ((luck**2).groupby(offer).sum() / allowed.groupby(offer).sum()).median()


def _series(results: pd.DataFrame) -> "pd.api.typing.DataFrameGroupBy":
    keys = [key for key in ("test", "segment", "offer") if key in results]
    reported = results[results["impressions"] > 0]
    return reported.sort_values("day", kind="stable").groupby(keys)
