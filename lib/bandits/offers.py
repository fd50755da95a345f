"""A reader's own table of offers, and what to do with them tomorrow."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.bandits.shrinkage import draw_rates
from lib.bandits.world import MAX_EPISODES, MAX_OFFERS, World
from lib.errors import InputError, require_between, require_whole
from lib.tables import Column, Source, read_table

MAX_ROWS = 1_000_000
MAX_TESTS = 50_000
OFFER_NAMES = ("arm", "variant", "variation", "creative", "headline", "ad", "offer_id", "item_id")
_COLUMNS = {
    "test": Column("id", aliases=("test_id", "experiment", "experiment_id")),
    "offer": Column("id", aliases=(*OFFER_NAMES, "offer_name", "item")),
    "impressions": Column(
        "count", aliases=("impr.", "views", "shown", "visitors", "trials", "sends")
    ),
    "clicks": Column("count", aliases=("conversions", "successes", "rewards")),
}

ColumnName = str | int | None


def read_offers(
    source: Source,
    offer: ColumnName = None,
    impressions: ColumnName = None,
    clicks: ColumnName = None,
) -> pd.DataFrame:
    """Read offer, impressions and clicks. Rows of the same offer, such as days, are added up."""
    offers = read_counts(source, offer=offer, impressions=impressions, clicks=clicks)
    require_between("The number of offers in the table", len(offers), 2, MAX_OFFERS)
    return offers


def read_tests(
    source: Source,
    test: ColumnName = None,
    offer: ColumnName = None,
    impressions: ColumnName = None,
    clicks: ColumnName = None,
) -> pd.DataFrame:
    """Read test, offer, impressions and clicks. `attrs["set_aside"]` counts unusable tests."""
    rows = read_counts(source, test=test, offer=offer, impressions=impressions, clicks=clicks)
    shown = rows[rows["impressions"] > 0]
    sizes = shown.groupby("test")["offer"].transform("size")
    tests = shown[sizes > 1].reset_index(drop=True)
    n_tests = tests["test"].nunique()
    require_between("The number of tests that show two offers or more", n_tests, 2, MAX_TESTS)
    require_between("The number of offers in a test", int(sizes.max()), 2, MAX_OFFERS)
    tests.attrs["set_aside"] = rows["test"].nunique() - n_tests
    return tests


def read_counts(source: Source, **given: ColumnName) -> pd.DataFrame:
    wanted = {
        key: replace(_COLUMNS[key], given=name, parameter=f"{key}_column")
        for key, name in given.items()
    }
    rows = read_table(source, wanted, max_rows=MAX_ROWS)
    keys = [key for key in ("test", "offer") if key in given]
    for key in keys:
        if rows[key].isna().any():
            raise InputError(f"Data row {rows[key].isna().argmax() + 1:,} has no {key}: name it.")
    if len(wrong := rows[rows["clicks"] > rows["impressions"]]):
        first = wrong.iloc[0]
        raise InputError(
            f"Offer {first['offer']!r} has more clicks ({first['clicks']:,}) than impressions "
            f"({first['impressions']:,}) in data row {wrong.index[0] + 1:,}. Check that the "
            "columns are not swapped, and count at most one click per impression."
        )
    require_between(
        "The sum of impressions", rows["impressions"].astype(float).sum(), 1, MAX_EPISODES
    )
    return rows.astype(dict.fromkeys(keys, str)).groupby(keys, sort=False, as_index=False).sum()


def world_of(offers: pd.DataFrame, n_experiments: int = 1000, seed: int = 0) -> World:
    """Give each experiment its own plausible true rates, and its own order of the offers."""
    require_whole("n_experiments", n_experiments, 2, 10**9)
    rates = draw_rates(offers["impressions"], offers["clicks"], int(n_experiments), generator(seed))
    return World(rates, shuffle=True)


def weak_prior(impressions: ArrayLike, clicks: ArrayLike) -> np.ndarray:
    """The (a, b) of a Beta prior at this overall click rate, as weighty as a single click."""
    rate = np.add(clicks, 0.5) / np.add(impressions, 1)
    return np.stack([rate, 1 - rate], axis=-1) / np.minimum(rate, 1 - rate)[..., None]


def tomorrow(offers: pd.DataFrame, reserve: float = 0.05, seed: int = 0) -> pd.DataFrame:
    """Add each offer's shrunk rate, chance of being best, cost of stopping, and next share.

    `expected_loss` is in clicks per impression if that offer alone runs from now on. `propensity`
    follows the chance of being best, after a `reserve` of the traffic is split evenly.
    """
    require_between("reserve", reserve, 0, 1)
    n_draws = min(200_000, 20_000_000 // len(offers))
    rates = draw_rates(offers["impressions"], offers["clicks"], n_draws, generator(seed))
    mean, p_best = rates.mean(axis=0), chance_of_being_best(rates)
    low, high = np.quantile(rates[:20_000], [0.025, 0.975], axis=0)
    return offers.assign(
        observed=offers["clicks"] / offers["impressions"],
        rate=mean,
        low=low,
        high=high,
        p_best=p_best,
        expected_loss=np.maximum(rates.max(axis=1).mean() - mean, 0),
        propensity=(1 - reserve) * p_best + reserve / len(offers),
    )


def chance_of_being_best(rates: np.ndarray) -> np.ndarray:
    return np.bincount(rates.argmax(axis=1), minlength=rates.shape[1]) / len(rates)


def generator(seed: int) -> np.random.Generator:
    require_whole("seed", seed, 0, 2**64)
    return np.random.default_rng([int(seed), 1])  # apart from the experiments' keys
