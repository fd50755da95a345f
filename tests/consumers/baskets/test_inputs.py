import numpy as np
import pandas as pd
import pytest

from lib.consumers import baskets
from lib.consumers.baskets.sampling import sample_pairs


def every_input(past):
    return baskets.Inputs(past).of(np.arange(past.n_pairs))


@pytest.mark.parametrize(("seed", "period_days"), [(0, 7), (1, 1), (2, 30), (3, 10)])
def test_the_future_changes_no_input(random_lines, seed, period_days):
    lines, day = random_lines(seed), int(np.random.default_rng(seed).integers(5, 100))
    cutoff = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
    other = random_lines(seed + 10, users=20, items=50, days=150).assign(category="another")
    other.loc[:20, "time"] = cutoff
    changed = pd.concat([lines[lines["time"] < cutoff], other[other["time"] >= cutoff]])
    first, second = (
        baskets.load_purchases(table, period_days=period_days).before(day)
        for table in (lines, changed)
    )
    for ours, theirs in zip(every_input(first), every_input(second), strict=True):
        assert np.isfinite(np.asarray(ours)).all()
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(baskets.frequency(first, 3), baskets.frequency(second, 3))


def test_a_consumers_inputs_are_the_same_alone_and_in_a_batch(random_lines):
    history = baskets.load_purchases(random_lines(0))
    own = np.flatnonzero(history.pairs["user"] == 3)
    for alone, batch in zip(baskets.Inputs(history).of(own), every_input(history), strict=True):
        np.testing.assert_array_equal(alone, np.asarray(batch)[own])


def test_blocks_hold_every_pair_once_and_change_no_input(random_lines, monkeypatch):
    monkeypatch.setattr("lib.consumers.baskets.history.BLOCK_PAIRS", 70)
    history = baskets.load_purchases(random_lines(0))
    blocks, whole = list(history.blocks()), every_input(history)
    assert len(blocks) > 2
    assert sorted(np.concatenate([pairs for _, pairs in blocks])) == list(range(history.n_pairs))
    for own, pairs in blocks:
        for part, expected in zip(baskets.Inputs(history).of(pairs, own), whole, strict=True):
            np.testing.assert_array_equal(part, np.asarray(expected)[pairs])


def test_absent_days_give_no_period_without_purchases(random_lines):
    lines = random_lines(0, n=20_000, users=400, items=20)
    day = (lines["time"] - pd.Timestamp("2024-01-01")).dt.days
    shares = []
    for kept in (lines, lines[~day.between(90, 101) & ~day.between(60, 71)]):
        history = baskets.load_purchases(kept)
        periods = baskets.split_periods(history)
        bought = [len(history.bought(day)) for day in [*periods.training, *periods.test]]
        shares.append((min(bought), baskets.frequency(history, 2).sum()))
        assert history.span(history.today, history.today) == "2024-04-30 to 2024-05-06"
    np.testing.assert_allclose(*shares, rtol=0.07)


def test_a_trickle_of_old_lines_moves_no_period(random_lines):
    lines = random_lines(0, n=5000, days=42)
    old = lines[:6].assign(time=pd.date_range("2023-03-01", periods=6, freq="40D"))
    dates = []
    for table in (lines, pd.concat([old, lines])):
        history = baskets.load_purchases(table)
        dates.append(list(baskets.split_periods(history).describe(history)["dates"]))
    assert dates[0] == dates[1]


def test_inputs_labels_and_baselines_match_a_slow_count(random_lines):
    lines, today = random_lines(4, users=5, items=15, n=400), 101
    history = baskets.load_purchases(lines)
    lines["age"] = today - 1 - (lines["time"] - pd.Timestamp("2024-01-01")).dt.days
    past, labels = history.before(today), history.labels(today)
    features, series = every_input(past)
    plain, decayed = baskets.frequency(past), baskets.frequency(past, 2)
    known = lines[lines["age"] >= 0]
    assert past.n_pairs == len(known.groupby(["user", "item"]))
    for pair, user, item, category in past.named(np.arange(past.n_pairs)).itertuples():
        own = lines[(lines["user"] == user) & (lines["item"] == item)]
        assert labels[pair] == own["age"].between(-7, -1).any()
        ages = np.unique(own.loc[own["age"] >= 0, "age"])
        weeks, trips = np.unique(ages // 7), known[known["user"] == user]
        assert list(np.flatnonzero(series[pair, ::-1, 0])) == list(weeks)
        assert plain[pair] == pytest.approx(len(weeks) / 15)
        weights = 0.5 ** (np.arange(15) / 2)
        assert decayed[pair] == pytest.approx(weights[weeks].sum() / weights.sum())
        since, gaps = trips[trips["age"] < ages[0]], np.log(np.diff(ages))
        expected = {
            "pair_decayed_1": np.log((0.5 ** (ages / 21)).sum() + 0.02),
            "pair_last": np.log1p(ages[0]),
            "pair_gap_mean": gaps.mean() if len(gaps) else 0,
            "pair_gap_sd": gaps.std() if len(gaps) else 0,
            "pair_trips_since": np.log1p(since["age"].nunique()),
            "pair_last_quantity": np.log(own.loc[own["age"] == ages[0], "quantity"].sum()),
            "shelf_visits_since": np.log1p(since[since["category"] == category]["age"].nunique()),
            "user_days": np.log1p(trips["age"].nunique()),
            "item_last": np.log1p(known.loc[known["item"] == item, "age"].min()),
        }
        assert dict(features.loc[pair, list(expected)]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("period_days", [1, 5, 7, 13, 30])
def test_periods_are_whole_in_order_and_end_with_the_log(random_lines, period_days):
    history = baskets.load_purchases(random_lines(0), period_days=period_days)
    periods = baskets.split_periods(history)
    starts = [*periods.training, *periods.validation, *periods.test, history.today]
    assert starts[0] >= period_days
    assert set(np.diff(starts)) == {period_days}
    with pytest.raises(ValueError, match="past the end"):
        history.labels(periods.test[-1] + 1)


def test_the_offset_undoes_the_sampling(random_lines):
    history = baskets.load_purchases(random_lines(0, n=30_000, users=200, items=2000))
    days = baskets.split_periods(history).training
    sample = sample_pairs(history, days, 10**6, seed=0)
    labels = np.concatenate([history.labels(day) for day in days])
    assert len(sample.labels) < len(labels) / 3
    assert sample.labels.sum() == labels.sum()
    assert np.exp(sample.offset[~sample.labels]).sum() == pytest.approx((~labels).sum(), rel=0.03)
