"""Regret of campaigns that are split anew each morning from rows by day, as `tomorrow` does.

Run it with `python tests/benchmarks/daily_campaigns.py`.
"""

import numpy as np
import pandas as pd

from lib import bandits
from lib.bandits.deployment import RESERVE, counts_for_policy
from lib.bandits.offers import offer_totals

N_CAMPAIGNS, DAYS, DAILY = 800, 20, 2000


def mean_regret(policy, n_offers, drift):
    rng, shape = np.random.default_rng(n_offers), (N_CAMPAIGNS, n_offers)
    rates = 0.03 * rng.lognormal(0, 0.3, shape)
    levels = np.exp(np.random.default_rng(1).normal(0, drift, (N_CAMPAIGNS, DAYS)).cumsum(axis=1))
    gaps = rates.max(axis=1, keepdims=True) - rates
    names = pd.DataFrame(np.indices(shape).reshape(2, -1).T, columns=["test", "offer"])
    split, days, regret = np.full(shape, 1 / n_offers), [], 0
    for day, level in enumerate(levels.T, start=1):
        regret += DAILY * level * (split * gaps).sum(axis=1)
        if day == DAYS:
            return regret.mean()
        shown = rng.multinomial(DAILY, split)
        won = rng.binomial(shown, rates * level[:, None])
        days.append(names.assign(day=day, impressions=shown.ravel(), clicks=won.ravel()))
        counts = counts_for_policy(offer_totals(pd.concat(days, ignore_index=True)))
        seen = (counts[name].to_numpy().reshape(shape) for name in ("impressions", "clicks"))
        times = {"remaining": (DAYS - day) * DAILY, "batch": DAILY, "elapsed": day * DAILY}
        split = bandits.next_split(policy, *seen, seed=day - 1, **times)
        split = (1 - RESERVE) * split + RESERVE / n_offers
        split /= split.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    for n_offers, drift in ((2, 0), (5, 0), (5, 0.07)):
        ours = mean_regret("finite_horizon", n_offers, drift)
        matching = mean_regret("probability_matching", n_offers, drift)
        print(f"{n_offers} offers, drift {drift}: {ours:.1f} against {matching:.1f}")
