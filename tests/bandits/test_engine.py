import os
import pickle
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from lib import bandits, parallel
from lib.bandits import Policy, World, compare
from lib.bandits._engine import tasks
from lib.errors import InputError

RATES = [0.2, 0.5, 0.7]


def regret(world, policy, n_experiments=512, n_episodes=600, **options):
    return compare(world, [policy], n_experiments, n_episodes, **options).summary.iloc[0]


def slow_thompson(rng, delay=0, batch=1, window=None, discount=1.0, n=2000, n_episodes=200):
    """Thompson sampling with its counts rebuilt from the whole history at every step."""
    rates, shown, won, total = np.array(RATES), [], [], np.zeros(n)
    for step in range(n_episodes):
        known = max(step // batch * batch - delay, 0)
        past = range(max(known - (window or known), 0), known)
        start = np.zeros((n, 3))
        a = sum((discount ** (step - 1 - s) * won[s] for s in past), start)
        b = sum((discount ** (step - 1 - s) * shown[s] for s in past), start) - a
        offer = rng.beta(1 + a, 1 + b).argmax(axis=1)
        shown.append(np.eye(3)[offer])
        won.append(shown[-1] * (rng.random(n) < rates[offer])[:, None])
        total += rates.max() - rates[offer]
    return total.mean(), total.std() / np.sqrt(n)


@pytest.mark.parametrize(
    ("world", "memory", "slow"),
    [
        ({"delay": 25}, {}, {"delay": 25}),
        ({"batch": 40}, {}, {"batch": 40}),
        ({"delay": 7, "batch": 16}, {"window": 0.125}, {"delay": 7, "batch": 16, "window": 25}),
        ({}, {"half_life": 0.05}, {"discount": 0.5**0.1}),
    ],
)
def test_feedback_and_memory_match_a_slow_version(world, memory, slow):
    policy = Policy(bandits.POLICIES["thompson_sampling"].score, **memory)
    ours = regret(World(RATES, **world), policy, 4000, 200)
    mean, se = slow_thompson(np.random.default_rng(0), **slow)
    assert abs(ours.regret - mean) < 4 * np.hypot(se, ours.regret_se)


def test_outcomes_arrive_at_exactly_the_stated_episode():
    def until_told(clicks, impressions, value):
        return value if impressions == 0 else -1.0

    # It shows the dearer offer, which loses one click a time, until it hears of an outcome.
    for options, first in [({"delay": 4}, 5), ({"batch": 6}, 6), ({"delay": 7, "batch": 6}, 12)]:
        world = World([0, 1], values=[2, 1], **options)
        assert regret(world, until_told, 2, first + 1).regret == first


@pytest.mark.parametrize("waiting", [{"delay": 150}, {"batch": 150}])
def test_the_order_of_the_offers_does_not_matter_while_outcomes_wait(waiting):
    up, down = (
        compare(World(rates, **waiting), bandits.POLICIES, 512, 450).regrets
        for rates in (RATES, RATES[::-1])
    )
    assert (abs(up.mean() - down.mean()) < 4 * np.hypot(up.sem(), down.sem())).all()


def test_a_policys_own_random_numbers_obey_the_seed():
    def mine(clicks, impressions):
        return np.random.beta(1 + clicks, 1 + impressions - clicks) + 1e-3 * random.random()  # noqa: NPY002

    first, again, other = (compare(RATES, mine, 200, 200, seed).regrets for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert abs(first["mine"].mean() - slow_thompson(np.random.default_rng(0))[0]) < 1.5
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="ask for `noise`"):
        compare(RATES, lambda mean: mean + rng.random(), 2, 2)


def test_an_overrun_tells_the_policy_a_shorter_campaign():
    # ε-first explores for a tenth of what it is told, at half a click an episode.
    ours = regret(World([0, 1], overrun=10), "epsilon_first", 2000, 3000)
    assert ours.regret == pytest.approx(15, rel=0.02)


def test_a_policy_is_told_the_typical_rate_and_the_number_of_offers():
    def checks(typical, n_offers, episode, impressions, value):
        is_right = n_offers == 2 and (episode < 900 or abs(typical - 0.5) < 0.03)
        return -impressions * value if is_right else np.nan

    # One offer gets four times the traffic, yet both count alike. Wrong inputs tip the split.
    shown = compare(World([0, 1], values=[4, 1]), checks, 2, 1000).offers["impressions"]
    assert shown.iloc[-2:].tolist() == [200, 800]


def test_same_result_on_any_number_of_cores_and_beside_any_policies(monkeypatch):
    monkeypatch.setattr(tasks, "SCORES_PER_TASK", 1)
    world = World(RATES, shuffle=True, drift=0.5, replace_every=80, segments=2, delay=3, season=50)
    together = compare(world, ["ucb1", "thompson_sampling"], 300, 200, seed=5)

    def elsewhere(function, items, **_):
        return [function(pickle.loads(pickle.dumps(item))) for item in items[::-1]][::-1]

    monkeypatch.setattr(parallel, "map", elsewhere)
    serial = compare(world, ["ucb1", "thompson_sampling"], 300, 200, seed=5)
    pd.testing.assert_frame_equal(together.curves, serial.curves, check_exact=True)
    alone = compare(world, ["thompson_sampling"], 100, 200, seed=5).regrets["thompson_sampling"]
    assert alone.equals(together.regrets["thompson_sampling"][:100])
    assert alone.nunique() == 100
    assert not compare(world, ["ucb1"], 300, 200, seed=6).regrets.equals(serial.regrets[["ucb1"]])


@pytest.mark.parametrize("stride", [1, 7])
def test_every_policy_keeps_its_accounts(stride):
    result = compare(World(RATES, shuffle=True), bandits.POLICIES, 70, 500, stride=stride)
    last = result.offers[result.offers["episode"] == 500]
    assert np.allclose(last.groupby("policy")["impressions"].sum(), 500)
    lost = (last["impressions"] * (0.7 - last["rate"])).groupby(last["policy"]).sum()
    assert np.allclose(lost[result.regrets.columns], result.regrets.mean())
    final = result.curves[result.curves["episode"] == 500]
    assert np.allclose(final["regret_se"], result.regrets.sem())
    assert np.allclose(final["mean_reward"], 0.7 - final["regret"] / 500, atol=0.012)


def test_a_stride_changes_little_and_allows_any_length():
    rates = [0.010, 0.012, 0.014]
    exact, quick = (regret(rates, "thompson_sampling", 512, 30_000, stride=s) for s in (1, 20))
    assert abs(exact.regret - quick.regret) < 4 * np.hypot(exact.regret_se, quick.regret_se)
    even = regret(rates, "random", 64, 10**9, stride=bandits.stride_for(10**9, 3))
    assert even.regret == pytest.approx(2e6, rel=0.005)


def test_shuffling_takes_away_the_luck_of_being_listed_first():
    assert regret([1.0, 0.6], "greedy").regret == 0
    assert regret(World([1.0, 0.6], shuffle=True), "greedy").regret > 20


def test_values_decide_which_offer_is_best():
    world = World([0.5, 0.2], values=[1, 5])
    assert regret(world, "random").regret == pytest.approx(600 * 0.25, rel=0.01)
    for name in set(bandits.POLICIES) - {"random"}:
        assert regret(world, name, 128).regret < 600 * 0.2, name


def test_drift_and_seasons_have_the_stated_size():
    normal, turn = np.random.default_rng(0).normal(size=(2, 400_000)), np.linspace(0, 1, 400_000)
    phases = np.random.default_rng(1).random((2, 400_000))
    for options, shift in [
        ({"drift": 0.8}, 0.8 * normal * np.sqrt(2 * turn)),
        ({"season": 500, "season_size": 0.6}, 0.6 * np.sin(2 * np.pi * phases)),
    ]:
        expected = 2000 * abs(np.diff(1 / (1 + np.exp(-shift)), axis=0)).mean() / 2
        ours = regret(World([0.5, 0.5], **options), "random", 2000, 2000)
        assert abs(ours.regret - expected) < 4 * ours.regret_se


def test_switches_and_arrivals_come_as_often_as_stated():
    def first():
        return 0.0

    # The first offer starts best, and is the worse one half the time once a switch has come.
    untouched = (1 - 1 / 300) ** np.arange(1, 601)
    ours = regret(World([1, 0], switch_every=300), first, 4000)
    assert abs(ours.regret - (1 - untouched).sum() / 2) < 4 * ours.regret_se
    world = World([1, 1], replace_every=150, arrivals=(1, 3))
    rate = compare(world, [first], 4000, 600).offers["rate"].iloc[-2:].mean()
    assert rate == pytest.approx(0.25 + 0.75 * untouched[-1], abs=0.015)


def test_a_new_offer_inherits_no_outcomes():
    def honest(impressions, pending, age, noise):
        return np.inf if impressions + pending > age - 1 or pending < 0 else noise

    world = World([0.5, 0.5], replace_every=10, delay=30)
    assert (
        compare(world, [honest], 64, 500)
        .regrets["honest"]
        .equals(compare(world, ["random"], 64, 500).regrets["random"])
    )


def test_rivals_take_clicks_only_when_they_get_traffic():
    world = World([0.4] * 4, rivalry=0.5)
    assert regret(world, lambda: 0.0).regret == 0
    assert regret(world, "random", 64, 6000).regret == pytest.approx(6000 * 0.4 * 0.375, rel=0.02)


def test_segments_reward_a_policy_that_tells_them_apart():
    result = compare(World(RATES, segments=3), ["thompson_sampling", "segment_thompson"], 256, 3000)
    assert (
        result.regrets["segment_thompson"].mean() < result.regrets["thompson_sampling"].mean() / 4
    )


def test_the_mix_of_segments_drifts():
    # The first offer is right for segment 0, and for segment 1 in half of the experiments.
    curve = compare(World([1, 0], segments=2), [lambda: 0.0], 2000, 6000).curves.set_index(
        "episode"
    )
    early = curve.loc[100, "regret"] / 100
    late = (curve.loc[6000, "regret"] - curve.loc[5850, "regret"]) / 150
    assert (early, late) == pytest.approx((0.2 / 2, 0.8 / 2), abs=0.025)


def test_a_users_function_runs_like_a_built_in_and_sees_its_changed_globals():
    scope = {"SIGN": 1}
    exec("def mine(clicks, impressions): return SIGN * (0.5 + clicks) / (1 + impressions)", scope)
    assert regret(RATES, scope["mine"]).regret == regret(RATES, "greedy").regret
    scope["SIGN"] = -1
    assert regret(RATES, scope["mine"]).regret > 2 * regret(RATES, "greedy").regret


def test_settings_change_through_partial():
    always = partial(bandits.POLICIES["epsilon_greedy"].score, epsilon=1)
    assert regret(RATES, always).regret == regret(RATES, "random").regret


def test_an_undefined_score_gets_the_offer_tried():
    offers = compare(RATES, [lambda clicks, impressions: clicks / impressions], 64, 3).offers
    assert (offers["impressions"].iloc[-3:] == 1).all()


def test_a_second_process_compiles_nothing():
    script = """
from numba.core import event
from lib import bandits
def mine(mean, sd): return mean + sd
with event.install_recorder("numba:run_pass") as passes:
    bandits.compare(bandits.World([0.1, 0.2], drift=1), ["thompson_sampling", mine], 2, 5)
print(len(passes.buffer))
"""
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], env=environment, text=True
        )
    assert printed.strip() == "0"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare([0.1, 3]), "between 0 and 1"),
        (lambda: compare([0.1, float("nan")]), "between 0 and 1"),
        (lambda: compare(["a", "b"]), "list of numbers"),
        (lambda: compare([0.1]), "number of offers"),
        (lambda: compare(np.full((3, 2), 0.5)), "one per experiment"),
        (lambda: compare(RATES, ["thomson_sampling"]), "Did you mean 'thompson_sampling'"),
        (lambda: compare(RATES, []), "empty"),
        (lambda: compare(RATES, [lambda click: click]), "Did you mean 'clicks'"),
        (lambda: compare(RATES, [lambda mean: pd.isna(mean)], 2, 2), "does not compile"),
        (lambda: compare(RATES, [lambda mean: mean, lambda sd: sd]), "Two policies"),
        (lambda: compare(RATES, n_episodes=0), "n_episodes"),
        (lambda: compare(RATES, n_episodes=10**9), "raise stride"),
        (lambda: compare(RATES, n_experiments=10**6, n_episodes=10**6), "Lower n_experiments"),
        (lambda: compare(RATES, prior=(0, 1)), "prior"),
        (lambda: World(RATES, values=[1, 2]), "one per offer"),
        (lambda: World(RATES, delay=1.5), "whole number"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
