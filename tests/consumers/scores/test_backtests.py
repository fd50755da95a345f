import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from lib import consumers
from lib.consumers import scores
from lib.consumers.scores.backtesting import _compare_auc


def test_gains_count_buyers_from_the_top_and_share_out_ties():
    labels = np.array([1, 0, 1, 0, 0, 0, 0, 0, 1, 1])
    table = scores.gains(labels, -np.arange(10.0)).set_index("contacted")
    reached = table.loc[[0, 0.1, 0.2, 0.3, 0.8, 1], "reached"]
    assert list(reached) == pytest.approx([0, 0.25, 0.25, 0.5, 0.5, 1])
    wilson = binomtest(1, 4).proportion_ci(method="wilson")
    assert list(table.loc[0.2, ["low", "high"]]) == pytest.approx(list(wilson), abs=1e-4)
    flat = scores.gains(labels, np.zeros(10))
    assert list(flat["reached"]) == pytest.approx(list(flat["contacted"]))


def test_a_backtest_counts_what_pandas_and_scikit_learn_count(events, split, scorer):
    test, check = split.test, scores.backtest(scorer, split.test)
    date = test.log.local(test.time)[0]
    before = events[events["time"] < date].groupby("user", observed=True)
    parts = {
        "recency": -((date - before["time"].max()) // pd.Timedelta(hours=1)),
        "frequency": before.size(),
        "orders": before["action"].agg(lambda actions: (actions == "order").sum()).astype(int),
    }
    rfm = pd.DataFrame(parts).rank().sum(axis=1)
    assert np.ptp(scores.RULES["RFM score"](test) - rfm) == 0
    assert check.auc == pytest.approx(roc_auc_score(test.label, scorer.predict_proba(test)))
    assert check.rule_auc == pytest.approx(
        roc_auc_score(test.label, scores.RULES[check.rule](test))
    )
    buyers = set(events.loc[(events["time"] >= date) & (events["action"] == "order"), "user"])
    assert (check.buyers, check.new_buyers) == (
        len(buyers & {*rfm.index}),
        len(buyers - {*rfm.index}),
    )


def test_the_rival_rule_is_chosen_before_the_test_period(orders):
    random, day = np.random.default_rng(0), np.arange(42)
    age = day - random.integers(-5, 42, (6000, 1))
    passing = (age >= 0) * (age < 4) * 0.4  # only the recent come back
    loyal = np.where((day < 10) | (day >= 35), 0.9, 0) * np.ones((400, 1))  # until the test week
    log = consumers.load_log(orders(np.vstack([passing, loyal])))
    check = scores.rolling_backtests("scorecard", scores.snapshots(log, 7))
    reached = check.at(0.1).set_index("ranking")["reached"]
    assert check.rule == "most recent first"
    assert reached["most events first"] > reached["most recent first"]
    assert check.new_buyers > 500


def test_equal_rankings_are_seldom_told_apart_and_a_better_one_is():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        buys = np.arange(500) < 50
        first, second = buys + random.normal(size=(2, 500))
        verdicts.append(_compare_auc(buys, first, second)[2])
    assert 0.92 < verdicts.count("no clear difference") / 400 < 0.98
    assert _compare_auc(buys, first + 2 * buys, second)[2] == "better"
    assert _compare_auc(buys, first - buys, second)[2] == "worse"


def test_the_range_holds_the_next_weeks_buyers_in_a_shop_whose_level_moves(orders):
    held, widths = [], []
    for seed in range(30):
        weeks = np.random.default_rng([seed, 1]).lognormal(0, 0.25, 9).repeat(7)
        table = orders(np.outer(np.linspace(0.01, 0.1, 500), weeks), seed)
        past = table["order_date"] < pd.Timestamp("2024-03-04") + pd.Timedelta(weeks=8)
        log = consumers.load_log(table[past])
        examples = scores.snapshots(log, 7)
        check = scores.rolling_backtests("base_rate", examples)
        assert len(check.levels) == 4 and np.diff(check.levels["days_ago"]).min() >= 7
        expected = examples.label.mean() * len(log.users)
        low, high = check.likely_range(expected)
        held.append(low <= len(set(table["customer_id"][~past]) & set(log.users)) <= high)
        widths.append(high / low)
    assert np.mean(held) >= 0.8
    assert np.median(widths) < 3
