import numpy as np
import pandas as pd
import pytest
from causaldata import cps_mixtape, nsw_mixtape
from scipy.special import expit
from sklearn.dummy import DummyRegressor

from lib import causal
from lib.causal.checks import e_values
from lib.errors import InputError
from tests.benchmarks.designs_causal import confounded

ADJUSTED = ["standardisation", "ipw", "doubly_robust"]


def by_method(result):
    return result.estimates.set_index("method")


def people(n, seed=0):
    """An effect of 2 on average that varies with x, confounded by x and a region."""
    random = np.random.default_rng(seed)
    x, region = random.normal(size=n), random.choice(["north", "south", "west"], n)
    a = random.random(n) < expit(0.7 * x + 0.8 * (region == "west") - 0.8)
    y = a * (2 + x) + 2 * x + 0.5 * x**2 + 2 * (region == "west") + random.normal(size=n)
    return pd.DataFrame({"x": x, "region": region, "a": a, "y": y})


def test_nhefs_matches_hernan_and_robins():
    result = causal.answer("nhefs")
    assert result.effects.levels["rows"].sum() == 1566
    effects = by_method(result)["effect"].round(2)
    assert effects[["crude", "ipw", "standardisation"]].tolist() == [2.54, 3.44, 3.52]
    without_product = by_method(causal.answer("nhefs", modifiers=[]))
    assert round(without_product.loc["standardisation", "effect"], 2) == 3.46


def test_lalonde_experiment_and_its_survey_controls():
    trial, survey = nsw_mixtape.load_pandas().data, cps_mixtape.load_pandas().data
    assert by_method(causal.estimate(trial, "treat", "re78"))["effect"].round().eq(1794).all()
    mixed = pd.concat([trial[trial["treat"] == 1], survey])
    assert by_method(causal.estimate(mixed, "treat", "re78")).loc["crude", "effect"] // 1 == -8498
    covariates = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    robust = by_method(causal.estimate(mixed, "treat", "re78", covariates)).loc["doubly_robust"]
    assert robust["population"] == "overlap"


def test_all_methods_equal_stratification_on_one_category():
    data = people(3000).assign(x=lambda d: d["x"] > 0)
    means = data.pivot_table("y", ["x", "region"], "a")
    expected = ((means[True] - means[False]) * data.groupby(["x", "region"]).size()).sum() / 3000
    data["stratum"] = data["region"] + data["x"].astype(str)
    found = by_method(causal.estimate(data, "a", "y", ["stratum"]))
    assert found.loc[ADJUSTED, "effect"].to_numpy() == pytest.approx(expected, abs=1e-4)


