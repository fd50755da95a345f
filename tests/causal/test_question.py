from functools import partial

import numpy as np
import pandas as pd
import pytest

from lib import causal
from lib.causal import plots
from lib.errors import InputError
from tests.notebook_code import definitions

GRAPH = "age, segment -> offer, spend; offer -> visits -> spend; offer -> spend"


@pytest.fixture(scope="module")
def shop():
    """Against no offer, '$5 off $20' adds 5 to spend (2 of it through visits), and mail adds 0."""
    random, n = np.random.default_rng(0), 3000
    age, segment = random.normal(40, 10, n), random.choice(["new", "loyal", "购买"], n)
    keen = (age - 40) / 10 + (segment == "loyal")
    arm = (np.outer(keen, [0, 0.7, 0.3]) + random.gumbel(size=(n, 3))).argmax(axis=1)
    visits = (arm == 1) + random.normal(size=n)
    spend = 3 * (arm == 1) + 2 * visits + 4 * keen + random.normal(size=n)
    offer = np.array(["None", "$5 off $20", "mail"])[arm]
    columns = {"Age": age, "segment": segment, "offer": offer, "visits": visits, "spend": spend}
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def result(shop):
    return causal.answer(shop, GRAPH, "offer", "spend")


def robust(result):
    return result.estimates.query("method == 'doubly_robust'").set_index("level")


def test_a_file_with_text_levels_and_gaps(shop, tmp_path):
    gaps = shop.assign(Age=shop["Age"].mask(shop.index % 10 == 0), visits=np.nan)
    gaps.to_csv(tmp_path / "shop.csv", sep=";", index=False, na_rep="NA")
    result = causal.answer(tmp_path / "shop.csv", GRAPH, "Offer", "spend")
    assert result.adjust == ["Age", "segment"]
    assert set(result.estimates["reference"]) == {"None"}
    expected = {"$5 off $20": 5, "mail": 0}
    assert robust(result)["effect"].to_dict() == pytest.approx(expected, abs=0.35)
    assert "300 of 3,000 rows are set aside for missing values: Age in 300." in result.notes


def test_another_reference_turns_the_sign(shop):
    usual = robust(causal.answer(shop, GRAPH, "offer", "spend"))
    turned = robust(causal.answer(shop, GRAPH, "offer", "spend", reference="MAIL"))
    assert turned.loc["None", "effect"] == pytest.approx(-usual.loc["mail", "effect"], abs=1e-5)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("converted", "unconverted"),
        ("Active", "Inactive"),
        ("bought", "window shopping"),
        ("Purchase", "NoPurchase"),
        ("ordered", "did not order"),
        ("won", "lost"),
        ("Y", "N"),
    ],
)
def test_the_value_that_counts_is_the_one_that_happened(yes, no):
    results = [yes] * 15 + [no] * 5 + [yes] * 5 + [no] * 15
    data = pd.DataFrame({"mail": ["mailed"] * 20 + ["unmailed"] * 20, "result": results})
    ask = partial(causal.answer, data, "mail -> result", "mail", "result")
    assert robust(ask())["effect"].to_dict() == pytest.approx({"mailed": 0.5})
    assert robust(ask(outcome_value=no))["effect"].tolist() == pytest.approx([-0.5])


def test_none_is_a_level_and_na_a_region(tmp_path):
    data = pd.DataFrame({"discount": ["None", "10", "5"] * 40, "region": ["NA"] * 60 + ["EU"] * 60})
    data["spend"] = 50 + 20 * data["discount"].ne("None") + np.arange(120) // 3 % 2
    data.to_csv(tmp_path / "shop.csv", index=False)
    graph = "region -> discount, spend; discount -> spend"
    found = causal.answer(tmp_path / "shop.csv", graph, "discount", "spend")
    assert found.effects.levels["rows"].sum() == 120
    assert robust(found)["effect"].to_dict() == pytest.approx({"5": 20, "10": 20})
    assert "Treatment column: “discount”" in found.notes[0] and "“region”" in found.notes[0]


def test_a_randomised_trial_gets_no_warning(shop):
    trial = causal.answer(shop, "dag { offer [exposure] spend [outcome] {offer age} -> spend }")
    assert trial.is_randomised and (trial.treatment, trial.outcome) == ("offer", "spend")
    assert "confound" not in " ".join(trial.findings)


def test_spellings_of_an_unmeasured_node_are_one_node(shop):
    graph = "(Intent) -> offer; intent -> spend; offer -> spend"
    assert causal.answer(shop, graph, "offer", "spend").open_path == ["offer", "Intent", "spend"]


def test_a_long_parquet_file_is_refused_before_it_is_read(shop, tmp_path, monkeypatch):
    shop.to_parquet(tmp_path / "shop.parquet")
    monkeypatch.setattr("lib.causal.question.MAX_ROWS", 1000)
    with pytest.raises(InputError, match="limit of 1,000 rows"):
        causal.answer(tmp_path / "shop.parquet", GRAPH, "offer", "spend")


