import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import average_precision_score

from lib.consumers import baskets, plots
from lib.consumers.baskets.networks import Tcn
from lib.consumers.baskets.stack import blend, fit_scale, share_to_log_odds


def shop(chance, seed=0, users=40, items=12, weeks=20):
    """`chance(week, phase)` is how likely a pair is bought. Each is bought in the first week."""
    rng = np.random.default_rng(seed)
    week, phase = np.arange(weeks)[:, None, None], rng.integers(3, size=(users, items))
    week, user, item = np.nonzero(
        (rng.random((weeks, users, items)) < chance(week, phase)) | (week == 0)
    )
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week + user % 7, "D")
    return pd.DataFrame({"user": user, "item": item, "time": time})


def every_third_week(week, phase):
    return np.where(week % 3 == phase, 0.8, 0.03)


def run(lines):
    history = baskets.load_purchases(lines)
    periods = baskets.split_periods(history)
    with joblib.parallel_config(backend="sequential"):
        models = baskets.fit(history, periods)
        return history, periods, models, baskets.backtest(history, periods, models)


@pytest.fixture(scope="module")
def rhythmic():
    return run(shop(every_third_week))


def test_every_learner_finds_a_rhythm_that_frequency_misses(rhythmic):
    *_, result = rhythmic
    precision = result.evaluation.table()["average_precision"]
    assert list(precision.index) == list(baskets.NAMES)
    assert precision[:2].max() < 0.4 < 0.7 < precision[2:].min()
    for name, scores in result.predictions.items():
        assert precision[name] == pytest.approx(average_precision_score(result.labels, scores))
    assert result.predictions["stack"].mean() == pytest.approx(result.labels.mean(), abs=0.03)
    assert result.ratio("stack", "decayed_frequency", "f1")[1] > 1
    assert 0.7 < result.hits["stack"] / result.suggested < 0.85
    assert result.hits["decayed_frequency"] < result.hits["stack"] / 2


class ThreeWeeksAgo(baskets.Learner):
    def fit(self, training, validation, seed):
        pass

    def log_odds(self, pairs):
        return 4.0 * pairs.series[:, -3, 0] - 3


def test_a_learner_of_ones_own_joins_the_stack_and_baskets_can_have_a_fixed_size():
    history = baskets.load_purchases(shop(every_third_week))
    periods = baskets.split_periods(history)
    models = baskets.fit(history, periods, learners={"mine": ThreeWeeksAgo()})
    assert models.weights["mine"] > 0.7
    with joblib.parallel_config(backend="sequential"):
        result = baskets.backtest(history, periods, models, basket_size=2)
    assert result.suggested == 2 * 40 * len(periods.test)
    top = result.predictions["stack"].groupby(
        np.concatenate([40 * n + history.pairs["user"] for n in range(len(periods.test))])
    )
    assert result.hits["stack"] == result.labels[top.rank("first", ascending=False) <= 2].sum()
    forecast = baskets.next_purchases(history, models, basket_size=5)
    assert set(forecast.groupby("user")["in_basket"].sum()) == {5}


def test_no_model_finds_a_pattern_in_noise():
    *_, result = run(shop(lambda week, phase: 0.2, users=80, weeks=12))
    auc = result.evaluation.table(level=0.999)
    assert ((auc["auc_low"] < 0.5) & (auc["auc_high"] > 0.5)).all()


def test_the_test_periods_change_nothing_that_is_fitted(rhythmic):
    history, periods, _, result = rhythmic
    lines, other = shop(every_third_week), shop(lambda week, phase: 0.5, seed=1, items=24)
    cutoff = history.calendar[0] + pd.Timedelta(days=periods.test[0])
    changed = pd.concat([lines[lines["time"] < cutoff], other[other["time"] >= cutoff]])
    *_, again = run(changed)
    first = history.before(periods.test[0]).n_pairs
    pd.testing.assert_frame_equal(
        again.predictions[:first], result.predictions[:first], check_exact=True
    )
    changed = changed.sort_values("time", ignore_index=True)
    is_new = ~changed.duplicated(["user", "item"])
    assert again.first_time_share == pytest.approx(is_new[changed["time"] >= cutoff].mean())


def test_every_consumer_gets_a_basket_of_their_likeliest_items(rhythmic):
    history, _, models, _ = rhythmic
    forecast = baskets.next_purchases(history, models)
    assert forecast.loc[forecast["in_basket"], "user"].nunique() == 40
    for _, own in forecast.groupby("user"):
        assert list(own["rank"]) == list(range(1, 13))
        assert own["probability"].is_monotonic_decreasing
        assert own["in_basket"].is_monotonic_decreasing
    series = baskets.pair_series(history, 10, own.index)
    assert series.loc[own["in_basket"].to_numpy(), -3].mean() > 0.5
    chart = plots.basket(series, own.assign(item="$5 off $20 购买"), "A basket")
    assert chart.png()
    assert chart.axes[0].get_yticklabels()[0].get_text() == "$5 off $20 购买"


def test_the_blend_recovers_known_weights():
    rng = np.random.default_rng(0)
    scores, offset = (
        pd.DataFrame(rng.normal(size=(50_000, 3)), columns=[*"abc"]),
        rng.random(50_000),
    )
    labels = rng.random(50_000) < expit(scores.to_numpy() @ [0.7, 0.3, 0] + offset)
    np.testing.assert_allclose(blend(scores, offset, labels), [0.7, 0.3, 0], atol=0.03)


def test_a_baseline_is_rescaled_to_its_true_probabilities():
    rng = np.random.default_rng(0)
    shares = np.sort(rng.random(50_000))
    truth = 0.02 + 0.5 * shares**2
    log_odds = share_to_log_odds(
        shares, fit_scale(shares, np.zeros(50_000), rng.random(50_000) < truth)
    )
    assert (np.diff(log_odds) > 0).all()
    assert np.abs(expit(log_odds) - truth).mean() < 0.015


def test_the_tcn_equals_dilated_convolutions():
    tcn, series = Tcn(3, 16), torch.rand(5, 27, 3, generator=torch.Generator().manual_seed(0))
    signal = series.transpose(1, 2)
    for layer, dilation in zip(tcn.layers, (1, 3, 9), strict=True):
        kernel = layer.weight.unflatten(1, (3, -1)).transpose(1, 2)
        signal = torch.nn.functional.silu(
            torch.conv1d(signal, kernel, layer.bias, dilation=dilation)
        )
    torch.testing.assert_close(tcn(series), signal[:, :, -1])
