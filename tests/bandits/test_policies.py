import functools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from lib import bandits
from lib.bandits import World, compare, comparison, policies
from tests.notebook_code import definitions

LESSONS = definitions("01")
RATES = [0.1, 0.5, 0.6, 0.8, 0.3, 0.25, 0.6, 0.45, 0.75, 0.65]


def first_shares(world, policy, **options):
    return compare(world, [policy], 100_000, 1, **options).offers["impressions"].to_numpy()


def test_kl_ucb_solves_its_equation():
    rng = np.random.default_rng(0)
    for n in np.geomspace(1, 1e8, 300).round():
        clicks, t = (
            rng.binomial(n, rng.choice([0.001, 0.02, 0.5, 0.9, 0.999])),
            n * rng.uniform(1, 50),
        )
        p = clicks / n

        def excess(q, p=p, n=n, t=t):
            return n * (special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)) - np.log(t + 1)

        exact = 1.0 if excess(1 - 1e-12) < 0 or p == 1 else optimize.brentq(excess, p, 1 - 1e-12)
        assert policies.kl_ucb(clicks, n, 1, t, 0) == pytest.approx(
            exact, abs=0.002 * (exact - p) + 1e-8
        )


def test_softmax_and_roulette_choose_in_the_stated_proportions():
    world, worth = World([0.5] * 3, values=[8, 9, 10]), np.array([8, 9, 10])
    assert first_shares(world, "softmax") == pytest.approx(special.softmax(worth), abs=0.006)
    assert first_shares(world, "roulette_wheel") == pytest.approx(worth / 27, abs=0.006)


def test_probability_matching_in_batches_of_one_is_thompson_sampling():
    matching = bandits.POLICIES["probability_matching"]
    both = {"one": bandits.Policy(matching.score, batch=1), "thompson": "thompson_sampling"}
    assert compare(RATES, both, 64, 300).advantage("one", "thompson") == (0, 0)
    first_batch = compare(RATES, [matching], 1000, 100).summary["regret"][0]
    assert first_batch == pytest.approx(30, rel=0.01)


def test_explore_first_policies_split_evenly_and_then_commit():
    regret = compare([0, 1], ["epsilon_first", "ab_win"], 1000, 3000).regrets.mean()
    assert regret.to_dict() == pytest.approx({"epsilon_first": 150, "ab_win": 50}, rel=0.02)
    # With equal offers some tests name a winner by chance, and a winner is never dropped.
    world = World([0.5, 0.5], values=[1, 1 - 1e-6])
    shown = compare(world, ["ab_win"], 2000, 3000).regrets["ab_win"] / 0.5e-6
    assert 0.03 < (abs(shown - 1500) > 1300).mean() < 0.12


def test_finite_horizon_meets_its_targets_on_the_classic_offers():
    names = ["finite_horizon", "finite_horizon_cautious", "thompson_sampling"]
    summary = compare(RATES, names, 4000).summary.set_index("policy")
    shares = summary / summary.loc["thompson_sampling"]
    assert shares.loc["finite_horizon", "regret"] <= 0.75
    assert (shares.loc["finite_horizon_cautious", ["regret", "regret_p95"]] < 0.9).all()


@pytest.mark.parametrize(("high", "n_episodes"), [(1, 1000), (0.02, 20_000)])
def test_finite_horizon_beats_thompson_on_random_offers(high, n_episodes):
    rates = np.random.default_rng(0).uniform(0, high, (512, 10))
    result = compare(rates, ["finite_horizon", "thompson_sampling"], 512, n_episodes)
    saved, margin = result.advantage("finite_horizon", "thompson_sampling")
    assert saved > 2 * margin


def test_finite_horizon_is_safe_on_a_grid_of_rates_offers_and_horizons():
    grids = [((2, 10), (300, 10_000)), ((200,), (2_000,))]
    grid = pd.concat(
        LESSONS.stress_test("finite_horizon", *cut, effort=15_000_000) for cut in grids
    )
    worst = grid.groupby("overrun")["ratio"].max()
    assert len(grid) == 8 * 5 * 2
    assert worst[1] <= 1.2 and worst[10] <= 1.5
    assert np.exp(np.log(grid.query("overrun == 1")["ratio"]).mean()) < 0.8


@pytest.mark.parametrize(
    "rates", [[0.999, 0.995, 0.99], [0.99, 0.98, 0.95], [0.5, 0.96, 0.995], [0.001, 0.999]]
)
def test_finite_horizon_is_safe_when_the_best_offer_is_nearly_sure(rates):
    regret = compare(rates, ["finite_horizon", "thompson_sampling"], 128, 100_000).regrets.mean()
    assert regret["finite_horizon"] < 1.2 * regret["thompson_sampling"]


def test_the_upper_bound_is_near_the_kullback_leibler_one():
    for rate in (0.001, 0.02, 0.5, 0.9, 0.999):
        evidence = 30 / min(rate, 1 - rate)
        bound = policies.upper_bound(rate, 4 / evidence)
        distance = stats.entropy([rate, 1 - rate], [bound, 1 - bound])
        assert rate < bound < 1
        assert 2 * evidence * distance == pytest.approx(4, rel=0.17)


def test_small_or_unsure_gaps_count_as_as_good():
    base, wobble = np.full(100, 100.0), np.resize([-90, 90], 100)
    regrets = {"best": base, "small": base + 4, "unsure": base + 10 + wobble, "worse": base + 10}
    assert comparison.as_good(pd.DataFrame(regrets)).tolist() == [True, True, True, False]


def test_bayes_regret_matches_plain_recursion_and_no_policy_beats_it():
    @functools.cache
    def value(left, *counts):
        def play(i):
            p = counts[i] / (counts[i] + counts[i + 1])
            won, lost = ((*counts[:j], counts[j] + 1, *counts[j + 1 :]) for j in (i, i + 1))
            return p * (1 + value(left - 1, *won)) + (1 - p) * value(left - 1, *lost)

        return max(play(0), play(2)) if left else 0

    for n in (1, 2, 12):
        assert LESSONS.bayes_regret(n) == pytest.approx(2 * n / 3 - value(n, 1, 1, 1, 1))
    rates = np.random.default_rng(0).random((20_000, 2))

    def far_sighted(mean, sd, episode):
        return mean + sd * np.sqrt(np.log1p((40 - episode) / 10))

    summary = compare(rates, [*bandits.STANDARD, far_sighted], 20_000, 40).summary
    assert (summary["regret"] > LESSONS.bayes_regret(40) - 3 * summary["regret_se"]).all()
    assert summary["regret"].min() < 1.05 * LESSONS.bayes_regret(40)


def test_lai_robbins_constant():
    expected = 0.2 / stats.entropy([0.3, 0.7], [0.5, 0.5]) + 0.5 / np.log(2)
    assert LESSONS.lai_robbins([0.5, 0.3, 0.5, 0]) == pytest.approx(expected)


def test_chapelle_and_li_table_within_ten_percent():
    table = pd.concat(map(definitions("02").their_experiment, (1, 10, 100)))
    assert len(table) == 6
    assert (table["regret"] / table["published"]).between(0.9, 1.1).all()
