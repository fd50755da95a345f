"""Yardsticks for a policy's regret: theory, a published table, and a grid of hard cases."""

import inspect
import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from lib import parallel
from lib.bandits._engine import tasks as engine
from lib.bandits._engine.beliefs import LANES
from lib.bandits.catalogue import POLICIES, Policies, resolve
from lib.bandits.comparison import compare, stride_for
from lib.bandits.offers import generator
from lib.bandits.vectormath import log
from lib.bandits.world import World, as_whole

# Chapelle and Li (2011), Table 1: regret by the number of steps between updates.
PUBLISHED = {
    "thompson_sampling": {1: 9_105, 10: 9_049, 100: 11_550, 1000: 59_256},
    "ucb": {1: 24_145, 10: 25_662, 100: 37_141, 1000: 226_220},
}
# The range of the rates in each row of the stress test. The last has one offer at twice that.
RANGES = {
    "0.1–0.3%": (0.001, 0.003),
    "0–2%": (0.0, 0.02),
    "5–15%": (0.05, 0.15),
    "40–60%": (0.4, 0.6),
    "0–100%": (0.0, 1.0),
    "90–100%": (0.9, 1.0),
    "99–99.9%": (0.99, 0.999),
    "5%, but one 10%": (0.05, 0.05),
}


def lai_robbins(rates: ArrayLike) -> float:
    """The c in c × ln(episodes): the least long-run regret on `rates` of a policy fit for any."""
    rate = np.asarray(rates, float)
    best, worse = rate.max(), rate[rate < rate.max()]
    return float(((best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))).sum())


def bayes_regret(n_episodes: int) -> float:
    """The least possible mean regret in `n_episodes` on two offers with uniform rates."""
    n_episodes = as_whole("n_episodes", n_episodes, 1, 300)
    # future[n][i, j]: clicks still to come, after i clicks of n on one offer and j on the other.
    future = [np.zeros((n + 1, n_episodes - n + 1)) for n in range(n_episodes + 1)]
    for done in reversed(range(n_episodes)):
        after, future = future, []
        for n in range(done + 1):
            p = np.arange(1, n + 2)[:, None] / (n + 2)
            q = np.arange(1, done - n + 2) / (done - n + 2)
            first = p * (1 + after[n + 1][1:]) + (1 - p) * after[n + 1][:-1]
            second = q * (1 + after[n][:, 1:]) + (1 - q) * after[n][:, :-1]
            future.append(np.maximum(first, second))
    return 2 / 3 * n_episodes - future[0].item()


def _their_ucb(clicks: float, impressions: float, age: float) -> float:
    rate, level = clicks / impressions, log(age) / 2 / impressions
    return rate + math.sqrt(2 * rate * level) + 2 * level


def delay_table(
    n_repetitions: int = 100, batches: tuple[int, ...] = (1, 10, 100, 1000), seed: int = 0
) -> pd.DataFrame:
    """Chapelle and Li's experiment: 10 offers that come and go, over a million episodes.

    Args:
        n_repetitions: Campaigns for each policy and batch.
        batches: The numbers of episodes between updates to try.
        seed: Fixes every random draw.

    Returns:
        A row per policy and batch: our `regret`, the `published` one and their `difference`.
    """
    n_repetitions = as_whole("The number of repetitions", n_repetitions, 2, 10_000)
    rates = generator(seed).beta(4, 4, (n_repetitions, 10))
    policies = {"thompson_sampling": "thompson_sampling", "ucb": _their_ucb}
    rows = []
    for batch in batches:
        world = World(rates, replace_every=1000, arrivals=(4, 4), batch=batch)
        summary = compare(world, policies, n_repetitions, 1_000_000, seed).summary
        published = [PUBLISHED[name].get(batch, np.nan) for name in summary["policy"]]
        rows.append(summary.iloc[:, :3].assign(batch=batch, published=published))
    table = pd.concat(rows).sort_values(["policy", "batch"], ignore_index=True)
    return table.assign(difference=table["regret"] / table["published"] - 1)


def stress_test(
    policies: Policies,
    offers: Sequence[int] = (2, 10, 50, 200),
    horizons: Sequence[int] = (1_000, 10_000, 100_000, 1_000_000),
    scores: int = 30_000_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Regret beside Thompson sampling's, on click rates from 0.1% to 99.9%.

    Args:
        policies: As for `compare`.
        offers: The numbers of offers to try.
        horizons: The lengths of campaign to try. Past 10,000, a decision serves several episodes.
        scores: The effort for each cell: offers × decisions × campaigns, with 64 campaigns or more.
        seed: Fixes every random draw.

    Returns:
        A row per range of `rates`, number of `offers`, `episodes`, `overrun` (1, or 10 where the
        policy is told a tenth of the length) and `policy`: its `regret`, and the `ratio` of that
        to Thompson's.
    """
    chosen, rng, cells, tasks, sources = resolve(policies), generator(seed), [], [], []
    runs = [("", POLICIES["thompson_sampling"], 1)]
    runs += [(*named, overrun) for named in chosen.items() for overrun in (1, 10)]
    for (name, (low, high)), size, length in itertools.product(RANGES.items(), offers, horizons):
        stride = stride_for(length, size)
        blocks = np.clip(scores * stride // (LANES * length * (size + 10)), 1, 64)
        rates = rng.uniform(low, high, (LANES * blocks, size))
        rates[:, 0] *= 2 if low == high else 1
        keys = engine.experiment_keys(int(seed), len(rates))
        for policy_name, policy, overrun in runs:
            world = World(rates, shuffle=True, overrun=overrun)
            if overrun == 1 or "n_episodes" in inspect.signature(policy.score).parameters:
                tasks.append(engine.plan(policy, world, length, stride, keys))
            cells.append((name, size, length, overrun, policy_name))
            sources.append(len(tasks) - 1)  # a policy that never asks the length runs only once
    outcomes = parallel.map(engine.run, tasks, label="Stress test")
    table = pd.DataFrame(cells, columns=["rates", "offers", "episodes", "overrun", "policy"])
    table["regret"] = [outcomes[source].regrets.mean() for source in sources]
    is_thompson = table["policy"] == ""
    table["ratio"] = table["regret"] / table["regret"].where(is_thompson).ffill()
    return table[~is_thompson].reset_index(drop=True)
