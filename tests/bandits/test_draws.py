import numba
import numpy as np
import pytest
from scipy import stats

from lib.bandits import vectormath
from lib.bandits._engine import beliefs, draws

KEYS = np.random.SeedSequence(0).generate_state(64_000, np.uint64)


@numba.njit
def betas(a, b, keys):
    return np.array([draws.beta(a, b, key) for key in keys])


@numba.njit
def binomials(n, p, keys):
    return np.array([draws.binomial(n, p, key) for key in keys])


def test_elementary_functions_match_the_c_library():
    for x in np.geomspace(1e-12, 1e12, 500):
        assert vectormath.log(x) == pytest.approx(np.log(x), abs=1e-11)
        assert vectormath.log_single(x) == pytest.approx(np.log(x), abs=5e-6)
    for x in np.linspace(-30, 30, 200):
        assert vectormath.exp(x) == pytest.approx(np.exp(x), rel=1e-9)
    for turn in np.linspace(0, 1, 200, dtype=np.float32):
        angle = 2 * np.pi * (turn - 0.5)
        assert vectormath.on_circle(turn) == pytest.approx((np.cos(angle), np.sin(angle)), abs=5e-6)


SHAPES = [(1, 1), (1, 9), (2.5, 1.2), (0.3, 40), (0.5, 0.5), (30, 3000), (1e6, 1e8), (2, 1e7)]


@pytest.mark.parametrize(("a", "b"), SHAPES)
def test_beta_draws_follow_their_distribution(a, b):
    assert stats.kstest(betas(float(a), float(b), KEYS), stats.beta(a, b).cdf).pvalue > 0.001


@pytest.mark.parametrize(("a", "b"), SHAPES)
def test_vectorised_posterior_draws_do_too(a, b):
    known = np.zeros((2000, beliefs.FIELDS, beliefs.LANES))
    known[:, beliefs.PRIOR_A], known[:, beliefs.PRIOR_B] = a, b
    beliefs.draw_samples(known, KEYS, np.zeros((2001, beliefs.ROOM, beliefs.LANES), np.float32))
    sample = known[:, beliefs.DRAW]
    assert stats.kstest(sample.ravel(), stats.beta(a, b).cdf).pvalue > 0.001
    assert abs(stats.spearmanr(sample[1:].ravel(), sample[:-1].ravel()).statistic) < 0.012


@pytest.mark.parametrize(
    ("n", "p"), [(5, 0.9), (200, 0.01), (3100, 0.01), (64, 0.5), (3000, 0.7), (10**8, 0.02)]
)
def test_binomial_draws_follow_their_distribution(n, p):
    counts, exact = binomials(n, p, KEYS), stats.binom(n, p)
    spread = exact.cdf(counts - 1) + np.random.default_rng(0).random(len(KEYS)) * exact.pmf(counts)
    assert stats.kstest(spread, "uniform").pvalue > 0.001


def test_binomial_at_the_edges():
    assert set(binomials(1000, 1.0, KEYS[:200])) == {1000}
    assert set(binomials(1000, 0.0, KEYS[:200])) == set(binomials(0, 1.0, KEYS[:200])) == {0}
