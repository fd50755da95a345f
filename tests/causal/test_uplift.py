import numpy as np
import pandas as pd
import pytest

from lib import causal
from lib.errors import InputError
from tests.benchmarks.designs_causal import SHOP, SHOP_COVARIATES, equal_effects, notebook_13

RECORDS, _ = SHOP.simulate_campaign(4000, seed=1)


@pytest.fixture(scope="module")
def default():
    return notebook_13()


def test_the_default_list_earns_most_of_what_the_best_could(default):
    gain = 25 * default.truth["effect"] - 1
    earned = gain[default.send["level"] == "coupon"].sum()
    assert default.recommended == "most_persuadable"
    assert earned > 0.85 * gain.clip(0).sum()
    low, high = default.policies.loc["most_persuadable", ["low", "high"]]
    assert low < gain[default.most_persuadable == "coupon"].sum() / len(gain) < high
    assert "discount_share is above" in default.said and "Targeting pays" in default.said


def test_group_intervals_hold_the_true_effects(default):
    effects, data = default.effects.set_index("group"), default.records
    for group, members in [("all", data.index), ("subscriber = yes", data["subscriber"] == "yes")]:
        truth = default.truth.loc[members, "effect"].mean()
        assert effects.loc[group, "low"] < truth < effects.loc[group, "high"]
    assert not effects.loc[effects["covariate"].isin(["age", "channel"]), "differs"].any()
    assert default.qini.query("share == 1")["gain"].tolist() == pytest.approx(
        [effects.loc["all", "effect"]] * 2
    )


@pytest.mark.filterwarnings("error")
def test_figures_draw_the_results():
    run = notebook_13(figures=True, n_customers=4000)
    bars = np.array(run.axes.collections[0].get_segments())
    assert bars[:, :, 0] == pytest.approx(1000 * run.policies[["low", "high"]].to_numpy())
    assert run.chart_of_groups.png()


@pytest.mark.parametrize(("effect", "expected"), [(0.2, "everybody"), (-0.02, "nobody")])
def test_equal_effects_get_the_simple_policy(effect, expected):
    run = notebook_13(
        data=equal_effects(3000, 0, effect), covariates=SHOP_COVARIATES, cost=1, margin=25
    )
    assert run.recommended == expected and run.send["level"].nunique() == 1
    assert "no clear gain" in run.said


def test_joint_intervals_hold_for_a_rare_skewed_outcome():
    random, n, missed, claimed = np.random.default_rng(0), 4000, 0, 0
    features = pd.DataFrame(random.normal(size=(n, 5))).add_prefix("x")
    for _ in range(100):
        spend = (random.random(n) < 0.02) * random.lognormal(size=n)
        scores = pd.DataFrame({"mail": np.where(random.random(n) < 0.9, 1 / 0.9, -10) * spend})
        noise = pd.DataFrame({"none": spend**2 / 0.1, "mail": spend**2 / 0.9})
        groups = causal.group_effects(scores, features, noise).iloc[1:]
        missed += ((groups["low"] > 0) | (groups["high"] < 0)).any()
        claimed += groups["differs"].any()
    assert missed <= 5 and claimed <= 5


def test_a_holdout_without_buyers_is_no_proof_of_an_effect():
    # Fisher's exact test gives p = 0.39.
    rows = np.arange(2000)
    data = pd.DataFrame({"group": np.where(rows < 199, "holdout", "mail"), "outcome": rows >= 1986})
    run = notebook_13(data=data)
    effect, policy = run.effects.iloc[0], run.policies.loc["everybody"]
    assert effect["low"] < 0 < effect["high"] and policy["low"] < 0 < policy["high"]
    assert effect["high"] - effect["effect"] == pytest.approx(
        1.96 * np.sqrt(0.007 * 0.993 * (1 / 199 + 1 / 1801)), rel=0.01
    )


def test_levels_that_differ_only_in_a_combination_of_covariates_are_refused():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(6000, 2)), columns=["age", "spend"])
    crossed = (data["age"] > 0.3) ^ (data["spend"] > 0)
    data["group"] = np.where(random.random(6000) < 0.4 + 0.2 * crossed, "mail", "holdout")
    data["outcome"] = random.random(6000) < 0.05 + 0.3 * crossed
    with pytest.raises(InputError, match="notebook 11"):
        notebook_13(data=data, covariates=["age", "spend"])
    with pytest.raises(InputError, match="already differ"):
        causal.require_alike(0.05 + 0.3 * crossed, data["group"])


