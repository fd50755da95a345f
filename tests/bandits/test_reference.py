"""The nine classic policies against an independent implementation.

The figures come from the R functions of the article that notebook 01 follows and credits,
run for 1,000 experiments on its ten offers.
"""

import numpy as np
import pytest

from lib import bandits

RATES = [0.1, 0.5, 0.6, 0.8, 0.3, 0.25, 0.6, 0.45, 0.75, 0.65]
EPISODES = [10, 100, 1000, 3000]
# At those episodes: cumulative regret and its standard error. Then mean regret and RMSE at the end.
REFERENCE = {
    "random": ([2.977, 30.019, 299.892, 900.42], [0.021, 0.07, 0.22, 0.37], 0.30035, 0.001),
    "greedy": ([2.777, 13.498, 96.75, 273.397], [0.028, 0.327, 3.198, 9.467], 0.09128, 0.239),
    "greedy_tie_breaker": (
        [2.01, 10.907, 86.693, 253.893],
        [0.036, 0.271, 2.591, 7.801],
        0.08474,
        0.2184,
    ),
    "epsilon_greedy": (
        [2.082, 11.811, 61.341, 141.785],
        [0.034, 0.216, 1.042, 1.942],
        0.04759,
        0.0104,
    ),
    "decayed_epsilon_greedy": (
        [2.14, 11.684, 57.116, 104.983],
        [0.035, 0.209, 1.071, 2.279],
        0.03502,
        0.0188,
    ),
    "propensity_smoothing": (
        [2.754, 13.926, 102.937, 292.818],
        [0.026, 0.315, 3.12, 9.253],
        0.09753,
        0.2254,
    ),
    "roulette_wheel": (
        [2.857, 23.396, 209.399, 622.13],
        [0.021, 0.076, 0.369, 0.721],
        0.20738,
        0.0054,
    ),
    "ucb1": ([3.0, 23.246, 135.143, 258.395], [0.0, 0.04, 0.303, 0.603], 0.0866, 0.0101),
    "thompson_sampling": (
        [2.668, 15.623, 48.214, 65.847],
        [0.02, 0.117, 0.499, 0.775],
        0.022,
        0.0535,
    ),
}


@pytest.mark.parametrize("policy", REFERENCE)
def test_agrees_within_four_combined_standard_errors(policy):
    regret, se, mean_regret, rmse = REFERENCE[policy]
    ours = bandits.compare(RATES, [policy]).curves.set_index("episode").loc[EPISODES]
    margin = 4 * np.hypot(ours["regret_se"].to_numpy(), se) + 1e-6
    assert (abs(ours["regret"] - regret) <= margin).all()
    assert ours.loc[3000, "mean_regret"] == pytest.approx(
        mean_regret, abs=margin[-1] / 3000 + 0.001
    )
    assert ours.loc[3000, "rmse"] == pytest.approx(rmse, abs=0.002 + 0.15 * rmse, rel=0.3)
