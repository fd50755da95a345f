import itertools

import numpy as np
import pytest
from scipy.stats import binom

from lib.consumers.baskets import expected_f1
from lib.consumers.baskets.choice import choose
from lib.consumers.baskets.outcomes import score_baskets


@pytest.mark.parametrize("seed", range(10))
def test_the_basket_is_the_best_of_all_subsets(seed):
    p = np.random.default_rng(seed).random(7) ** (1 + seed % 3)
    p[:2] = (0, 1) if seed == 0 else p[:2]
    subsets = np.array(list(itertools.product([0, 1], repeat=7)))
    chance, size = np.where(subsets, p, 1 - p).prod(1), subsets.sum(1)
    truth = 2 * subsets @ subsets.T / np.add.outer(size, size).clip(1) @ chance
    prefixes = [2**7 - 2 ** (7 - k) for k in range(1, 8)]
    np.testing.assert_allclose(expected_f1(p), truth[prefixes], atol=1e-6)
    assert list(choose(np.zeros(7, int), p)[1]) == list(subsets[truth.argmax()])


def test_expected_f1_holds_for_a_huge_basket():
    n, bought = 50_000, np.arange(50_001)
    truth = binom.pmf(bought, n, 0.3) @ (2 * bought / (n + bought))
    assert expected_f1(np.full(n, 0.3))[-1] == pytest.approx(truth, rel=1e-5)


def test_basket_scores_by_hand():
    users = np.array([0] * 12 + [1, 1])
    probability = np.array([0.99, 0.98, *np.linspace(0.01, 0.001, 10), 0.5, 0.5])
    labels = np.isin(np.arange(14), [0, 5, 11])
    (row,) = score_baskets(users, *choose(users, probability), labels)[:1].itertuples()
    assert (row.user, row.size, row.f1) == (0, 2, pytest.approx(2 / 5))
    assert row.recall_at_10 == pytest.approx(2 / 3)
    assert list(np.flatnonzero(choose(users, probability, basket_size=3)[1])) == [0, 1, 2, 12, 13]
