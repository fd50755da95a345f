"""Whole runs of the notebook on simulated exports."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def regulars(shop):
    return shop(1200, 460, r=3, alpha=90, s=0.5, beta=500, rhythm=8)


@pytest.fixture(scope="module")
def plain(run, regulars, tmp_path_factory):
    return run(regulars, output_dir=tmp_path_factory.mktemp("tables"))


def test_the_tables_hold_every_customer_and_model(plain, regulars):
    customers = pd.read_csv(plain.output_dir / "customers.csv")
    assert list(customers)[:5] == ["user", "p_order", "orders", "revenue", "gone_quiet"]
    assert sorted(customers["user"]) == sorted(regulars["user"].unique())
    assert customers.notna().all(axis=None) and customers["revenue"].is_monotonic_decreasing
    assert customers["p_order"].between(0, customers["orders"].clip(upper=1)).all()
    last = regulars.groupby("user")["time"].max().dt.normalize()
    assert (
        customers["days_quiet"].tolist() == (last.max() - last).dt.days[customers["user"]].tolist()
    )
    metrics = pd.read_csv(plain.output_dir / "metrics.csv", index_col="model")
    assert list(metrics.index) == ["last_period", "pareto_nbd", "boosting", "rnn", "forecast"]
    assert metrics[["orders_rmse", "revenue_rmse", "auc"]].notna().all(axis=None)


def test_both_learners_find_a_rhythm_that_pareto_nbd_misses(plain):
    for model in ("boosting", "rnn", "forecast"):
        assert plain.scores.verdict(model, "pareto_nbd", "orders_rmse") == "better"


def test_marked_customers_seldom_come_back(plain):
    assert plain.came_back["Ordered again"]["Gone quiet"] < 0.2
    assert plain.came_back["Ordered again"]["The others"] > 0.8


def test_a_backtest_is_what_a_run_on_that_day_would_have_said(run, regulars, plain):
    latest = plain.periods[-2]
    then = run(regulars[regulars["time"] < latest.start], until="forecasts", n_backtests=2)
    pd.testing.assert_frame_equal(then.forecasts["forecast"][-1], plain.forecasts["forecast"][-2])


def test_later_refunds_lower_the_outcome_and_leave_the_backtest_alone(run, regulars, plain):
    start = plain.periods[-2].start
    refunds = regulars[regulars["time"] < start][::4].assign(time=start + pd.Timedelta(days=5))
    refunded = run(pd.concat([regulars, refunds.assign(amount=-refunds["amount"])]), "forecasts")
    before, after = plain.forecasts["forecast"], refunded.forecasts["forecast"]
    pd.testing.assert_frame_equal(after[-2], before[-2])
    lost = plain.periods[-2].actual["revenue"] - refunded.periods[-2].actual["revenue"]
    assert lost.sum() == pytest.approx(refunds["amount"].sum())
    kept = 1 - refunds["amount"].sum() / regulars["amount"].sum()
    assert after[-1]["revenue"].sum() / before[-1]["revenue"].sum() == pytest.approx(kept, abs=0.05)


@pytest.mark.parametrize("refunded", [False, True])
def test_one_wholesale_order_changes_little(run, regulars, plain, refunded):
    rows = regulars.copy()
    start = plain.periods[-2].start
    row = rows.index[(rows["time"] > start) != refunded][-1]
    rows.loc[row, "amount"] = 1e7
    if refunded:
        refund = rows.loc[[row]].assign(time=start + pd.Timedelta(days=5), amount=-1e7)
        rows = pd.concat([rows, refund], ignore_index=True)
    wrecked = run(rows)
    assert "giant orders are not forecast" in wrecked.said
    assert wrecked.held == plain.held and wrecked.judged == "orders"
    assert wrecked.top_share == pytest.approx(plain.top_share, abs=0.02)
    ratio = wrecked.listed["revenue"] / plain.listed["revenue"]
    assert ratio[rows.loc[row, "user"]] < 5
    assert ratio.median() == pytest.approx(1, abs=0.02)
    ranges = [result.totals[["low", "high"]].dropna() for result in (wrecked, plain)]
    np.testing.assert_allclose(*ranges, rtol=0.04)


def test_absent_days_are_not_days_without_orders(run, shop):
    rows = shop(2500, 330, joining=60)
    day = (rows["time"] - rows["time"].min().normalize()).dt.days
    holed = rows[~day.between(120, 150) & ~day.between(285, 319)]
    whole, partial = (
        run(own, "forecasts").forecasts["forecast"][-1].sum() for own in (rows, holed)
    )
    assert partial.tolist() == pytest.approx(whole.tolist(), rel=0.1)


@pytest.mark.parametrize(("n", "days", "seed"), [(60, 400, 1), (300, 550, 2), (900, 380, 3)])
def test_small_sparse_logs_stay_within_two_percent_of_pareto_nbd(run, shop, n, days, seed):
    error = run(shop(n, days, seed), until="metrics").metrics["orders_rmse"]
    assert error["forecast"] <= 1.02 * error["pareto_nbd"]
    assert error["pareto_nbd"] < error["last_period"]


def test_a_peak_season_is_named_and_costs_nothing_against_pareto_nbd(run, shop):
    rows = shop(1500, 637, alpha=30, beta=600)
    busy = (rows["time"].dt.month >= 11) | (np.random.default_rng(0).random(len(rows)) < 0.35)
    result = run(rows[busy])
    for n, period in enumerate(result.periods[:-1]):
        ours, standard = (
            result.rms(period.actual["orders"] - result.forecasts[model][n]["orders"])
            for model in ("forecast", "pareto_nbd")
        )
        assert ours <= 1.02 * standard
    assert result.season > 0.5 and "A year ago" in result.said
    coming = result.totals.iloc[-1]
    assert 0.25 < coming["low"] / coming["forecast"] < 0.6


def test_new_customers_are_counted_apart(plain, regulars):
    first = regulars.groupby("user")["time"].transform("min")
    theirs = regulars["amount"][first >= plain.periods[-2].start].sum()
    assert plain.newcomers["amount"].sum() == pytest.approx(theirs, rel=0.01)


def test_a_rival_that_makes_no_error_gives_no_percentages(run):
    days = pd.date_range("2024-01-01", periods=300)[::7]
    rows = pd.DataFrame([(user, day) for user in "abc" for day in days], columns=["user", "time"])
    assert "it loses to repeating the last period." in run(rows).said


def test_a_month_of_orders_without_amounts_gives_orders_alone(run, shop):
    result = run(shop(80, 28, alpha=5).drop(columns="amount"))
    assert result.listed["revenue"].isna().all() and result.metrics["revenue_rmse"].isna().all()
    assert np.isfinite(result.listed[["p_order", "orders"]]).all(axis=None)
    assert not any(result.weights)
    assert "too short to test that horizon" in result.said


def test_subscribers_are_near_certain_and_quiet_is_counted_in_calendar_days(run):
    rng = np.random.default_rng(0)
    starts, lives = rng.integers(0, 300, 1500), rng.exponential(700, 1500)
    bills = pd.DataFrame(
        (f"c{user}", day)
        for user, (start, life) in enumerate(zip(starts, lives, strict=True))
        for day in range(start, min(start + 1 + int(life), 430), 30)
    ).set_axis(["user", "day"], axis=1)
    bills["time"] = pd.Timestamp("2023-01-02") + pd.to_timedelta(bills["day"], "D")
    known = bills[(bills["day"] < 400) & ~bills["day"].between(200, 219)]
    listed = run(known[["user", "time"]], "listed", horizon_days=30).listed
    buyers = bills["user"][bills["day"] >= 400].nunique()
    assert listed["p_order"].sum() == pytest.approx(buyers, rel=0.1)
    quiet = 399 - known.groupby("user")["day"].max()
    assert (listed["days_quiet"] == quiet[listed.index]).all()
