"""Plausible true click rates, given counts. Observed rates overstate the gaps between offers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, softmax

from lib.errors import InputError

# Candidates for how far the offers of one test lie apart: a standard deviation in log odds.
SPREADS = np.geomspace(0.005, 2.5, 40)
_VAGUE = softmax(np.log(SPREADS / (1 + (SPREADS / 0.5) ** 2)))  # half-Cauchy, on this grid
MAX_DRAWN = 50_000_000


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
    u, tests = rng.random((n_draws, len(chances))), np.arange(len(chances))
    picked = tests, sum((u > edge).astype(np.int8) for edge in chances.T[:-1])
    level = rng.beta(level_a[picked], level_b[picked]).clip(1e-12, 1 - 1e-12)
    a, b = level * weight[picked], (1 - level) * weight[picked]
    return rng.beta(a[:, test] + won, b[:, test] + (shown - won))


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
