"""What theory and published results say that a policy's regret can be."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from lib.bandits.comparison import compare
from lib.bandits.offers import generator
from lib.bandits.vectormath import log
from lib.bandits.world import World
from lib.errors import require_whole

# Chapelle and Li (2011), Table 1: regret by the number of steps between updates.
PUBLISHED = {
    "thompson_sampling": {1: 9_105, 10: 9_049, 100: 11_550, 1000: 59_256},
    "ucb": {1: 24_145, 10: 25_662, 100: 37_141, 1000: 226_220},
}


def lai_robbins(rates: ArrayLike) -> float:
    """The c in c × ln(episodes), the least long-run regret of a policy fit for any rates."""
    rate = np.asarray(rates, float)
    best, worse = rate.max(), rate[rate < rate.max()]
    return float(((best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))).sum())


def bayes_regret(n_episodes: int) -> float:
    """The least possible mean regret on two offers with uniform rates, by backward induction."""
    require_whole("n_episodes", n_episodes, 1, 300)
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
    """Chapelle and Li's experiment: 10 offers that come and go, over a million episodes."""
    require_whole("The number of repetitions", n_repetitions, 2, 10_000)
    rates = generator(seed).beta(4, 4, (int(n_repetitions), 10))
    policies = {"thompson_sampling": "thompson_sampling", "ucb": _their_ucb}
    rows = []
    for batch in batches:
        world = World(rates, replace_every=1000, arrivals=(4, 4), batch=batch)
        summary = compare(world, policies, n_repetitions, 1_000_000, seed).summary
        published = [PUBLISHED[name].get(batch, np.nan) for name in summary["policy"]]
        rows.append(summary.iloc[:, :3].assign(batch=batch, published=published))
    table = pd.concat(rows).sort_values(["policy", "batch"], ignore_index=True)
    return table.assign(difference=table["regret"] / table["published"] - 1)
