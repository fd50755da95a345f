"""A reader's own offers, added up in a way that keeps the comparison fair."""

import numpy as np
import pandas as pd

from lib.bandits._engine.cells import (
    USUAL_SPREAD,
    as_cells,
    day_effects,
    estimate_squares,
    is_steady,
)
from lib.bandits._engine.reading import MAX_TESTS, add_up, read_results
from lib.errors import InputError, require_between
from lib.tables import ColumnName, Source


def read_offers(
    source: Source,
    offer: ColumnName = None,
    impressions: ColumnName = None,
    clicks: ColumnName = None,
    revenue: ColumnName = None,
    time: ColumnName = None,
    test: ColumnName = None,
    running_totals: bool | None = None,
) -> pd.DataFrame:
    """Read a table of offers, and add up each one's rows.

    `source`, `offer`, `impressions`, `clicks`, `revenue`, `time`, `test` and `running_totals` are
    as in `read_results`.

    Returns:
        A row per offer, as `offer_totals` gives. Several tests are kept apart by `test`.
    """
    results = read_results(source, offer, impressions, clicks, revenue, time, test, running_totals)
    if results["test"].nunique() == 1:
        results = results.drop(columns="test")
    return offer_totals(results)


def read_tests(
    source: Source,
    test: ColumnName = None,
    offer: ColumnName = None,
    impressions: ColumnName = None,
    clicks: ColumnName = None,
    revenue: ColumnName = None,
    time: ColumnName = None,
    running_totals: bool | None = None,
) -> pd.DataFrame:
    """Read an archive of tests, and add up each offer's rows.

    `source`, `test`, `offer`, `impressions`, `clicks`, `revenue`, `time` and `running_totals` are
    as in `read_results`.

    Returns:
        A row per test and offer, as `offer_totals` gives. `attrs["set_aside"]` counts the tests
        that were left out for showing fewer than two offers.
    """
    results = read_results(source, offer, impressions, clicks, revenue, time, test, running_totals)
    if "test" not in results.attrs["columns"]:
        raise InputError("No column names the test. Set test_column to say which it is.")
    rows = offer_totals(results)
    shown = rows[rows["impressions"] > 0]
    tests = shown[shown.groupby("test")["offer"].transform("size") > 1].reset_index(drop=True)
    n_tests = tests["test"].nunique()
    require_between("The number of tests that show two offers or more", n_tests, 2, MAX_TESTS)
    tests.attrs["set_aside"] = rows["test"].nunique() - n_tests
    return tests


def offer_totals(results: pd.DataFrame) -> pd.DataFrame:
    """Add up the days of `results`, a table from `read_results`.

    Returns:
        A row per offer (and test) with `impressions`, `clicks`, and any `revenue` and `squares`.
        If there were days, `day_factor` says how good this offer's were against the average, and
        `overlap` what share of its evidence is left when offers are compared within days.
        `steady` says that the test's days look alike, so that a policy may add them up.
    """
    totals = add_up(results, ["test", "offer"])
    if {"day", "segment"} & set(results):
        cells, _ = as_cells(results)
        if "revenue" in results and "squares" not in results:
            totals["squares"] = cells.by_offer(estimate_squares(cells, cautious=False))
        totals = totals.assign(**day_effects(cells), steady=is_steady(cells))
    totals.attrs = results.attrs
    return totals


def comparable_counts(offers: pd.DataFrame) -> pd.DataFrame:
    """The counts of a plain, simultaneous test that would hold the same evidence as `offers`.

    Revenue becomes clicks of one `value` for the whole test, chosen so that both the revenue per
    impression and its variance stay as they are. Without revenue, `value` is 1.

    Returns:
        For each row of `offers`: `impressions`, `clicks` and `value`, after any `test` and `offer`.
    """
    clicks, value = offers["clicks"].astype(float), pd.Series(1.0, offers.index)
    if "revenue" in offers:
        revenue, test = offers["revenue"].clip(lower=0), offers.get("test", value)
        assumed = (1 + USUAL_SPREAD**2) * revenue**2 / clicks.clip(lower=1)
        sums = pd.DataFrame({"revenue": revenue, "squares": offers.get("squares", assumed)})
        sums = sums.groupby(test).transform("sum")
        value = (sums["squares"] / sums["revenue"]).where(sums["revenue"] > 0, 1.0)
        clicks = clicks.where(sums["revenue"] == 0, revenue / value)
    usable = offers.get("overlap", 1.0)
    shown = offers["impressions"] * offers.get("day_factor", 1.0) * usable
    named = offers[offers.columns.intersection(["test", "offer"])]
    return named.assign(impressions=shown, clicks=np.minimum(clicks * usable, shown), value=value)
