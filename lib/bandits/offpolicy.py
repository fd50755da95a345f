"""Estimate from a log what another policy would have earned."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from lib import parallel
from lib.bandits._engine import tasks as engine
from lib.bandits.comparison import stride_for
from lib.bandits.logs import is_uniform, read_split
from lib.bandits.policies import Policies, Policy, PolicyLike, resolve
from lib.bandits.shrinkage import draw_rates, generator
from lib.bandits.world import World
from lib.errors import InputError, suggest

PERIODS = 20  # the reward model is refitted this often
CAMPAIGNS = 512  # behind each live estimate; fewer with more than 50 offers
LIVE_DECISIONS = 20_000  # on a longer log, each decision serves several impressions
ALWAYS = ("greedy", "probability_matching")
Split: TypeAlias = Mapping[str, float] | pd.Series | pd.DataFrame


def snips(reward: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The weighted mean reward, and its variance."""
    share = weight / (weight.sum() or np.nan)
    estimate = share @ reward
    return estimate, np.sum((share * (reward - estimate)) ** 2)


def doubly_robust(
    expected: np.ndarray, error: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """What a model expects of the split, corrected by the model's weighted errors on the log."""
    scores = expected + weight * error
    return scores.mean(), scores.var() / len(scores)


def plausible_rates(
    offer: np.ndarray, reward: np.ndarray, propensity: np.ndarray, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """`n` rows of click rates that could have produced the log, and what a click is worth."""
    weight = 1 / propensity  # undoes the logger's taste for certain times or customers
    total = np.bincount(offer, weight)
    means = np.bincount(offer, weight * reward) / total
    evidence = total**2 / np.bincount(offer, weight**2)
    # Amounts become clicks of one size, with the same mean and about the same variance.
    worth = max(reward @ reward / reward.sum(), means.max()) if reward.any() else 1.0
    return draw_rates(evidence, evidence * (means / worth), n, rng), worth


def run_live(
    policy: Policy, rates: np.ndarray, n_rows: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The click rate of a campaign from scratch on each row of rates, and the offers' shares."""
    stride = stride_for(n_rows, rates.shape[1], LIVE_DECISIONS)
    keys = engine.experiment_keys(seed, len(rates))
    task = engine.plan(policy, World(rates, shuffle=True), n_rows, stride, keys)
    regrets, shares = engine.run_for_shares(task)
    return rates.max(axis=1) - regrets / n_rows, shares


def evaluate_log(
    log: pd.DataFrame,
    policies: Policies | Mapping[str, PolicyLike | Split] | None = None,
    seed: int = 0,
    true_rates: Split | None = None,
) -> pd.DataFrame:
    """What other policies would have earned per decision, in each position of a log.

    A fixed split is scored on the logged rows. A policy that learns would have gathered other
    rows, so it is run live, from scratch and for as long, on rates that the log leaves plausible.

    Args:
        log: Decisions, from `read_log` or `simulate_log`.
        policies: What to score besides an even split, greedy and probability matching: policies
            as for `compare`, or a dict whose values may also be splits (offer to share, or the
            table that `tomorrow` gives).
        seed: Fixes every random draw.
        true_rates: Each offer's true click rate, where the log is simulated. Adds a `truth` column.

    Returns:
        A row per position, policy and method: `value`, from `low` to `high`, the effective sample
        size `ess` and the `mean_weight`. The range is a 95% interval for a split, and holds 95% of
        campaigns for the method "live".
    """
    splits, learners = _splits_and_learners(policies)
    rows = []
    [rng] = generator(seed).spawn(1)  # or a log simulated from the same seed would share its draws
    slots = log["position"] if "position" in log else pd.Series("all", log.index)
    for position, part in log.groupby(slots, observed=True):
        offer, labels = part["offer"].factorize()
        names = pd.Index(labels).astype(str)
        columns = offer, part["reward"].to_numpy(float), part["propensity"].to_numpy(float)
        truth = None if true_rates is None else _by_offer(true_rates)[names].to_numpy()
        shares = {"random": np.full(len(names), 1 / len(names))}
        shares |= {name: _shares(name, split, names) for name, split in splits.items()}
        found = [*_score_splits(*columns, shares, truth, rng)]
        if len(names) > 1:  # or there is nothing to learn
            found += _score_learners(*columns, learners, truth, rng)
        rows += [{"position": position} | row for row in found]
    return pd.DataFrame(rows)


def _splits_and_learners(policies: Any) -> tuple[dict[str, Split], dict[str, Policy]]:
    given = policies if isinstance(policies, Mapping) else resolve(policies or ALWAYS)
    splits, learners = {}, {}
    for name, item in ({name: name for name in ALWAYS} | dict(given)).items():
        if isinstance(item, Mapping | pd.Series | pd.DataFrame):
            splits[name] = item
        elif name != "random":  # the even split learns nothing, so the logged rows score it
            learners[name] = item
    return splits, resolve(learners) if learners else {}


def _score_splits(
    offer: np.ndarray,
    reward: np.ndarray,
    propensity: np.ndarray,
    splits: Mapping[str, np.ndarray],
    truth: np.ndarray | None,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    scale, n = reward.max() or 1.0, len(offer)
    reward, period = reward / scale, np.arange(n) * PERIODS // n
    binary, uniform = bool(np.isin(reward, (0, 1)).all()), is_uniform(offer, propensity)
    model = _reward_model(offer, reward, period)

    def figures(weight: np.ndarray, estimate: float, variance: float) -> dict[str, float]:
        estimate, ess = np.clip(estimate, 0, 1), _effective_size(weight)
        low, high = _interval(estimate, variance, ess, binary)
        return {"value": scale * estimate, "low": scale * low, "high": scale * high, "ess": ess}

    observed = figures(np.ones(n), *snips(reward, np.ones(n)))
    yield {"policy": "logged", "method": "observed"} | observed
    for name, share in splits.items():
        weight, methods = share[offer] / propensity, {}
        if uniform:
            kept = 1.0 * (rng.random(n) < share[offer])
            methods["replay"] = figures(kept, *snips(reward, kept))
        methods["snips"] = figures(weight, *snips(reward, weight))
        expected, error = (model @ share)[period], reward - model[period, offer]
        methods["doubly_robust"] = figures(weight, *doubly_robust(expected, error, weight))
        known = {} if truth is None else {"truth": share @ truth}
        for method, row in methods.items():
            yield {"policy": name, "method": method, **row, "mean_weight": weight.mean(), **known}


def _score_learners(
    offer: np.ndarray,
    reward: np.ndarray,
    propensity: np.ndarray,
    policies: Mapping[str, Policy],
    truth: np.ndarray | None,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    n_campaigns = int(np.clip(CAMPAIGNS * 50 // (offer.max() + 1), 128, CAMPAIGNS))
    rates, worth = plausible_rates(offer, reward, propensity, n_campaigns, rng)
    seed = int(rng.integers(2**32))

    def score(name: str) -> dict[str, Any]:
        earned, share = run_live(policies[name], rates, len(offer), seed)
        low, high = worth * np.quantile(earned, [0.025, 0.975])
        weight = share[offer] / propensity
        row = {"policy": name, "method": "live", "value": worth * earned.mean()}
        row |= {"low": low, "high": high}
        row |= {"ess": _effective_size(weight), "mean_weight": weight.mean()}
        if truth is not None:  # with other luck than the estimate's
            known = np.tile(truth, (n_campaigns, 1))
            row["truth"] = run_live(policies[name], known, len(offer), seed + 1)[0].mean()
        return row

    return parallel.map(score, policies, label="Live runs")


def _reward_model(offer: np.ndarray, reward: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Each offer's mean reward before each period, lent one click at the overall rate."""
    shown, won = np.zeros((2, PERIODS + 1, offer.max() + 1))
    np.add.at(shown, (period + 1, offer), 1.0)
    np.add.at(won, (period + 1, offer), reward)
    shown, won = shown.cumsum(axis=0)[:-1], won.cumsum(axis=0)[:-1]
    overall = (won.sum(axis=1) / shown.sum(axis=1).clip(1))[:, None]
    return overall * (won + 1) / (overall * shown + 1)


def _effective_size(weight: np.ndarray) -> float:
    return weight.sum() ** 2 / max(weight @ weight, 1e-300)


def _by_offer(numbers: Split) -> pd.Series:
    if isinstance(numbers, pd.DataFrame):
        return read_split(numbers)
    return pd.Series(numbers, dtype=float).rename(str)


def _shares(name: str, split: Split, offers: pd.Index) -> np.ndarray:
    shares = _by_offer(split)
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
