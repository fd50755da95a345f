"""Results as arrays, so that thousands of tests are judged at once, and the fits on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lib.bandits.readout._engine.periods import stretches

# An order's standard deviation over its mean, until the table shows it. A verdict has to hold
# for very uneven orders; an estimate or a split is better off with ordinary ones.
ORDER_SPREAD, USUAL_SPREAD = 3.0, 1.5
_PER_CELL = ("offer", "period", "slot", "look", "shown", "clicks", "outcome", "known_squares")


@dataclass(frozen=True)
class Cells:
    """Results as arrays, with an entry per test, day and offer.

    Attributes:
        offer: The entry's offer, numbered through all tests.
        period: Its period, numbered likewise. It is a day, part of one, or a stretch of them,
            in one segment.
        slot: Its offer and period together, numbered likewise.
        look: Which of its test's days it belongs to, from 1; 0 in a table without days.
        shown: Impressions.
        clicks: Clicks or orders.
        outcome: What offers are judged by: revenue where there is some, or else clicks.
        known_squares: The sum of each impression's squared outcome; NaN where it is not known.
        test_of: For each offer, the number of its test.
        order_spread: An order's assumed standard deviation over its mean.
    """

    offer: np.ndarray
    period: np.ndarray
    slot: np.ndarray
    look: np.ndarray
    shown: np.ndarray
    clicks: np.ndarray
    outcome: np.ndarray
    known_squares: np.ndarray
    test_of: np.ndarray
    order_spread: float

    def where(self, kept: np.ndarray) -> "Cells":
        """The entries marked in `kept`. Offers keep their numbers."""
        return replace(self, **{name: getattr(self, name)[kept] for name in _PER_CELL})

    def by_offer(self, values: np.ndarray) -> np.ndarray:
        """Each offer's sum of `values`."""
        return np.bincount(self.offer, values, len(self.test_of))

    def by_test(self, values: np.ndarray) -> np.ndarray:
        """Each test's sum of `values`."""
        return np.bincount(self.test_of, self.by_offer(values))

    def in_period(self, values: np.ndarray) -> np.ndarray:
        """Beside each entry, the sum of `values` in its period."""
        return np.bincount(self.period, values)[self.period]

    def in_slot(self, values: np.ndarray) -> np.ndarray:
        """Beside each entry, the sum of `values` for its offer in its period."""
        return np.bincount(self.slot, values)[self.slot]

    @cached_property
    def test(self) -> np.ndarray:
        return self.test_of[self.offer]

    @cached_property
    def days(self) -> np.ndarray:
        """How many days each test has run."""
        days = np.zeros(self.test_of.max() + 1, int)
        np.maximum.at(days, self.test, self.look)
        return days

    @cached_property
    def squares(self) -> np.ndarray:
        if (unknown := np.isnan(self.known_squares)).any():
            return np.where(unknown, estimate_squares(self, cautious=True), self.known_squares)
        return self.known_squares


def as_cells(
    results: pd.DataFrame, order_spread: float = ORDER_SPREAD
) -> tuple[Cells, pd.DataFrame]:
    """The `results` as arrays, and each offer's totals in the order of its number."""
    tests = results["test"] if "test" in results else pd.Series("all", results.index, name="test")
    days = results["day"] if "day" in results else pd.Series(0, results.index)
    offers = results.groupby([tests, "offer"], sort=False)
    totals = offers[results.columns.intersection(["impressions", "clicks", "revenue", "squares"])]
    clicks = results["clicks"].to_numpy(float)
    outcome, squares = clicks, clicks
    if "revenue" in results:
        sells = (results["revenue"] > 0).groupby(tests).transform("any")
        outcome = np.where(sells, results["revenue"], clicks)
        squares = np.where(sells, results.get("squares", np.nan), clicks)
    table = totals.sum().reset_index()
    offer, starts = (
        offers.ngroup().to_numpy(),
        stretches(results, tests) if "day" in results else days,
    )
    segments = [results["segment"]] if "segment" in results else []
    period = results.groupby([tests, starts, *segments], sort=False).ngroup().to_numpy()
    cells = Cells(
        offer=offer,
        period=period,
        slot=pd.factorize(period * len(table) + offer)[0],
        look=np.floor(days).groupby(tests).rank("dense").to_numpy(int) * ("day" in results),
        shown=results["impressions"].to_numpy(float),
        clicks=clicks,
        outcome=outcome,
        known_squares=squares,
        test_of=table["test"].factorize()[0],
        order_spread=order_spread,
    )
    return cells, table


def fit_days(cells: Cells, size: np.ndarray, amount: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit `amount` ≈ `size` × a level for the day × a strength for the offer, in `cells`.

    Returns:
        What an offer of strength 1 would have got in each entry, and each offer's strength.
    """
    # The trace of an outcome keeps a day or an offer with none in the fit.
    amount = np.where(cells.in_slot(size) > 0, amount.clip(min=0), 0) + 1e-9 * size
    per_day, per_offer = cells.in_period(amount), cells.by_offer(amount)
    # Half an order keeps an offer that met no other from drifting.
    anchor = ratio(cells.by_test(amount), 2 * cells.by_test(cells.clicks) + 1)[cells.test_of]
    share = ratio(cells.by_offer(size), cells.by_test(size)[cells.test_of])
    strength = np.ones(len(per_offer))
    for _ in range(1000):
        par = size * ratio(per_day, cells.in_period(size * strength[cells.offer]))
        before, strength = strength, ratio(per_offer + anchor, cells.by_offer(par) + anchor)
        strength = ratio(strength, np.bincount(cells.test_of, share * strength)[cells.test_of])
        if np.allclose(strength, before, rtol=1e-5):
            break
    return size * ratio(per_day, cells.in_period(size * strength[cells.offer])), strength


def estimate_squares(cells: Cells, *, cautious: bool) -> np.ndarray:
    """Sums of squared revenue in `cells`, from how far the offers' daily average orders stray.

    A `cautious` estimate is too large while there are few days, much as Student's t is wide.
    """
    orders = np.where(cells.outcome != 0, cells.clicks.clip(min=1), cells.clicks)
    average = ratio(cells.by_offer(abs(cells.outcome)), cells.by_offer(orders))[cells.offer]
    par, strength = fit_days(cells, orders, cells.outcome)
    surprise = ratio((cells.outcome - par * strength[cells.offer]) ** 2, orders * average**2)
    sold = (orders > 0).astype(float)
    fitted = ratio(sold, cells.in_period(sold)) + ratio(sold, cells.by_offer(sold)[cells.offer])
    freedom = (cells.by_test(sold - fitted) + 1).clip(min=0)
    seen = np.where(freedom > 0.5, cells.by_test(surprise), 0)
    if cautious:
        spread = (seen + cells.order_spread**2) / (freedom - 2).clip(min=1)
    else:
        spread = (seen + 4 * USUAL_SPREAD**2) / (freedom + 4)
    return (1 + spread[cells.test]) * average**2 * orders


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top` over `bottom`, and 0 where there is nothing to divide by."""
    return top / np.where(bottom == 0, np.inf, bottom)
