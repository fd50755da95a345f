import numpy as np
import pandas as pd
import pytest

from lib import bandits
from lib.bandits import archive
from lib.errors import InputError

RATES = np.array([0.004, 0.01, 0.02, 0.008, 0.015])
TRUTH = {str(i): rate for i, rate in enumerate(RATES)}


def test_a_tests_prior_ignores_that_test():
    test, shown = np.repeat(np.arange(40), 3), np.full(120, 1000)
    clicks = np.random.default_rng(0).integers(5, 60, 120)
    changed = np.where(test == 7, 900, clicks)
    before, after = (archive.priors_from_others(test, shown, won) for won in (clicks, changed))
    assert (before[7] == after[7]).all()
    assert (before != after).any()


def test_backtest_keeps_each_tests_traffic_and_hides_the_order():
    rows = [("a", 0, 10**6, 300_000), ("b", 0, 4000, 4000), ("a", 1, 10**6, 100_000)]
    rows += [("b", 1, 4000, 0), ("b", 2, 4000, 0), ("lone", 0, 50, 5)]
    tests = bandits.read_tests(
        pd.DataFrame(rows, columns=["test", "offer", "impressions", "clicks"])
    )
    result = bandits.backtest(tests, {"first": lambda: 0.0, "even": "random"}, 1000).set_index(
        "policy"
    )
    assert tests.attrs["set_aside"] == 1
    assert result.loc["even", "regret"] == pytest.approx((200_000 + 8000) / 2, rel=0.005)
    assert result.loc["first", "regret"] == pytest.approx((200_000 + 8000) / 2, rel=0.15)
    assert abs(result.loc["even", "lift"]) < 0.002


def test_finite_horizon_wins_a_simulated_archive():
    result = bandits.backtest(bandits.simulate_tests(2000), ["thompson_sampling", "finite_horizon"])
    assert list(result["policy"]) == ["finite_horizon", "thompson_sampling"]
    assert result["regret"][0] < 0.8 * result["regret"][1]


def adaptive_log(seed, n_rows=6000):
    """Logged by a policy that gives its current favourite most of the traffic."""
    rng, parts = np.random.default_rng(seed), []
    shown, won = np.ones(5), np.zeros(5)
    for _ in range(6):
        split = 0.08 + 0.6 * (np.arange(5) == (won / shown).argmax())
        parts.append(bandits.simulate_log(RATES, split, n_rows // 6, int(rng.integers(2**32))))
        codes = parts[-1]["offer"].cat.codes
        shown, won = (
            shown + np.bincount(codes, None, 5),
            won + np.bincount(codes, parts[-1]["reward"], 5),
        )
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    "make_log",
    [
        lambda seed: bandits.simulate_log(RATES, np.ones(5), 4000, seed),
        lambda seed: bandits.simulate_log(RATES, [10, 5, 1, 3, 1], 20_000, seed),
        adaptive_log,
    ],
    ids=["uniform", "uneven", "adaptive"],
)
def test_intervals_cover_the_truth(make_log):
    fixed = {"fixed": {"2": 0.7, "0": 0.3}}
    runs = [bandits.evaluate_log(make_log(seed), fixed, seed, TRUTH) for seed in range(100)]
    rows = pd.concat(runs).dropna(subset="truth")
    rows["covered"] = rows["truth"].between(rows["low"], rows["high"])
    rows["error"] = rows["value"] - rows["truth"]
    by_method = rows.groupby(["policy", "method"])
    assert by_method["covered"].mean().min() >= 0.89  # 95% less three standard errors
    assert 0.94 <= rows["covered"].mean() <= 0.995
    assert (by_method["error"].mean().abs() < 4 * by_method["error"].sem()).all()


def test_estimates_on_a_log_worked_by_hand():
    log = pd.DataFrame(
        {"item_id": list("aaab"), "click": [3, 0, 0, 2], "pscore": [0.75] * 3 + [0.25]}
    )
    rows = bandits.evaluate_log(bandits.read_log(log), {"b": {"b": 1}}).set_index(
        ["policy", "method"]
    )
    assert "replay" not in rows.index.get_level_values("method")
    assert rows.loc[("random", "snips"), ["value", "ess"]].tolist() == pytest.approx([1.5, 3])
    assert rows.loc[("b", "snips"), ["value", "ess"]].tolist() == pytest.approx([2, 1])


def test_positions_are_kept_apart_and_rows_put_in_time_order():
    first, second = (bandits.simulate_log(k * RATES, np.ones(5), 5000, k) for k in (1, 20))
    log = pd.concat([first.assign(position=1), second.assign(position=2)], ignore_index=True)
    log["timestamp"] = pd.date_range("2024-01-01", periods=len(log), freq="s")
    rows = bandits.evaluate_log(bandits.read_log(log))
    observed = rows[rows["method"] == "observed"]["value"]
    assert list(observed) == pytest.approx([first["reward"].mean(), second["reward"].mean()])
    backwards = bandits.evaluate_log(bandits.read_log(log[::-1])).sort_values(
        "position", kind="stable"
    )
    assert backwards.query("policy == 'random' and method == 'snips'")[
        "value"
    ].tolist() == pytest.approx(list(observed))
    assert list(bandits.read_log(log[::-1])["reward"]) == list(log["reward"])


def test_unusable_logs_are_refused():
    log = bandits.simulate_log(RATES, [10, 5, 1, 3, 1], 2000)
    with pytest.raises(InputError, match="propensity above 0"):
        bandits.read_log(log.assign(propensity=0.0))
    with pytest.raises(InputError, match="has no reward"):
        bandits.read_log(log.assign(reward=log["reward"].mask(log.index == 3)))
    with pytest.raises(InputError, match="Every propensity is 0.2"):
        bandits.evaluate_log(log.assign(propensity=0.2))
    with pytest.raises(InputError, match="never shows"):
        bandits.evaluate_log(log, {"mine": {"new": 1}})
    with pytest.raises(InputError, match="add up to 1"):
        bandits.evaluate_log(log, {"mine": {"1": 0.4}})
