"""Run a policy outside the simulator: from the counts so far to tomorrow's traffic split."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from lib import parallel
from lib.bandits._engine import tasks as engine
from lib.bandits._engine.beliefs import LANES
from lib.bandits._engine.reading import AMOUNTS, read_results
from lib.bandits.offers import comparable_counts, generator, offer_totals, weak_prior
from lib.bandits.policies import RECOMMENDED, Policy, PolicyLike, resolve
from lib.bandits.shrinkage import draw_rates
from lib.bandits.world import MAX_EPISODES, World, beta_rows
from lib.errors import InputError, as_whole, require_between
from lib.progress import progress
from lib.tables import Source

RESERVE = 0.01
DRAWS_AT_ONCE = 2_000_000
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
    for name, size in (("remaining_impressions", remaining_impressions), ("batch", batch)):
        require_between(name, 1 if size is None else size, 1, MAX_EPISODES)
    results = offers if _is_tidy(offers) else read_results(offers)
    assert isinstance(results, pd.DataFrame)
    totals = offer_totals(results) if {"day", "segment"} & set(results) else results
    test = totals["test"].factorize()[0] if "test" in totals else np.zeros(len(totals), int)
    estimates = _estimates(comparable_counts(totals), test, generator(seed))
    counts = counts_for_policy(totals)
    traffic = np.bincount(test, totals["impressions"])
    batches = np.full(len(traffic), batch)
    if "day" in results:
        counts = _as_remembered(results, policy, remaining_impressions, counts)
        days = np.floor(results["day"]).groupby(_tests(results), sort=False).nunique()
        batches = batches if batch else np.maximum(traffic / days.to_numpy(), 1)
    shown, won, shares = counts["impressions"].to_numpy(), counts["clicks"].to_numpy(), test * 0.0
    for number, own in progress(pd.Series(test).groupby(test).indices.items(), "Splitting traffic"):
        options = {"batch": batches[number], "elapsed": traffic[number], "seed": seed}
        split = np.ones(1)
        if len(own) > 1:
            split = next_split(
                policy, shown[own], won[own], remaining=remaining_impressions, **options
            )
        shares[own] = (1 - reserve) * split + reserve / len(own)
    outcome = totals["clicks"].where(counts["value"] == 1, totals.get("revenue"))
    observed = outcome / totals["impressions"]
    return totals.assign(observed=observed, **estimates, propensity=shares)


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
    for name, size in (("remaining", remaining), ("batch", batch)):
        require_between(name, 1 if size is None else size, 1, MAX_EPISODES)
    seed = as_whole("seed", seed, 0, 2**64)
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
    length, since = sizes.sum() + remaining, sizes.sum() - sizes.cumsum()
    if chosen.half_life:
        return 0.5 ** ((since + sizes / 2) / (chosen.half_life * length))
    return (((chosen.window or 1) * length - since) / np.maximum(sizes, 1e-9)).clip(0, 1)


def _is_tidy(offers: Source) -> bool:
    """Whether a table is in the readers' own form, whose columns need no second look."""
    if not isinstance(offers, pd.DataFrame) or not {"offer", *AMOUNTS[:2]} <= set(offers):
        return False
    was_read = "notes" in offers.attrs or bool({"squares", "overlap"} & set(offers))
    is_first_day = len(offers) > 1 and (offers["impressions"] == 0).all()
    keys = offers.columns.intersection(["test", "day", "segment", "offer"])
    return (was_read or is_first_day) and not offers.duplicated(keys).any()


def _tests(results: pd.DataFrame) -> pd.Series:
    return results["test"] if "test" in results else pd.Series(0, results.index)


def _estimates(
    counts: pd.DataFrame, test: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Summaries of posterior draws, made for a few tests of the same size at a time."""
    shown, won, value = counts[["impressions", "clicks", "value"]].to_numpy(float).T
    sizes, by_test = np.bincount(test)[test], np.argsort(test, kind="stable")
    n_draws = int(np.clip(DRAWS_AT_ONCE // len(test), 2_000, 50_000))
    blocks = []
    for size in np.unique(sizes):
        alike = by_test[sizes[by_test] == size].reshape(-1, size)
        blocks += np.array_split(alike, min(-(-alike.size * n_draws // DRAWS_AT_ONCE), len(alike)))

    def summarise(task: tuple[np.ndarray, np.random.Generator]) -> pd.DataFrame:
        block, own_rng = task
        rows, within = block.ravel(), np.indices(block.shape)[0].ravel()
        drawn = draw_rates(shown[rows], won[rows], n_draws, own_rng, within, borrow=False)
        drawn = (drawn * value[rows]).reshape(n_draws, *block.shape)
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        best = drawn.max(axis=2, keepdims=True)
        wins = (drawn == best).sum(axis=0)
        found = {"rate": drawn.mean(axis=0), "low": low, "high": high}
        found["p_best"] = wins / wins.sum(axis=1, keepdims=True)
        found["expected_loss"] = (best - drawn).mean(axis=0)
        return pd.DataFrame({name: values.ravel() for name, values in found.items()}, rows)

    tasks = zip(blocks, rng.spawn(len(blocks)), strict=True)
    summaries = pd.concat(parallel.map(summarise, tasks, label="Estimating rates")).sort_index()
    return {str(name): column.to_numpy() for name, column in summaries.items()}


def _as_remembered(
    results: pd.DataFrame, policy: PolicyLike, remaining: int | None, counts: pd.DataFrame
) -> pd.DataFrame:
    """The counts with old days faded, if the policy forgets."""
    if (remembered(policy, [1e6, 1], 1) > 1 - 1e-9).all():
        return counts
    keys = [_tests(results), results["day"]]
    traffic = results["impressions"].groupby(keys).sum().astype(float)
    weights = traffic.groupby(level=0).transform(
        lambda days: remembered(policy, days, remaining or days.sum())
    )
    weight = weights[pd.MultiIndex.from_arrays(keys)].to_numpy()
    faded = results.assign(**{name: results[name] * weight for name in AMOUNTS if name in results})
    return counts_for_policy(offer_totals(faded))


def _even_if_chance(shares: np.ndarray, n_decisions: int) -> np.ndarray:
    """Shares that only luck made uneven become even, lest they fail a large test's split check."""
    distance = n_decisions * len(shares) ** 2 * shares.var()
    is_even = shares.all() and chdtrc(len(shares) - 1, distance) > 0.001
    return np.full(len(shares), 1 / len(shares)) if is_even else shares
