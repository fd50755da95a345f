"""Run a policy outside the simulator: from the counts so far to tomorrow's traffic split."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from lib.bandits._engine import tasks as engine
from lib.bandits._engine.beliefs import LANES
from lib.bandits._engine.reading import AMOUNTS, read_results
from lib.bandits.offers import comparable_counts, offer_totals
from lib.bandits.policies import RECOMMENDED, Policy, PolicyLike, resolve
from lib.bandits.shrinkage import estimate_rates, generator, weak_prior
from lib.bandits.world import MAX_EPISODES, World, beta_rows
from lib.errors import InputError, require_between
from lib.progress import progress
from lib.tables import Source

RESERVE = 0.01
MIN_DECISIONS = 400  # a batch is cut into this many decisions, or into four for each offer


def tomorrow(
    offers: Source,
    reserve: float = RESERVE,
    seed: int = 0,
    *,
    policy: PolicyLike = RECOMMENDED,
    remaining_impressions: int | None = None,
    batch: int | None = None,
) -> pd.DataFrame:
    """Estimate each offer within days, and split the next batch of traffic as a policy would.

    Args:
        offers: A table from `read_offers` or `read_results`, or anything that they can read. A
            policy that forgets needs the days, which `read_offers` adds up.
        reserve: The share of the traffic that is split evenly, so that every offer stays possible.
        seed: Fixes the random draws.
        policy: A built-in policy's name, a scoring function or a `Policy`.
        remaining_impressions: What each test has still to come, the next batch included. None is
            as many as it has had.
        batch: Impressions in the next batch. None is an average day's or, without days, a tenth
            of those that remain.

    Returns:
        A row per offer (and test) with its totals, and per impression, in revenue where there is
        some and otherwise in clicks: `observed`; `rate`, which is shrunk and allows for the days,
        with its 95% interval `low` to `high`; and the `expected_loss` of running this offer alone.
        `p_best` is its chance of being best and `propensity` its share of the next batch.
    """
    require_between("reserve", reserve, 0, 1)
    _require_sizes(remaining_impressions=remaining_impressions, batch=batch)
    [chosen] = resolve([policy]).values()
    results = offers if _is_tidy(offers) else read_results(offers)
    assert isinstance(results, pd.DataFrame)
    totals = offer_totals(results) if {"day", "segment"} & set(results) else results
    test, counts = _tests(totals).factorize()[0], comparable_counts(totals)
    estimates = estimate_rates(counts, test, generator(seed))
    outcome = totals["clicks"].where(counts["value"] == 1, totals.get("revenue"))

    known = totals
    if "day" in results and (chosen.half_life or chosen.window):
        known = offer_totals(_faded(results, chosen, remaining_impressions))
    shown, won = counts_for_policy(known)[["impressions", "clicks"]].to_numpy(float).T
    traffic = np.bincount(test, totals["impressions"])
    batches = np.full(len(traffic), batch)
    if batch is None and "day" in results:
        n_days = np.floor(results["day"]).groupby(_tests(results), sort=False).nunique()
        batches = np.maximum(traffic / n_days.to_numpy(), 1)

    split = np.ones(len(test))  # for a test of one offer
    for number, rows in progress(totals.groupby(test).indices.items(), "Splitting traffic"):
        if len(rows) > 1:
            split[rows] = next_split(
                chosen,
                shown[rows],
                won[rows],
                remaining=remaining_impressions,
                batch=batches[number],
                elapsed=traffic[number],
                seed=seed,
            )
    propensity = (1 - reserve) * split + reserve / np.bincount(test)[test]
    observed = outcome / totals["impressions"]
    return totals.assign(observed=observed, **estimates, propensity=propensity)


def counts_for_policy(totals: pd.DataFrame) -> pd.DataFrame:
    """The `comparable_counts` of `totals`, with steady days added up.

    Within days, one on which an offer had 99% of the traffic would teach next to nothing.
    """
    if "steady" not in totals:
        return comparable_counts(totals)
    plain = totals[["day_factor", "overlap"]].mask(totals["steady"], 1.0, axis=0)
    return comparable_counts(totals.assign(**plain))


def next_split(
    policy: PolicyLike,
    impressions: ArrayLike,
    clicks: ArrayLike,
    *,
    values: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    remaining: float | None = None,
    batch: float | None = None,
    elapsed: float | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Each offer's share of the next batch of traffic under a policy.

    The simulator plays the batch out from these counts, holding back every outcome, so a policy
    does here what it does in a `World` with that `batch`.

    Args:
        policy: A built-in policy's name, a scoring function or a `Policy`.
        impressions: How often each offer was shown so far, or a row of such counts per test.
        clicks: How often each was clicked. Fractions are fine.
        values: What a click on each offer is worth; None is 1 for all.
        prior: The (a, b) of the Beta prior; None is `weak_prior` at the overall rate.
        remaining: Impressions still to come, the next batch included; None is as many as so far.
        batch: Impressions in the next batch; None is a tenth of `remaining`.
        elapsed: Impressions so far, if the counts are only those `remembered`.
        seed: Fixes the policy's random draws.

    Returns:
        Shares that add up to 1, in the shape of `impressions`. Some may be 0.
    """
    [chosen] = resolve([policy]).values()
    shown, won = np.asarray(impressions, float), np.asarray(clicks, float)
    if shown.shape != won.shape or not (np.isfinite(shown) & (won >= 0) & (won <= shown)).all():
        raise InputError("Each offer needs its impressions, and clicks between 0 and that number.")
    _require_sizes(remaining=remaining, batch=batch)
    plain, keys = Policy(chosen.score), engine.experiment_keys(seed, LANES)

    def play(shown: np.ndarray, won: np.ndarray, worth: np.ndarray) -> np.ndarray:
        past = shown.sum() if elapsed is None else elapsed
        left = remaining or max(past, batch or 0, 100 * len(shown))
        size = math.ceil(min(batch or left / 10, left))
        stride = math.ceil(size / max(MIN_DECISIONS, 4 * len(shown)))
        start = beta_rows("prior", weak_prior(shown.sum(), won.sum()) if prior is None else prior)
        world = World(np.zeros(len(shown)), worth, delay=size)
        task = engine.plan(plain, world, size, stride, keys, start)
        task = replace(task, counts=(shown, won), elapsed=past, later=left - size)
        return _even_if_chance(engine.run_for_shares(task)[1], LANES * math.ceil(size / stride))

    worths = np.ones(shown.shape[-1]) if values is None else np.asarray(values, float)
    if worths.shape not in (shown.shape, shown.shape[-1:]):
        raise InputError(f"values must be {shown.shape[-1]} positive numbers, one per offer.")
    tests = zip(*np.atleast_2d(shown, won, np.broadcast_to(worths, shown.shape)), strict=True)
    return np.reshape([play(*test) for test in tests], shown.shape)


