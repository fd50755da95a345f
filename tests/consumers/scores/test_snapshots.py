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


@pytest.mark.parametrize("days", [0.5, 7, 15])
def test_snapshots_hold_every_known_consumer_and_training_ends_before_the_test(events, log, days):
    examples = scores.snapshots(log, days)
    for date, snapshot in examples.frame().groupby("time"):
        known = set(events.loc[events["time"] < date, "user"])
        window = events["time"].between(date, date + pd.Timedelta(days=days), "left")
        buyers = set(events.loc[window & (events["action"] == "order"), "user"])
        assert sorted(snapshot["user"]) == sorted(known)
        assert set(snapshot.loc[snapshot["label"] == 1, "user"]) == buyers & known
    train, test = scores.snapshot_split(examples)
    assert train.log.time.max() < train.until.max() <= test.time.min()
    assert test.until.max() == log.end


def test_a_log_too_short_says_what_to_change(log):
    with pytest.raises(InputError, match="too short for score_days = 20.*Lower score_days"):
        scores.snapshots(log, 20)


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
