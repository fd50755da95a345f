"""Estimate from a log what another policy would have earned."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from lib.bandits.logs import is_uniform
from lib.bandits.offers import chance_of_being_best, generator
from lib.bandits.shrinkage import draw_rates
from lib.errors import InputError, suggest

PERIODS = 20
Split: TypeAlias = Mapping[str, float] | pd.Series
# From a table of plausible rates, one row per draw, to each offer's share of the traffic.
LEARNERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "random": lambda rates: np.full(rates.shape[1], 1 / rates.shape[1]),
    "greedy": lambda rates: chance_of_being_best(rates.mean(axis=0, keepdims=True)),
    "probability_matching": chance_of_being_best,
}


def evaluate_log(
    log: pd.DataFrame,
    splits: Mapping[str, Split] | None = None,
    seed: int = 0,
    true_rates: Split | None = None,
) -> pd.DataFrame:
    """Mean reward with a 95% interval, for each position, policy and method.

    The log is cut into periods. The policies that learn, and the doubly robust reward model, see
    only the periods before the one that is scored. `splits` adds fixed traffic splits by name.
    """
    rng = generator(seed)
    return pd.DataFrame(
        {"position": position} | row
        for position, rows in log.groupby("position", observed=True)
        for row in _evaluate(rows, splits or {}, true_rates, rng)
    )


def _evaluate(
    log: pd.DataFrame,
    splits: Mapping[str, Split],
    true_rates: Split | None,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    offer, labels = log["offer"].factorize()
    names, n = pd.Index(labels).astype(str), len(log)
    propensity, scale = log["propensity"].to_numpy(), log["reward"].max() or 1.0
    reward, period = log["reward"].to_numpy() / scale, np.arange(n) * PERIODS // n
    binary, uniform = bool(np.isin(reward, (0, 1)).all()), is_uniform(offer, propensity)
    model, shares = _learn(offer, reward, period, rng)
    shares |= {
        name: np.tile(_shares(name, split, names), (PERIODS, 1)) for name, split in splits.items()
    }

    def row(
        policy: str, method: str, weight: np.ndarray, estimate: float, errors: np.ndarray
    ) -> dict:
        ess = weight.sum() ** 2 / max(weight @ weight, 1e-300)
        low, high = _interval(estimate, errors @ errors, ess, binary)
        figures = {"value": scale * estimate, "low": scale * low, "high": scale * high}
        return {"policy": policy, "method": method, **figures, "ess": ess}

    def weighted(policy: str, method: str, weight: np.ndarray) -> dict:
        share = weight / (weight.sum() or np.nan)
        return row(policy, method, weight, share @ reward, share * (reward - share @ reward))

    yield weighted("logged", "observed", np.ones(n))
    for policy, share in shares.items():
        chance = share[period, offer]
        weight = chance / propensity
        scores = (share * model).sum(axis=1)[period] + weight * (reward - model[period, offer])
        rows = [weighted(policy, "replay", 1.0 * (rng.random(n) < chance))] if uniform else []
        rows += [
            weighted(policy, "snips", weight),
            row(
                policy,
                "doubly_robust",
                weight,
                scores.mean().clip(0, 1),
                (scores - scores.mean()) / n,
            ),
        ]
        about = {"mean_weight": weight.mean()}
        if true_rates is not None:
            about["truth"] = (share @ pd.Series(true_rates).rename(str)[names].to_numpy())[
                period
            ].mean()
        yield from (estimate | about for estimate in rows)


def _learn(
    offer: np.ndarray, reward: np.ndarray, period: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For each period, from those before it: the expected rewards, and each learner's shares."""
    n_offers = offer.max() + 1
    shown, won = np.zeros((2, n_offers))
    model = np.zeros((PERIODS, n_offers))
    shares = {name: np.full((PERIODS, n_offers), 1 / n_offers) for name in LEARNERS}
    for now, start in enumerate(starts := np.searchsorted(period, np.arange(PERIODS))):
        latest = slice(starts[max(now - 1, 0)], start)
        shown += np.bincount(offer[latest], minlength=n_offers)
        won += np.bincount(offer[latest], reward[latest], n_offers)
        if won.any():
            rates = draw_rates(shown, won, 1_000, rng)
            model[now] = rates.mean(axis=0)
            for name, learner in LEARNERS.items():
                shares[name][now] = learner(rates)
    return model, shares


def _shares(name: str, split: Split, offers: pd.Index) -> np.ndarray:
    shares = pd.Series(split, dtype=float).rename(str)
    if not (shares >= 0).all() or abs(shares.sum() - 1) > 0.01:
        raise InputError(f"The shares of {name!r} must be 0 or more and add up to 1.")
    if len(unseen := shares[shares > 0].index.difference(offers)):
        raise InputError(
            f"{name!r} gives traffic to {unseen[0]!r}, which the log never shows in some position, "
            f"so nothing can be said of it. {suggest(unseen[0], offers)}"
        )
    return shares.reindex(offers, fill_value=0).to_numpy() / shares.sum()


def _interval(mean: float, variance: float, ess: float, binary: bool) -> tuple[float, float]:
    """Korn and Graubard's interval for a share. Mean ± 2 s.e. misses too often with few clicks."""
    if not ess:
        return 0.0, 1.0
    size = mean * (1 - mean) / variance if 0 < mean < 1 and variance > 1e-30 else ess
    size = min(size, ess) if binary else size
    hits, misses = size * mean, size * (1 - mean)
    low = betaincinv(hits, misses + 1, 0.025) if hits > 0 else 0.0
    return low, betaincinv(hits + 1, misses, 0.975) if misses > 0 else 1.0