def remembered(policy: PolicyLike, traffic: ArrayLike, remaining: float) -> np.ndarray:
    """How much the counts of each past period still weigh for a policy that forgets.

    Args:
        policy: A built-in policy's name, a scoring function or a `Policy`.
        traffic: The impressions of each period, oldest first.
        remaining: Impressions still to come, which fix the length of the campaign.

    Returns:
        A weight from 0 to 1 per period; all are 1 for a policy that forgets nothing.
    """
    [chosen] = resolve([policy]).values()
    sizes = np.asarray(traffic, float)
    length = sizes.sum() + remaining
    since = sizes.sum() - sizes.cumsum()  # impressions since each period ended
    if chosen.half_life:
        return 0.5 ** ((since + sizes / 2) / (chosen.half_life * length))
    return (((chosen.window or 1) * length - since) / np.maximum(sizes, 1e-9)).clip(0, 1)


def _faded(results: pd.DataFrame, policy: Policy, remaining: int | None) -> pd.DataFrame:
    """The results with each day's amounts weighted as the policy remembers them."""
    keys = [_tests(results), results["day"]]
    traffic = results["impressions"].groupby(keys).sum().astype(float)
    weights = traffic.groupby(level=0).transform(
        lambda days: remembered(policy, days, remaining or days.sum())
    )
    weight = weights[pd.MultiIndex.from_arrays(keys)].to_numpy()
    return results.assign(**{name: results[name] * weight for name in AMOUNTS if name in results})


def _require_sizes(**sizes: float | None) -> None:
    for name, size in sizes.items():
        if size is not None:
            require_between(name, size, 1, MAX_EPISODES)


def _is_tidy(offers: Source) -> bool:
    """Whether a table is in the readers' own form, whose columns need no second look."""
    if not isinstance(offers, pd.DataFrame) or {"offer", "impressions", "clicks"} - set(offers):
        return False
    was_read = "notes" in offers.attrs or bool({"squares", "overlap"} & set(offers))
    is_first_day = len(offers) > 1 and (offers["impressions"] == 0).all()
    keys = offers.columns.intersection(["test", "day", "segment", "offer"])
    return (was_read or is_first_day) and not offers.duplicated(keys).any()


def _tests(results: pd.DataFrame) -> pd.Series:
    return results["test"] if "test" in results else pd.Series(0, results.index)


def _even_if_chance(shares: np.ndarray, n_decisions: int) -> np.ndarray:
    """Shares that only luck made uneven become even, lest they fail a large test's split check."""
    distance = n_decisions * len(shares) ** 2 * shares.var()
    is_even = shares.all() and chdtrc(len(shares) - 1, distance) > 0.001
    return np.full(len(shares), 1 / len(shares)) if is_even else shares