def test_policies_are_compared_on_the_same_customers():
    random = np.random.default_rng(0)
    gains = pd.DataFrame({"none": 0.0, "mail": random.normal(1, 5, 10_000)})
    most = pd.Series(np.where(np.arange(10_000) < 9000, "mail", "none"))
    table = causal.compare_policies(
        gains, {"all": most.replace("none", "mail"), "most": most}, "all", gains**2
    )
    assert table.loc["all"].eq(0).all()
    assert table.loc["most", "profit"] == pytest.approx(-gains["mail"][9000:].sum() / 10_000)
    reach = table.loc["most", "high"] - table.loc["most", "profit"]
    assert reach == pytest.approx(1.96 * np.sqrt(1000 * 26) / 10_000, rel=0.06)


@pytest.mark.parametrize("blank", ["", "NA"])
def test_a_scored_list_with_an_outcome_goes_straight_in(blank, tmp_path):
    group = ["contact", "holdout", blank] * 100
    ordered = [i % 2 == 0 if g == "contact" else i % 10 == 1 for i, g in enumerate(group)]
    ids = [f"{i:05}" for i in range(300)]
    scores = pd.DataFrame({"user": ids, "probability": 0.1, "group": group, "ordered": ordered})
    scores.to_csv(tmp_path / "scores.csv", index=False)
    run = notebook_13(data=tmp_path / "scores.csv", output_dir=tmp_path, cost=1, margin=10)
    send = pd.read_csv(tmp_path / "send.csv", dtype={"user": str})
    assert list(send) == ["row", "user", "level", "gain"] and set(send["level"]) == {"contact"}
    assert send["user"].tolist() == scores.loc[send["row"], "user"].tolist() and len(send) == 200
    assert run.effects["effect"].item() == pytest.approx(0.4, abs=0.005)
    assert run.policies["profit"].to_dict() == pytest.approx(
        {"nobody": 0, "everybody": 3}, abs=0.05
    )
    assert "no treatment: 100" in run.said and "00001" not in run.said
    for customers in (scores[["user"]], scores[["probability"]]):
        trial = causal.read_trial(scores, customers=customers)
        assert len(trial.customers) == 300 and list(trial.ids) == list(customers.filter(["user"]))


def test_each_customer_gets_the_level_that_suits_them(tmp_path):
    random, n = np.random.default_rng(0), 3000
    age = np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n))
    data = pd.DataFrame({"age": age, "region": random.choice(["North", "South", "West"], n)})
    data["offer"] = random.choice(["None", "5%", "010"], n)
    suits = data["region"].map({"North": "5%", "South": "010"})
    data["spend"] = 10 * (data["offer"] == suits) + random.normal(size=n)
    (tmp_path / "next.csv").write_text("Region,Age\nsouth,30\n,\nNORTH,\nWest,50\nMars,20\n")
    cost = {"5%": 1, "010": 2}
    columns = {"treatment": "offer", "outcome": "spend", "covariates": ["age", "region"]}
    run = notebook_13(data=data, **columns, cost=cost, customers=tmp_path / "next.csv")
    assert run.send["level"][[0, 2, 3]].tolist() == ["010", "5%", "None"]
    assert run.send["gain"][[0, 2, 3]].tolist() == pytest.approx([8, 9, 0], abs=2)
    assert {"5%", "010"} == set(run.effects["level"])


def selected(data):
    return data.assign(group=data["group"].mask((data["age"] > 65) & (data.index % 2), "coupon"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(age=d["age"] + 4 * d["group"].eq("coupon")), "'age'.*leave it out"),
        (lambda d: d.assign(age=(d.index % 40 == 0) * d["group"].eq("coupon") * d["age"]), "'age'"),
        (selected, "use notebook 11"),
        (
            lambda d: d.assign(group=d["group"].map({"coupon": "A", "holdout": "B"})),
            "Set reference",
        ),
        (lambda d: d.assign(ordered=d["ordered"].map({0: "left", 1: "here"})), "Set outcome_value"),
        (lambda d: d.assign(ordered=(d["ordered"] * d["age"]).replace(0, np.nan)), "blanks with 0"),
        (
            lambda d: d.assign(
                ordered=d["ordered"].mask(d["group"].eq("holdout") & (d.index < 400))
            ),
            "some levels",
        ),
        (lambda d: d.assign(user_id=d.index // 2), "one row per customer"),
        (lambda d: d.assign(age="c" + d.index.astype(str)), "Group them"),
        (lambda d: d.assign(group=d["group"].mask(d.index < 3, "cuopon")), "in only 3 rows"),
    ],
)
def test_unusable_campaigns_name_their_cause(change, message):
    with pytest.raises(InputError, match=message):
        causal.read_trial(change(RECORDS), covariates=SHOP_COVARIATES)


def test_the_outcome_is_no_covariate():
    with pytest.raises(InputError, match="'ordered' is named twice"):
        causal.read_trial(RECORDS, covariates=["Ordered"])


def test_many_slight_differences_together_are_not_random():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(2000, 60))).add_prefix("x")
    covariates, chance = list(data), 0.5 + 0.016 * data.sum(axis=1)
    data = data.assign(group=(random.random(2000) < chance) * 1, outcome=random.random(2000))
    with pytest.raises(InputError, match="together predict"):
        causal.read_trial(data, covariates=covariates)


