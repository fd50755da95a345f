"""Replay an archive of past A/B/n tests under each policy."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lib import parallel
from lib.bandits._engine.beliefs import LANES
from lib.bandits._engine.tasks import experiment_keys, plan, run
from lib.bandits.comparison import MAX_EXPERIMENTS, MAX_SCORES, as_good, summarise
from lib.bandits.offers import comparable_counts, generator, weak_prior
from lib.bandits.policies import Policies, resolve
from lib.bandits.shrinkage import draw_rates
from lib.bandits.world import World
from lib.errors import InputError, as_whole

MAX_DECISIONS = 100_000  # in a longer test, each decision serves several impressions
ENOUGH_DECISIONS = 3 * 10**8  # per policy; the archive is not gone through again after that many


def backtest(
    tests: pd.DataFrame, policies: Policies, n_replays: int = 2000, seed: int = 0
) -> pd.DataFrame:
    """Each policy's regret per test, and the clicks it gains per test over an even split.

    A test keeps its traffic. Its offers are shuffled and get rates from a shrunk posterior.

    Args:
        tests: Past tests, from `read_tests` or `simulate_tests`.
        policies: As for `compare`.
        n_replays: The archive is gone through until this many tests have been replayed.
        seed: Fixes every random draw.

    Returns:
        A row per policy, best first: `regret` and `gain` with their standard errors, the `lift`
        over an even split, and whether it is `as_good` as the best. With revenue, that is the unit.
    """
    chosen, rng = resolve(policies), generator(seed)
    codes = tests["test"].factorize()[0]
    shown, won, value = (
        comparable_counts(tests)[["impressions", "clicks", "value"]].to_numpy(float).T
    )
    sizes, traffic = np.bincount(codes), np.bincount(codes, tests["impressions"])
    strides = 2 ** np.ceil(np.log2(np.maximum(traffic / MAX_DECISIONS, 1))).astype(int)
    as_whole("n_replays", n_replays, 1, MAX_EXPERIMENTS)
    repeats = math.ceil(min(n_replays / len(sizes), ENOUGH_DECISIONS / (traffic / strides).sum()))
    if repeats * (sizes * traffic / strides).sum() > MAX_SCORES:
        raise InputError("The archive has too many offers × impressions. Replay a sample of it.")
    rates = draw_rates(shown, won, repeats, rng, codes)
    priors = priors_from_others(codes, shown, won)
    by_test, starts = np.argsort(codes, kind="stable"), sizes.cumsum() - sizes
    replays = pd.DataFrame({"size": sizes, "stride": strides, "traffic": traffic})
    tasks, order, even_clicks, even_regret = [], [], [], []
    for test, size, stride, horizons, draw, keys in _blocks(replays, repeats, int(seed)):
        own = rates[draw[:, None], by_test[starts[test, None] + np.arange(size[0])]]
        world, worth = World(own, shuffle=True), horizons * value[by_test[starts[test]]]
        tasks += [plan(p, world, horizons, stride[0], keys, priors[test]) for p in chosen.values()]
        order.append(test)
        even_clicks.append(worth * own.mean(axis=1))
        even_regret.append(worth * (own.max(axis=1) - own.mean(axis=1)))
    results = [result.regrets for result in parallel.map(run, tasks, label="Backtest")]
    regrets = {name: np.concatenate(results[i :: len(chosen)]) for i, name in enumerate(chosen)}
    test, *even = map(np.concatenate, (order, even_regret, even_clicks))
    return _summary(pd.DataFrame(regrets).mul(value[by_test[starts[test]]], axis=0), test, *even)


def _blocks(tests: pd.DataFrame, repeats: int, seed: int) -> Iterator[list[np.ndarray]]:
    """Replays with the same number of offers and similar traffic, which can advance in step."""
    replays = tests.reset_index(names="test").merge(pd.Series(range(repeats), name="draw"), "cross")
    replays["key"] = experiment_keys(seed, len(replays))
    for _, alike in replays.sort_values("traffic", kind="stable").groupby(["size", "stride"]):
        for start in range(0, len(alike), LANES):
            yield [column.to_numpy() for _, column in alike[start : start + LANES].items()]


def priors_from_others(test: np.ndarray, shown: np.ndarray, won: np.ndarray) -> np.ndarray:
    """For each test, a weak prior at the click rate of all the other tests.

    A Beta fitted to their spread is too sure: in a test that beats the archive, the first offer
    tried would look better than all the untried ones.
    """
    own_shown, own_won = np.bincount(test, shown), np.bincount(test, won)
    return weak_prior(shown.sum() - own_shown, won.sum() - own_won)


def _summary(
    regrets: pd.DataFrame, test: np.ndarray, even_regret: np.ndarray, even_clicks: np.ndarray
) -> pd.DataFrame:
    """Standard errors count tests, since replays of one test are not independent."""
    by_test = regrets.groupby(test).mean()
    gains = regrets.rsub(even_regret, axis=0).groupby(test).mean()
    summary = summarise(regrets).set_index("policy").drop(columns=["p95_low", "p95_high"])
    return summary.assign(
        regret_se=by_test.sem(),
        as_good=as_good(by_test),
        gain=gains.mean(),
        gain_se=gains.sem(),
        lift=gains.mean() / even_clicks.mean(),
    ).reset_index()
