import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import DAY, scores
from lib.errors import InputError


def expected_buyers(table):
    log = consumers.load_log(table)
    return scores.fit("scorecard", scores.snapshots(log, 7)).score(log)["probability"].sum()


def without_days(table, days):
    day = (table["order_date"] - table["order_date"].min().normalize()).dt.days
    return table[~day.isin(days)]


@pytest.mark.parametrize("days", [1.5, 7, 15])
def test_snapshots_hold_every_known_consumer_and_training_ends_before_the_test(events, log, days):
    examples = scores.snapshots(log, days)
    for date, snapshot in examples.frame().groupby("time"):
        known = set(events.loc[events["time"] < date, "user"])
        window = events["time"].between(date, date + pd.Timedelta(days=days), "left")
        buyers = set(events.loc[window & (events["action"] == "order"), "user"])
        assert sorted(snapshot["user"]) == sorted(known)
        assert set(snapshot.loc[snapshot["label"] == 1, "user"]) == buyers & known
    train, test = scores.snapshot_split(examples)
    assert max(train.log.time.max() + 1, train.until.max()) <= test.time.min()
    assert test.time.max() + np.ceil(days) * DAY == log.end
    assert not np.any((log.end - examples.time) % DAY)


def test_a_log_too_short_says_what_to_change(log):
    with pytest.raises(InputError, match="too short for score_days = 20.*Lower score_days"):
        scores.snapshots(log, 20)


@pytest.mark.parametrize(("n", "chance"), [(12, 0.2), (2000, 0.002), (100, 1)])
def test_too_little_to_learn_from_names_the_notebooks_own_parameter(orders, n, chance):
    log = consumers.load_log(orders(np.full((n, 16), chance)))
    with pytest.raises(InputError, match="score_days") as refusal:
        scores.fit("scorecard", scores.snapshot_split(scores.snapshots(log, 7)).train)
    assert "min_history" not in str(refusal.value)


def test_a_trickle_of_old_rows_does_not_move_the_snapshots(orders):
    table = orders(np.full((1000, 30), 0.05))
    old = table[:20].assign(order_date=pd.date_range("2023-01-01", periods=20, freq="20D"))
    clean, trickled = (consumers.load_log(t) for t in (table, pd.concat([old, table])))
    assert len(trickled) == len(clean) + 20
    assert set(scores.snapshots(trickled, 7).time) == set(scores.snapshots(clean, 7).time)


def test_closing_holes_moves_the_past_up_by_the_days_lost_since(orders):
    log = consumers.load_log(without_days(orders(np.full((3000, 20), 0.2)), [4, 11, 12]))
    closed, day = scores.close_holes(log, 7), log.time // DAY - log.time.min() // DAY
    assert list(closed.time - log.time) == list(DAY * np.select([day < 4, day < 11], [3, 2]))
    assert (closed.end, len(closed.absent)) == (log.end, 0)


def steady(random):
    return np.full((4000, 30), 0.06)


def regulars(random):
    return np.outer(random.beta(1, 8, 2000), np.tile([1, 1, 1, 1, 1, 1.5, 0.5], 5))[:, :30]


def passers_by(random):
    age = np.arange(30) - random.integers(-20, 30, (20_000, 1))
    return (age >= 0) * 0.2 * 0.8 ** age.clip(0)


@pytest.mark.parametrize("shop", [steady, regulars, passers_by])
def test_a_fifth_of_the_days_absent_leaves_the_expected_buyers_within_a_tenth(orders, shop):
    random = np.random.default_rng(0)
    table = orders(shop(random), seed=1)
    full = expected_buyers(table)
    scattered = [random.choice(np.arange(1, 29), 6, replace=False) for _ in range(3)]
    for days in [*scattered, range(1, 7), range(12, 18), range(23, 29)]:
        assert expected_buyers(without_days(table, days)) == pytest.approx(full, rel=0.1), days


@pytest.mark.parametrize("open_days", [7, 6])
def test_expected_buyers_match_the_closed_form_and_closing_days_are_real(orders, open_days):
    table = orders(np.tile(0.05 * (np.arange(57) % 7 < open_days), (3000, 1)))
    truth = table["customer_id"].nunique() * (1 - 0.95**open_days)
    assert expected_buyers(table) == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize("days", [30, 60, 120])
def test_growing_histories_do_not_raise_the_level_or_spoil_the_order(orders, days):
    rates = np.random.default_rng(0).beta(0.8, 40, (12_000, 1))
    log = consumers.load_log(orders(rates.repeat(days, axis=1)))
    scored = scores.fit("scorecard", scores.snapshots(log, 7)).score(log)
    truth = 1 - (1 - rates[scored["user"].str[1:].astype(int), 0]) ** 7
    assert scored["probability"].sum() == pytest.approx(truth.sum(), rel=0.06)
    # In this shop, no ranking can beat the plain count of orders.
    counts = pd.Series(np.diff(log.starts), log.users)[scored["user"]]
    assert scored["probability"].corr(pd.Series(truth)) > np.corrcoef(counts, truth)[0, 1] - 0.015


@pytest.mark.parametrize("days", [0.25, 0.5])
def test_part_of_a_day_is_learnt_and_checked_at_the_lists_time_of_day(orders, days):
    def shop(seed):  # the log ends at midnight, and nights are quiet
        table = orders(np.full((4000, 20), 0.2), seed)
        return consumers.load_log(
            table[(table["order_date"].dt.hour >= 12) | (table.index % 4 == 0)]
        )

    log, later, truth = shop(0), shop(1), 4000 * 0.2 * days / 4
    examples = scores.snapshots(log, days)
    saved = scores.Saved(
        scores.fit("scorecard", examples), scores.rolling_backtests("scorecard", examples), {}
    )
    rechecked = scores.recheck(saved, later).scorer
    for scored in (saved.scorer.score(log), rechecked.score(later)):
        assert scored["probability"].sum() == pytest.approx(truth, rel=0.25)
    assert saved.backtest.buyers == pytest.approx(truth, rel=0.35)


def test_absent_days_that_often_share_a_weekday_are_no_closing_day(orders):
    lost = [4, 11, 13, 18, 21, 23, 28, 32]
    log = consumers.load_log(without_days(orders(np.full((2000, 36), 0.1)), lost))
    assert np.diff(log.absent).sum() == len(lost) * DAY


def test_passers_by_are_not_scored_by_a_rate(orders):
    chance = passers_by(np.random.default_rng(0))
    log = consumers.load_log(orders(chance[:, :23]))
    scorer = scores.fit("scorecard", scores.snapshots(log, 7))
    assert not scorer.model.weights["coefficients"][:2].any()
    known = chance[log.users.str[1:].astype(int), 23:]
    truth = np.sum(1 - np.prod(1 - known, axis=1))
    assert scorer.score(log)["probability"].sum() == pytest.approx(truth, rel=0.1)
