"""Run a policy outside the simulator: from the counts so far to the next batch's traffic split."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from lib.bandits._engine import tasks as engine
from lib.bandits._engine.beliefs import LANES
from lib.bandits.catalogue import Policy, PolicyLike, resolve
from lib.bandits.offers import weak_prior
from lib.bandits.world import MAX_EPISODES, World, as_whole, beta_rows
from lib.errors import InputError, require_between

MIN_DECISIONS = 400  # a batch is cut into this many decisions, or into four for each offer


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


def _even_if_chance(shares: np.ndarray, n_decisions: int) -> np.ndarray:
    """Shares that only luck made uneven become even, lest they fail a large test's split check."""
    distance = n_decisions * len(shares) ** 2 * shares.var()
    is_even = shares.all() and chdtrc(len(shares) - 1, distance) > 0.001
    return np.full(len(shares), 1 / len(shares)) if is_even else shares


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
