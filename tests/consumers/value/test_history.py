import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import value
from lib.errors import InputError


def history_of(rows):
    return value.order_history(consumers.read_orders(rows))


def log(*rows):
    frame = pd.DataFrame(rows, columns=["user", "day", "amount"])
    return frame.assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(frame.pop("day"), "D"))


def test_a_days_orders_count_once_and_a_refund_counts_from_its_own_date(methods):
    rows = [("b", 0, 10), ("b", 0.5, 5), ("a", 2, 40), ("b", 4, 20), ("a", 6, -30), ("c", 9, 0)]
    history = history_of(log(*rows, ("stranger", 3, -7), ("c", 1, -2)))
    assert list(history.users) == ["b", "a", "c"]
    assert history.customers.to_dict("list") == {
        "repeats": [1, 0, 0],
        "age": [9, 7, 0],
        "quiet": [5, 7, 0],
        "paid": [2, 1, 0],
        "spent": [35, 40, 0],
        "refunded": [0, 30, 0],
    }
    assert history.before(6).customers["refunded"].tolist() == [0, 0]
    assert history.outcomes(4, 3).to_dict("list") == {"orders": [1, 0], "revenue": [20, -30]}
    gaps, amounts = methods.latest_orders(history, 2)
    np.testing.assert_array_equal(gaps, [[4, 6], [np.nan, 8], [np.nan, 1]])
    np.testing.assert_array_equal(amounts, [[15, 20], [np.nan, 40], [np.nan, 0]])


def test_days_are_the_shops_own():
    rows = log(("a", 0.5, 1), ("a", 1.1, 1))
    rows["time"] = rows["time"].dt.tz_localize("UTC")
    assert len(history_of(rows).orders) == 2
    assert (
        len(value.order_history(consumers.read_orders(rows, timezone="America/Lima")).orders) == 1
    )


def test_a_one_off_is_trimmed_and_a_regular_wholesaler_is_not():
    usual = [(f"c{i}", i % 50, 10) for i in range(500)]
    large = [("once", 1, 1e6), ("once", 3, -1e6), ("often", 1, 5000), ("often", 19, 7000)]
    history = history_of(log(*usual, *large)).trimmed()
    customers = history.customers.set_axis(history.users)
    assert customers.loc["once", ["spent", "refunded"]].tolist() == [30, 30]
    assert customers.loc["often", "spent"] == 12_000


@pytest.mark.parametrize(
    "large",
    [
        [("big", 1, 9000), ("big", 3, 4500)],
        [("big", 1, 9000), ("big", 2, -9000), ("big", 30, 9000), ("big", 31, -9000)],
    ],
    ids=["split in two", "refunded twice"],
)
def test_two_giant_orders_that_are_no_habit_are_both_trimmed(large):
    history = history_of(log(*[(f"c{i}", i % 50, 10) for i in range(500)], *large))
    assert history.trimmed().orders["amount"].max() == 30


def test_an_order_without_an_amount_is_not_free():
    blank = np.nan
    rows = [("a", 0, 10), ("a", 0, blank), ("b", 1, 50), ("a", 2, blank), ("c", 3, blank)]
    history = history_of(log(*rows, ("a", 4, 0), ("b", 5, 900)))
    assert history.orders["amount"].tolist() == [10, 10, 0, 50, 900, 30]
    assert history.n_estimated == 2


def test_a_sample_keeps_whole_customers(shop):
    history = history_of(shop(300, 200))
    sample = history.sample(50, seed=1)
    assert len(sample.users) in (50, 51)
    whole = history.customers.set_axis(history.users).loc[sample.users]
    np.testing.assert_array_equal(sample.customers, whole)


@pytest.mark.parametrize("span", [20, 100, 227, 228, 365, 1000])
def test_periods_follow_each_other_to_the_end(span):
    history = history_of(log(*[(f"c{day % 3}", day, 5) for day in range(span)]))
    *past, coming = value.rolling_periods(history)
    assert 2 <= len(past) <= 4 and (past[0].days == 91) == (span >= 228)
    assert (coming.days, coming.known.n_days, coming.actual) == (91, span, None)
    for period, following in zip(past, [*past[1:], coming], strict=True):
        assert period.start + pd.Timedelta(days=period.days) == following.start
        assert period.known.dates[-1] < period.start
        assert period.actual["orders"].sum() == period.days


def test_a_trickle_of_old_orders_moves_no_period(shop):
    rows = shop(1500, 300, joining=30)
    old = rows[:3].assign(time=pd.to_datetime(["2019-01-01", "2020-06-01", "2021-09-01"]))
    plain, longer = (value.rolling_periods(history_of(r)) for r in (rows, pd.concat([old, rows])))
    assert [period.start for period in longer] == [period.start for period in plain]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("a", 0, 1), ("a", 5, 1)], {}, "covers 6 days"),
        ([("a", 0, 1), ("a", 15, 1)], {}, "horizon_days to 80"),
        ([("a", 0, 1), ("b", 50, 1)], {}, "user_column"),
        ([("a", 0, 1), ("a", 50, 1)], {"horizon_days": 0}, "horizon_days"),
        ([("a", 0, 1), ("a", 50, 1)], {"n_backtests": 10**6}, "n_backtests"),
    ],
)
def test_what_cannot_be_forecast_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        value.rolling_periods(history_of(log(*rows)), **options)
