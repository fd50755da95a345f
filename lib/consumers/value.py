"""Customers' orders as they were known on any date, and the periods to forecast from them.

The models of customer value, and their backtest, are in notebook 14.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lib.consumers._engine.coverage import is_absent
from lib.errors import InputError, require_whole

DEAL_DAYS = 14  # large orders closer together may be one deal, split or placed again
FEWEST_DAYS = 14
MOST_CUSTOMERS = 5_000_000


@dataclass(frozen=True)
class OrderHistory:
    """Orders and refunds up to some day. A model that is given one cannot see past its end.

    Days are counted from 0 and skip those that the export lacks. Customers are numbered from 0
    in order of their first order, so an earlier history holds the first of the same numbers.

    Attributes:
        orders: A row for each customer and day with an order, sorted by both: `customer`, `day`
            and `amount`, which is 1 in a log without money.
        refunds: The same for refunds, with positive amounts.
        users: Each customer's id.
        dates: Each day's date.
        has_amounts: Whether the log has money.
        busy_from: The day on which the log proper begins, after any trickle of older orders.
        n_estimated: How many orders had no amount, and were given the mean of earlier ones.
    """

    orders: pd.DataFrame
    refunds: pd.DataFrame
    users: pd.Index
    dates: pd.DatetimeIndex
    has_amounts: bool
    busy_from: int = 0
    n_estimated: int = 0

    @property
    def n_days(self) -> int:
        """The number of days covered, which is also the number of the first day to forecast."""
        return len(self.dates)

    @property
    def span(self) -> int:
        """The number of days in the log proper."""
        return self.n_days - self.busy_from

    def before(self, day: int) -> "OrderHistory":
        """The history as it was known on the morning of `day`."""
        orders = self.orders[self.orders["day"] < day].reset_index(drop=True)
        refunds = self.refunds[self.refunds["day"] < day]
        users = self.users[: orders["customer"].iloc[-1] + 1]
        return replace(self, orders=orders, refunds=refunds, users=users, dates=self.dates[:day])

    def sample(self, n_customers: int, seed: int = 0) -> "OrderHistory":
        """The history of about `n_customers` at most, drawn at random from `seed`."""
        if len(self.users) <= n_customers:
            return self
        kept = np.random.default_rng(seed).permutation(len(self.users)) < n_customers
        kept[0] = True  # so that no day comes before the first customer
        orders, refunds = (
            rows.assign(customer=np.cumsum(kept)[rows["customer"]] - 1)[kept[rows["customer"]]]
            for rows in (self.orders, self.refunds)
        )
        return replace(self, orders=orders, refunds=refunds, users=self.users[kept])

    def total(self, rows: pd.DataFrame, values: pd.Series | np.ndarray | None = None) -> np.ndarray:
        """For each customer, the number of their `rows`, or the sum of those rows' `values`."""
        return np.bincount(rows["customer"], values, len(self.users)).astype(float)

    def net_spend(self, orders: pd.DataFrame, refunds: pd.DataFrame) -> np.ndarray:
        """For each customer, the amounts of these `orders` less those of these `refunds`."""
        return self.total(orders, orders["amount"]) - self.total(refunds, refunds["amount"])

    def trimmed(self) -> "OrderHistory":
        """The history with each one-off giant order cut down, and its refund with it.

        An order counts for at most three times the shop's 99th percentile, or three times the
        same customer's second largest deal if that is more. So a regular wholesaler is believed.
        That deal is two weeks or more from the largest, and at most half of their net spend.
        """
        amounts = self.orders["amount"]
        usual = np.nan_to_num(amounts[amounts > 0].quantile(0.99, interpolation="lower"))
        large = self.orders[amounts > usual].sort_values("amount", ascending=False)
        apart = (large["day"] - large.groupby("customer")["day"].transform("first")).abs()
        second = large[apart >= DEAL_DAYS].drop_duplicates("customer")
        net = self.net_spend(self.orders, self.refunds)
        limit = 3 * np.maximum(np.minimum(self.total(second, second["amount"]), net / 2), usual)
        orders, refunds = (
            rows.assign(amount=np.minimum(rows["amount"], limit[rows["customer"]]))
            for rows in (self.orders, self.refunds)
        )
        return replace(self, orders=orders, refunds=refunds)

    @cached_property
    def customers(self) -> pd.DataFrame:
        """A row per customer, with times in days.

        Its columns are `repeats` (orders after the first), `age` (from the first order until now),
        `quiet` (from the last order until now), `paid` (orders above 0), `spent` and `refunded`.
        """
        orders, refunds = self.orders, self.refunds
        count, day = self.total(orders).astype(int), orders["day"].to_numpy()
        last = np.cumsum(count) - 1
        columns = {
            "repeats": count - 1,
            "age": self.n_days - 1 - day[last - count + 1],
            "quiet": self.n_days - 1 - day[last],
            "paid": self.total(orders, orders["amount"] > 0),
            "spent": self.total(orders, orders["amount"]),
            "refunded": self.total(refunds, refunds["amount"]),
        }
        return pd.DataFrame(columns).rename_axis("customer")

    def outcomes(self, start: int, days: int) -> pd.DataFrame:
        """What the customers known on the morning of day `start` did in the next `days`.

        Returns:
            A row per customer: `orders`, and `revenue` net of the refunds dated in those days.
        """
        orders, refunds = (
            rows[rows["day"].between(start, start + days - 1)]
            for rows in (self.orders, self.refunds)
        )
        revenue = self.net_spend(orders, refunds)
        everyone = pd.DataFrame({"orders": self.total(orders), "revenue": revenue})
        known = self.orders["customer"][self.orders["day"] < start].iloc[-1] + 1
        return everyone[:known].rename_axis("customer")


