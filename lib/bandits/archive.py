"""Replay an archive of past A/B/n tests under each policy."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from lib.bandits._engine import tasks as engine
from lib.bandits._engine.beliefs import LANES
from lib.bandits.comparison import MAX_EXPERIMENTS, MAX_SCORES, as_good, summarise
from lib.bandits.offers import comparable_counts
from lib.bandits.policies import Policies, resolve
from lib.bandits.shrinkage import draw_rates, generator, weak_prior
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
    counts = comparable_counts(tests)
    shown, won = counts["impressions"].to_numpy(float), counts["clicks"].to_numpy(float)
    replays = _schedule(codes, tests["impressions"], n_replays, seed)
    drawn = draw_rates(shown, won, replays["draw"].max() + 1, rng, codes)
    priors, rows_of = priors_from_others(codes, shown, won), counts.groupby(codes).indices

    tasks: dict[str, list[engine.Task]] = {name: [] for name in chosen}
    mean_rates, best_rates = [], []
    for stride, block in _blocks(replays):
        test, draw, traffic, keys = (
            block[k].to_numpy() for k in ("test", "draw", "traffic", "key")
        )
        rates = drawn[draw[:, None], [rows_of[number] for number in test]]
        world = World(rates, shuffle=True)
        for name, policy in chosen.items():
            tasks[name].append(engine.plan(policy, world, traffic, stride, keys, priors[test]))
        mean_rates.append(rates.mean(axis=1))
        best_rates.append(rates.max(axis=1))

    test = replays["test"].to_numpy()
    click_value = counts["value"].groupby(codes).first().to_numpy()[test]
    regrets = engine.regrets_of(engine.run_all(tasks, "Backtest")).mul(click_value, axis=0)
    worth = replays["traffic"].to_numpy() * click_value
    mean, best = np.concatenate(mean_rates), np.concatenate(best_rates)
    return _summary(regrets, test, even_regret=worth * (best - mean), even_clicks=worth * mean)


def _schedule(test: np.ndarray, shown: pd.Series, n_replays: int, seed: int) -> pd.DataFrame:
    """A row per test and draw of its rates, in the order in which they are played."""
    as_whole("n_replays", n_replays, 1, MAX_EXPERIMENTS)
    n_offers, traffic = np.bincount(test), np.bincount(test, shown)
    stride = 2 ** np.ceil(np.log2(np.maximum(traffic / MAX_DECISIONS, 1))).astype(int)
    decisions = traffic / stride
    n_draws = math.ceil(min(n_replays / len(traffic), ENOUGH_DECISIONS / decisions.sum()))
    if n_draws * (n_offers @ decisions) > MAX_SCORES:
        raise InputError("The archive has too many offers × impressions. Replay a sample of it.")
    tests = pd.DataFrame({"n_offers": n_offers, "stride": stride, "traffic": traffic})
    replays = tests.reset_index(names="test").merge(pd.Series(range(n_draws), name="draw"), "cross")
    replays["key"] = engine.experiment_keys(seed, len(replays))
    return replays.sort_values(["n_offers", "stride", "traffic"])


def _blocks(replays: pd.DataFrame) -> Iterator[tuple[int, pd.DataFrame]]:
    """Replays with the same number of offers and the same stride, which can advance in step."""
    for _, alike in replays.groupby(["n_offers", "stride"]):
        for start in range(0, len(alike), LANES):
            yield alike["stride"].iloc[0], alike[start : start + LANES]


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