def three_levels_yes_or_no(n, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    arm = (np.outer(x, [0, 0.5, -0.5]) + random.gumbel(size=(n, 3))).argmax(axis=1)
    y = random.random(n) < expit(x + 0.8 * (arm == 1) - 0.5)
    return pd.DataFrame({"x": x, "a": np.array(["none", "post", "call"])[arm], "y": y})


def true_risk_difference():
    x, weights = np.polynomial.hermite_e.hermegauss(40)
    return np.average(expit(x + 0.3) - expit(x - 0.5), weights=weights)


@pytest.mark.parametrize(
    ("world", "adjust", "truth"),
    [
        (people, ["x", "region"], {"True": 2}),
        (three_levels_yes_or_no, ["x"], {"post": true_risk_difference(), "call": 0}),
    ],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_needed(world, adjust, truth):
    # At this size the trees find nothing that the terms have not, and take most of the time.
    fits = (
        causal.estimate(world(800, s), "a", "y", adjust, learner=DummyRegressor())
        for s in range(150)
    )
    runs = pd.concat(fit.estimates for fit in fits)
    runs = runs.assign(truth=runs["level"].map(truth), margin=runs["high"] - runs["effect"])
    runs["covers"] = runs["truth"].between(runs["low"], runs["high"])
    summary = runs.groupby(["method", "level"]).agg(
        coverage=("covers", "mean"), margin=("margin", "mean"), spread=("effect", "std")
    )
    assert (summary.loc[ADJUSTED, "coverage"] > 0.9).all()
    assert (summary["margin"] / summary["spread"] / 1.96).between(0.85, 1.25).all()
    assert (summary.loc["crude", "coverage"] < 0.6).all()


@pytest.mark.parametrize(
    ("shape", "width", "category"),
    [("skew", 3, True), ("skew", 12, False), ("thresholds", 5, False), ("corners", 3, False)],
)
def test_no_effect_is_found_where_squares_find_one(shape, width, category):
    data, adjust, _ = confounded(shape, 10_000, width, seed=0, binary=False, category=category)

    def standard_errors_from_zero(learner):
        found = by_method(causal.estimate(data, "a", "y", adjust, learner=learner)).loc[ADJUSTED]
        return (found["effect"] / (found["high"] - found["effect"]) * 1.96).abs()

    assert standard_errors_from_zero(None).max() < 3
    assert standard_errors_from_zero("textbook")["standardisation"] > 4


@pytest.mark.parametrize("shape", ["slanted step", "step in a total"])
def test_a_threshold_on_a_sum_leaves_no_bias(shape):
    studies = (confounded(shape, 3000, 10, seed, binary=False) for seed in range(8))
    effects = [
        by_method(causal.estimate(data, "a", "y", adjust, learner=DummyRegressor()))["effect"]
        for data, adjust, _ in studies
    ]
    crude, adjusted = pd.DataFrame(effects).mean()[["crude", "doubly_robust"]]
    assert crude > 0.7 and adjusted == pytest.approx(0, abs=0.045)


@pytest.mark.parametrize("shape", ["band", "triple product", "triple steps"])
def test_bands_and_triples_leave_no_bias(shape):
    runs = [confounded(shape, 2000, 3, seed, binary=False) for seed in range(8)]
    found = pd.concat(causal.estimate(data, "a", "y", names).estimates for data, names, _ in runs)
    effects = found.groupby("method")["effect"].mean()
    assert abs(effects["doubly_robust"]) < 0.1 * effects["crude"]


def test_a_small_holdout_with_skewed_spend_shows_no_false_effect():
    random, false = np.random.default_rng(0), 0
    for _ in range(60):
        spend = (random.random(2000) < 0.05) * random.lognormal(3, 1.5, 2000)
        data = pd.DataFrame({"a": 1 * (random.random(2000) < 0.9), "y": spend})
        found = causal.estimate(data, "a", "y").estimates
        false += ((found["low"] > 0) | (found["high"] < 0)).any()
    assert false <= 3


def test_the_readers_learner_supplies_a_shape_that_no_term_has():
    class Ripple(DummyRegressor):
        def predict(self, terms):
            return np.sin(40 * terms[:, 0])

    random = np.random.default_rng(0)
    x = random.normal(size=300)
    x = (x - x.mean()) / x.std()
    a = random.random(300) < expit(np.sin(40 * x))
    data = pd.DataFrame({"x": x, "a": a, "y": np.sin(40 * x) + 0.1 * random.normal(size=300)})
    found = by_method(causal.estimate(data, "a", "y", ["x"], learner=Ripple()))["effect"]
    assert found["crude"] > 0.3
    assert found["doubly_robust"] == pytest.approx(0, abs=0.05)


def test_balance_sees_what_equal_means_hide():
    data, adjust, _ = confounded("corners", 6000, 3, seed=0)
    data[adjust] = np.log(data[adjust])
    squares, learnt = (
        causal.estimate(data, "a", "y", adjust, learner=learner).balance.groupby("kind")["after"]
        for learner in ("textbook", None)
    )
    assert squares.max()["mean"] < 0.05 and squares.max()["product"] > 0.3
    assert learnt.max().max() < 0.1


def test_cross_fitting_never_shows_a_model_its_own_row():
    levels = np.repeat(["a", "b"], [30, 60])
    folds, y = causal.deal_folds(levels, 3, seed=1), np.arange(90.0) ** 2
    assert pd.crosstab(levels, folds).to_numpy().tolist() == [[10] * 3, [20] * 3]
    fit = causal.cross_fit(DummyRegressor(), y[:, None], y, folds)
    assert fit.held_out == pytest.approx([y[folds != fold].mean() for fold in folds])
    assert fit.predict(np.zeros((1, 1))) == pytest.approx(y.mean())


def test_doubly_robust_survives_a_wrong_outcome_model():
    data = people(40_000).assign(y=lambda d: d["y"] + 3 * d["a"] * d["x"])
    found = by_method(causal.estimate(data, "a", "y", ["x", "region"], modifiers=[]))["effect"]
    assert abs(found["standardisation"] - 2) > 0.3
    assert found["doubly_robust"] == pytest.approx(2, abs=0.1)


def test_curves_and_products_among_confounders_are_adjusted_for():
    random = np.random.default_rng(0)
    spend, age = random.lognormal(size=20_000), random.normal(size=20_000)
    hidden_shape = np.log(spend) + (age > 0) * 0.5
    a = random.random(20_000) < expit(hidden_shape)
    data = pd.DataFrame({"spend": spend, "age": age, "a": a, "y": a + 2 * hidden_shape})
    found = by_method(causal.estimate(data, "a", "y", ["spend", "age"]))
    assert found.loc["crude", "effect"] > 2.5
    assert found.loc[ADJUSTED, "effect"].to_numpy() == pytest.approx(1, abs=0.1)


def test_identical_rows_are_different_people():
    data = people(1200).assign(y=lambda d: d["y"] > 1)
    once, fourfold = (
        by_method(causal.estimate(d, "a", "y", ["region"])) for d in (data, pd.concat([data] * 4))
    )
    assert fourfold["effect"].to_numpy() == pytest.approx(once["effect"].to_numpy(), abs=1e-4)
    shrinkage = (fourfold["high"] - fourfold["low"]) / (once["high"] - once["low"])
    assert shrinkage.to_numpy() == pytest.approx(0.5, abs=0.03)


def test_units_do_not_matter():
    data = people(1500)
    rescaled = data.assign(x=data["x"] * 1e7 + 1.7e9, y=data["y"] * 1e-3 + 50)
    plain, other = (
        by_method(causal.estimate(d, "a", "y", ["x", "region"])) for d in (data, rescaled)
    )
    columns = ["effect", "low", "high"]
    assert other[columns].to_numpy() * 1e3 == pytest.approx(plain[columns].to_numpy(), rel=1e-4)


def test_one_stray_covariate_value_does_not_move_the_estimate():
    data = people(3000)
    stray = data.assign(x=data["x"].mask(data.index == 0, 999_999))
    clean, found = (causal.estimate(d, "a", "y", ["x", "region"]) for d in (data, stray))
    assert by_method(found)["effect"].tolist() == pytest.approx(
        by_method(clean)["effect"].tolist(), abs=0.1
    )


def test_rows_that_could_never_be_treated_are_set_aside_and_said_so():
    data = people(4000)
    data = data[~(data["a"] & (data["region"] == "south"))]
    result = causal.estimate(data, "a", "y", ["x", "region"])
    assert set(result.estimates["population"]) == {"overlap"}
    assert result.levels["rows"].sum() == pytest.approx((data["region"] != "south").sum(), abs=20)
    assert "Overlap fails" in result.notes[0]


def test_weighting_balances_the_covariates():
    balance = causal.estimate(people(4000), "a", "y", ["x", "region"]).balance.set_index("term")
    assert balance.loc["x", "before"] > 0.5
    assert balance["after"].max() < 0.05


def test_e_value_of_a_published_risk_ratio():
    # VanderWeele and Ding's example: a ratio of 3.9, with an interval from 1.8, gives 7.26 and 3.
    y = np.arange(1000) % 2
    assert e_values(0.29, 0.21, 0.1, y) == pytest.approx((7.26, 3.0), abs=0.01)
    assert e_values(-0.29, 0.3, 0.39, y) == pytest.approx((7.26, 1.0), abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(a=d["x"]), "Group them into a few levels"),
        (lambda d: d.assign(a="yes"), "only one value"),
        (lambda d: d.assign(y=1.0), "never varies"),
        (lambda d: d.assign(y=d["region"]), "must be a number or have two values"),
        (lambda d: d.assign(a=d["x"] > 0), "no overlap"),
        (lambda d: d.assign(region=d["a"]), "no overlap"),
        (lambda d: d.assign(region=d.index.astype(str)), "'region' has 600 values"),
        (lambda d: d.assign(x=np.nan), "missing for x in 600"),
        (lambda d: d.assign(a=np.where(d.index < 3, "rare", d["a"])), "'rare' in only 3"),
    ],
)
def test_unusable_data_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        causal.estimate(change(people(600)), "a", "y", ["x", "region"])
