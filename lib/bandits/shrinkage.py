"""Plausible true click rates, given counts. Observed rates overstate the gaps between offers."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaln, softmax

from lib import parallel
from lib.bandits.offers import comparable_counts
from lib.bandits.world import World
from lib.errors import InputError, as_whole

# Candidates for how far the offers of one test lie apart: a standard deviation in log odds.
SPREADS = np.geomspace(0.005, 2.5, 40)
_VAGUE = softmax(np.log(SPREADS / (1 + (SPREADS / 0.5) ** 2)))  # half-Cauchy, on this grid
MAX_DRAWN = 50_000_000
DRAWS_AT_ONCE = 2_000_000


def world_of(offers: pd.DataFrame, n_experiments: int = 1000, seed: int = 0) -> World:
    """A world in which each experiment has its own plausible rates and order of the offers.

    Args:
        offers: One test's table from `read_offers`. With revenue, clicks get a value, as in
            `comparable_counts`.
        n_experiments: How many rows of rates to draw.
        seed: Fixes the draws.
    """
    as_whole("n_experiments", n_experiments, 2, 10**9)
    if "test" in offers and (n_tests := offers["test"].nunique()) > 1:
        raise InputError(
            f"The table holds {n_tests:,} tests, whose offers cannot be pooled. Keep the rows of "
            "one, or read them all out with notebook 12."
        )
    counts = comparable_counts(offers)
    rates = draw_rates(counts["impressions"], counts["clicks"], int(n_experiments), generator(seed))
    return World(rates, counts["value"].to_numpy() if "revenue" in offers else None, shuffle=True)


def weak_prior(impressions: ArrayLike, clicks: ArrayLike) -> np.ndarray:
    """The (a, b) of a Beta prior at the rate of `clicks` per `impressions`, weighing one click."""
    rate = np.add(clicks, 0.5) / np.add(impressions, 1)
    return np.stack([rate, 1 - rate], axis=-1) / np.minimum(rate, 1 - rate)[..., None]


def generator(seed: int) -> np.random.Generator:
    """Random draws from `seed`, apart from those of the simulator's experiments."""
    return np.random.default_rng([as_whole("seed", seed, 0, 2**64), 1])


def draw_rates(
    impressions: ArrayLike,
    clicks: ArrayLike,
    n_draws: int,
    rng: np.random.Generator,
    test: np.ndarray | None = None,
    borrow: bool = True,
) -> np.ndarray:
    """Posterior draws, a row each, where the rates of a test come from one Beta distribution.

    Args:
        impressions: How often each offer was shown.
        clicks: How often each was clicked. Fractions are fine.
        n_draws: How many rows to draw. The Beta's level and spread are drawn afresh for each.
        rng: The source of the draws.
        test: Each offer's test, numbered from 0. None is one test.
        borrow: Whether a test learns from the others which spreads are usual.
    """
    shown, won = np.asarray(impressions, float), np.asarray(clicks, float)
    if n_draws * len(shown) > MAX_DRAWN:
        raise InputError(
            f"{n_draws:,} experiments × {len(shown):,} offers is past the limit of {MAX_DRAWN:,}."
        )
    test = np.zeros(len(shown), int) if test is None else test
    fits = [_fit(shown, won, test, spread) for spread in SPREADS]
    log_evidence, weight, level_a, level_b = np.transpose(fits, (1, 2, 0))
    chances = _spread_posterior(log_evidence, borrow).cumsum(axis=1)
    u = rng.random((n_draws, len(chances)))
    spread = sum((u > edge).astype(np.int8) for edge in chances.T[:-1])  # its place in SPREADS
    picked = np.arange(len(chances)), spread
    level = rng.beta(level_a[picked], level_b[picked]).clip(1e-12, 1 - 1e-12)
    a, b = level * weight[picked], (1 - level) * weight[picked]
    return rng.beta(a[:, test] + won, b[:, test] + (shown - won))


def estimate_rates(
    counts: pd.DataFrame, test: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each offer's `rate`, `low`, `high`, `p_best` and `expected_loss`, from posterior draws.

    Args:
        counts: A table from `comparable_counts`.
        test: Each row's test, numbered from 0. Tests learn nothing from each other.
        rng: The source of the draws.
    """
    shown, won, value = counts[["impressions", "clicks", "value"]].to_numpy(float).T
    n_draws = int(np.clip(DRAWS_AT_ONCE // len(test), 2_000, 50_000))

    def summarise(task: tuple[np.ndarray, np.random.Generator]) -> pd.DataFrame:
        block, own_rng = task
        rows, within = block.ravel(), np.arange(len(block)).repeat(block.shape[1])
        drawn = draw_rates(shown[rows], won[rows], n_draws, own_rng, within, borrow=False)
        drawn = (drawn * value[rows]).reshape(n_draws, *block.shape)
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        best = drawn.max(axis=2, keepdims=True)
        wins = (drawn == best).sum(axis=0)
        found = {"rate": drawn.mean(axis=0), "low": low, "high": high}
        found["p_best"] = wins / wins.sum(axis=1, keepdims=True)
        found["expected_loss"] = (best - drawn).mean(axis=0)
        return pd.DataFrame({name: values.ravel() for name, values in found.items()}, rows)

    blocks = _blocks(test, n_draws)
    tasks = zip(blocks, rng.spawn(len(blocks)), strict=True)
    summaries = pd.concat(parallel.map(summarise, tasks, label="Estimating rates")).sort_index()
    return {str(name): column.to_numpy() for name, column in summaries.items()}


def _blocks(test: np.ndarray, n_draws: int) -> list[np.ndarray]:
    """Row numbers as test × offer, for as many tests of one size as can be drawn at once."""
    by_test = np.argsort(test, kind="stable")
    sizes = np.bincount(test)[test[by_test]]
    blocks = []
    for size in np.unique(sizes):
        alike = by_test[sizes == size].reshape(-1, size)
        n_blocks = math.ceil(alike.size * n_draws / DRAWS_AT_ONCE)
        blocks += np.array_split(alike, min(n_blocks, len(alike)))
    return blocks


def _fit(
    shown: np.ndarray, won: np.ndarray, test: np.ndarray, spread: float
) -> tuple[np.ndarray, ...]:
    """Per test: the evidence for this spread, its weight in impressions, and the level's Beta."""
    pooled = (np.bincount(test, won) + 0.5) / (np.bincount(test, shown) + 1)
    weight = 1 / (spread**2 * pooled * (1 - pooled))
    # However often it is shown, one offer says only so much about the level of all.
    counted = (weight[test] + 1) / (weight[test] + np.maximum(shown, 1))
    level_a = 0.5 + np.bincount(test, counted * won)
    level_b = 0.5 + np.bincount(test, counted * (shown - won))
    level = level_a / (level_a + level_b)
    a, b = (level * weight)[test], ((1 - level) * weight)[test]
    at_level = np.bincount(test, betaln(a + won, b + shown - won) - betaln(a, b))
    return at_level + np.log(1 / level_a + 1 / level_b) / 2, weight, level_a, level_b  # Laplace


def _spread_posterior(log_evidence: np.ndarray, borrow: bool) -> np.ndarray:
    """A test's prior is the mean posterior of the other tests and of one vague stand-in."""
    posterior = softmax(log_evidence + np.log(_VAGUE), axis=1)
    for _ in range(20 if borrow else 0):
        prior = np.maximum(posterior.sum(axis=0) - posterior, 0) + _VAGUE
        posterior = softmax(log_evidence + np.log(prior), axis=1)
    return posterior