def test_a_text_outcome_counts_its_positive_value(shop):
    data = shop.assign(spend=np.where(shop["spend"] > 3, "bought", "not bought"))
    result = causal.answer(data, GRAPH, "offer", "spend")
    assert result.effects.outcome == "spend = bought"
    assert robust(result).loc["$5 off $20", "low"] > 0.2


@pytest.mark.parametrize("hidden", ["(U)", "(visits)"])
def test_a_hidden_confounder_gives_a_path_and_no_number(shop, hidden):
    result = causal.answer(shop, f"{hidden} -> offer, spend, age; offer -> spend", "offer", "spend")
    assert result.open_path == ["offer", hidden.strip("()"), "spend"]
    assert result.effects is None and result.estimates.empty
    assert list(result.estimates)[:4] == ["method", "effect", "low", "high"]
    assert "red path" in plots.question(result).alt


@pytest.mark.parametrize(
    ("graph", "treatment", "message"),
    [
        ("segment -> offer; segmnt -> spend; offer -> spend", "offer", "Did you mean 'segment'"),
        ("aeg -> offer, spend; offer -> spend", "offer", "Did you mean 'Age'"),
        ("intent -> offer, spend; offer -> spend", "offer", r"mark it: \(intent\)"),
        ("age -> offer spend; offer -> spend", "offer", "no column 'offer spend'"),
        ("age -> offer (the old get more); offer -> spend", "offer", "no column"),
        ("digraph { U -> {offer spend}; offer -> spend }", "offer", r"U \[latent\]"),
        (GRAPH, "ofer", "Did you mean 'offer'"),
        (GRAPH, "spend", "both 'spend'"),
        ("age -> spend", "offer", "no node 'offer'"),
        ("(offer) -> spend", "offer", "Remove its brackets"),
        ("age -> offer -> AGE -> spend", "offer", "cycle"),
        (None, "offer", "needs graph, treatment and outcome"),
    ],
)
def test_mistakes_name_their_cause(shop, graph, treatment, message):
    with pytest.raises(InputError, match=message):
        causal.answer(shop, graph, treatment, "spend")


def test_the_figure_of_estimates_draws_each_interval(result):
    panels = plots.estimates(result).axes
    drawn = [bar[:, 0] for panel in panels for bar in panel.collections[0].get_segments()]
    assert np.array(drawn) == pytest.approx(result.estimates[["low", "high"]].to_numpy())


def test_findings_follow_the_intervals(shop, result):
    headline, trust = result.findings
    assert "hidden confounder" in trust
    coupon, mail = headline.split("“mail”")
    assert "no clear effect" in mail and "no clear effect" not in coupon
    (refusal,) = causal.answer(
        shop, "(U) -> offer, spend; offer -> spend", "offer", "spend"
    ).findings
    assert "No valid adjustment set" in refusal and "offer ← U → spend" in refusal


@pytest.mark.filterwarnings("error")
def test_figures_draw_with_the_readers_labels(result):
    notebook = definitions("11")
    charts = {
        "Age\nsegment": plots.question(result),
        "“$5 off $20” rather than “None”": plots.estimates(result),
        "offer = $5 off $20": plots.overlap(result),
        "segment = 购买": plots.balance(result),
        "$5 off $20": notebook.sensitivity_chart(result),
    }
    for label, chart in charts.items():
        assert chart.png().startswith(b"\x89PNG")
        assert label in [t.get_text() for t in chart.findobj(lambda a: hasattr(a, "get_text"))]


def test_people_whom_two_files_hold_count_once(shop, result, tmp_path):
    people = shop.rename_axis("Patient ID")
    people[:2000].to_csv(tmp_path / "a.csv")
    people[1000:].to_csv(tmp_path / "b.csv")
    joined = causal.answer(tmp_path / "*.csv", GRAPH, "offer", "spend")
    pd.testing.assert_frame_equal(joined.estimates, result.estimates, atol=1e-6)
    assert "1,000 rows with a copy in another file" in " ".join(joined.notes)


def test_files_that_number_their_own_rows_lose_nobody(tmp_path):
    random = np.random.default_rng(0)
    for arm in (0, 1):
        people = pd.DataFrame({"mail": arm, "order": random.integers(2, size=200)})
        people.rename_axis("id").to_csv(tmp_path / f"arm{arm}.csv")
    ask = partial(causal.answer, tmp_path / "*.csv", "mail -> order", "mail", "order")
    assert ask().effects.levels["rows"].sum() == 400
    people.assign(order=random.integers(2, size=200)).rename_axis("id").to_csv(tmp_path / "x.csv")
    with pytest.raises(InputError, match="share ids in 'id'"):
        ask()


@pytest.mark.parametrize("mark", ["NA", ".", "\\N"])
def test_a_mark_for_missing_is_no_level_and_an_accountants_dash_is_zero(mark):
    group = ["Control", "Email"] * 30 + [mark] * 12
    spend = [" $-  ", "$3.00", "$2.00", "$7.00"] * 18
    found = causal.answer(pd.DataFrame({"a": group, "y": spend}), "a -> y", "a", "y").estimates
    assert set(found["level"]) == {"Email"} and np.allclose(found["effect"], 4)