def order_history(orders: pd.DataFrame) -> OrderHistory:
    """Add up a log by customer and day: several orders on one day count as one.

    Args:
        orders: The result of `consumers.read_orders`.

    Returns:
        The history from the first order to the last. Refunds to a customer with no earlier
        order in the log are left out. An order without an amount gets the mean of the customer's
        earlier ones, or else of the shop's.
    """
    placed, time = orders["is_order"].to_numpy(bool), orders["time"]
    if not placed.any():
        raise InputError("The log has no orders, only refunds.")
    date = time.dt.tz_localize(None).dt.normalize()
    dates = pd.date_range(date[placed].min(), date[placed].max())
    dates = dates[dates.isin(date[placed].unique()) | ~is_absent(dates, orders)]
    code, users = pd.factorize(orders["user"], sort=True)
    day = dates.searchsorted(date)
    first = pd.Series(day[placed]).groupby(code[placed]).min().sort_values(kind="stable")
    customer = first.index.get_indexer(code)
    amount = orders["amount"].to_numpy(float) if "amount" in orders else 0.0
    rows = pd.DataFrame({"customer": customer, "day": day, "amount": amount})
    rows = rows.astype({"customer": "int32", "day": "int32"})
    counted = (customer >= 0) & (day >= first.to_numpy()[customer]) & (day < len(dates))
    bought, refunds = (
        rows[kept].groupby(["customer", "day"], as_index=False).sum(min_count=1)
        for kept in (placed, counted & ~placed)
    )
    has_amounts = bool((bought["amount"] > 0).any())
    n_estimated = int(bought["amount"].isna().sum()) if has_amounts else 0
    if n_estimated:
        bought["amount"] = bought["amount"].fillna(_mean_so_far(bought))
    bought["amount"] = bought["amount"].clip(lower=0) if has_amounts else 1.0
    refunds["amount"] = refunds["amount"].fillna(0).abs() if has_amounts else 0.0
    micros = time.dt.as_unit("us").astype("int64")
    busy_from = int(day[micros >= orders.attrs.get("busy_from", micros.min())].min())
    users = pd.Index(users[first.index])
    return OrderHistory(bought, refunds, users, dates, has_amounts, busy_from, n_estimated)


@dataclass(frozen=True)
class Period:
    """Some days to forecast, and what was known when they began.

    Attributes:
        known: The history until then, with one-off giant orders trimmed.
        days: How many days are forecast.
        start: The date of the first.
        actual: Each known customer's `orders` and `revenue` in those days, and their
            `usual_revenue` with one-off giant orders trimmed. None for the coming period.
    """

    known: OrderHistory
    days: int
    start: pd.Timestamp
    actual: pd.DataFrame | None


def rolling_periods(
    history: OrderHistory, horizon_days: int = 91, n_backtests: int = 3
) -> list[Period]:
    """Cut the end of a history into periods that follow each other.

    Args:
        history: All the orders.
        horizon_days: How many days to forecast. In a log of less than two and a half times that,
            the past periods are shorter.
        n_backtests: The most periods to test on.

    Returns:
        Oldest first: a period that only serves to validate, one or more to test on, and the
        coming period, which begins when the history ends.
    """
    require_whole("horizon_days", horizon_days, 1, 1_830)
    require_whole("n_backtests", n_backtests, 1, 24)
    _require_enough(history, horizon_days)
    days = min(horizon_days, history.span * 2 // 5)
    n_past = min(n_backtests + 1, (history.span - max(days // 2, 1)) // days)
    periods = []
    for start in range(history.n_days - n_past * days, history.n_days, days):
        usual = history.before(start + days).trimmed().outcomes(start, days)
        actual = history.outcomes(start, days).assign(usual_revenue=usual["revenue"])
        periods.append(Period(history.before(start).trimmed(), days, history.dates[start], actual))
    tomorrow = history.dates[-1] + pd.Timedelta(days=1)
    return [*periods, Period(history.trimmed(), horizon_days, tomorrow, None)]


def _mean_so_far(orders: pd.DataFrame) -> pd.Series:
    """At each order, the mean of its customer's amounts until then, or else of the shop's."""
    sums = pd.DataFrame({"money": orders["amount"].fillna(0), "n": orders["amount"].notna()})
    own = sums.groupby(orders["customer"]).cumsum()
    shop = sums.groupby(orders["day"]).sum().cumsum()
    shops_mean = (shop["money"] / shop["n"]).bfill()
    return (own["money"] / own["n"]).fillna(orders["day"].map(shops_mean))


def _require_enough(history: OrderHistory, horizon_days: int) -> None:
    span = history.span
    if len(history.users) > MOST_CUSTOMERS:
        raise InputError(
            f"The log has {len(history.users):,} customers, and the limit is {MOST_CUSTOMERS:,}. "
            "Split the export by customer."
        )
    if span < FEWEST_DAYS:
        raise InputError(f"The log covers {span} days, and at least {FEWEST_DAYS} are needed.")
    if horizon_days > 5 * span:
        raise InputError(
            f"The log covers {span} days, too few to look {horizon_days} days ahead. Lower "
            f"horizon_days to {5 * span} or less, or use a longer log."
        )
    if len(history.orders) == len(history.users):
        raise InputError(
            "No customer has ordered on two different days, so there is nothing to learn from. "
            "Check that user_column names the customer and not the order."
        )