def test_random_campaigns_with_a_small_holdout_are_accepted():
    random = np.random.default_rng(0)
    for _ in range(15):
        data = RECORDS.assign(group=random.choice(["mail", "Hold-out"], 4000, p=[0.95, 0.05]))
        assert causal.read_trial(data, covariates=SHOP_COVARIATES).reference == "Hold-out"


def test_covariates_may_be_text_with_commas_or_an_index():
    data = SHOP.simulate_campaign(1000, 0)[0].assign(**{"spend, net": np.arange(1000)})
    both = ["discount_share", "past_orders"]
    assert list(causal.read_trial(data, covariates=", ".join(both)).features) == both
    assert list(causal.read_trial(data, covariates=pd.Index(both)).features) == both
    assert list(causal.read_trial(data, covariates="spend, net").features) == ["spend, net"]


def test_two_levels_that_read_as_no_contact_are_not_guessed_between():
    data = pd.DataFrame({"group": ["No deposit", "No e-mail"] * 50, "outcome": [0, 0, 1, 1] * 25})
    with pytest.raises(InputError, match="Which level"):
        causal.read_trial(data)
    assert causal.read_trial(data, reference="no e-mail").offers == ["No deposit"]


def test_another_list_is_not_promised_the_campaigns_profit():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"age": random.integers(20, 60, 2000), "group": ["mail", "none"] * 1000})
    data["town"] = random.choice(["Ayr", "Bath"], 2000)
    data["outcome"] = 1 * (data["group"].eq("mail") & (data["age"] > 40))
    young = pd.DataFrame({"age": [10, 25, 25, 25] * 500, "town": ["Ayr"] * 1900 + ["Cork"] * 100})
    run = notebook_13(data=data, covariates=["age", "town"], customers=young, cost=0.4)
    assert "Contact none of these 2,000" in run.said and "in all" not in run.said
    assert "For 500 of them, “age”" in run.said and "For 100 of them, “town”" in run.said
    assert "default margin" in run.said


def test_customers_whom_two_files_hold_count_once(tmp_path):
    customers = RECORDS.rename_axis("customer_id")
    customers[:3000].to_csv(tmp_path / "a.csv")
    customers[2000:].to_csv(tmp_path / "b.csv")
    trial = causal.read_trial(tmp_path / "*.csv", covariates=["age"])
    assert list(trial.y) == list(customers["ordered"])
    assert trial.ids["customer_id"].nunique() == 4000


@pytest.mark.parametrize(
    "ids, cause", [(["a@x.org", "A@x.org"], "repeat an id"), (["1.7E+15", "12"], "lost digits")]
)
def test_a_list_with_damaged_ids_is_refused(ids, cause):
    customers = pd.DataFrame({"customer_id": ids, "age": [30, 40]})
    with pytest.raises(InputError, match=cause):
        causal.read_trial(RECORDS, covariates=["age"], customers=customers)


def test_a_close_call_with_contacting_nobody_is_named_beside_the_runner_up():
    sizes = {"holdout": (10, 50), "coupon": (13, 50), "gift": (14, 50)}
    rows = [(group, i < buyers) for group, (buyers, n) in sizes.items() for i in range(n)]
    run = notebook_13(data=pd.DataFrame(rows, columns=["group", "outcome"]), cost=1, margin=25)
    assert run.policies.loc["everybody: gift", "low"] < 0
    assert "sending “coupon” to everybody or contacting nobody may earn as much" in run.said
