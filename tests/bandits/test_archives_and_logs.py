import numpy as np
import pandas as pd
import pytest

from lib import bandits
from lib.bandits import archive, offpolicy
from lib.errors import InputError
from lib.notebook import save_tables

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
    assert result["regret"][0] < 0.83 * result["regret"][1]


def test_an_archive_with_revenue_is_replayed_in_revenue():
    rows = pd.DataFrame({"test": list("aabb"), "offer": list("xyxy"), "impressions": 10**6})
    tests = bandits.read_tests(rows.assign(clicks=50_000, revenue=[500_000, 1_000_000] * 2))
    assert bandits.backtest(tests, "random", 64)["regret"][0] == pytest.approx(500_000, rel=0.03)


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
def test_intervals_cover_the_truth(make_log, monkeypatch):
    monkeypatch.setattr(offpolicy, "_score_learners", lambda *_: [])  # they have their own test
    fixed = {"fixed": {"2": 0.7, "0": 0.3}}
    runs = [bandits.evaluate_log(make_log(seed), fixed, seed, TRUTH) for seed in range(100)]
    rows = pd.concat(runs).dropna(subset="truth")
    rows["covered"] = rows["truth"].between(rows["low"], rows["high"])
    rows["error"] = rows["value"] - rows["truth"]
    by_method = rows.groupby(["policy", "method"])
    assert by_method["covered"].mean().min() >= 0.89  # 95% less three standard errors
    assert 0.94 <= rows["covered"].mean() <= 0.995
    assert (by_method["error"].mean().abs() < 4 * by_method["error"].sem()).all()


WIDE = np.array([0.04, 0.08, 0.12, 0.17, 0.2])


@pytest.mark.parametrize("split", [[1, 1, 1, 1, 1], [5, 3, 1, 2, 1]])
def test_a_learners_estimate_is_what_it_earns_live(split):
    names, n_rows = ["greedy", "probability_matching", "finite_horizon"], 4000
    regrets = bandits.compare(bandits.World(WIDE, shuffle=True), names, 1000, n_rows, 99).regrets
    live = WIDE.max() - regrets / n_rows
    logs = [bandits.simulate_log(WIDE, split, n_rows, seed) for seed in range(12)]
    rows = pd.concat(bandits.evaluate_log(log, names, seed) for seed, log in enumerate(logs))
    for name, own in rows.query("method == 'live'").groupby("policy"):
        assert abs(own["value"].mean() - live[name].mean()) < 3 * own["value"].sem(), name
        covered = [live[name].between(row.low, row.high).mean() for row in own.itertuples()]
        assert np.mean(covered) > 0.88, name
    # With free exploration, greedy would look as good as the others.
    value = rows.groupby("policy")["value"].mean()
    assert value["finite_horizon"] - value["greedy"] > 0.008


def test_a_learner_is_not_fooled_by_a_logger_that_moved_with_the_times():
    # Equal offers, but the logger favoured the first while everybody clicked more.
    good = bandits.simulate_log([0.3, 0.3], [9, 1], 10_000, 0)
    log = pd.concat([good, bandits.simulate_log([0.1, 0.1], [1, 9], 10_000, 1)])
    live = bandits.evaluate_log(log).query("method == 'live'")
    assert live["value"].tolist() == pytest.approx([0.2, 0.2], abs=0.012)


def test_amounts_and_own_policies_are_scored_live():
    def mine(mean, sd):
        return mean + 2 * sd

    log = bandits.simulate_log([0.1, 0.3], [1, 1], 6000)
    paid = log.assign(reward=log["reward"] * np.random.default_rng(0).exponential(50, len(log)))
    rows = bandits.evaluate_log(paid, {"mine": mine, "named": "optimist"}).set_index("policy")
    assert rows.loc["mine", "value"] == rows.loc["named", "value"] == pytest.approx(15, rel=0.1)


def test_a_log_and_a_split_read_as_people_write_them(tmp_path):
    lines = ["Variant,Clicked,Probability", *["-10%,1,25%", "None,0,75%", "None,1,75%"] * 4]
    (tmp_path / "log.csv").write_text("\n".join(lines))
    save_tables(tmp_path, plan=pd.DataFrame({"offer": ["-10%", "None"], "propensity": [1.0, 0.0]}))
    log, split = bandits.read_log(tmp_path / "log.csv"), bandits.read_split(tmp_path / "plan.csv")
    assert log["propensity"].tolist() == [0.25, 0.75, 0.75] * 4
    assert log.attrs["columns"]["propensity"] == "Probability"
    rows = bandits.evaluate_log(log, {"plan": split}).set_index(["policy", "method"])
    assert rows.loc[("plan", "snips"), "value"] == 1
    with pytest.raises(InputError, match="several tests"):
        bandits.read_split(pd.DataFrame({"test": [1, 2], "offer": "a", "propensity": 1.0}))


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
