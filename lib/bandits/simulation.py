"""Invented results, archives and logs, where the truth is known."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.bandits._engine.reading import MAX_TESTS
from lib.bandits.logs import MAX_ROWS
from lib.bandits.offers import read_tests
from lib.bandits.shrinkage import generator
from lib.errors import InputError, as_whole

MAX_DRAWS = 50_000_000


def simulate_results(
    rates: ArrayLike,
    n_tests: int = 1,
    n_days: int = 30,
    visitors: ArrayLike = 4000,
    split: ArrayLike | None = None,
    base: ArrayLike = 1,
    order_sigma: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Daily results of repeated tests of offers A, B, …, in the form that `read_results` gives.

    Args:
        rates: Each offer's true conversion rate.
        n_tests: How often the test is repeated.
        n_days: The length of each.
        visitors: A day's visitors to one test: a number, or one for each day.
        split: The offers' shares: one row, or a row for each day. None is even.
        base: What the day multiplies every rate by: a number, or one for each day.
        order_sigma: With a number, orders bring log-normal revenue with this sigma and mean 50.
        seed: Fixes the draws.
    """
    seed = as_whole("seed", seed, 0, 2**64)
    n_days = as_whole("n_days", n_days, 1, 10_000)
    rng, rates = np.random.default_rng(seed), np.asarray(rates, float)
    n_tests = as_whole("n_tests", n_tests, 1, MAX_DRAWS // (n_days * len(rates)))
    shares = np.broadcast_to(1.0 if split is None else split, (n_days, len(rates)))
    traffic = np.broadcast_to(np.asarray(visitors, np.int64), (n_tests, n_days))
    shown = rng.multinomial(traffic, shares / shares.sum(axis=1, keepdims=True))
    clicks = rng.binomial(shown, np.reshape(base, (-1, 1)) * rates).ravel()
    names = [chr(ord("A") + i % 26) + str(i // 26 or "") for i in range(len(rates))]
    keys = {"test": map(str, range(1, n_tests + 1)), "day": range(1, n_days + 1), "offer": names}
    rows = pd.MultiIndex.from_product([list(key) for key in keys.values()], names=list(keys))
    results = rows.to_frame(index=False).assign(impressions=shown.ravel(), clicks=clicks)
    results.attrs = {"columns": {}, "notes": []}
    if order_sigma is None:
        return results
    if clicks.sum() > MAX_DRAWS:
        raise InputError(f"That is over {MAX_DRAWS:,} orders. Simulate fewer tests or visitors.")
    orders = 50 * rng.lognormal(-(order_sigma**2) / 2, order_sigma, clicks.sum())
    revenue = np.bincount(np.repeat(np.arange(len(clicks)), clicks), orders, len(clicks))
    return results.assign(revenue=revenue)


def simulate_tests(n_tests: int = 500, seed: int = 0) -> pd.DataFrame:
    """An invented archive of `n_tests`, fixed by `seed`, in the form that `read_tests` gives.

    A test splits its traffic evenly among 2 to 6 offers, whose click rates are near 2%.
    """
    rng, n_tests = generator(seed), as_whole("n_tests", n_tests, 2, MAX_TESTS)
    sizes = rng.integers(2, 7, n_tests)
    test = np.repeat(np.arange(n_tests), sizes)
    rates = rng.lognormal(np.log(0.02), 0.5, n_tests)[test] * rng.lognormal(0, 0.3, len(test))
    shown = rng.integers(1_000, 5_000, n_tests)[test]
    columns = {
        "test": test,
        "offer": np.concatenate([np.arange(size) for size in sizes]),
        "impressions": shown,
        "clicks": rng.binomial(shown, rates.clip(max=1)),
    }
    return read_tests(pd.DataFrame(columns))


def simulate_log(
    rates: ArrayLike, split: ArrayLike, n_rows: int = 20_000, seed: int = 0
) -> pd.DataFrame:
    """An invented log, in the form that `read_log` gives.

    Args:
        rates: The true click rates of the offers "0", "1", …
        split: They are shown in proportion to these numbers.
        n_rows: The number of decisions.
        seed: Fixes every random draw.
    """
    n_rows = as_whole("n_rows", n_rows, 1, MAX_ROWS)
    rng, shares = generator(seed), np.asarray(split) / np.asarray(split).sum()
    offer = rng.choice(len(shares), n_rows, p=shares)
    columns = {
        "offer": pd.Categorical.from_codes(offer, pd.Index(map(str, range(len(shares))))),
        "reward": (rng.random(n_rows) < np.asarray(rates)[offer]).astype(float),
        "propensity": shares[offer],
        "position": "all",
    }
    return pd.DataFrame(columns)
