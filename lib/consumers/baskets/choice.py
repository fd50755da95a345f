"""From probabilities to a basket: the top k items, for the k with the highest expected F1."""

import numpy as np

from lib.compiling import cached_jit
from lib.errors import require_whole

# Nodes of a trapezoid rule in log x, for integrals over x from 0 to ∞.
_STEP = 0.5
_NODES = np.exp(np.arange(-26, 3, _STEP))


def expected_f1(probabilities: np.ndarray) -> np.ndarray:
    """The expected F1 of the first 1, 2, … items, if bought independently with `probabilities`."""
    return _expected_f1(np.array(probabilities, float))


def choose(
    users: np.ndarray, probabilities: np.ndarray, basket_size: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's rank among its consumer's pairs, from 0, and whether it is in the basket."""
    if basket_size is not None:
        require_whole("basket_size", basket_size, 1, 10_000)
    starts = np.r_[0, np.bincount(users).cumsum()]
    rank, best = _choose(np.argsort(users, kind="stable"), starts, np.array(probabilities, float))
    return rank, best if basket_size is None else rank < basket_size


@cached_jit(nogil=True, error_model="numpy")
def _expected_f1(p: np.ndarray) -> np.ndarray:
    """F1 is 2·hits / (k + bought), and 1/n is the integral of exp(−n·x).

    Under that integral the expectation is a product over items, so all k take linear time.
    """
    t = np.exp(-_NODES)
    weight, hits = 2 * _STEP * _NODES * t, np.zeros(len(t))
    for chance in p:
        for j in range(len(t)):
            weight[j] *= 1 - chance + chance * t[j]
    scores = np.zeros(len(p))
    for k, chance in enumerate(p):
        for j in range(len(t)):
            hits[j] += chance / (1 - chance + chance * t[j])
            weight[j] = weight[j] * t[j] if weight[j] > 1e-100 else 0.0  # denormals are slow
        for j in range(len(t)):
            scores[k] += weight[j] * hits[j]
    return scores


@cached_jit(nogil=True)
def _choose(order: np.ndarray, starts: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rank, chosen = np.zeros(len(p), np.int64), np.zeros(len(p), np.bool_)
    for user in range(len(starts) - 1):
        own = order[starts[user] : starts[user + 1]]
        if len(own):
            own = own[np.argsort(-p[own], kind="mergesort")]
            size = np.argmax(_expected_f1(p[own])) + 1
            for k, pair in enumerate(own):
                rank[pair], chosen[pair] = k, k < size
    return rank, chosen
