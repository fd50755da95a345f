"""Results as arrays, so that thousands of tests are judged at once, and the fits on them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from lib.bandits._engine.periods import stretches

# An order's standard deviation over its mean, until the table shows it. A verdict has to hold
# for very uneven orders; an estimate or a split is better off with ordinary ones.
ORDER_SPREAD, USUAL_SPREAD = 3.0, 1.5
STEADY_UNLESS = 0.05  # the p-value below which days are not added up for a policy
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
    clicks = results["clicks"].to_numpy(float)
    outcome, squares = clicks, clicks
    if "revenue" in results:
        sells = (results["revenue"] > 0).groupby(tests).transform("any")
        outcome = np.where(sells, results["revenue"], clicks)
        squares = np.where(sells, results.get("squares", np.nan), clicks)
    offers = results.groupby([tests, "offer"], sort=False)
    amounts = results.columns.intersection(["impressions", "clicks", "revenue", "squares"])
    table, offer = offers[amounts].sum().reset_index(), offers.ngroup().to_numpy()
    starts = look = np.zeros(len(results), int)
    if "day" in results:
        starts = stretches(results, tests)
        look = np.floor(results["day"]).groupby(tests).rank("dense").to_numpy(int)
    segments = [results["segment"]] if "segment" in results else []
    period = results.groupby([tests, starts, *segments], sort=False).ngroup().to_numpy()
    cells = Cells(
        offer=offer,
        period=period,
        slot=pd.factorize(period * len(table) + offer)[0],
        look=look,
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


def day_effects(cells: Cells) -> dict[str, np.ndarray]:
    """For each offer in `cells`: how good its days were, and how much of its evidence is usable."""
    par, strength = fit_days(cells, cells.shown, cells.outcome)
    usual = ratio(cells.by_test(par), cells.by_test(cells.shown))[cells.test_of]
    expected = par * strength[cells.offer]
    within = cells.by_offer(
        expected * (1 - ratio(cells.in_slot(expected), cells.in_period(expected)))
    )
    total = cells.by_offer(expected)
    pooled = total * (1 - ratio(total, cells.by_test(expected)[cells.test_of]))
    factor = ratio(cells.by_offer(par), cells.by_offer(cells.shown) * usual)
    return {
        "day_factor": np.where(factor > 0, factor, 1),
        "overlap": ratio(within, pooled).clip(0, 1),
    }


def is_steady(cells: Cells) -> np.ndarray:
    """For each offer in `cells`, whether one rate per offer explains all the days of its test.

    That fails if the days differ by more than chance, or if the offers compare otherwise within
    days than in total (Hausman's test), or if some offer ran but never beside another.
    """
    shown = cells.by_offer(cells.shown)
    expected = cells.shown * ratio(cells.by_offer(cells.outcome), shown)[cells.offer]
    squares = cells.known_squares
    squares = np.where(np.isnan(squares), estimate_squares(cells, cautious=False), squares)
    total = cells.by_test(cells.outcome)
    unit = ratio(cells.by_test(squares), total) - ratio(total, cells.by_test(cells.shown))
    surprise = cells.in_period(cells.outcome - expected)
    share = ratio(expected, cells.in_period(expected))  # adds up to 1 in each period
    between_days = cells.by_test(share * ratio(surprise**2, cells.in_period(expected)))
    # What each offer owes to good or bad days, against how far chance would move that.
    luck = cells.by_offer(share * surprise)
    own = cells.by_offer(expected)
    chance = cells.by_offer(share * cells.in_slot(expected)) - ratio(own**2, total[cells.test_of])
    against_totals = np.bincount(cells.test_of, ratio(luck**2, chance.clip(min=1e-6 * abs(own))))
    # Each offer's luck is the others' ill luck, so the last offer tells nothing new.
    n_offers = np.bincount(cells.test_of, own > 0).clip(min=2)
    against_totals *= (n_offers - 1) / n_offers
    p_days = chdtrc((cells.by_test(share).round() - 1).clip(min=1), ratio(between_days, unit))
    p_offers = chdtrc(n_offers - 1, ratio(against_totals, unit))
    met = cells.by_offer(cells.shown * (cells.in_period(cells.shown) > cells.in_slot(cells.shown)))
    all_met = np.bincount(cells.test_of, (shown > 0) & (met == 0)) == 0
    return (all_met & (np.minimum(p_days, p_offers) > STEADY_UNLESS))[cells.test_of]
